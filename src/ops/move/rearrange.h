// Reordering and repeating a tensor's elements. The first input is the data.
#pragma once

#include "ops/move/move.h"

// Second input: the input's axis for each of the output's. Without it the axes are reversed.
extern const tw_op tw_op_transpose;
extern const tw_op tw_op_tile;    // Second input: how many copies along each axis.
extern const tw_op tw_op_reverse; // Second input: the axes.

typedef struct tw_broadcast_to_attrs {
  bool both_ways; // The data may also stretch the shape that is asked for.
} tw_broadcast_to_attrs;
extern const tw_op tw_op_broadcast_to; // Second input: the shape.

typedef struct tw_reverse_sequence_attrs {
  int32_t time_axis, batch_axis;
} tw_reverse_sequence_attrs;
// Second input: for each of the batch, how many of its first steps to reverse.
extern const tw_op tw_op_reverse_sequence;

// Makes each vector along the last axis the diagonal of a square matrix of zero bits.
extern const tw_op tw_op_diagonal;
extern const tw_op tw_op_set_diagonal; // Second input: the new diagonals of the last two axes.
