// The operators that can work on their data in any order of axes.
#pragma once

#include "passes/rewrite.h"

// How many of the node's first inputs are such data: 0 for any other operator.
size_t tw_reorder_operands(const tw_node *node);
// The visited node's data is some tensors transposed by `order`. Changes its axes so that it can
// read those tensors instead, and gives the transpose that its outputs then need. False, with
// nothing changed, if that cannot be done or would be slow.
bool tw_reorder(tw_sweep *sweep, const tw_order *order, tw_order *after);
