// Where tensors live: in variables, in the caller's buffers, and inside one another.
#include "ops/control/control.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/move/concat.h"
#include "ops/move/reshape.h"
#include "ops/move/slice.h"
#include "support/recipes.h"

#include "host.h"
#include <string.h>

static int32_t add_variable(builder *b, tw_shape shape) {
  int32_t index;
  const tw_variable variable = {.like = {"state", TWITE_F32, shape}, .starts_as_zero = true};
  assert_ok(tw_add_variable(b->graph->module, &variable, &index, &error));
  return index;
}

static tw_tensor *add_read(builder *b, int32_t variable) {
  tw_tensor *value = add_value(b, TWITE_F32, 1);
  value->shape = b->graph->module->variables[variable].like.shape;
  assert_ok(tw_add_read_variable(b->graph, variable, value, &error));
  return value;
}

static void add_assign(builder *b, int32_t variable, tw_tensor *value) {
  assert_ok(tw_add_assign_variable(b->graph, variable, value, &error));
}

static tw_tensor *add_update(builder *b, tw_tensor *whole, tw_tensor *row, int64_t at) {
  tw_tensor *start = tw_graph_add_ints(b->graph, (int64_t[]){at, 0}, 2);
  return add_node(b, (tw_node){&tw_op_update_slice, TW_IN(whole, row, start),
                               TW_OUT(add_value(b, TWITE_F32, 1))});
}

static tw_tensor *add_joined(builder *b, tw_tensor *first, tw_tensor *second) {
  return add_node(
      b, (tw_node){&tw_op_concat, TW_IN(first, second), TW_OUT(add_value(b, TWITE_F32, 1))});
}

static tw_tensor *add_rows(builder *b, tw_tensor *x, int64_t first, int64_t count) {
  const tw_slice_attrs attrs = {.ends = TW_ENDS_ARE_SIZES};
  tw_tensor *starts = tw_graph_add_ints(b->graph, (int64_t[]){first, 0}, 2);
  tw_tensor *sizes = tw_graph_add_ints(b->graph, (int64_t[]){count, x->shape.dims[1]}, 2);
  return add_node(b, (tw_node){&tw_op_slice, &attrs, TW_IN(x, starts, sizes),
                               TW_OUT(add_value(b, TWITE_F32, 1))});
}

// Reads, updates, views, joins and assignments in any order. Every value has at least four rows.
static void make_program(builder *b) {
  enum { MOST = 24 };
  tw_tensor *row = add_input(b, TWITE_F32, SHAPE(1, 5)),
            *values[MOST] = {add_input(b, TWITE_F32, SHAPE(4, 5))};
  const int32_t variables[] = {add_variable(b, SHAPE(4, 5)), add_variable(b, SHAPE(4, 5))};
  size_t count = 1;
  int32_t current = variables[0];
  for (int64_t left = between(b, 4, MOST - 1); left > 0; left--) {
    tw_tensor *x = values[one_in(b, 4) ? between(b, 0, (int64_t)count - 1) : (int64_t)count - 1];
    tw_tensor *other = values[between(b, 0, (int64_t)count - 1)];
    if (one_in(b, 5)) current = variables[between(b, 0, 1)];
    switch (between(b, 0, 10)) {
    case 0:
    case 1: values[count++] = add_read(b, current); break;
    case 2:
    case 3:
      values[count++] =
          add_update(b, x, one_in(b, 3) ? add_rows(b, other, 1, 1) : row, between(b, 0, 3));
      break;
    case 4:
      values[count++] = add_joined(b, x, one_in(b, 2) ? row : add_rows(b, other, 2, 2));
      break;
    case 5: values[count++] = add_unary(b, one_in(b, 2) ? &tw_op_neg : &tw_op_identity, x); break;
    case 6: // With no clamp, as CPUs differ in the sign that one leaves on a zero.
      x = add_rows(b, add_joined(b, x, other), between(b, 0, 4), 4);
      values[count++] = add_node(b, (tw_node){&tw_op_sub, TW_IN(x, add_rows(b, other, 0, 4)),
                                              TW_OUT(add_value(b, TWITE_F32, 1))});
      break;
    default: add_assign(b, current, x);
    }
  }
  for (int i = 0; i < 2; i++) {
    tw_tensor *shown = values[between(b, 0, (int64_t)count - 1)];
    add_output(b, add_unary(b, one_in(b, 3) ? &tw_op_identity : &tw_op_abs, shown));
  }
}

static void assert_same(const tw_tensor *got, const tw_tensor *wanted, uint64_t seed) {
  if (!tw_shape_equal(&got->shape, &wanted->shape) ||
      memcmp(got->data, wanted->data, tw_bytes(got)) != 0)
    fail_msg("seed %llu differs from the reference", (unsigned long long)seed);
}

// Its length is known only in the run.
static void a_range_is_written_to_its_buffer(void **state) {
  (void)state;
  static int64_t buffer[200002];
  for (uint64_t seed = 0; seed < 8; seed++) {
    twite_model *model = build_model(make_range, seed, best_isa());
    twite_session *plain = start_session(model, 1, seed), *bound = start_session(model, 1, seed);
    assert_ok(twite_session_run(plain, &error));
    const tw_tensor *wanted = twite_session_output(plain, 0);
    for (size_t lacking = 0; lacking <= 8; lacking += 8) {
      memset(buffer, 0, sizeof buffer);
      const size_t capacity = tw_bytes(wanted) - tw_min(lacking, tw_bytes(wanted));
      assert_ok(twite_session_bind_output(bound, 0, buffer, capacity, &error));
      const bool fits = capacity == tw_bytes(wanted);
      assert_int_equal(twite_session_run(bound, NULL), fits ? TWITE_OK : TWITE_LIMIT);
      assert_int_equal(twite_session_output(bound, 0)->data == buffer, fits);
      assert_same(twite_session_output(bound, 0), wanted, seed);
    }
    twite_session_free(plain);
    twite_session_free(bound);
    twite_model_free(model);
  }
}

// The reference copies every value.
static void sharing_memory_changes_no_result(void **state) {
  (void)state;
  size_t in_place = 0;
  for (uint64_t seed = 0; seed < 3000; seed++) {
    twite_model *models[] = {build_model(make_program, seed, NULL),
                             build_model(make_program, seed, best_isa())};
    twite_session *plain = start_session(models[0], 1, seed),
                  *fast = start_session(models[1], 1, seed);
    static float buffers[2][2][4096];
    for (size_t run = 0; run < 4; run++) {
      for (size_t i = 0; i < 2 && seed % 2; i++)
        assert_ok(twite_session_bind_output(fast, i, run == 2 ? NULL : buffers[i][run % 2],
                                            sizeof **buffers, &error));
      assert_ok(twite_session_run(plain, &error));
      assert_ok(twite_session_run(fast, &error));
      for (size_t i = 0; i < 2; i++) {
        assert_same(twite_session_output(fast, i), twite_session_output(plain, i), seed);
        assert_same(twite_session_variable(fast, i), twite_session_variable(plain, i), seed);
        if (seed % 2 && run != 2)
          assert_ptr_equal(twite_session_output(fast, i)->data, buffers[i][run % 2]);
      }
    }
    const tw_graph *graph = models[1]->module.graphs[0];
    for (size_t n = 0; n < graph->node_count; n++)
      in_place += graph->nodes[n]->op != &tw_op_read_variable && graph->nodes[n]->out_count &&
                  graph->nodes[n]->out[0]->storage == TW_IN_VARIABLE;
    twite_session_free(plain);
    twite_session_free(fast);
    for (size_t i = 0; i < 2; i++) twite_model_free(models[i]);
  }
  assert_true(in_place > 100);
}

enum { ROWS = 4096, WIDTH = 1024, ROW = 3000 };

static void make_row_update(builder *b) {
  const int32_t variable = add_variable(b, SHAPE(ROWS, WIDTH));
  tw_tensor *updated =
      add_update(b, add_read(b, variable), add_input(b, TWITE_F32, SHAPE(1, WIDTH)), ROW);
  add_assign(b, variable, updated);
  add_output(b, add_unary(b, &tw_op_neg, add_rows(b, add_read(b, variable), ROW, 1)));
}

static void make_append(builder *b) {
  const int32_t variable = add_variable(b, SHAPE(ROWS, WIDTH));
  add_assign(b, variable,
             add_joined(b, add_read(b, variable), add_input(b, TWITE_F32, SHAPE(1, WIDTH))));
}

// Runs with the whole pages of the variable's first `ROW` rows out of reach, so that a copy would
// crash.
static void run_without_the_early_rows(twite_session *session) {
  const size_t page = host_page_size(), bytes = sizeof(float) * ROW * WIDTH / page * page - page;
  char *data = twite_session_variable(session, 0)->data,
       *first = data + (page - (uintptr_t)data % page) % page;
  host_protect(first, bytes, true);
  assert_ok(twite_session_run(session, &error));
  host_protect(first, bytes, false);
}

static void updating_or_appending_a_row_costs_that_row(void **state) {
  (void)state;
  for (size_t appends = 0; appends < 2; appends++) {
    twite_model *model = build_model(appends ? make_append : make_row_update, 0, best_isa());
    twite_session *session = start_session(model, 1, 0);
    if (appends) assert_ok(twite_session_run(session, &error)); // This gives it room to grow.
    for (int run = 0; run < 5; run++) run_without_the_early_rows(session);
    const tw_tensor *variable = twite_session_variable(session, 0);
    assert_int_equal(variable->shape.dims[0], ROWS + 6 * appends);
    assert_memory_equal((float *)variable->data + (size_t)(appends ? ROWS + 5 : ROW) * WIDTH,
                        twite_session_input(session, 0)->data, WIDTH * sizeof(float));
    assert_true(twite_session_arena_bytes(session) < tw_bytes(variable) / 100);
    twite_session_free(session);
    twite_model_free(model);
  }
}

static void make_join(builder *b) {
  tw_tensor *x = add_input(b, TWITE_F32, SHAPE(200, WIDTH));
  tw_tensor *joined = add_joined(b, add_unary(b, &tw_op_neg, x), add_unary(b, &tw_op_abs, x));
  add_output(b, joined);
  add_output(b, add_unary(b, &tw_op_identity, x));
}

static void the_parts_of_a_join_are_computed_in_it(void **state) {
  (void)state;
  twite_model *model = build_model(make_join, 0, best_isa());
  twite_session *session = start_session(model, 1, 0);
  assert_true(twite_session_arena_bytes(session) <
              tw_bytes(twite_session_input(session, 0)) * 7 / 2);
  twite_session_free(session);
  twite_model_free(model);
}

static size_t first_block_bytes(twite_session *session, int64_t rows) {
  twite_block block = {.size = sizeof block};
  assert_ok(twite_session_resize_input(session, 0, (int64_t[]){rows, WIDTH}, 2, &error));
  assert_ok(twite_session_run(session, &error));
  assert_true(twite_session_block(session, 0, &block));
  return block.bytes;
}

static void a_growing_tensor_keeps_its_place(void **state) {
  (void)state;
  twite_model *model = build_model(make_join, 0, best_isa());
  twite_session *session = start_session(model, 1, 0);
  const size_t room = first_block_bytes(session, 201);
  for (int64_t rows = 202; rows < 220; rows++)
    assert_int_equal(first_block_bytes(session, rows), room);
  assert_true(first_block_bytes(session, 240) > room);
  twite_session_free(session);
  twite_model_free(model);
}

static void expect_failure(twite_status status, twite_status wanted, const twite_error *error,
                           const char *words) {
  assert_int_equal(status, wanted);
  assert_non_null(strstr(error->message, words));
}

static void the_callers_buffers_are_checked(void **state) {
  (void)state;
  twite_model *model = build_model(make_join, 0, best_isa());
  twite_session *session = start_session(model, 1, 0), *next = start_session(model, 1, 0);
  float in[2] = {1, -2}, out[4], further[8];
  const int64_t dims[] = {1, 2};
  twite_error why;
  expect_failure(twite_session_bind_input(session, 0, dims, 2, in, 4, &why), TWITE_INVALID, &why,
                 "takes 8 bytes");
  expect_failure(twite_session_bind_output(session, 0, (char *)out + 1, 8, &why), TWITE_INVALID,
                 &why, "aligned");
  assert_ok(twite_session_bind_input(session, 0, dims, 2, in, sizeof in, &error));
  assert_ok(twite_session_bind_output(session, 0, in + 1, sizeof *in, &error));
  expect_failure(twite_session_run(session, &why), TWITE_INVALID, &why, "overlaps");

  const float wanted[] = {-1, 2, 1, 2}, wanted_further[] = {1, -2, -1, -2, 1, 2, 1, 2};
  assert_ok(twite_session_bind_output(session, 0, out, 12, &error));
  expect_failure(twite_session_run(session, &why), TWITE_LIMIT, &why, "takes 16 bytes");
  assert_memory_equal(twite_session_output(session, 0)->data, wanted, sizeof wanted);

  assert_ok(twite_session_bind_output(session, 0, out, sizeof out, &error));
  assert_ok(twite_session_bind_input(next, 0, (int64_t[]){2, 2}, 2, out, sizeof out, &error));
  assert_ok(twite_session_bind_output(next, 0, further, sizeof further, &error));
  assert_ok(twite_session_run(session, &error));
  assert_ok(twite_session_run(next, &error));
  assert_memory_equal(further, wanted_further, sizeof further);

  // Feeding back and setting end an input's binding, and leave its buffer alone.
  for (int turn = 0; turn < 3; turn++) {
    assert_ok(twite_session_bind_output(session, 0, NULL, 0, &error));
    assert_ok(twite_session_bind_input(session, 0, dims, 2, in, sizeof in, &error));
    assert_ok(twite_session_run(session, &error));
    assert_ok(twite_session_feed_back(session, 0, 0, &error));
    assert_ok(twite_session_run(session, &error));
    assert_memory_equal(twite_session_output(session, 0)->data, wanted_further, sizeof further);
  }
  assert_ok(twite_session_bind_input(session, 0, dims, 2, in, sizeof in, &error));
  assert_ok(twite_session_set_input(session, 0, further, sizeof in, &error));
  twite_session_trim(session);
  assert_true(in[0] == 1 && in[1] == -2 && twite_session_input(session, 0)->data != in);
  twite_session_free(session);
  twite_session_free(next);
  twite_model_free(model);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(sharing_memory_changes_no_result),
                                     cmocka_unit_test(a_range_is_written_to_its_buffer),
                                     cmocka_unit_test(updating_or_appending_a_row_costs_that_row),
                                     cmocka_unit_test(the_parts_of_a_join_are_computed_in_it),
                                     cmocka_unit_test(a_growing_tensor_keeps_its_place),
                                     cmocka_unit_test(the_callers_buffers_are_checked)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
