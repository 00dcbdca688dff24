// The options of runs, through which another thread can end them.
#include "objects.h"

#include <stdlib.h>
#include <time.h>

typedef struct active_run {
  struct active_run *next;
  twite_session *session;
  bool is_cancelled;
} active_run;

struct OrtRunOptions {
  pthread_mutex_t lock; // Of the next two.
  bool terminates;
  active_run *runs;
  int verbosity, severity;
  setting *tag, *entries;
};

OrtStatus *ort_CreateRunOptions(OrtRunOptions **options) {
  *options = malloc(sizeof **options);
  if (!*options) return ort_no_memory();
  **options = (OrtRunOptions){.lock = PTHREAD_MUTEX_INITIALIZER, .severity = -1};
  return NULL;
}

void ort_ReleaseRunOptions(OrtRunOptions *options) {
  if (!options) return;
  pthread_mutex_destroy(&options->lock);
  ort_free_settings(options->tag);
  ort_free_settings(options->entries);
  free(options);
}

// A session forgets a cancellation that comes just before its run starts, so this repeats it until
// the runs have ended.
OrtStatus *ort_RunOptionsSetTerminate(OrtRunOptions *options) {
  pthread_mutex_lock(&options->lock);
  for (options->terminates = true; options->terminates && options->runs;) {
    for (active_run *run = options->runs; run; run = run->next) {
      twite_session_cancel(run->session);
      run->is_cancelled = true;
    }
    pthread_mutex_unlock(&options->lock);
    nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    pthread_mutex_lock(&options->lock);
  }
  pthread_mutex_unlock(&options->lock);
  return NULL;
}

OrtStatus *ort_RunOptionsUnsetTerminate(OrtRunOptions *options) {
  pthread_mutex_lock(&options->lock);
  options->terminates = false;
  pthread_mutex_unlock(&options->lock);
  return NULL;
}

twite_status ort_run_unless_terminated(const OrtRunOptions *given, twite_session *session,
                                       twite_error *error) {
  if (!given) return twite_session_run(session, error);
  OrtRunOptions *options = (OrtRunOptions *)given;
  twite_status status = TWITE_OK;
  pthread_mutex_lock(&options->lock);
  active_run run = {.next = options->runs, .session = session, .is_cancelled = options->terminates};
  if (!run.is_cancelled) {
    options->runs = &run;
    pthread_mutex_unlock(&options->lock);
    status = twite_session_run(session, error);
    pthread_mutex_lock(&options->lock);
    active_run **link = &options->runs;
    while (*link != &run) link = &(*link)->next;
    *link = run.next;
  }
  pthread_mutex_unlock(&options->lock);
  if (!run.is_cancelled) return status;
  *error = (twite_error){.status = TWITE_CANCELLED,
                         .message = "the run was ended by its terminate flag"};
  return TWITE_CANCELLED;
}

OrtStatus *ort_RunOptionsSetRunLogVerbosityLevel(OrtRunOptions *options, int level) {
  options->verbosity = level;
  return NULL;
}

OrtStatus *ort_RunOptionsGetRunLogVerbosityLevel(const OrtRunOptions *options, int *level) {
  *level = options->verbosity;
  return NULL;
}

OrtStatus *ort_RunOptionsSetRunLogSeverityLevel(OrtRunOptions *options, int level) {
  options->severity = level;
  return NULL;
}

OrtStatus *ort_RunOptionsGetRunLogSeverityLevel(const OrtRunOptions *options, int *level) {
  *level = options->severity;
  return NULL;
}

OrtStatus *ort_RunOptionsSetRunTag(OrtRunOptions *options, const char *tag) {
  return tag ? ort_set(&options->tag, "tag", tag) : NULL;
}

OrtStatus *ort_RunOptionsGetRunTag(const OrtRunOptions *options, const char **tag) {
  *tag = options->tag ? options->tag->value : "";
  return NULL;
}

OrtStatus *ort_AddRunConfigEntry(OrtRunOptions *options, const char *key, const char *value) {
  return ort_set(&options->entries, key, value);
}

const char *ort_GetRunConfigEntry(const OrtRunOptions *options, const char *key) {
  return ort_setting(options->entries, key);
}
