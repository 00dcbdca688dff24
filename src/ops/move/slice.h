// Reading and writing a regular part of a tensor.
#pragma once

#include "ops/move/move.h"

typedef enum tw_slice_ends {
  TW_ENDS_ARE_INDICES, // As in Python: they may count from the end, and are clipped.
  TW_ENDS_ARE_OFFSETS, // Added to the start, and then taken as indices.
  TW_ENDS_ARE_SIZES,   // -1 is all that is left. Nothing is clipped: the part must fit.
} tw_slice_ends;

// Each mask has a bit for each entry of the lists.
typedef struct tw_slice_attrs {
  tw_slice_ends ends;
  uint32_t open_starts, open_ends; // The start, or the end, is left out: x[:3], x[3:].
  uint32_t ellipsis;               // x[...]
  uint32_t new_axes;               // x[None]
  uint32_t dropped_axes;           // x[3]
} tw_slice_attrs;

// Inputs: data, starts, ends, optional steps, and optionally the axes that the entries are for.
extern const tw_op tw_op_slice;
typedef struct tw_slice_range {
  int64_t start, count, step;
} tw_slice_range;
// After `shape`: what it takes along each axis of its input.
void tw_slice_ranges(const tw_node *node, tw_slice_range ranges[TWITE_MAX_RANK]);
// Inputs: data, a block to write over it, and the block's place, which is moved to make it fit.
extern const tw_op tw_op_update_slice;
// Inputs: data, the distance between its elements along each axis, the value for the gaps, and
// optionally the margins before and after, which crop if they are negative.
extern const tw_op tw_op_dilate;
