// Tensors as real numbers, and what a session tells of its steps and memory.
#include "support/graphs.h"

#include "ops/linear/matmul.h"
#include "ops/move/reshape.h"

#include <string.h>

static twite_type chosen_type;
static tw_quant chosen_quant;

static void pass_through(builder *b) {
  tw_tensor *x = add_input(b, chosen_type, SHAPE(2, 3));
  x->quant = chosen_quant;
  add_output(b, x);
}

static void expect_floats(twite_type type, tw_quant quant, const float *given,
                          const int64_t *stored, const float *back) {
  chosen_type = type;
  chosen_quant = quant;
  twite_model *model = build_model(pass_through, 0, NULL);
  twite_session *session;
  assert_ok(twite_session_create(model, NULL, &session, &error));
  float got[6];
  assert_int_equal(twite_tensor_get_floats(twite_session_output(session, 0), got, 6, NULL),
                   TWITE_INVALID);
  assert_int_equal(twite_tensor_get_floats(twite_session_output(session, 1), got, 6, NULL),
                   TWITE_INVALID);
  assert_int_equal(twite_session_set_input_floats(session, 0, given, 5, NULL), TWITE_INVALID);
  assert_int_equal(twite_session_set_input_floats(session, 1, given, 6, NULL), TWITE_INVALID);
  assert_ok(twite_session_set_input_floats(session, 0, given, 6, &error));
  assert_ok(twite_session_run(session, &error));
  assert_ok(twite_tensor_get_floats(twite_session_output(session, 0), got, 6, &error));
  for (size_t i = 0; stored && i < 6; i++)
    assert_int_equal(tw_int_at(twite_session_input(session, 0), i), stored[i]);
  assert_memory_equal(got, back, sizeof got);
  twite_session_free(session);
  twite_model_free(model);
}

#define FLOATS(...) ((const float[]){__VA_ARGS__})
#define INTS(...) ((const int64_t[]){__VA_ARGS__})

static void scales_round_and_saturate(void **state) {
  (void)state;
  const float *given = FLOATS(0.25F, -0.25F, 1.2F, 1e30F, -INFINITY, NAN);
  const tw_quant one = {1, FLOATS(0.5F), (const int32_t[]){3}};
  expect_floats(TWITE_I8, one, given, INTS(4, 2, 5, 127, -128, 3),
                FLOATS(0.5F, -0.5F, 1, 62, -65.5F, 0));
  expect_floats(TWITE_U8, one, given, INTS(4, 2, 5, 255, 0, 3),
                FLOATS(0.5F, -0.5F, 1, 126, -1.5F, 0));
  expect_floats(TWITE_I4, one, given, INTS(4, 2, 5, 7, -8, 3), FLOATS(0.5F, -0.5F, 1, 2, -5.5F, 0));
  const tw_quant columns = {3, FLOATS(1, 2, 4), (const int32_t[]){0, 1, -1}, .axis = 1};
  expect_floats(TWITE_I16, columns, FLOATS(8, 8, 8, -5, -5, -5), INTS(8, 5, 1, -5, -2, -2),
                FLOATS(8, 8, 8, -5, -6, -4));
}

static void plain_types_convert(void **state) {
  (void)state;
  const float *given = FLOATS(0.5F, -1.5F, 0, 2049, 1e30F, -1e30F);
  expect_floats(TWITE_I64, (tw_quant){0}, given, INTS(1, -2, 0, 2049, INT64_MAX, INT64_MIN),
                FLOATS(1, -2, 0, 2049, 0x1p63F, -0x1p63F));
  expect_floats(TWITE_BOOL, (tw_quant){0}, given, NULL, FLOATS(1, 1, 0, 1, 1, 1));
  expect_floats(TWITE_F16, (tw_quant){0}, given, NULL,
                FLOATS(0.5F, -1.5F, 0, 2048, INFINITY, -INFINITY));
  expect_floats(TWITE_F32, (tw_quant){0}, given, NULL, given);
}

static void steps_follow_one_another_and_have_room(void **state) {
  (void)state;
  twite_model *model;
  twite_session *session;
  assert_ok(twite_model_open("demo/fashion.tflite", NULL, &model, &error));
  assert_ok(twite_session_create(
      model, &(twite_session_options){sizeof(twite_session_options), 1, .profile = true}, &session,
      &error));
  uint64_t clock = tw_nanoseconds();
  assert_ok(twite_session_run(session, &error));
  twite_step step = {sizeof step};
  size_t steps = 0;
  for (; twite_session_step(session, steps, &step); steps++, clock = step.ended) {
    assert_true(step.started >= clock);
    assert_int_equal(step.ended - step.started, step.nanoseconds);
    assert_int_equal(step.integer_weights, step.multiplies > 0);
    size_t room = 0;
    twite_block a = {sizeof a}, b = {sizeof b};
    for (size_t i = 0; twite_session_block(session, i, &a); i++) {
      assert_true(a.offset + a.bytes <= twite_session_arena_bytes(session));
      if (a.first_step > steps || a.last_step < steps) continue;
      if (!a.is_scratch) room = tw_max(room, a.bytes);
      for (size_t k = 0; k < i && twite_session_block(session, k, &b); k++)
        assert_true(b.first_step > steps || b.last_step < steps || a.offset >= b.offset + b.bytes ||
                    b.offset >= a.offset + a.bytes);
    }
    assert_true(room >= twite_tensor_bytes(step.output));
  }
  assert_true(steps > 1 && clock <= tw_nanoseconds());
  twite_session_free(session);
  twite_model_free(model);
}

static twite_status add_up_constants(void *bytes, const twite_partition *graph,
                                     twite_error *error) {
  (void)error;
  for (size_t i = 0; i < graph->value_count; i++) {
    assert_null(graph->values[i]->data);
    if (graph->values[i]->kind == TWITE_CONSTANT) *(size_t *)bytes += graph->values[i]->bytes;
  }
  return TWITE_OK;
}

static void a_described_model_does_not_run(void **state) {
  (void)state;
  twite_model *model;
  twite_session *session;
  const twite_model_options options = {sizeof options, .keep_graph = true, .describe_only = true};
  assert_ok(twite_model_open("demo/fashion.tflite", &options, &model, &error));
  assert_int_equal(twite_tensor_bytes(twite_model_input(model, 0, 0)), 28 * 28);
  assert_null(twite_model_unsupported(model, 0, NULL, NULL));
  assert_int_equal(twite_session_create(model, NULL, &session, NULL), TWITE_INVALID);
  size_t bytes = 0;
  assert_ok(twite_model_graph(model, 0, add_up_constants, &bytes, &error));
  assert_true(bytes >= 16 * 9 + 32 * 9 * 16 + 32 * 9 * 32 + 800 * 10); // Its layers' weights.
  twite_model_free(model);
}

static void reshaped_square(builder *b) {
  tw_tensor *x = add_input(b, TWITE_F32, SHAPE(4)), *target = add_input(b, TWITE_I64, SHAPE(2));
  tw_tensor *square = add_value(b, TWITE_F32, 1);
  square->shape = SHAPE(2, 2);
  assert_ok(tw_graph_add_node(
      b->graph, &(tw_node){&tw_op_reshape, TW_IN(x, target), TW_OUT(square)}, &error));
  add_output(b, add_binary(b, &tw_op_matmul, square, square));
}

static void a_failed_run_shows_no_step_that_has_lost_its_shapes(void **state) {
  (void)state;
  twite_model *model = build_model(reshaped_square, 0, best_isa());
  twite_session *session = start_session(model, 1, 0);
  for (int turn = 0; turn < 3; turn++) {
    const bool fits = turn != 1;
    const int64_t target[] = {2, fits ? 2 : 3};
    assert_ok(twite_session_set_input(session, 1, target, sizeof target, &error));
    assert_int_equal(twite_session_run(session, NULL), fits ? TWITE_OK : TWITE_INVALID);
    twite_step step = {sizeof step};
    assert_int_equal(twite_session_step(session, 1, &step), fits);
    assert_int_equal(step.multiplies, fits ? 8 : 0);
  }
  twite_session_free(session);
  twite_model_free(model);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(scales_round_and_saturate), cmocka_unit_test(plain_types_convert),
      cmocka_unit_test(steps_follow_one_another_and_have_room),
      cmocka_unit_test(a_failed_run_shows_no_step_that_has_lost_its_shapes),
      cmocka_unit_test(a_described_model_does_not_run)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
