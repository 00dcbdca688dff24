// Checking a batch, and running it a chunk at a time. Batch norms are frozen, so the chunks'
// gradients add up to the batch's.
#include "train/trainer.h"

#include <inttypes.h>
#include <string.h>

static twite_status check_array(const twite_array *array, twite_error *error) {
  tw_shape shape;
  TW_TRY(tw_shape_from(array->dims, array->rank, &shape, error));
  if (!array->data && tw_count(&shape)) return tw_fail(error, TWITE_INVALID, "it has no data");
  return TWITE_OK;
}

static twite_status check_input(const tw_tensor *wanted, const twite_array *given,
                                twite_error *error) {
  TW_TRY(check_array(given, error));
  if (wanted->container.kind || !tw_type_in(wanted->type, TW_MOVABLE & ~TW_TYPE(STRING)))
    return tw_fail(error, TWITE_UNSUPPORTED, "only plain numbers can be given in training");
  if (given->type != wanted->type)
    return tw_fail(error, TWITE_INVALID, "it takes %s, and was given %s",
                   twite_type_name(wanted->type), twite_type_name(given->type));
  if (wanted->free_rank || given->rank == (size_t)wanted->shape.rank) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "it is %s, and was given an array of %zu axes",
                 tw_shape_text(&wanted->shape).text, given->rank);
}

twite_status tr_check_arrays(const twite_model *model, const twite_batch *batch,
                             twite_error *error) {
  const size_t count = twite_model_input_count(model, 0);
  if (!batch || batch->input_count != count)
    return tw_fail(error, TWITE_INVALID, "the model has %zu input%s, and the batch %zu", count,
                   count == 1 ? "" : "s", batch ? batch->input_count : 0);
  for (size_t i = 0; i < count; i++) {
    const tw_tensor *wanted = twite_model_input(model, 0, i);
    const twite_status status = check_input(wanted, &batch->inputs[i], error);
    if (status) tw_error_prefix(error, "input \"%.200s\"", wanted->name);
    TW_TRY(status);
  }
  const twite_array *targets = &batch->targets;
  const twite_status status = check_array(targets, error);
  if (status) tw_error_prefix(error, "the targets");
  TW_TRY(status);
  if (targets->type != TWITE_F32 && targets->type != TWITE_I32 && targets->type != TWITE_I64)
    return tw_fail(error, TWITE_INVALID, "the targets are %s, and not float32, int32 or int64",
                   twite_type_name(targets->type));
  if (targets->rank && targets->dims[0] == 0)
    return tw_fail(error, TWITE_INVALID, "the batch is empty");
  return TWITE_OK;
}

twite_status tr_check_targets(const tr_program *program, twite_loss loss, const twite_batch *batch,
                              twite_error *error) {
  const tw_tensor targets = {.type = batch->targets.type,
                             .shape = program->shapes[batch->input_count],
                             .data = (void *)batch->targets.data};
  const size_t count = tw_elements(&targets);
  const size_t each = targets.shape.rank ? tw_count_after(&targets.shape, 0) : 1;
  for (size_t i = 0; i < count && loss != TWITE_MEAN_SQUARED_ERROR; i++) {
    const double value = tw_float_at(&targets, i);
    if (program->classes && !(value >= 0 && value < (double)program->classes))
      return tw_fail(error, TWITE_INVALID,
                     "label %" PRId64 " of example %zu is out of range: the model has %zu classes",
                     tw_int_at(&targets, i), i / each, program->classes);
    if (!program->classes && !(value >= 0 && value <= 1))
      return tw_fail(error, TWITE_INVALID, "target %g of example %zu is not from 0 to 1", value,
                     i / each);
  }
  return TWITE_OK;
}

// A last chunk that is short is filled up with its first example, which then has no share.
static void feed(const tr_program *program, const twite_batch *batch, size_t array, size_t input,
                 size_t first) {
  const size_t bytes = twite_tensor_bytes(twite_session_input(program->session, input));
  if (!bytes) return;
  char *to = twite_session_input_data(program->session, input);
  const size_t chunk = program->is_cut[array] ? program->chunk : 1, each = bytes / chunk;
  const size_t count = tw_min(chunk, program->examples - first);
  const char *from =
      (const char *)tr_array_of(batch, array)->data + (program->is_cut[array] ? first * each : 0);
  memcpy(to, from, count * each);
  for (size_t i = count; i < chunk; i++) memcpy(to + i * each, from, each);
}

void tr_feed_inputs(const tr_program *program, const twite_batch *batch, size_t first) {
  for (size_t i = 0; i < batch->input_count; i++) feed(program, batch, i, i, first);
}

static double output_of(const tr_program *program, size_t index) {
  return tw_float_at(twite_session_output(program->session, index), 0);
}

twite_status tr_run_batch(const tr_program *program, tr_feature_cache *cache,
                          const twite_batch *batch, twite_score *score, twite_error *error) {
  const size_t inputs = twite_model_input_count(program->model, 0);
  const float share = (float)(1 / ((double)program->examples * (double)program->terms));
  twite_score sum = {0};
  for (size_t first = 0; first < program->examples; first += program->chunk) {
    if (twite_model_variable_count(program->model))
      TW_TRY(twite_session_reset(program->session, error));
    tr_feed_inputs(program, batch, first);
    if (program->frozen) {
      tr_feed_inputs(program->frozen, batch, first);
      TW_TRY(tr_feed_features(cache, program->frozen->session, batch->input_count, program->session,
                              inputs - 2 - program->feature_count, program->feature_count, error));
    }
    feed(program, batch, batch->input_count, inputs - 2, first);
    float *shares = twite_session_input_data(program->session, inputs - 1);
    for (size_t i = 0; i < program->chunk; i++)
      shares[i] = first + i < program->examples ? share : 0;
    TW_TRY(twite_session_run(program->session, error));
    sum.loss += output_of(program, 0);
    sum.accuracy += output_of(program, 1);
  }
  // The shares are rounded, but a count is whole.
  const double answers = (double)program->examples * (double)program->terms;
  *score = (twite_score){.loss = sum.loss, .accuracy = round(sum.accuracy * answers) / answers};
  return TWITE_OK;
}
