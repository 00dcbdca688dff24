// Cancelling takes effect within a long step. The pool is the test's own, so it can cancel at the
// very moment when the step has begun.
#include "support/graphs.h"

#include "ops/linear/matmul.h"
#include "ops/sequence/attention.h"
#include "ops/sequence/spectrum.h"

#include <stdlib.h>
#include <string.h>

static void make_long_product(builder *b) {
  add_output(b, add_node(b, (tw_node){&tw_op_matmul, &(tw_matmul_attrs){0},
                                      TW_IN(add_input(b, TWITE_F32, SHAPE(200, 300)),
                                            add_random(b, TWITE_F32, SHAPE(300, 400), 1)),
                                      TW_OUT(add_value(b, TWITE_F32, 0))}));
}

static void add_long_conv(builder *b, int64_t channels, int64_t outs, int size) {
  add_output(b, add_conv(b, (scheme){TWITE_F32, TWITE_F32},
                         add_input(b, TWITE_F32, SHAPE(1, 60, 60, channels)), outs, size, 1,
                         TW_NO_CLAMP));
}

static void make_three_wide_conv(builder *b) { add_long_conv(b, 32, 32, 3); }
static void make_five_wide_conv(builder *b) { add_long_conv(b, 16, 32, 5); }
static void make_long_depthwise(builder *b) { add_long_conv(b, 64, 0, 5); }

static void make_long_attention(builder *b) {
  tw_tensor *x = add_input(b, TWITE_F32, SHAPE(1, 4, 800, 32));
  add_output(b, add_node(b, (tw_node){&tw_op_attention, &(tw_attention_attrs){.scale = 0.2F},
                                      TW_IN(x, x, x), TW_OUT(add_value(b, TWITE_F32, 0))}));
}

static void make_long_spectrum(builder *b) {
  tw_tensor *axis = tw_graph_add_constant(b->graph, TWITE_I64, &(tw_shape){0}, &(int64_t){1});
  add_output(b, add_node(b, (tw_node){&tw_op_dft, &(tw_dft_attrs){0},
                                      TW_IN(add_input(b, TWITE_F32, SHAPE(200, 512, 2)), axis),
                                      TW_OUT(add_value(b, TWITE_F32, 0))}));
}

static void cancel_and_run(void *victim, size_t count, void (*task)(void *, size_t),
                           void *argument) {
  twite_session *session = *(twite_session **)victim;
  if (session) twite_session_cancel(session);
  for (size_t i = 0; i < count; i++) task(argument, i);
}

static void cancel_within(recipe *make) {
  twite_model *model = build_model(make, 0, best_isa());
  twite_session *alone = start_session(model, 1, 0), *session, *victim = NULL;
  assert_ok(twite_session_run(alone, &error));
  const twite_tensor *input = twite_session_input(alone, 0),
                     *expected = twite_session_output(alone, 0);
  const size_t bytes = tw_bytes(expected);

  twite_pool *pool;
  const twite_pool_options hosted = {
      .size = sizeof hosted, .threads = 2, .parallel_for = cancel_and_run, .context = &victim};
  assert_ok(twite_pool_create(&hosted, &pool, &error));
  const twite_session_options options = {.size = sizeof options, .pool = pool};
  assert_ok(twite_session_create(model, &options, &session, &error));
  assert_ok(twite_session_set_input(session, 0, input->data, tw_bytes(input), &error));
  unsigned char *result = calloc(bytes, 1);
  assert_non_null(result);
  assert_ok(twite_session_bind_output(session, 0, result, bytes, &error));

  assert_ok(twite_session_run(session, &error));
  assert_memory_equal(result, expected->data, bytes);
  memset(result, 0, bytes);
  victim = session;
  assert_int_equal(twite_session_run(session, NULL), TWITE_CANCELLED);
  size_t written = 0;
  for (size_t i = 0; i < bytes; i++) written += result[i] != 0;
  assert_true(written < bytes / 4);

  victim = NULL;
  assert_ok(twite_session_run(session, &error));
  assert_memory_equal(result, expected->data, bytes);
  twite_session_free(session);
  twite_session_free(alone);
  twite_pool_free(pool);
  twite_model_free(model);
  free(result);
}

static void a_cancelled_step_leaves_its_work_and_the_next_run_is_whole(void **state) {
  (void)state;
  recipe *const recipes[] = {make_long_product,   make_three_wide_conv, make_five_wide_conv,
                             make_long_depthwise, make_long_attention,  make_long_spectrum};
  for (size_t r = 0; r < TW_LENGTH(recipes); r++) cancel_within(recipes[r]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_cancelled_step_leaves_its_work_and_the_next_run_is_whole)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
