// Reading and writing single elements: each index stands for its own place, but along one axis.
#pragma once

#include "ops/move/scatter.h"

typedef struct tw_elements_attrs {
  int32_t axis;
  tw_combiner combiner; // Of a scatter.
} tw_elements_attrs;

// The indices have the data's rank, and on the other axes no more than its extents. A negative one
// counts from the end.
extern const tw_op tw_op_gather_elements; // Inputs: data and indices.
// Inputs: data, indices, and updates, which may be one scalar for all.
extern const tw_op tw_op_scatter_elements;

int tw_elements_axis(const tw_node *node); // After `shape`.
