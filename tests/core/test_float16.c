// Float16 arithmetic against float32. On a CPU without it, asking for it must change nothing.
#include "base/os/system.h"
#include "ops/linear/matmul.h"
#include "runtime/session.h"
#include "support/recipes.h"

#include <string.h>

static bool has_float16(void) {
  const unsigned needs = TW_CPU_NEON_FP16 | TW_CPU_NEON_DOT;
  return (tw_probe_processor().features & needs) == needs && best_isa()->depthwise_dot;
}

static void round_to_whole(builder *b, const tw_tensor *tensor) {
  if (tensor->type != TWITE_F32 || !tensor->data) return;
  const tw_tensor stored = {.type = tw_stored_type(tensor), .data = tensor->data};
  for (size_t i = 0; i < tw_elements(tensor); i++)
    tw_set_float(&stored, i, (double)between(b, -1, 1));
}

typedef struct run {
  twite_model *model;
  twite_session *session;
} run;

// With `is_whole`, every float that the graph is given is −1, 0 or 1.
static run run_as(twite_type precision, recipe *make, uint64_t seed, bool is_whole) {
  twite_model *model = begin_model(make, seed, NULL);
  assert_ok(tw_describe_cpu(NULL, precision, &model->cpu, &error));
  builder b = {.random = seed};
  const tw_graph *graph = model->module.graphs[0];
  for (size_t t = 0; is_whole && t < graph->tensor_count; t++)
    if (tw_is_constant(graph->tensors[t])) round_to_whole(&b, graph->tensors[t]);
  assert_ok(tw_model_build(model, false, &error));
  twite_session *session = start_session(model, 1 + seed % 3, seed);
  for (size_t i = 0; is_whole && i < twite_model_input_count(model, 0); i++)
    round_to_whole(&b, twite_session_input(session, i));
  assert_ok(twite_session_run(session, &error));
  return (run){model, session};
}

static void finish(run r) {
  twite_session_free(r.session);
  twite_model_free(r.model);
}

// Float16 holds the whole numbers up to 2,048, and sums of so few of these terms stay far below
// that. So any wrong index, edge or epilogue shows as a difference.
static void test_sums_of_small_whole_numbers_are_exact(void **state) {
  (void)state;
  recipe *const recipes[] = {make_conv, make_transposed, make_matmul, make_volume, make_deep};
  for (size_t r = 0; r < TW_LENGTH(recipes); r++)
    for (uint64_t seed = 0; seed < (recipes[r] == make_deep ? 20 : 120); seed++) {
      const run half = run_as(TWITE_F16, recipes[r], seed, true);
      const run full = run_as(TWITE_F32, recipes[r], seed, true);
      const tw_tensor *got = twite_session_output(half.session, 0);
      const tw_tensor *want = twite_session_output(full.session, 0);
      for (size_t i = 0; i < tw_elements(want); i++)
        if (tw_float_at(got, i) != tw_float_at(want, i))
          fail_msg("recipe %zu, seed %d: element %zu is %g, not %g", r, (int)seed, i,
                   tw_float_at(got, i), tw_float_at(want, i));
      finish(half);
      finish(full);
    }
}

enum { ROWS = 13, DEPTH = 203, COLUMNS = 45 };
static float weights[DEPTH][COLUMNS];

static void make_product(builder *b) {
  tw_tensor *data = add_input(b, TWITE_F32, SHAPE(ROWS, DEPTH));
  tw_tensor *matrix = add_random(b, TWITE_F32, SHAPE(DEPTH, COLUMNS), 1);
  memcpy(matrix->data, weights, sizeof weights);
  const tw_matmul_attrs attrs = {0};
  add_output(b, add_node(b, (tw_node){&tw_op_matmul, &attrs, TW_IN(data, matrix),
                                      TW_OUT(add_result(b, TWITE_F32)), .clamp = TW_NO_CLAMP}));
}

static void draw_weights(void) {
  builder b = {.random = 1};
  for (size_t k = 0; k < DEPTH; k++)
    for (size_t c = 0; c < COLUMNS; c++) weights[k][c] = uniform(&b, -1, 1);
}

static bool same_bytes(run a, run b) {
  const tw_tensor *x = twite_session_output(a.session, 0), *y = twite_session_output(b.session, 0);
  return memcmp(x->data, y->data, tw_bytes(x)) == 0;
}

// Each operand and each running sum is rounded once, by at most 2^−11 of its size. Those errors are
// independent, and the variance of each is at most a third of that bound's square. So their sum
// stays within five standard deviations; and it leans to neither side, as truncating would make it.
static void test_the_error_is_that_of_rounding(void **state) {
  (void)state;
  draw_weights();
  const run half = run_as(TWITE_F16, make_product, 0, false);
  const run full = run_as(TWITE_F32, make_product, 0, false);
  assert_int_equal(same_bytes(half, full), !has_float16());
  const float *data = twite_session_input(half.session, 0)->data;
  const float *got = twite_session_output(half.session, 0)->data;
  double shrinking = 0, size = 0;
  for (size_t i = 0; i < (size_t)ROWS * COLUMNS; i++) {
    double sum = 0, squares = 0;
    for (size_t k = 0; k < DEPTH; k++) {
      const double term = (double)data[i / COLUMNS * DEPTH + k] * weights[k][i % COLUMNS];
      sum += term;
      squares += 2 * term * term + sum * sum;
    }
    assert_true(fabs(got[i] - sum) <= 5 * 0x1p-11 * sqrt(squares / 3));
    shrinking += (sum - got[i]) * sum;
    size += sum * sum;
  }
  assert_true(fabs(shrinking) < 0x1p-12 * size);
  finish(half);
  finish(full);
}

static void test_weights_beyond_float16_keep_to_float32(void **state) {
  (void)state;
  draw_weights();
  weights[DEPTH - 1][COLUMNS - 1] = -70000;
  const run half = run_as(TWITE_F16, make_product, 0, false);
  const run full = run_as(TWITE_F32, make_product, 0, false);
  assert_true(same_bytes(half, full));
  finish(half);
  finish(full);
}

static void test_other_precisions_are_refused(void **state) {
  (void)state;
  const twite_model_options options = {sizeof options, .precision = TWITE_BF16};
  twite_model *model;
  twite_error error;
  assert_int_equal(twite_model_open("demo/fashion.tflite", &options, &model, &error),
                   TWITE_INVALID);
  assert_non_null(strstr(error.message, "precision"));
}

int main(void) {
  print_message("This CPU %s float16 arithmetic\n", has_float16() ? "has" : "lacks");
  const struct CMUnitTest tests[] = {cmocka_unit_test(test_sums_of_small_whole_numbers_are_exact),
                                     cmocka_unit_test(test_the_error_is_that_of_rounding),
                                     cmocka_unit_test(test_weights_beyond_float16_keep_to_float32),
                                     cmocka_unit_test(test_other_precisions_are_refused)};
  return cmocka_run_group_tests_name("float16", tests, NULL, NULL);
}
