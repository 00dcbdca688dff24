// Runs a package's models in turn, handing outputs on to inputs.
#include "failure.h"
#include "package.h"

#include <stdlib.h>

struct twite_pipeline {
  const twite_package *package;
  twite_session *sessions[TW_MAX_MODELS];
};

twite_status twite_pipeline_create(const twite_package *package,
                                   const twite_session_options *options, twite_pipeline **out,
                                   twite_error *error) {
  *out = NULL;
  twite_pipeline *pipeline = calloc(1, sizeof *pipeline);
  if (!pipeline) return NO_MEMORY();
  pipeline->package = package;
  for (size_t i = 0; i < package->count; i++) {
    const tw_member *member = &package->members[i];
    const twite_status status =
        twite_session_create(member->model, options, &pipeline->sessions[i], error);
    if (!status) continue;
    twite_pipeline_free(pipeline);
    return tw_package_blame(member->name, status, error);
  }
  *out = pipeline;
  return TWITE_OK;
}

void twite_pipeline_free(twite_pipeline *pipeline) {
  for (size_t i = 0; pipeline && i < pipeline->package->count; i++)
    twite_session_free(pipeline->sessions[i]);
  free(pipeline);
}

twite_session *twite_pipeline_session(const twite_pipeline *pipeline, size_t model) {
  return model < pipeline->package->count ? pipeline->sessions[model] : NULL;
}

static twite_status run_model(twite_pipeline *pipeline, size_t model, twite_error *error) {
  const twite_package *package = pipeline->package;
  twite_session *session = pipeline->sessions[model];
  for (size_t i = 0; i < package->targets.count; i++) {
    const twite_port from = package->sources.items[i], to = package->targets.items[i];
    if (to.model != model) continue;
    const twite_tensor *value = twite_session_output(pipeline->sessions[from.model], from.index);
    TRY(twite_session_resize_input(session, to.index, twite_tensor_dims(value),
                                   twite_tensor_rank(value), error));
    TRY(twite_session_set_input(session, to.index, twite_tensor_data(value),
                                twite_tensor_bytes(value), error));
  }
  return twite_session_run(session, error);
}

twite_status twite_pipeline_run(twite_pipeline *pipeline, twite_error *error) {
  const twite_package *package = pipeline->package;
  for (const size_t *model = package->order; model < package->order + package->count; model++)
    TRY(tw_package_blame(package->members[*model].name, run_model(pipeline, *model, error), error));
  return TWITE_OK;
}
