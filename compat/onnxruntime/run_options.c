// The options of runs, through which another thread can end them.
#include "objects.h"

#include <stdlib.h>

typedef struct active_run {
  struct active_run *next;
  twite_session *session;
  bool is_cancelled;
} active_run;

struct OrtRunOptions {
  os_lock lock; // Of the next two.
  bool terminates;
  active_run *runs;
  int verbosity, severity;
  setting *tag, *entries;
};

OrtStatus *ort_CreateRunOptions(OrtRunOptions **options) {
  *options = malloc(sizeof **options);
  if (!*options) return ort_no_memory();
  **options = (OrtRunOptions){.lock = OS_NEW_LOCK, .severity = -1};
  return NULL;
}

void ort_ReleaseRunOptions(OrtRunOptions *options) {
  if (!options) return;
  ort_free_settings(options->tag);
  ort_free_settings(options->entries);
  free(options);
}

// A session forgets a cancellation that comes just before its run starts, so this repeats it until
// the runs have ended.
OrtStatus *ort_RunOptionsSetTerminate(OrtRunOptions *options) {
  os_lock_take(&options->lock);
  for (options->terminates = true; options->terminates && options->runs;) {
    for (active_run *run = options->runs; run; run = run->next) {
      twite_session_cancel(run->session);
      run->is_cancelled = true;
    }
    os_lock_give(&options->lock);
    os_pause();
    os_lock_take(&options->lock);
  }
  os_lock_give(&options->lock);
  return NULL;
}

OrtStatus *ort_RunOptionsUnsetTerminate(OrtRunOptions *options) {
  os_lock_take(&options->lock);
  options->terminates = false;
  os_lock_give(&options->lock);
  return NULL;
}

twite_status ort_run_unless_terminated(const OrtRunOptions *given, twite_session *session,
                                       twite_error *error) {
  if (!given) return twite_session_run(session, error);
  OrtRunOptions *options = (OrtRunOptions *)given;
  twite_status status = TWITE_OK;
  os_lock_take(&options->lock);
  active_run run = {.next = options->runs, .session = session, .is_cancelled = options->terminates};
  if (!run.is_cancelled) {
    options->runs = &run;
    os_lock_give(&options->lock);
    status = twite_session_run(session, error);
    os_lock_take(&options->lock);
    active_run **link = &options->runs;
    while (*link != &run) link = &(*link)->next;
    *link = run.next;
  }
  os_lock_give(&options->lock);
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
