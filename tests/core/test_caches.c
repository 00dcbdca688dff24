// Caches that are linked, or that share one buffer, against the reference with plain copies.
#include "ops/elementwise/unary.h"
#include "ops/move/concat.h"
#include "ops/move/slice.h"
#include "ops/sequence/append.h"
#include "runtime/session.h"
#include "support/recipes.h"

#include <stdlib.h>
#include <string.h>

enum { HEADS = 2, SIZE = 8, PAST = 0, FRESH, QUERY, PRESENT = 1 };

// Attention over past and new tokens. Sometimes another node needs the cache dense.
static void make_decoder(builder *b) {
  const bool is_read_again = one_in(b, 2);
  tw_tensor *past = add_input(b, TWITE_F32, SHAPE(1, HEADS, 1, SIZE));
  tw_tensor *fresh = add_input(b, TWITE_F32, SHAPE(1, HEADS, 1, SIZE));
  tw_tensor *query = add_input(b, TWITE_F32, SHAPE(1, 2 * HEADS, 1, SIZE));
  tw_tensor *present =
      add_node(b, (tw_node){&tw_op_concat, &(tw_concat_attrs){2}, TW_IN(past, fresh),
                            TW_OUT(add_value(b, TWITE_F32, 1))});
  tw_tensor *value = is_read_again ? add_unary(b, &tw_op_abs, present) : present;
  add_output(b, add_node(b, (tw_node){&tw_op_attention, TW_IN(query, present, value),
                                      TW_OUT(add_value(b, TWITE_F32, 1))}));
  add_output(b, present);
}

static void fill(twite_session *const pair[2], size_t input, tw_shape shape, builder *b) {
  for (size_t s = 0; s < 2; s++)
    assert_ok(twite_session_resize_input(pair[s], input, shape.dims, (size_t)shape.rank, &error));
  const size_t count = tw_count(&shape);
  float *values = calloc(count + 1, sizeof *values);
  for (size_t i = 0; i < count; i++) values[i] = uniform(b, -1, 1);
  for (size_t s = 0; s < 2; s++)
    assert_ok(twite_session_set_input(pair[s], input, values, count * sizeof *values, &error));
  free(values);
}

static void expect_close(const twite_tensor *got, const twite_tensor *want) {
  assert_true(tw_shape_equal(&got->shape, &want->shape));
  for (size_t i = 0; i < tw_elements(want); i++)
    assert_true(fabs(tw_float_at(got, i) - tw_float_at(want, i)) < 4e-6);
}

static void a_linked_cache_gives_what_feeding_back_gives(void **state) {
  (void)state;
  size_t in_place = 0;
  for (uint64_t seed = 0; seed < 8; seed++) {
    twite_model *fast = build_model(make_decoder, seed, best_isa());
    twite_model *plain = build_model(make_decoder, seed, NULL);
    twite_session *pair[] = {start_session(fast, 1 + seed / 4, 0), start_session(plain, 1, 0)};
    builder b = {.random = seed};
    assert_ok(twite_session_link(pair[0], PRESENT, PAST, &error));
    fill(pair, PAST, SHAPE(1, HEADS, between(&b, 0, 3), SIZE), &b);
    size_t moves = 0;
    for (int turn = 0; turn < 300; turn++) {
      const int64_t tokens = one_in(&b, 12) ? between(&b, 0, 20) : 1;
      fill(pair, FRESH, SHAPE(1, HEADS, tokens, SIZE), &b);
      fill(pair, QUERY, SHAPE(1, 2 * HEADS, tokens, SIZE), &b);
      const void *before = tw_frame_input(pair[0]->frame, PAST)->data;
      for (size_t s = 0; s < 2; s++) assert_ok(twite_session_run(pair[s], &error));
      moves += before != tw_frame_input(pair[0]->frame, PAST)->data;
      expect_close(twite_session_output(pair[0], 0), twite_session_output(pair[1], 0));
      assert_null(twite_tensor_data(twite_session_output(pair[0], PRESENT)));
      assert_null(twite_tensor_data(twite_session_input(pair[0], PAST)));
      assert_ok(twite_session_feed_back(pair[1], PRESENT, PAST, &error));
      const tw_shape shape = twite_session_input(pair[1], PAST)->shape;
      assert_true(tw_shape_equal(&twite_session_input(pair[0], PAST)->shape, &shape));
      if (turn == 20) fill(pair, PAST, shape, &b);
      if (turn == 40) twite_session_trim(pair[0]);
      for (size_t s = 0; s < 2 && turn == 60; s++) assert_ok(twite_session_reset(pair[s], &error));
    }
    in_place += moves < 20;
    twite_error why;
    float buffer[4];
    assert_int_equal(twite_session_bind_output(pair[0], PRESENT, buffer, sizeof buffer, &why),
                     TWITE_INVALID);
    assert_int_equal(twite_session_link(pair[0], 0, PAST, &why), TWITE_INVALID);
    for (size_t s = 0; s < 2; s++) twite_session_free(pair[s]);
    twite_model_free(fast);
    twite_model_free(plain);
  }
  assert_true(in_place > 0 && in_place < 8);
}

enum { ROWS = 4, COLUMNS = 3 };
static enum { ALONE, READ_AFTERWARDS, SHOWN } other_use;

static void make_update(builder *b) {
  tw_tensor *cache = add_input(b, TWITE_F32, SHAPE(ROWS, COLUMNS));
  tw_tensor *row = add_input(b, TWITE_F32, SHAPE(1, COLUMNS));
  tw_tensor *start = tw_graph_add_ints(b->graph, (int64_t[]){1, 0}, 2);
  add_output(b, add_node(b, (tw_node){&tw_op_update_slice, TW_IN(cache, row, start),
                                      TW_OUT(add_value(b, TWITE_F32, 1))}));
  if (other_use) add_output(b, other_use == SHOWN ? cache : add_unary(b, &tw_op_abs, cache));
}

static void one_buffer_serves_as_input_and_output(void **state) {
  (void)state;
  for (other_use = ALONE; other_use <= SHOWN; other_use++) {
    twite_model *model = build_model(make_update, 0, best_isa());
    twite_session *session = start_session(model, 1, 0);
    float cache[ROWS * COLUMNS] = {1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4}, row[] = {7, 8, 9};
    assert_ok(twite_session_bind_output(session, 0, cache, sizeof cache, &error));
    assert_ok(twite_session_bind_input(session, 0, (int64_t[]){ROWS, COLUMNS}, 2, cache,
                                       sizeof cache, &error));
    assert_ok(twite_session_set_input(session, 1, row, sizeof row, &error));
    twite_error why;
    assert_int_equal(twite_session_run(session, &why),
                     other_use == SHOWN ? TWITE_INVALID : TWITE_OK);
    if (other_use == SHOWN) assert_non_null(strstr(why.message, "is a view of the input"));
    const float wanted[] = {1, 1, 1, 7, 8, 9, 3, 3, 3, 4, 4, 4};
    if (other_use != SHOWN) assert_memory_equal(cache, wanted, sizeof cache);
    if (other_use == READ_AFTERWARDS)
      assert_true(tw_float_at(twite_session_output(session, 1), 3) == 2);
    assert_int_equal(tw_frame_output(session->frame, 0)->data == cache, other_use == ALONE);
    twite_session_free(session);
    twite_model_free(model);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(a_linked_cache_gives_what_feeding_back_gives),
                                     cmocka_unit_test(one_buffer_serves_as_input_and_output)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
