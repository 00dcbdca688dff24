// Joining tensors along an axis, and cutting one into several.
#pragma once

#include "graph/graph.h"

typedef struct tw_concat_attrs {
  int32_t axis;  // Of the whole, and may count from its end.
  bool new_axis; // The parts lack the axis, and each is one index along it.
} tw_concat_attrs;

// An 8-bit input with another scale or zero point than the output's is converted.
extern const tw_op tw_op_concat;
// Inputs: the whole, and optionally each part's extent, of which one may be -1. Without them the
// parts are equal.
extern const tw_op tw_op_split;

// Whether this input of a Concat must be converted and not just copied.
bool tw_concat_rescales(const tw_node *node, size_t input);
// What each of such an input's 256 byte values becomes.
void tw_concat_table(const tw_node *node, size_t input, unsigned char table[256]);
// The whole and every part of a Concat or Split are this many rows, each row of the whole being
// one row of each part in turn. Valid after `shape`.
size_t tw_concat_rows(const tw_node *node);
