#include "runner.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <twite/plugin.h>

#include "overrides.h"
#include "text.h"

bool runner_fail(const runner *r, const twite_error *error) {
  const bool names_path = strncmp(error->message, r->path, strlen(r->path)) == 0;
  return names_path ? fail("%s", error->message) : fail("%s: %s", r->path, error->message);
}

// These give null past the last.
static const twite_model *model_at(const runner *r, size_t index) {
  if (r->package) return twite_package_model(r->package, index);
  return index ? NULL : r->model;
}

static twite_session *session_at(const runner *r, size_t index) {
  if (r->pipeline) return twite_pipeline_session(r->pipeline, index);
  return index ? NULL : r->session;
}

bool runner_has_ports(const runner *r) { return r->package && twite_package_has_ports(r->package); }

static twite_port port_of(const runner *r, bool output, size_t index) {
  if (!runner_has_ports(r)) return (twite_port){0, index};
  const twite_port *port = (output ? twite_package_output : twite_package_input)(r->package, index);
  return port ? *port : (twite_port){0, SIZE_MAX};
}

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

static uint64_t count_multiplies(const runner *r) {
  uint64_t multiplies = 0;
  twite_step step;
  for (size_t i = 0; runner_step(r, i, &step); i++) multiplies += step.multiplies;
  return multiplies;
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
    const twite_model *model = i ? model_at(r, i - 1) : NULL; // The manifest comes first.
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

void runner_set_seed(runner *r, uint64_t seed) {
  r->asked.seed = seed;
  if (r->pipeline)
    twite_pipeline_set_seed(r->pipeline, &seed);
  else
    twite_session_set_seed(r->session, &seed);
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
      twite_model_find_signature(model_at(r, 0), asked->signature, &r->signature, &error))
    return runner_fail(r, &error);
  if (asked->kept && (r->signature || runner_has_ports(r)))
    return fail("%s: tensors can be kept only in the main graph of one model", r->path);
  if (asked->keep_graph || r->refusal.status) return true;
  const twite_session_options session = session_options_of(asked);
  if (r->package ? twite_pipeline_create(r->package, &session, &r->pipeline, &error)
                 : twite_session_create(r->model, &session, &r->session, &error))
    return runner_fail(r, &error);
  if (r->signature) r->other_multiplies = count_multiplies(r);
  return !twite_session_select(session_at(r, 0), r->signature, &error) || runner_fail(r, &error);
}

bool runner_graph(const runner *r,
                  twite_status (*visit)(void *, const twite_partition *, twite_error *),
                  void *context) {
  if (model_at(r, 1)) return fail("%s: it holds several models: name one of their files", r->path);
  twite_error error;
  return !twite_model_graph(model_at(r, 0), r->signature, visit, context, &error) ||
         runner_fail(r, &error);
}

const twite_tensor *runner_graph_end(const runner *r, bool output, size_t index) {
  return (output ? twite_model_output : twite_model_input)(model_at(r, 0), r->signature, index);
}

void runner_close(runner *r) {
  twite_pipeline_free(r->pipeline);
  twite_package_free(r->package);
  twite_session_free(r->session);
  twite_model_free(r->model);
}

const char *runner_signature_name(const runner *r, size_t signature) {
  if (runner_has_ports(r)) return signature ? NULL : "";
  return twite_model_signature_name(model_at(r, 0), signature);
}

const twite_tensor *runner_declared(const runner *r, size_t signature, bool output, size_t index) {
  const twite_port port = port_of(r, output, index);
  return (output ? twite_model_output : twite_model_input)(model_at(r, port.model), signature,
                                                           port.index);
}

const twite_tensor *runner_end(const runner *r, bool output, size_t index) {
  return runner_declared(r, r->signature, output, index);
}

size_t runner_end_count(const runner *r, bool output) {
  size_t count = 0;
  while (runner_end(r, output, count)) count++;
  return count;
}

const twite_tensor_metadata *runner_tensor_metadata(const runner *r, size_t signature, bool output,
                                                    size_t index) {
  const twite_port port = port_of(r, output, index);
  return (output ? twite_model_output_metadata
                 : twite_model_input_metadata)(model_at(r, port.model), signature, port.index);
}

const twite_model *runner_only_model(const runner *r) {
  return model_at(r, 1) ? NULL : model_at(r, 0);
}

// How many nodes of one kind the models from `first` up to, but without, `end` have.
static size_t count_nodes(const runner *r, const char *kind, size_t first, size_t end) {
  size_t total = 0;
  const char *name;
  for (size_t m = first; m < end && model_at(r, m); m++)
    for (size_t i = 0, nodes; (name = twite_model_operator(model_at(r, m), i, &nodes)); i++)
      if (strcmp(name, kind) == 0) total += nodes;
  return total;
}

const char *runner_operator(const runner *r, size_t index, size_t *nodes) {
  const char *name;
  for (size_t m = 0; model_at(r, m); m++) {
    for (size_t i = 0; (name = twite_model_operator(model_at(r, m), i, nodes)); i++) {
      if (count_nodes(r, name, 0, m) || index--) continue;
      *nodes = count_nodes(r, name, m, SIZE_MAX);
      return name;
    }
  }
  return NULL;
}

const char *runner_unsupported(const runner *r, size_t index, size_t *nodes, const char **reason) {
  for (size_t m = 0; model_at(r, m); m++) {
    const char *name = twite_model_unsupported(model_at(r, m), index, nodes, reason);
    if (name) return name;
    for (size_t i = 0; twite_model_unsupported(model_at(r, m), i, NULL, NULL); i++) index--;
  }
  return NULL;
}

const twite_tensor *runner_input(const runner *r, size_t index) {
  const twite_port port = port_of(r, false, index);
  return twite_session_input(session_at(r, port.model), port.index);
}

twite_session *runner_input_session(const runner *r, size_t index, size_t *own_index) {
  const twite_port port = port_of(r, false, index);
  *own_index = port.index;
  return session_at(r, port.model);
}

const twite_tensor *runner_output(const runner *r, size_t index) {
  const twite_port port = port_of(r, true, index);
  return twite_session_output(session_at(r, port.model), port.index);
}

bool runner_step(const runner *r, size_t index, twite_step *step) {
  step->size = sizeof *step;
  for (size_t m = 0; session_at(r, m); m++) {
    if (twite_session_step(session_at(r, m), index, step)) return true;
    for (size_t i = 0; twite_session_step(session_at(r, m), i, step); i++) index--;
  }
  return false;
}

bool runner_block(const runner *r, size_t index, twite_block *block) {
  block->size = sizeof *block;
  twite_step step = {.size = sizeof step};
  for (size_t m = 0, steps = 0, bytes = 0; session_at(r, m); m++) { // The arenas lie end to end.
    if (twite_session_block(session_at(r, m), index, block)) {
      block->offset += bytes;
      block->first_step += steps;
      block->last_step += steps;
      return true;
    }
    for (size_t i = 0; twite_session_block(session_at(r, m), i, block); i++) index--;
    for (size_t i = 0; twite_session_step(session_at(r, m), i, &step); i++) steps++;
    bytes += twite_session_arena_bytes(session_at(r, m));
  }
  return false;
}

bool runner_placement(const runner *r, size_t index, twite_placement *placement) {
  placement->size = sizeof *placement;
  for (size_t m = 0, earlier = 0; session_at(r, m); m++) { // Partitions are numbered throughout.
    if (twite_session_placement(session_at(r, m), index, placement)) {
      if (placement->partition) placement->partition += earlier;
      return true;
    }
    size_t highest = 0;
    for (size_t i = 0; twite_session_placement(session_at(r, m), i, placement); i++, index--)
      if (placement->partition) highest = placement->partition;
    earlier += highest;
  }
  return false;
}

const twite_device *runner_device(const runner *r) { return twite_model_device(model_at(r, 0)); }

runner_facts runner_describe(const runner *r) {
  const twite_model *first = model_at(r, 0);
  runner_facts facts = {.format = r->package ? "nnpackage" : twite_model_format(first),
                        .isa = twite_model_isa(first),
                        .signatures = runner_has_ports(r) ? 1 : twite_model_signature_count(first),
                        .multiplies = count_multiplies(r) - r->other_multiplies};
  for (size_t m = 0; model_at(r, m); m++) {
    facts.variables += twite_model_variable_count(model_at(r, m));
    facts.weight_bytes += twite_model_weight_bytes(model_at(r, m));
    if (!session_at(r, m)) continue;
    facts.threads = twite_session_threads(session_at(r, m));
    facts.arena_bytes += twite_session_arena_bytes(session_at(r, m));
  }
  return facts;
}

twite_status runner_find_input(const runner *r, const char *name, size_t *index,
                               twite_error *error) {
  if (!runner_has_ports(r))
    return twite_model_find_input(model_at(r, 0), r->signature, name, index, error);
  const twite_port *port;
  size_t found;
  for (*index = 0; (port = twite_package_input(r->package, *index)); ++*index)
    if (!twite_model_find_input(model_at(r, port->model), 0, name, &found, NULL) &&
        found == port->index)
      return TWITE_OK;
  snprintf(error->message, sizeof error->message, "the package has no input \"%.200s\"", name);
  return error->status = TWITE_INVALID;
}

twite_status runner_resize(runner *r, size_t index, const int64_t *dims, size_t rank,
                           twite_error *error) {
  const twite_port port = port_of(r, false, index);
  return twite_session_resize_input(session_at(r, port.model), port.index, dims, rank, error);
}

twite_status runner_set_input(runner *r, size_t index, const void *data, size_t bytes,
                              twite_error *error) {
  const twite_port port = port_of(r, false, index);
  return twite_session_set_input(session_at(r, port.model), port.index, data, bytes, error);
}

// A connected model's input shapes are known only once those before it have run.
twite_status runner_prepare(runner *r, twite_error *error) {
  return model_at(r, 1) ? TWITE_OK : twite_session_prepare(session_at(r, 0), error);
}

twite_status runner_run(runner *r, twite_error *error) {
  return r->pipeline ? twite_pipeline_run(r->pipeline, error)
                     : twite_session_run(r->session, error);
}

twite_status runner_reset(runner *r, twite_error *error) {
  twite_status status = TWITE_OK;
  for (size_t m = 0; !status && session_at(r, m); m++)
    status = twite_session_reset(session_at(r, m), error);
  return status;
}
