// Runs a package's models in turn, handing outputs on to inputs.
#include "../common/failure.h"
#include "package.h"

#include <stdlib.h>

struct twite_pipeline {
  const twite_package *package;
  twite_session *sessions[TW_MAX_MODELS];
  twite_pool *pool; // For all its sessions, unless the caller gave one.
  tw_content reals; // Room for a tensor that is being requantised.
};

static twite_status blame(const twite_package *package, size_t model, twite_status status,
                          twite_error *error) {
  tw_budget *budget = (tw_budget *)&package->budget; // Its counts are atomic.
  return blame_file(package->members[model].name, tw_budget_explain(budget, status, error), error);
}

// Null stays null. The large odd factor keeps neighbouring seeds from sharing streams.
static const uint64_t *seed_for(size_t model, const uint64_t *seed, uint64_t *room) {
  if (!seed) return NULL;
  *room = *seed + model * UINT64_C(0xD1B54A32D192ED03);
  return room;
}

static twite_status create_sessions(twite_pipeline *pipeline, twite_session_options options,
                                    twite_error *error) {
  const twite_package *package = pipeline->package;
  const uint64_t *const seed = options.seed;
  if (!options.pool) {
    const twite_pool_options shared = {.size = sizeof shared,
                                       .threads = options.threads,
                                       .spin_microseconds = options.spin_microseconds};
    TRY(twite_pool_create(&shared, &pipeline->pool, error));
    options.pool = pipeline->pool;
  }
  size_t arenas = 0;
  for (size_t i = 0; i < package->count; i++) {
    uint64_t own;
    options.seed = seed_for(i, seed, &own);
    const twite_model *model = package->members[i].model;
    TRY(blame(package, i, twite_session_create(model, &options, &pipeline->sessions[i], error),
              error));
    arenas += twite_session_arena_bytes(pipeline->sessions[i]);
    // No run has touched the arenas yet, so the models cannot see one another's.
    if (i && !options.sizes_only) TRY(blame(package, i, twite_check_memory(arenas, error), error));
  }
  return TWITE_OK;
}

twite_status twite_pipeline_create(const twite_package *package, const twite_session_options *given,
                                   twite_pipeline **out, twite_error *error) {
  *out = NULL;
  twite_session_options options = {0};
  TRY(tw_package_options(given, &options, sizeof options, error));
  twite_pipeline *pipeline = calloc(1, sizeof *pipeline);
  if (!pipeline) return NO_MEMORY();
  pipeline->package = package;
  const twite_status status = create_sessions(pipeline, options, error);
  if (status)
    twite_pipeline_free(pipeline);
  else
    *out = pipeline;
  return status;
}

void twite_pipeline_free(twite_pipeline *pipeline) {
  if (!pipeline) return;
  for (size_t i = 0; i < pipeline->package->count; i++) twite_session_free(pipeline->sessions[i]);
  twite_pool_free(pipeline->pool);
  tw_content_free(&pipeline->reals, &pipeline->package->allocator);
  free(pipeline);
}

twite_session *twite_pipeline_session(const twite_pipeline *pipeline, size_t model) {
  return model < pipeline->package->count ? pipeline->sessions[model] : NULL;
}

void twite_pipeline_set_seed(twite_pipeline *pipeline, const uint64_t *seed) {
  uint64_t own;
  for (size_t i = 0; i < pipeline->package->count; i++)
    twite_session_set_seed(pipeline->sessions[i], seed_for(i, seed, &own));
}

// Integers with no scale on one side can only mean what they mean on the other.
static bool have_other_scales(const twite_tensor *a, const twite_tensor *b) {
  const float *scales[2];
  const int32_t *zeros[2];
  size_t axes[2];
  const size_t count = twite_tensor_quantization(a, &scales[0], &zeros[0], &axes[0]);
  const size_t other = twite_tensor_quantization(b, &scales[1], &zeros[1], &axes[1]);
  if (!count || !other) return false;
  bool differ = count != other || axes[0] != axes[1];
  for (size_t i = 0; !differ && i < count; i++)
    differ = scales[0][i] != scales[1][i] || zeros[0][i] != zeros[1][i];
  return differ;
}

static twite_status requantize(twite_pipeline *pipeline, const twite_tensor *value, twite_port to,
                               twite_error *error) {
  const twite_allocator *allocator = &pipeline->package->allocator;
  size_t count = 1;
  for (size_t axis = 0; axis < twite_tensor_rank(value); axis++)
    count *= (size_t)twite_tensor_dims(value)[axis];
  const size_t size = count * sizeof(float);
  if (size > pipeline->reals.size) {
    tw_content_free(&pipeline->reals, allocator);
    TRY(twite_check_memory(size, error));
    TRY(tw_content_allocate(&pipeline->reals, allocator, size) ? TWITE_OK : NO_MEMORY());
  }
  float *reals = (void *)pipeline->reals.bytes;
  TRY(twite_tensor_get_floats(value, reals, count, error));
  return twite_session_set_input_floats(pipeline->sessions[to.model], to.index, reals, count,
                                        error);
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
    TRY(have_other_scales(value, twite_session_input(session, to.index))
            ? requantize(pipeline, value, to, error)
            : twite_session_set_input(session, to.index, twite_tensor_data(value),
                                      twite_tensor_bytes(value), error));
  }
  return twite_session_run(session, error);
}

twite_status twite_pipeline_run(twite_pipeline *pipeline, twite_error *error) {
  const twite_package *package = pipeline->package;
  for (const size_t *model = package->order; model < package->order + package->count; model++)
    TRY(blame(package, *model, run_model(pipeline, *model, error), error));
  return TWITE_OK;
}
