// Ensembles of decision trees, in which every test is one comparison with a threshold.
#pragma once

#include "graph/graph.h"

// A row goes `below` if its value in `column` is at most the threshold, and otherwise `above`. Each
// of those, and each root, is a later split, or else the complement (~) of a leaf's number.
typedef struct tw_split {
  int32_t column, nan_goes_above, below, above;
} tw_split;

typedef enum tw_forest_combiner { TW_FOREST_SUM, TW_FOREST_MIN, TW_FOREST_MAX } tw_forest_combiner;

static inline double tw_forest_combine(tw_forest_combiner how, double a, double b) {
  return how == TW_FOREST_SUM ? a + b : how == TW_FOREST_MIN ? fmin(a, b) : fmax(a, b);
}

typedef struct tw_forest_attrs {
  int32_t columns; // The data has at least so many.
  int32_t targets;
  int32_t depth; // The most splits on a path. It only tells how much work there is.
  // A minimum or maximum passes over a weight that is NaN, and is 0 if there is no other.
  tw_forest_combiner combiner;
} tw_forest_attrs;

// All but the data are constant.
enum {
  TW_FOREST_DATA,       // [rows, columns], float32 or float64.
  TW_FOREST_SPLITS,     // int32 [splits, 4], each a tw_split.
  TW_FOREST_THRESHOLDS, // float64 [splits]
  TW_FOREST_ROOTS,      // int32 [trees]
  TW_FOREST_WEIGHTS,    // [leaves, width], of the data's type.
  TW_FOREST_FIRSTS,     // int32 [leaves]: a leaf's weights are for the targets from this one on.
  TW_FOREST_INPUTS,
};

// Gives [rows, targets]: the weights of the leaves that each row reaches, combined in the trees'
// order and in the data's type.
extern const tw_op tw_op_forest;
