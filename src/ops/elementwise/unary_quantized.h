// The exact forms that functions of one value take on quantised tensors. Each runs a whole node.
#pragma once

#include "ops/fixed_math.h"
#include "ops/quantized.h"

static inline double tw_hard_swish(double x) {
  return x * tw_clamp_real(x + 3, (tw_range){0, 6}) / 6;
}

typedef float tw_sampled_fn(const tw_node *node, float x);

// From samples of a function: at each value for 8 bits, and joined by straight pieces for 16.
void tw_quantized_sampled(const tw_node *node, tw_sampled_fn *function);
void tw_sample_curve(const tw_node *node, tw_sampled_fn *function, tw_curve *curve);

// The input times `slope` where it is negative and as it is elsewhere, then clamped.
void tw_quantized_bent(const tw_node *node, float slope, tw_range clamp);
void tw_quantized_abs(const tw_node *node);
void tw_quantized_sqrt(const tw_node *node);
void tw_quantized_hard_swish(const tw_node *node); // 8 bits.
void tw_quantized_rsqrt(const tw_node *node);      // 8 bits.

// For int16 tensors with no zero points, and an output scale of 2^−15.
bool tw_gives_q15(const tw_node *node);
void tw_q15_sigmoid(const tw_node *node, bool is_tanh);

// tanh(x) is 2 logistic(2x) − 1, so both read one table. Positions count 12288 to the unit.
typedef struct tw_sigmoid_curve {
  int64_t multiplier; // With the shift, from a stored value to its position.
  int shift;
  bool is_tanh;
  uint16_t knots[256];
} tw_sigmoid_curve;

void tw_make_sigmoid_curve(const tw_node *node, bool is_tanh, tw_sigmoid_curve *curve);
int64_t tw_sigmoid_at(const tw_sigmoid_curve *curve, int64_t stored);
