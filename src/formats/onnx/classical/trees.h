// Trees as a file describes them, with any kind of test and in any order, and the making of
// tw_op_forest from those.
#pragma once

#include "formats/builder.h"
#include "ops/classical/forest.h"

// By ONNX's numbers.
typedef enum tw_tree_mode {
  TW_TREE_AT_MOST,
  TW_TREE_LESS,
  TW_TREE_AT_LEAST,
  TW_TREE_GREATER,
  TW_TREE_EQUAL,
  TW_TREE_NOT_EQUAL,
  TW_TREE_MEMBER,
  TW_TREE_MODES,
} tw_tree_mode;

typedef struct tw_tree_test {
  tw_tree_mode mode;
  bool nan_passes;
  int32_t column;
  int32_t yes, no; // A test's place, or the complement (~) of a leaf's number.
  double *values;  // One, but for a set of members, which this may sort.
  size_t value_count;
} tw_tree_test;

typedef struct tw_tree_weight {
  int32_t leaf, target;
  double value;
} tw_tree_weight;

// Every place, leaf and target must be in range.
typedef struct tw_trees {
  tw_tree_test *tests;
  int32_t *roots;
  tw_tree_weight *weights;
  size_t test_count, tree_count, weight_count, leaf_count;
  int32_t targets;
  tw_forest_combiner combiner;
} tw_trees;

// `x` is a matrix of float32 or float64, and the scores have its type.
tw_tensor *tw_trees_scores(tw_builder *op, tw_tensor *x, const tw_trees *trees);
