#include "runner.h"

#include <stdio.h>
#include <string.h>

#include "failure.h"

bool runner_fail(const runner *r, const twite_error *error) {
  const bool names_path = strncmp(error->message, r->path, strlen(r->path)) == 0;
  return names_path ? fail("%s", error->message) : fail("%s: %s", r->path, error->message);
}

const twite_model *runner_model(const runner *r, size_t index) {
  if (r->package) return twite_package_model(r->package, index);
  return index ? NULL : r->model;
}

twite_session *runner_session(const runner *r, size_t index) {
  if (r->pipeline) return twite_pipeline_session(r->pipeline, index);
  return index ? NULL : r->session;
}

bool runner_has_ports(const runner *r) { return r->package && twite_package_has_ports(r->package); }

static twite_port port_of(const runner *r, bool output, size_t index) {
  if (!runner_has_ports(r)) return (twite_port){0, index};
  const twite_port *port = (output ? twite_package_output : twite_package_input)(r->package, index);
  return port ? *port : (twite_port){0, SIZE_MAX};
}

void runner_set_seed(runner *r, uint64_t seed) {
  r->asked.seed = seed;
  if (r->pipeline)
    twite_pipeline_set_seed(r->pipeline, &seed);
  else
    twite_session_set_seed(r->session, &seed);
}

uint64_t runner_multiplies(const runner *r) {
  uint64_t multiplies = 0;
  twite_step step;
  for (size_t i = 0; runner_step(r, i, &step); i++) multiplies += step.multiplies;
  return multiplies;
}

bool runner_graph(const runner *r,
                  twite_status (*visit)(void *, const twite_partition *, twite_error *),
                  void *context) {
  if (runner_model(r, 1))
    return fail("%s: it holds several models: name one of their files", r->path);
  twite_error error;
  return !twite_model_graph(runner_model(r, 0), r->signature, visit, context, &error) ||
         runner_fail(r, &error);
}

const twite_tensor *runner_graph_end(const runner *r, bool output, size_t index) {
  return (output ? twite_model_output : twite_model_input)(runner_model(r, 0), r->signature, index);
}

const char *runner_signature_name(const runner *r, size_t signature) {
  if (runner_has_ports(r)) return signature ? NULL : "";
  return twite_model_signature_name(runner_model(r, 0), signature);
}

const twite_tensor *runner_declared(const runner *r, size_t signature, bool output, size_t index) {
  const twite_port port = port_of(r, output, index);
  return (output ? twite_model_output : twite_model_input)(runner_model(r, port.model), signature,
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
                 : twite_model_input_metadata)(runner_model(r, port.model), signature, port.index);
}

const twite_model *runner_only_model(const runner *r) {
  return runner_model(r, 1) ? NULL : runner_model(r, 0);
}

// How many nodes of one kind the models from `first` up to, but without, `end` have.
static size_t count_nodes(const runner *r, const char *kind, size_t first, size_t end) {
  size_t total = 0;
  const char *name;
  for (size_t m = first; m < end && runner_model(r, m); m++)
    for (size_t i = 0, nodes; (name = twite_model_operator(runner_model(r, m), i, &nodes)); i++)
      if (strcmp(name, kind) == 0) total += nodes;
  return total;
}

const char *runner_operator(const runner *r, size_t index, size_t *nodes) {
  const char *name;
  for (size_t m = 0; runner_model(r, m); m++) {
    for (size_t i = 0; (name = twite_model_operator(runner_model(r, m), i, nodes)); i++) {
      if (count_nodes(r, name, 0, m) || index--) continue;
      *nodes = count_nodes(r, name, m, SIZE_MAX);
      return name;
    }
  }
  return NULL;
}

const char *runner_unsupported(const runner *r, size_t index, size_t *nodes, const char **reason) {
  for (size_t m = 0; runner_model(r, m); m++) {
    const char *name = twite_model_unsupported(runner_model(r, m), index, nodes, reason);
    if (name) return name;
    for (size_t i = 0; twite_model_unsupported(runner_model(r, m), i, NULL, NULL); i++) index--;
  }
  return NULL;
}

const twite_tensor *runner_input(const runner *r, size_t index) {
  const twite_port port = port_of(r, false, index);
  return twite_session_input(runner_session(r, port.model), port.index);
}

twite_session *runner_input_session(const runner *r, size_t index, size_t *own_index) {
  const twite_port port = port_of(r, false, index);
  *own_index = port.index;
  return runner_session(r, port.model);
}

const twite_tensor *runner_output(const runner *r, size_t index) {
  const twite_port port = port_of(r, true, index);
  return twite_session_output(runner_session(r, port.model), port.index);
}

bool runner_step(const runner *r, size_t index, twite_step *step) {
  step->size = sizeof *step;
  for (size_t m = 0; runner_session(r, m); m++) {
    if (twite_session_step(runner_session(r, m), index, step)) return true;
    for (size_t i = 0; twite_session_step(runner_session(r, m), i, step); i++) index--;
  }
  return false;
}

bool runner_block(const runner *r, size_t index, twite_block *block) {
  block->size = sizeof *block;
  twite_step step = {.size = sizeof step};
  for (size_t m = 0, steps = 0, bytes = 0; runner_session(r, m);
       m++) { // The arenas lie end to end.
    if (twite_session_block(runner_session(r, m), index, block)) {
      block->offset += bytes;
      block->first_step += steps;
      block->last_step += steps;
      return true;
    }
    for (size_t i = 0; twite_session_block(runner_session(r, m), i, block); i++) index--;
    for (size_t i = 0; twite_session_step(runner_session(r, m), i, &step); i++) steps++;
    bytes += twite_session_arena_bytes(runner_session(r, m));
  }
  return false;
}

bool runner_placement(const runner *r, size_t index, twite_placement *placement) {
  placement->size = sizeof *placement;
  for (size_t m = 0, earlier = 0; runner_session(r, m);
       m++) { // Partitions are numbered throughout.
    if (twite_session_placement(runner_session(r, m), index, placement)) {
      if (placement->partition) placement->partition += earlier;
      return true;
    }
    size_t highest = 0;
    for (size_t i = 0; twite_session_placement(runner_session(r, m), i, placement); i++, index--)
      if (placement->partition) highest = placement->partition;
    earlier += highest;
  }
  return false;
}

const twite_device *runner_device(const runner *r) {
  return twite_model_device(runner_model(r, 0));
}

runner_facts runner_describe(const runner *r) {
  const twite_model *first = runner_model(r, 0);
  runner_facts facts = {.format = r->package ? "nnpackage" : twite_model_format(first),
                        .isa = twite_model_isa(first),
                        .signatures = runner_has_ports(r) ? 1 : twite_model_signature_count(first),
                        .multiplies = runner_multiplies(r) - r->other_multiplies};
  for (size_t m = 0; runner_model(r, m); m++) {
    facts.variables += twite_model_variable_count(runner_model(r, m));
    facts.weight_bytes += twite_model_weight_bytes(runner_model(r, m));
    if (!runner_session(r, m)) continue;
    facts.threads = twite_session_threads(runner_session(r, m));
    facts.arena_bytes += twite_session_arena_bytes(runner_session(r, m));
  }
  return facts;
}

twite_status runner_find_input(const runner *r, const char *name, size_t *index,
                               twite_error *error) {
  if (!runner_has_ports(r))
    return twite_model_find_input(runner_model(r, 0), r->signature, name, index, error);
  const twite_port *port;
  size_t found;
  for (*index = 0; (port = twite_package_input(r->package, *index)); ++*index)
    if (!twite_model_find_input(runner_model(r, port->model), 0, name, &found, NULL) &&
        found == port->index)
      return TWITE_OK;
  snprintf(error->message, sizeof error->message, "the package has no input \"%.200s\"", name);
  return error->status = TWITE_INVALID;
}

twite_status runner_resize(runner *r, size_t index, const int64_t *dims, size_t rank,
                           twite_error *error) {
  const twite_port port = port_of(r, false, index);
  return twite_session_resize_input(runner_session(r, port.model), port.index, dims, rank, error);
}

twite_status runner_set_input(runner *r, size_t index, const void *data, size_t bytes,
                              twite_error *error) {
  const twite_port port = port_of(r, false, index);
  return twite_session_set_input(runner_session(r, port.model), port.index, data, bytes, error);
}

// A connected model's input shapes are known only once those before it have run.
twite_status runner_prepare(runner *r, twite_error *error) {
  return runner_model(r, 1) ? TWITE_OK : twite_session_prepare(runner_session(r, 0), error);
}

twite_status runner_run(runner *r, twite_error *error) {
  return r->pipeline ? twite_pipeline_run(r->pipeline, error)
                     : twite_session_run(r->session, error);
}

twite_status runner_reset(runner *r, twite_error *error) {
  twite_status status = TWITE_OK;
  for (size_t m = 0; !status && runner_session(r, m); m++)
    status = twite_session_reset(runner_session(r, m), error);
  return status;
}
