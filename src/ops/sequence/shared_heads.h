// What passes/fuse_caches.c needs to know about attention's operands in each session.
#pragma once

#include "graph/graph.h"

typedef struct tw_shared_heads_attrs {
  int axis, query_axis; // Of the heads.
} tw_shared_heads_attrs;

// Whether a view, a broadcast and a reshape with these results only repeat each head of the first.
bool tw_repeats_heads(const tw_shape *const shapes[4], int axis);

// Passes its first input on, if the four lists that follow are such shapes, and it has all those
// heads.
extern const tw_op tw_op_shared_heads;

// Of a mask: one more than the last key that some row leaves above TW_SWAMPING. A row that leaves
// none needs them all.
extern const tw_op tw_op_mask_length;
