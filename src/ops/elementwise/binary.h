// Functions of two values, which broadcast together. Integers with no scale wrap.
#pragma once

#include "ops/fixed_point.h"

typedef struct tw_add_attrs {
  // Int16 operands whose scales are powers of two are shifted to the output's and then added.
  bool by_shifts;
} tw_add_attrs;
extern const tw_op tw_op_add, tw_op_sub;

typedef struct tw_mul_attrs {
  // A quantised product of bytes is rounded once, as in ONNX, and not twice, as in TensorFlow Lite.
  bool rounds_once;
} tw_mul_attrs;

// Integer division by zero fails the run; quantised division by zero saturates.
extern const tw_op tw_op_mul, tw_op_div, tw_op_floor_div, tw_op_floor_mod;
extern const tw_op tw_op_remainder;              // It has the dividend's sign, as in C.
extern const tw_op tw_op_maximum, tw_op_minimum; // On stored values, whatever the scales.
extern const tw_op tw_op_squared_difference, tw_op_pow, tw_op_atan2;
extern const tw_op tw_op_prelu; // The second operand is the slope for a negative first.
// Bitwise, and so logical on bools.
extern const tw_op tw_op_and, tw_op_or, tw_op_xor, tw_op_shift_left, tw_op_shift_right;

// Quantised arithmetic on a and b, which are stored values less their zero points.
typedef struct tw_binary_params {
  int32_t a_zero, b_zero, out_zero;
  int left_shift;
  tw_factor a_factor, b_factor, out_factor;
  tw_int_range range; // Of stored outputs.
} tw_binary_params;

// For add and sub: out_zero + rescale(rescale(a << left_shift, a_factor) ± the like of b,
// out_factor), held to the range. The shifts of a_factor and b_factor are at most 0.
tw_binary_params tw_add_params(const tw_node *node);
// False for scales so far apart that the rule above would lose the finer operand. TensorFlow Lite
// refuses those, and here they are added as real numbers.
static inline bool tw_add_rule_serves(const tw_binary_params *p) {
  return p->out_factor.shift <= 0;
}
// For mul: out_zero + rescale((a × b) << left_shift, out_factor), held to the range.
tw_binary_params tw_mul_params(const tw_node *node);
// Whether a node on scaled values computes in integers, and not as real numbers; and if so, how.
bool tw_integer_rule(const tw_node *node, tw_binary_params *params);

// For a unary, binary or comparing node: whether it works on what its stored values stand for.
bool tw_computes_with_scales(const tw_node *node);
// Whether it is a division of integers, and the failure that a divisor of 0 then causes.
bool tw_fails_on_zero(const tw_node *node);
twite_status tw_fail_on_zero(twite_error *error);
