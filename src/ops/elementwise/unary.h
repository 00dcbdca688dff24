// Functions of one value. The output has the input's type and shape.
#pragma once

#include "ops/elementwise/unary_quantized.h"

extern const tw_op tw_op_clamp; // Its attributes are a tw_range in real values.

typedef struct tw_slope_attrs {
  float alpha; // Multiplies the result for a negative input.
} tw_slope_attrs;
extern const tw_op tw_op_leaky_relu, tw_op_elu;

typedef struct tw_gelu_attrs {
  bool approximate; // By tanh.
} tw_gelu_attrs;
extern const tw_op tw_op_gelu;

extern const tw_op tw_op_logistic, tw_op_tanh, tw_op_hard_swish;
extern const tw_op tw_op_silu; // x × logistic(x), for floats.
// A quantised root takes a negative input as 0, and a quantised logarithm gives its lowest value.
extern const tw_op tw_op_exp, tw_op_log, tw_op_sqrt, tw_op_rsqrt, tw_op_sin, tw_op_cos;
extern const tw_op tw_op_square, tw_op_neg, tw_op_abs, tw_op_sign, tw_op_erf;
extern const tw_op tw_op_floor, tw_op_ceil, tw_op_round; // Ties round to even.
extern const tw_op tw_op_not;
// For floats.
extern const tw_op tw_op_tan, tw_op_asin, tw_op_acos, tw_op_atan, tw_op_sinh, tw_op_cosh;
extern const tw_op tw_op_asinh, tw_op_acosh, tw_op_atanh, tw_op_log1p, tw_op_expm1;
extern const tw_op tw_op_softplus; // log(1 + exp(x))

// Rounds floats to the nearest of 2^bits evenly spaced values, one of which is 0.
typedef struct tw_fake_quant_attrs {
  tw_range range;
  int bits;
  bool narrow; // Leaves out the lowest value.
} tw_fake_quant_attrs;
extern const tw_op tw_op_fake_quant;
// The step between the values, and their range.
float tw_fake_quant_scale(const tw_fake_quant_attrs *attrs, tw_range *nudged);

// Whether it is a Logistic or a Tanh that runs as tw_q15_sigmoid.
bool tw_is_q15_sigmoid(const tw_node *node);
// The function that a quantised node is sampled from, or null if it has another form.
tw_sampled_fn *tw_samples_of(const tw_node *node);
