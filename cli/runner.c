#include "runner.h"

#include <string.h>

#include "text.h"

bool runner_fail(const runner *r, const twite_error *error) {
  const bool names_path = strncmp(error->message, r->path, strlen(r->path)) == 0;
  return names_path ? fail("%s", error->message) : fail("%s: %s", r->path, error->message);
}

bool runner_open(runner *r, const request *asked) {
  r->path = asked->model;
  if (asked->delegate)
    return fail("there is no delegate \"%s\": this build has none, so leave out --delegate to run "
                "on the CPU",
                asked->delegate);
  const twite_model_options model = {.size = sizeof model, .reference = asked->reference};
  const twite_session_options session = {
      .size = sizeof session, .threads = (size_t)asked->threads, .profile = asked->profile};
  twite_error error;
  if (twite_model_open(r->path, &model, &r->model, &error) ||
      (asked->signature &&
       twite_model_find_signature(r->model, asked->signature, &r->signature, &error)) ||
      twite_session_create(r->model, &session, &r->session, &error) ||
      twite_session_select(r->session, r->signature, &error))
    return runner_fail(r, &error);
  return true;
}

void runner_close(runner *r) {
  twite_session_free(r->session);
  twite_model_free(r->model);
}

const char *runner_signature_name(const runner *r, size_t signature) {
  return twite_model_signature_name(r->model, signature);
}

const twite_tensor *runner_declared(const runner *r, size_t signature, bool output, size_t index) {
  return (output ? twite_model_output : twite_model_input)(r->model, signature, index);
}

const char *runner_operator(const runner *r, size_t index, size_t *nodes) {
  return twite_model_operator(r->model, index, nodes);
}

const twite_tensor *runner_input(const runner *r, size_t index) {
  return twite_session_input(r->session, index);
}

const twite_tensor *runner_output(const runner *r, size_t index) {
  return twite_session_output(r->session, index);
}

bool runner_step(const runner *r, size_t index, twite_step *step) {
  step->size = sizeof *step;
  return twite_session_step(r->session, index, step);
}

runner_facts runner_describe(const runner *r) {
  return (runner_facts){.format = twite_model_format(r->model),
                        .isa = twite_model_isa(r->model),
                        .signatures = twite_model_signature_count(r->model),
                        .variables = twite_model_variable_count(r->model),
                        .threads = twite_session_threads(r->session),
                        .arena_bytes = twite_session_arena_bytes(r->session)};
}

twite_status runner_find_input(const runner *r, const char *name, size_t *index,
                               twite_error *error) {
  return twite_model_find_input(r->model, r->signature, name, index, error);
}

twite_status runner_resize(runner *r, size_t index, const int64_t *dims, size_t rank,
                           twite_error *error) {
  return twite_session_resize_input(r->session, index, dims, rank, error);
}

twite_status runner_set_input(runner *r, size_t index, const void *data, size_t bytes,
                              twite_error *error) {
  return twite_session_set_input(r->session, index, data, bytes, error);
}

twite_status runner_prepare(runner *r, twite_error *error) {
  return twite_session_prepare(r->session, error);
}

twite_status runner_run(runner *r, twite_error *error) {
  return twite_session_run(r->session, error);
}

twite_status runner_reset(runner *r, twite_error *error) {
  return twite_session_reset(r->session, error);
}
