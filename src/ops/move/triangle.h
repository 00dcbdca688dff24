// One side of a diagonal of the last two axes, with zero bits on the other.
#pragma once

#include "graph/graph.h"

typedef struct tw_triangle_attrs {
  bool upper;
} tw_triangle_attrs;

// Inputs: data, and how far to the right of the main diagonal the last one that is kept lies.
extern const tw_op tw_op_triangle;

// The columns that a row of a matrix keeps.
typedef struct tw_kept_columns {
  size_t first, end;
} tw_kept_columns;
tw_kept_columns tw_triangle_row(const tw_node *node, int64_t diagonal, size_t row);
