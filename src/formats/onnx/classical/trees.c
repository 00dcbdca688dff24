#include "formats/onnx/classical/trees.h"

#include <stdlib.h>
#include <string.h>

#define JOINED TW_TREE_MODES // A test that has become a part of another, and takes no split.

typedef struct layout {
  tw_split *splits;
  double *thresholds;
  int32_t *places; // Of each test's first split.
} layout;

static bool is_about_a_set(const tw_tree_test *test) {
  return test->mode >= TW_TREE_EQUAL && test->mode != JOINED;
}

static int by_value(const void *a, const void *b) {
  const double first = *(const double *)a, second = *(const double *)b;
  return (first > second) - (first < second);
}

// Makes an equality a test for a set of one. Nothing equals NaN.
static void normalise(tw_tree_test *test) {
  if (test->mode == TW_TREE_NOT_EQUAL) {
    const int32_t yes = test->yes;
    test->yes = test->no;
    test->no = yes;
    test->nan_passes = false;
  }
  if (is_about_a_set(test) && test->value_count == 1 && isnan(test->values[0]))
    test->value_count = 0;
}

// How many tests and roots lead to each test.
static size_t *count_parents(tw_builder *op, const tw_trees *trees) {
  size_t *parents = tw_build_allocate(op, trees->test_count, sizeof *parents);
  if (!parents) return NULL;
  for (const tw_tree_test *test = trees->tests; test < trees->tests + trees->test_count; test++) {
    if (test->yes >= 0) parents[test->yes]++;
    if (test->no >= 0) parents[test->no]++;
  }
  for (size_t i = 0; i < trees->tree_count; i++)
    if (trees->roots[i] >= 0) parents[trees->roots[i]]++;
  return parents;
}

// The test that a set fails to, if that only adds to the set and nothing else leads to it.
static tw_tree_test *rest_of_set(const tw_trees *trees, const size_t *parents,
                                 const tw_tree_test *test) {
  if (!is_about_a_set(test) || test->no < 0 || parents[test->no] != 1) return NULL;
  tw_tree_test *next = &trees->tests[test->no];
  return is_about_a_set(next) && next->column == test->column && next->yes == test->yes ? next
                                                                                        : NULL;
}

// Converters write a set as a chain of equalities. Its first test takes all the members, and the
// others, which nothing then leads to, are marked as JOINED.
static void join_chains(tw_builder *op, const tw_trees *trees) {
  const size_t *parents = count_parents(op, trees);
  bool *is_later = tw_build_allocate(op, trees->test_count, sizeof *is_later);
  for (size_t i = 0; i < trees->test_count && !op->status; i++)
    if (rest_of_set(trees, parents, &trees->tests[i])) is_later[trees->tests[i].no] = true;
  for (size_t i = 0; i < trees->test_count && !op->status; i++) {
    tw_tree_test *first = &trees->tests[i], *next;
    if (is_later[i] || !rest_of_set(trees, parents, first)) continue;
    size_t count = 0;
    for (next = first; next; next = rest_of_set(trees, parents, next)) count += next->value_count;
    double *members = tw_build_allocate(op, count, sizeof *members);
    if (!members) return;
    first->values = memcpy(members, first->values, first->value_count * sizeof *members);
    while ((next = rest_of_set(trees, parents, first))) {
      memcpy(members + first->value_count, next->values, next->value_count * sizeof *members);
      first->value_count += next->value_count;
      first->nan_passes |= next->nan_passes;
      first->no = next->no;
      *next = (tw_tree_test){.mode = JOINED, .yes = -1, .no = -1};
    }
  }
}

// A set takes a split on each side of each member, and may need one more before those for NaN.
static size_t splits_for(const tw_tree_test *test) {
  if (test->mode == JOINED) return 0;
  return is_about_a_set(test) ? 2 * test->value_count + (test->nan_passes || !test->value_count)
                              : 1;
}

// The threshold that only smaller values are at most. No value is at most NaN.
static double just_under(double value) {
  return value == -INFINITY ? NAN : nextafter(value, -INFINITY);
}

static int32_t placed(const layout *l, int32_t next) { return next < 0 ? next : l->places[next]; }

// A binary search among the boundaries from `low` up to `high`, whose splits start at `place`. The
// members lie after the even boundaries. Gives where it starts.
// NOLINTNEXTLINE(misc-no-recursion): each call halves the range.
static int32_t put_search(const layout *l, const tw_tree_test *test, size_t low, size_t high,
                          int32_t place) {
  if (low == high) return placed(l, low % 2 ? test->yes : test->no);
  const size_t middle = low + (high - low) / 2;
  const double member = test->values[middle / 2];
  l->thresholds[place] = middle % 2 ? member : just_under(member);
  l->splits[place] = (tw_split){
      .column = test->column,
      .below = put_search(l, test, low, middle, place + 1),
      .above = put_search(l, test, middle + 1, high, place + 1 + (int32_t)(middle - low))};
  return place;
}

static void put_test(const layout *l, const tw_tree_test *test, int32_t place) {
  if (test->mode == JOINED) return;
  const int32_t yes = placed(l, test->yes), no = placed(l, test->no);
  if (is_about_a_set(test)) {
    qsort(test->values, test->value_count, sizeof(double), by_value);
    const bool asks_for_nan = splits_for(test) % 2;
    const int32_t search = put_search(l, test, 0, 2 * test->value_count, place + asks_for_nan);
    if (!asks_for_nan) return;
    l->thresholds[place] = INFINITY;
    l->splits[place] = (tw_split){.column = test->column,
                                  .nan_goes_above = true,
                                  .below = search,
                                  .above = test->nan_passes ? yes : no};
    return;
  }
  const double value = test->values[0];
  const bool passes_above = test->mode == TW_TREE_AT_LEAST || test->mode == TW_TREE_GREATER;
  const bool equal_goes_above = test->mode == TW_TREE_LESS || test->mode == TW_TREE_AT_LEAST;
  l->thresholds[place] = isnan(value) && passes_above ? INFINITY
                         : equal_goes_above           ? just_under(value)
                                                      : value;
  l->splits[place] = (tw_split){.column = test->column,
                                .nan_goes_above = test->nan_passes == passes_above,
                                .below = passes_above ? no : yes,
                                .above = passes_above ? yes : no};
}

// Places each test after all that lead to it, depth first, so that a path's splits lie close.
// Counts the splits, and the most on one path.
static size_t place_tests(tw_builder *op, const tw_trees *trees, int32_t *places, int32_t *depth) {
  const size_t count = trees->test_count;
  size_t *parents = count_parents(op, trees),
         *depths = tw_build_allocate(op, count, sizeof *depths);
  int32_t *ready = tw_build_allocate(op, count, sizeof *ready);
  if (op->status) return 0;
  for (size_t i = 0; i < trees->tree_count; i++)
    if (trees->roots[i] >= 0) parents[trees->roots[i]]--;
  size_t waiting = 0, done = 0, splits = 0;
  for (size_t i = count; i-- > 0;)
    if (!parents[i]) ready[waiting++] = (int32_t)i;
  for (; waiting && splits <= INT32_MAX / 4; done++) {
    const int32_t at = ready[--waiting];
    const tw_tree_test *test = &trees->tests[at];
    places[at] = (int32_t)splits;
    splits += splits_for(test);
    const size_t reached = depths[at] + tw_min(splits_for(test), 32);
    *depth = (int32_t)tw_max((size_t)*depth, tw_min(reached, INT32_MAX));
    const int32_t children[] = {test->no, test->yes};
    for (size_t i = 0; i < 2; i++) {
      if (children[i] < 0) continue;
      depths[children[i]] = tw_max(depths[children[i]], reached);
      if (--parents[children[i]] == 0) ready[waiting++] = children[i];
    }
  }
  if (done < count) tw_build_fail(op, TWITE_INVALID, "its trees have a cycle, or too many nodes");
  return splits;
}

// Each leaf has one weight for one target, as in boosting, or else a weight for every target.
static void make_leaves(tw_builder *op, const tw_trees *trees, twite_type type, tw_tensor **in) {
  bool *is_set = tw_build_allocate(op, trees->leaf_count, sizeof *is_set), is_dense = false;
  for (size_t i = 0; is_set && i < trees->weight_count; i++) {
    is_dense |= is_set[trees->weights[i].leaf];
    is_set[trees->weights[i].leaf] = true;
  }
  const int64_t leaves = (int64_t)trees->leaf_count, width = is_dense ? trees->targets : 1;
  tw_tensor *weights = in[TW_FOREST_WEIGHTS] =
      tw_build_constant(op, type, &(tw_shape){2, {leaves, width}}, NULL);
  in[TW_FOREST_FIRSTS] = tw_build_constant(op, TWITE_I32, &(tw_shape){1, {leaves}}, NULL);
  if (op->status) return;
  const tw_forest_combiner how = trees->combiner;
  for (size_t i = 0, count = tw_elements(weights); how != TW_FOREST_SUM && i < count; i++)
    tw_set_float(weights, i, NAN);
  for (const tw_tree_weight *w = trees->weights; w < trees->weights + trees->weight_count; w++) {
    const size_t place = (size_t)(w->leaf * width + (is_dense ? w->target : 0));
    tw_set_float(weights, place, tw_forest_combine(how, tw_float_at(weights, place), w->value));
    if (!is_dense) tw_set_int(in[TW_FOREST_FIRSTS], (size_t)w->leaf, w->target);
  }
}

tw_tensor *tw_trees_scores(tw_builder *op, tw_tensor *x, const tw_trees *trees) {
  tw_forest_attrs attrs = {.targets = trees->targets, .combiner = trees->combiner};
  layout l = {.places = tw_build_allocate(op, trees->test_count, sizeof *l.places)};
  if (op->status) return x;
  for (size_t i = 0; i < trees->test_count; i++) {
    normalise(&trees->tests[i]);
    if (trees->tests[i].column >= attrs.columns) attrs.columns = trees->tests[i].column + 1;
  }
  join_chains(op, trees);
  const int64_t splits = (int64_t)place_tests(op, trees, l.places, &attrs.depth);
  tw_tensor *in[TW_FOREST_INPUTS] = {x};
  in[TW_FOREST_SPLITS] = tw_build_constant(op, TWITE_I32, &(tw_shape){2, {splits, 4}}, NULL);
  in[TW_FOREST_THRESHOLDS] = tw_build_constant(op, TWITE_F64, &(tw_shape){1, {splits}}, NULL);
  in[TW_FOREST_ROOTS] =
      tw_build_constant(op, TWITE_I32, &(tw_shape){1, {(int64_t)trees->tree_count}}, NULL);
  make_leaves(op, trees, x->type, in);
  if (op->status) return x;
  l.splits = in[TW_FOREST_SPLITS]->data;
  l.thresholds = in[TW_FOREST_THRESHOLDS]->data;
  for (size_t i = 0; i < trees->test_count; i++) put_test(&l, &trees->tests[i], l.places[i]);
  for (size_t i = 0; i < trees->tree_count; i++)
    tw_set_int(in[TW_FOREST_ROOTS], i, placed(&l, trees->roots[i]));
  return tw_build_apply(op, TW_NO_TYPE,
                        (tw_node){&tw_op_forest, &attrs, .in = in, .in_count = TW_FOREST_INPUTS});
}
