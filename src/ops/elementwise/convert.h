// Changes of element type.
#pragma once

#include "ops/fixed_point.h"

// Stored values, with no scale applied. A float becomes an integer by truncation and saturates,
// with NaN as the largest value; an integer wraps.
extern const tw_op tw_op_cast;

typedef struct tw_quantize_attrs {
  bool ties_to_even; // Otherwise away from zero. Only a float input has the choice.
} tw_quantize_attrs;
// From floats, or from integers with one scale, to the output's quantisation.
extern const tw_op tw_op_quantize;
extern const tw_op tw_op_dequantize;
// Chooses a quantisation that fits the input. Outputs: uint8 values, their scale and zero point.
extern const tw_op tw_op_quantize_to_fit;

// From steps of an integer input to steps of the output.
static inline tw_factor tw_requantize_factor(const tw_node *node) {
  return tw_factor_of((double)tw_scale(node->in[0]) / tw_scale(node->out[0]));
}
