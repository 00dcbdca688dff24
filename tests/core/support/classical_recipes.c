// Graphs of decision trees, dictionaries, and the parts of support vector machines.
#include "recipes.h"

#include "ops/classical/coupling.h"
#include "ops/classical/distances.h"
#include "ops/classical/forest.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/move/dictionary.h"

static double some_edge(builder *b) {
  return ONE_OF(b, double, 0, -0.0, 0.5, INFINITY, -INFINITY, NAN);
}

// A split after `from`, mostly a near one so that paths are long, or else a leaf.
static int32_t some_child(builder *b, int64_t from, int64_t splits, int64_t leaves) {
  const int64_t split = from + between(b, 1, one_in(b, 4) ? 30 : 3);
  return (int32_t)(split < splits && !one_in(b, 6) ? split : ~between(b, 0, leaves - 1));
}

// The data has few different values, so that many equal a threshold.
void make_forest(builder *b) {
  const twite_type type = one_in(b, 3) ? TWITE_F64 : TWITE_F32;
  const int64_t splits = between(b, 0, 200), leaves = between(b, 1, 50), trees = between(b, 1, 30);
  const tw_forest_attrs attrs = {.columns = (int32_t)between(b, 1, 40),
                                 .targets = (int32_t)between(b, 1, one_in(b, 2) ? 11 : 1),
                                 .depth = (int32_t)splits};
  const int64_t width = one_in(b, 2) ? 1 : between(b, 1, attrs.targets);
  const tw_shape shape =
      SHAPE(between(b, 1, one_in(b, 4) ? 900 : 20), attrs.columns + between(b, 0, 2));
  tw_tensor *data = one_in(b, 3) ? add_input(b, type, shape) : NULL;
  if (!data) {
    tw_tensor *values = add_random(b, type, shape, 1);
    for (size_t i = 0; i < tw_elements(values); i++)
      if (one_in(b, 3)) tw_set_float(values, i, some_edge(b));
    data = add_binary(b, &tw_op_minimum, values, add_input(b, type, shape));
  }
  tw_tensor *table = add_random(b, TWITE_I32, SHAPE(splits, 4), 0);
  tw_tensor *thresholds = add_random(b, TWITE_F64, SHAPE(splits), 1);
  for (int64_t i = 0; i < splits; i++) {
    tw_split *split = (tw_split *)table->data + i;
    split->column = (int32_t)between(b, 0, attrs.columns - 1);
    split->nan_goes_above = one_in(b, 2);
    split->below = some_child(b, i, splits, leaves);
    split->above = some_child(b, i, splits, leaves);
    if (one_in(b, 3)) tw_set_float(thresholds, (size_t)i, some_edge(b));
  }
  tw_tensor *roots = add_random(b, TWITE_I32, SHAPE(trees), 0);
  tw_tensor *firsts = add_random(b, TWITE_I32, SHAPE(leaves), 0);
  for (size_t i = 0; i < (size_t)trees; i++)
    tw_set_int(roots, i, some_child(b, between(b, -1, splits), splits, leaves));
  for (size_t i = 0; i < (size_t)leaves; i++)
    tw_set_int(firsts, i, between(b, 0, attrs.targets - width));
  tw_tensor *weights = add_random(b, type, SHAPE(leaves, width), 1), *out = add_value(b, type, 0);
  add_output(b, add_node(b, (tw_node){&tw_op_forest, &attrs,
                                      TW_IN(data, table, thresholds, roots, weights, firsts),
                                      TW_OUT(out)}));
}

void make_distances(builder *b) {
  const int64_t depth = between(b, 1, 40);
  tw_tensor *data = add_input(b, TWITE_F32, SHAPE(between(b, 1, one_in(b, 4) ? 300 : 20), depth));
  tw_tensor *points = add_random(b, TWITE_F32, SHAPE(depth, between(b, 1, 300)), 2);
  tw_tensor *out = add_binary(b, &tw_op_distances, data, points);
  add_output(b, one_in(b, 2) ? add_unary(b, &tw_op_sqrt, out) : out);
}

void make_coupling(builder *b) {
  const tw_coupling_attrs attrs = {(int32_t)between(b, 2, 7)};
  tw_tensor *scores = add_input(
      b, TWITE_F32,
      SHAPE(between(b, 1, one_in(b, 4) ? 3000 : 20), attrs.classes * (attrs.classes - 1) / 2));
  // The remainder is exact in every kernel, so all stop in the same round.
  tw_tensor *one = add_random(b, TWITE_F32, SHAPE(1), 0);
  tw_set_float(one, 0, 1);
  tw_tensor *wins = add_binary(b, &tw_op_remainder, add_unary(b, &tw_op_abs, scores), one);
  tw_tensor *out = add_value(b, TWITE_F32, 0);
  add_output(b, add_node(b, (tw_node){&tw_op_coupling, &attrs, TW_IN(wins), TW_OUT(out)}));
}

void make_dictionary(builder *b) {
  const twite_type type = ONE_OF(b, twite_type, TWITE_F32, TWITE_I32, TWITE_I64, TWITE_F64);
  const tw_shape known = SHAPE(between(b, 1, 60)),
                 shape = SHAPE(between(b, 1, one_in(b, 8) ? 90000 : 99));
  const int64_t least = ONE_OF(b, int64_t, 0, -7, INT64_MIN, INT64_MAX - 50);
  tw_tensor *keys = add_random(b, TWITE_I64, known, 0),
            *sought = add_random(b, TWITE_I64, shape, 0);
  for (size_t i = 0; i < tw_elements(keys); i++) tw_set_int(keys, i, least + between(b, 3, 40));
  for (size_t i = 0; i < tw_elements(sought); i++)
    tw_set_int(sought, i, one_in(b, 9) ? 0 : least + between(b, 0, 50));
  tw_tensor *table[2], *out = add_value(b, type, 0), *noise = add_input(b, TWITE_I64, shape);
  b->graph->module->steps_left = tw_step_limit(0);
  assert_ok(
      tw_make_dictionary(b->graph, keys, add_random(b, type, known, 99), false, table, &error));
  // The input keeps it from being folded.
  sought = add_binary(b, &tw_op_xor, add_binary(b, &tw_op_xor, sought, noise), noise);
  add_output(
      b, add_node(b, (tw_node){&tw_op_dictionary,
                               TW_IN(sought, table[0], table[1], add_random(b, type, SHAPE(1), 99)),
                               TW_OUT(out)}));
}
