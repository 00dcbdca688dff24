// Tree ensembles. The older operators number their nodes freely within each tree; TreeEnsemble
// refers to places in its lists.
#include "formats/onnx/classical/classical.h"
#include "formats/onnx/classical/trees.h"
#include "formats/onnx/scope.h"

#include "ops/elementwise/binary.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { AVERAGE, SUM, MIN, MAX }; // ONNX's numbers for the ways to combine the trees.

typedef struct reals {
  double *values;
  size_t count;
} reals;

static reals reals_of(tw_builder *op, const tw_tensor *list) {
  const size_t count = list && !op->status ? tw_elements(list) : 0;
  double *values = tw_build_allocate(op, count, sizeof *values);
  for (size_t i = 0; values && i < count; i++) values[i] = tw_float_at(list, i);
  return (reals){values, values ? count : 0};
}

static reals tensor_reals(tw_builder *op, const char *name) {
  return reals_of(op, tw_onnx_attribute(op, name, TW_ONNX_TENSOR));
}

// From a list of floats, or from the tensor that may take its place.
static reals read_reals(tw_builder *op, const char *name) {
  char other[48];
  (void)snprintf(other, sizeof other, "%s_as_tensor", name);
  const tw_onnx_list list = tw_onnx_floats(op, name);
  const reals wide = tensor_reals(op, other);
  if (wide.count && list.count)
    tw_build_fail(op, TWITE_INVALID, "it has both %s and %s", name, other);
  const tw_tensor view = {
      .type = TWITE_F32, .shape = {1, {(int64_t)list.count}}, .data = (void *)list.floats};
  return wide.count ? wide : reals_of(op, &view);
}

static void need_count(tw_builder *op, const char *name, size_t count, size_t wanted) {
  if (count != wanted)
    tw_build_fail(op, TWITE_INVALID, "its %s has %zu items, not %zu", name, count, wanted);
}

static const int64_t *read_ints(tw_builder *op, const char *name, size_t count) {
  const tw_onnx_list list = tw_onnx_ints(op, name);
  need_count(op, name, list.count, count);
  return list.ints;
}

static int32_t checked(tw_builder *op, int64_t index, size_t count, const char *what) {
  if (index >= 0 && (uint64_t)index < tw_min(count, INT32_MAX)) return (int32_t)index;
  tw_build_fail(op, TWITE_INVALID, "%s %" PRId64 " is out of range", what, index);
  return 0;
}

// A test for each node, with its column and its way for NaN. Null after a failure.
static tw_tree_test *start_tests(tw_builder *op, reals values) {
  const int64_t *columns = read_ints(op, "nodes_featureids", values.count);
  const tw_onnx_list nans = tw_onnx_ints(op, "nodes_missing_value_tracks_true");
  tw_tree_test *tests = tw_build_allocate(op, values.count, sizeof *tests);
  for (size_t i = 0; i < values.count && !op->status; i++)
    tests[i] = (tw_tree_test){.nan_passes = i < nans.count && nans.ints[i] == 1,
                              .column = (int32_t)tw_clamp(columns[i], -1, INT32_MAX - 1),
                              .values = &values.values[i],
                              .value_count = 1};
  return op->status ? NULL : tests;
}

static tw_tensor *combined_scores(tw_builder *op, tw_trees *trees, int how) {
  if (trees->targets < 1) return tw_build_fail(op, TWITE_INVALID, "it has no targets");
  trees->combiner = how == MIN ? TW_FOREST_MIN : how == MAX ? TW_FOREST_MAX : TW_FOREST_SUM;
  tw_tensor *x = op->in[0];
  x = tw_trees_scores(op, tw_ml_matrix(op, x, x->type == TWITE_F64 ? TWITE_F64 : TWITE_F32), trees);
  return how == AVERAGE ? tw_build_by(op, &tw_op_div, x, (double)trees->tree_count) : x;
}

// ---- TreeEnsembleClassifier and TreeEnsembleRegressor

typedef struct node_name {
  int64_t tree, id;
  int32_t place; // Of its test, or the complement of its leaf's number.
} node_name;

typedef struct node_names {
  node_name *sorted;
  size_t count;
} node_names;

static int by_name(const void *first, const void *second) {
  const node_name *a = first, *b = second;
  return a->tree != b->tree ? (a->tree > b->tree) - (a->tree < b->tree)
                            : (a->id > b->id) - (a->id < b->id);
}

static int32_t find_node(tw_builder *op, node_names names, int64_t tree, int64_t id) {
  const node_name *found =
      bsearch(&(node_name){tree, id}, names.sorted, names.count, sizeof *found, by_name);
  if (found) return found->place;
  tw_build_fail(op, TWITE_INVALID, "tree %" PRId64 " has no node %" PRId64, tree, id);
  return -1;
}

// Keeps the tests of the nodes that are not leaves. A tree's root is its first node.
static node_names read_nodes(tw_builder *op, tw_trees *trees) {
  const reals values = read_reals(op, "nodes_values");
  const size_t count = values.count;
  const int64_t *tree = read_ints(op, "nodes_treeids", count),
                *id = read_ints(op, "nodes_nodeids", count);
  const int64_t *yes = read_ints(op, "nodes_truenodeids", count),
                *no = read_ints(op, "nodes_falsenodeids", count);
  const tw_onnx_list modes = tw_onnx_texts(op, "nodes_modes");
  need_count(op, "nodes_modes", modes.count, count);
  const node_names names = {tw_build_allocate(op, count, sizeof(node_name)), count};
  trees->roots = tw_build_allocate(op, count, sizeof *trees->roots);
  trees->tests = start_tests(op, values);
  for (size_t i = 0; i < count && !op->status; i++) {
    const int mode = tw_onnx_place_of(
        modes.texts[i], "BRANCH_LEQ BRANCH_LT BRANCH_GTE BRANCH_GT BRANCH_EQ BRANCH_NEQ LEAF");
    const bool is_leaf = mode > TW_TREE_NOT_EQUAL;
    if (mode < 0)
      tw_build_fail(op, TWITE_UNSUPPORTED, "one of its nodes_modes is \"%.80s\"", modes.texts[i]);
    const int32_t place = is_leaf ? ~(int32_t)trees->leaf_count++ : (int32_t)trees->test_count++;
    names.sorted[i] = (node_name){tree[i], id[i], place};
    if (i == 0 || tree[i] != tree[i - 1]) trees->roots[trees->tree_count++] = place;
    if (is_leaf) continue;
    trees->tests[place] = trees->tests[i];
    trees->tests[place].mode = mode;
  }
  if (op->status) return names;
  qsort(names.sorted, count, sizeof(node_name), by_name);
  for (size_t i = 1; i < count; i++)
    if (by_name(&names.sorted[i - 1], &names.sorted[i]) == 0)
      tw_build_fail(op, TWITE_INVALID, "tree %" PRId64 " has node %" PRId64 " twice",
                    names.sorted[i].tree, names.sorted[i].id);
  for (tw_tree_test *test = trees->tests; test < trees->tests + trees->test_count; test++) {
    const size_t i = (size_t)(test->values - values.values);
    test->yes = find_node(op, names, tree[i], yes[i]);
    test->no = find_node(op, names, tree[i], no[i]);
  }
  return names;
}

// `lists` names the weights, and their trees, nodes and targets. Weights of inner nodes, which old
// converters wrote, have no effect.
static tw_trees read_trees(tw_builder *op, const char *const lists[4], int32_t targets) {
  tw_trees trees = {.targets = targets};
  const node_names names = read_nodes(op, &trees);
  const reals weights = read_reals(op, lists[0]);
  const int64_t *tree = read_ints(op, lists[1], weights.count),
                *id = read_ints(op, lists[2], weights.count);
  const int64_t *target = read_ints(op, lists[3], weights.count);
  trees.weights = tw_build_allocate(op, weights.count, sizeof *trees.weights);
  for (size_t i = 0; i < weights.count && !op->status; i++) {
    const int32_t place = find_node(op, names, tree[i], id[i]);
    if (place >= 0) continue;
    trees.weights[trees.weight_count++] = (tw_tree_weight){
        .leaf = ~place,
        .target = checked(op, target[i], (size_t)tw_clamp(targets, 0, INT32_MAX), "target"),
        .value = weights.values[i]};
  }
  return trees;
}

// Targets beyond the list start from 0.
static tw_tensor *with_base(tw_builder *op, tw_tensor *scores, reals base, int32_t targets) {
  if (!base.count) return scores;
  if (base.count > (size_t)targets) need_count(op, "base_values", base.count, (size_t)targets);
  tw_tensor *list = tw_build_constant(op, scores->type, &(tw_shape){1, {targets}}, NULL);
  for (size_t i = 0; i < base.count && !op->status; i++) tw_set_float(list, i, base.values[i]);
  return TW_DO(op, add, scores, list);
}

// With one target only a leaf's first weight counts. A converter repeats it for each class.
static void keep_first_weights(tw_builder *op, tw_trees *trees) {
  bool *has_weight = tw_build_allocate(op, trees->leaf_count, sizeof *has_weight);
  size_t kept = 0;
  for (size_t i = 0; has_weight && i < trees->weight_count; i++) {
    const tw_tree_weight weight = trees->weights[i];
    if (!has_weight[weight.leaf]) trees->weights[kept++] = weight;
    has_weight[weight.leaf] = true;
  }
  trees->weight_count = kept;
}

static tw_tensor *tree_regressor(tw_builder *op) {
  static const char *const lists[] = {"target_weights", "target_treeids", "target_nodeids",
                                      "target_ids"};
  static const int ways[] = {SUM, AVERAGE, MIN, MAX};
  tw_trees trees = read_trees(op, lists, tw_onnx_i32(op, "n_targets", 1));
  if (trees.targets == 1) keep_first_weights(op, &trees);
  const int how = ways[tw_onnx_choice(op, "aggregate_function", "SUM AVERAGE MIN MAX")];
  tw_tensor *scores = combined_scores(op, &trees, how);
  scores = with_base(op, scores, read_reals(op, "base_values"), trees.targets);
  scores = tw_ml_transformed(op, scores, (size_t)trees.targets, tw_ml_post_transform(op));
  return tw_build_cast(op, scores, TWITE_F32);
}

// Converters write two classes as weights for only one of them. The sum is then taken for the
// second class's probability if no weight is negative, and otherwise for its margin.
static tw_tensor *tree_classifier(tw_builder *op) {
  static const char *const lists[] = {"class_weights", "class_treeids", "class_nodeids",
                                      "class_ids"};
  tw_tensor *labels = tw_ml_either(op, "classlabels_int64s", "classlabels_strings");
  const size_t classes = tw_elements(labels);
  tw_trees trees = read_trees(op, lists, (int32_t)classes);
  const tw_ml_transform how = tw_ml_post_transform(op);
  reals base = read_reals(op, "base_values");
  bool has_one_score = classes == 2 && trees.weight_count, is_probability = true;
  for (size_t i = 0; i < trees.weight_count; i++) {
    has_one_score &= trees.weights[i].target == trees.weights[0].target;
    is_probability &= trees.weights[i].value >= 0;
  }
  if (!has_one_score) {
    tw_tensor *scores = with_base(op, combined_scores(op, &trees, SUM), base, trees.targets);
    return tw_ml_answer(op, labels, tw_ml_best(op, scores),
                        tw_ml_transformed(op, scores, classes, how));
  }
  const int32_t scored = trees.weights[0].target;
  if (scored == 1 && base.count)
    return tw_build_fail(op, TWITE_UNSUPPORTED,
                         "it has base_values, and weights only for its second class");
  for (size_t i = 0; i < trees.weight_count; i++) trees.weights[i].target = 0;
  trees.targets = 1;
  const bool implies_other = scored == 0 && base.count != 2;
  base.count -= base.count == 2;
  tw_tensor *score = with_base(op, combined_scores(op, &trees, SUM), base, 1);
  tw_tensor *chosen = tw_ml_is_over(op, score, is_probability ? 0.5 : 0);
  if (implies_other)
    return tw_ml_answer(op, labels, chosen, tw_ml_both_classes(op, score, is_probability, how));
  tw_tensor *zero =
      tw_build_expand(op, tw_build_scalar(op, score->type, 0), tw_build_shape(op, score));
  tw_tensor *both = scored ? TW_JOIN(op, 1, zero, score) : TW_JOIN(op, 1, score, zero);
  return tw_ml_answer(op, labels, chosen, tw_ml_transformed(op, both, 2, how));
}

// ---- TreeEnsemble

static int32_t child_of(tw_builder *op, const tw_trees *trees, int64_t index, bool is_leaf) {
  return is_leaf ? ~checked(op, index, trees->leaf_count, "leaf")
                 : checked(op, index, trees->test_count, "node");
}

// The sets follow one another, and each ends with a NaN.
static void take_members(reals *members, tw_tree_test *test) {
  size_t count = 0;
  while (count < members->count && !isnan(members->values[count])) count++;
  test->values = members->values;
  test->value_count = count;
  count += count < members->count;
  *members = (reals){members->values + count, members->count - count};
}

static void read_tests(tw_builder *op, tw_trees *trees) {
  const reals values = tensor_reals(op, "nodes_splits"), modes = tensor_reals(op, "nodes_modes");
  reals members = tensor_reals(op, "membership_values");
  const size_t count = trees->test_count = values.count;
  const int64_t *yes = read_ints(op, "nodes_truenodeids", count),
                *no = read_ints(op, "nodes_falsenodeids", count);
  const int64_t *yes_ends = read_ints(op, "nodes_trueleafs", count),
                *no_ends = read_ints(op, "nodes_falseleafs", count);
  need_count(op, "nodes_modes", modes.count, count);
  trees->tests = start_tests(op, values);
  for (size_t i = 0; i < count && !op->status; i++) {
    tw_tree_test *test = &trees->tests[i];
    if (modes.values[i] >= 0 && modes.values[i] < TW_TREE_MODES)
      test->mode = (tw_tree_mode)modes.values[i];
    else
      tw_build_fail(op, TWITE_UNSUPPORTED, "one of its nodes_modes is %g", modes.values[i]);
    if (test->mode == TW_TREE_MEMBER) take_members(&members, test);
    test->yes = child_of(op, trees, yes[i], yes_ends[i]);
    test->no = child_of(op, trees, no[i], no_ends[i]);
  }
}

static int read_number(tw_builder *op, const char *name, int fallback, int most) {
  const int64_t value = tw_onnx_int(op, name, fallback);
  if (value >= 0 && value <= most) return (int)value;
  tw_build_fail(op, TWITE_UNSUPPORTED, "its %s is %" PRId64, name, value);
  return fallback;
}

static tw_tensor *tree_ensemble(tw_builder *op) {
  const reals weights = tensor_reals(op, "leaf_weights");
  const int64_t *targets = read_ints(op, "leaf_targetids", weights.count);
  const tw_onnx_list roots = tw_onnx_ints(op, "tree_roots");
  tw_trees trees = {.roots = tw_build_allocate(op, roots.count, sizeof *trees.roots),
                    .weights = tw_build_allocate(op, weights.count, sizeof *trees.weights),
                    .tree_count = roots.count,
                    .weight_count = weights.count,
                    .leaf_count = weights.count,
                    .targets = read_number(op, "n_targets", 1, INT32_MAX)};
  read_tests(op, &trees);
  for (size_t i = 0; i < roots.count && !op->status; i++)
    trees.roots[i] = child_of(op, &trees, roots.ints[i], false);
  for (size_t i = 0; i < weights.count && !op->status; i++)
    trees.weights[i] =
        (tw_tree_weight){.leaf = (int32_t)i,
                         .target = checked(op, targets[i], (size_t)trees.targets, "target"),
                         .value = weights.values[i]};
  tw_tensor *scores = combined_scores(op, &trees, read_number(op, "aggregate_function", SUM, MAX));
  return tw_ml_transformed(op, scores, (size_t)trees.targets,
                           read_number(op, "post_transform", TW_ML_NONE, TW_ML_PROBIT));
}

const tw_onnx_row tw_onnx_trees[] = {
    {TW_ML, "TreeEnsemble", 5, &tw_op_forest, tree_ensemble},
    {TW_ML, "TreeEnsembleClassifier", 1, &tw_op_forest, tree_classifier},
    {TW_ML, "TreeEnsembleRegressor", 1, &tw_op_forest, tree_regressor},
    {0},
};
