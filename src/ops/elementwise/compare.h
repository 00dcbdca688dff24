// Comparisons, and choices between values.
#pragma once

#include "graph/node.h"

// Two operands of one type that broadcast together; the output is bool.
extern const tw_op tw_op_equal, tw_op_not_equal, tw_op_less, tw_op_less_equal, tw_op_greater,
    tw_op_greater_equal;
bool tw_is_comparison(const tw_op *op);

// A condition, the value where it holds and the value where it does not, all broadcast.
extern const tw_op tw_op_select;
// The same, but the condition's axes are the output's first ones and not its last.
extern const tw_op tw_op_select_rows;
tw_shape tw_condition_shape(const tw_node *node); // Of either, as it broadcasts.

// Values and ascending boundaries give, as int32, how many boundaries each value has reached.
extern const tw_op tw_op_bucketize;
