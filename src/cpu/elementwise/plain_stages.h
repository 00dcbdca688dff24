// The stages of each operator, on values that have no scale.
#pragma once

#include "cpu/elementwise/assemble.h"

// Whether it is one of the functions or comparisons that have stages. Casts and selections, which
// have them too, only move values.
bool tw_is_arithmetic(const tw_op *op);
// Adds the node's whole program.
void tw_assemble_plain(tw_assembly *a);

// The node's function, with its clamp, of other values than its operands.
tw_value tw_function_of(tw_assembly *a, tw_value x);
tw_value tw_arithmetic_of(tw_assembly *a, tw_value x, tw_value y);
