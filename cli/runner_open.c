// Opens a runner as the command line asks, and keeps track of the files that it came from.
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <twite/plugin.h>

#include "failure.h"
#include "overrides.h"
#include "runner.h"

static void log_warning(void *context, twite_log_level level, const char *message) {
  (void)context;
  if (level == TWITE_LOG_WARNING) fail("warning: %s", message);
}

static void log_all(void *context, twite_log_level level, const char *message) {
  (void)context;
  fail("%s: %s", level == TWITE_LOG_WARNING ? "warning" : "note", message);
}

static size_t length_of(char *const *list) {
  size_t count = 0;
  while (list && list[count]) count++;
  return count;
}

twite_delegation delegation_of(const request *asked) {
  return (twite_delegation){.size = sizeof(twite_delegation),
                            .options = (const char *const *)asked->delegate_options,
                            .option_count = length_of(asked->delegate_options),
                            .cache_folder = asked->cache,
                            .allow_fallback = asked->fallback,
                            .all_partitions = asked->all_partitions,
                            .log = asked->is_repeat ? NULL
                                   : asked->verbose ? log_all
                                                    : log_warning};
}

twite_session_options session_options_of(const request *asked) {
  return (twite_session_options){.size = sizeof(twite_session_options),
                                 .threads = (size_t)asked->threads,
                                 .profile = asked->profile || asked->report || asked->trace,
                                 .spin_microseconds = asked->spin < 0 ? 0
                                                      : asked->spin   ? asked->spin
                                                                      : -1,
                                 .seed = asked->has_seed ? &asked->seed : NULL,
                                 .sizes_only = asked->sizes_only};
}

static twite_status open_with(runner *r, const twite_model_options *options, twite_error *error) {
  return twite_is_package(r->path) ? twite_package_open(r->path, options, &r->package, error)
                                   : twite_model_open(r->path, options, &r->model, error);
}

// Opens the model again if the inputs override any initialiser.
static bool override(runner *r, twite_model_options options) {
  char **names =
      r->model ? choose_overridden(r->model, r->asked.inputs, &options.overridden_count) : NULL;
  options.overridden = (const char *const *)names;
  twite_error error;
  if (options.overridden_count) twite_model_free(r->model);
  const bool is_open = !options.overridden_count || !open_with(r, &options, &error);
  for (size_t i = 0; names && i < options.overridden_count; i++) free(names[i]);
  free((void *)names);
  return is_open || runner_fail(r, &error);
}

static bool open_file(runner *r, const request *asked) {
  twite_error error;
  twite_delegation delegation = delegation_of(asked);
  if (asked->delegate && twite_find_delegate(asked->delegate, &delegation.delegate, &error)) {
    if (!asked->fallback) return fail("%s", error.message);
    if (!asked->is_repeat) fail("warning: %s; the CPU runs the model", error.message);
  }
  if (delegation.delegate) r->delegate_name = delegation.delegate->name;
  const twite_model_options options = {.size = sizeof options,
                                       .memory_limit = asked->memory_limit,
                                       .reference = asked->reference,
                                       .precision = asked->in_float16 ? TWITE_F16 : TWITE_F32,
                                       .describe_only = asked->describe_only,
                                       .delegation = delegation.delegate ? &delegation : NULL,
                                       .kept_tensors = (const char *const *)asked->kept,
                                       .kept_tensor_count = length_of(asked->kept),
                                       .threads = asked->threads ? (size_t)asked->threads
                                                                 : TWITE_DEFAULT_THREADS,
                                       .cache_folder = asked->cache,
                                       .keep_graph = asked->keep_graph,
                                       .resizable = r->asked.resizable,
                                       .any_rank = asked->any_rank,
                                       .keep_metadata = asked->keep_metadata};
  if (!open_with(r, &options, &error)) {
    if (r->model && twite_model_cache_use(r->model) == TWITE_CACHE_UNWRITABLE && !asked->is_repeat)
      fail("warning: the packed weights cannot be written to %s", asked->cache);
    return override(r, options);
  }
  const twite_model_options describing = {.size = sizeof describing,
                                          .memory_limit = asked->memory_limit,
                                          .describe_only = true,
                                          .keep_metadata = asked->keep_metadata};
  const bool is_sound = error.status == TWITE_UNSUPPORTED || error.status == TWITE_NO_MEMORY;
  if (!asked->may_describe || !is_sound || open_with(r, &describing, NULL))
    return runner_fail(r, &error);
  r->refusal = error;
  return true;
}

typedef bool file_visitor(void *context, const char *path);

static bool each_external_file(const twite_model *model, const char *path, file_visitor *visit,
                               void *context) {
  const char *slash = strrchr(path, '/'), *name;
  bool goes_on = true;
  for (size_t i = 0; goes_on && (name = twite_model_external_file(model, i)); i++) {
    char *beside = formatted("%.*s%s", slash ? (int)(slash - path) + 1 : 0, path, name);
    goes_on = visit(context, beside);
    free(beside);
  }
  return goes_on;
}

bool runner_each_file(const runner *r, file_visitor *visit, void *context) {
  if (r->model)
    return visit(context, r->path) && each_external_file(r->model, r->path, visit, context);
  if (!twite_package_file(r->package, 0)) return visit(context, r->path);
  const char *name;
  bool goes_on = true;
  for (size_t i = 0; goes_on && (name = twite_package_file(r->package, i)); i++) {
    const twite_model *model = i ? runner_model(r, i - 1) : NULL; // The manifest comes first.
    char *path = formatted("%s/%s", r->path, name), *real = realpath(path, NULL);
    goes_on = visit(context, path) &&
              (!model || !real || each_external_file(model, real, visit, context));
    free(path);
    free(real);
  }
  return goes_on;
}

static bool add_to_stamp(void *context, const char *path) {
  uint64_t *stamp = context;
  struct stat file = {0};
  (void)stat(path, &file);
  const uint64_t facts[] = {file.st_ino, (uint64_t)file.st_size, (uint64_t)file.st_ctim.tv_sec,
                            (uint64_t)file.st_ctim.tv_nsec};
  for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
    *stamp = (*stamp ^ facts[i]) * UINT64_C(0x100000001B3); // As the FNV hash mixes.
  return true;
}

static uint64_t stamp_of(const runner *r) {
  uint64_t stamp = 0;
  runner_each_file(r, add_to_stamp, &stamp);
  return stamp;
}

bool runner_check_unchanged(const runner *r) {
  return stamp_of(r) == r->stamp ||
         fail("%s has changed since it was first opened, and is needed again", r->path);
}

bool runner_open(runner *r, const request *asked) {
  r->path = asked->model;
  r->asked = *asked;
  r->asked.resizable |= twite_is_package(r->path); // Its models resize one another.
  r->delegate = asked->delegate;
  if (!open_file(r, asked)) return false;
  r->stamp = stamp_of(r);
  twite_error error;
  if (asked->signature && runner_has_ports(r))
    return fail("%s: a package of connected models has no signatures", r->path);
  if (asked->signature &&
      twite_model_find_signature(runner_model(r, 0), asked->signature, &r->signature, &error))
    return runner_fail(r, &error);
  if (asked->kept && (r->signature || runner_has_ports(r)))
    return fail("%s: tensors can be kept only in the main graph of one model", r->path);
  if (asked->keep_graph || r->refusal.status) return true;
  const twite_session_options session = session_options_of(asked);
  if (r->package ? twite_pipeline_create(r->package, &session, &r->pipeline, &error)
                 : twite_session_create(r->model, &session, &r->session, &error))
    return runner_fail(r, &error);
  if (r->signature) r->other_multiplies = runner_multiplies(r);
  return !twite_session_select(runner_session(r, 0), r->signature, &error) ||
         runner_fail(r, &error);
}

void runner_close(runner *r) {
  twite_pipeline_free(r->pipeline);
  twite_package_free(r->package);
  twite_session_free(r->session);
  twite_model_free(r->model);
}
