// Tensors made from shapes, from a few scalars, or from a search of another tensor.
#pragma once

#include "graph/graph.h"

extern const tw_op tw_op_shape, tw_op_rank;
extern const tw_op tw_op_broadcast_shapes; // Of two shapes, each given as a list.
extern const tw_op tw_op_range;            // Inputs: start, limit and step.

typedef struct tw_one_hot_attrs {
  int32_t axis; // Of the output, and may count from its end.
} tw_one_hot_attrs;
// Inputs: indices, depth, the value at an index and the value elsewhere. An index outside the
// depth marks nothing.
extern const tw_op tw_op_one_hot;

extern const tw_op tw_op_non_zero; // A row of coordinates for each element that is not zero.
// Outputs: a vector's distinct values in order of appearance, and each element's place in those.
extern const tw_op tw_op_unique;
// The same, but the values are padded with zeros to the input's length. A third output counts them.
extern const tw_op tw_op_distinct;
// For each row of a matrix, how many distinct rows come before it in a dictionary's order.
extern const tw_op tw_op_row_ranks;

// An element is zero if it has none of these bits, whether or not subnormals are flushed.
static inline uint64_t tw_magnitude_bits(twite_type type) {
  return UINT64_MAX >> (64 - 8 * tw_type_size(type) + tw_type_in(type, TW_FLOATS));
}
