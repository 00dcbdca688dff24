// The exact forms that functions of one value take on quantised tensors. Each runs a whole node.
#pragma once

#include "ops/elementwise/unary.h"
#include "ops/fixed_math.h"

// From samples of a function: at each value for 8 bits, and joined by straight pieces for 16.
void tw_quantized_sampled(const tw_node *node, tw_sampled_fn *function);
void tw_sample_curve(const tw_node *node, tw_sampled_fn *function, tw_curve *curve);

// The input times `slope` where it is negative and as it is elsewhere, then clamped.
void tw_quantized_bent(const tw_node *node, float slope, tw_range clamp);
void tw_quantized_abs(const tw_node *node);
void tw_quantized_sqrt(const tw_node *node);
void tw_quantized_hard_swish(const tw_node *node); // 8 bits.
void tw_quantized_rsqrt(const tw_node *node);      // 8 bits.

// Logistic and Tanh on int16 tensors with no zero points, and an output scale of 2^−15.
bool tw_is_q15_sigmoid(const tw_node *node);
void tw_q15_sigmoid(const tw_node *node);

// tanh(x) is 2 logistic(2x) − 1, so both read one table. Positions count 12288 to the unit.
typedef struct tw_sigmoid_curve {
  int64_t multiplier; // With the shift, from a stored value to its position.
  int shift;
  bool is_tanh;
  int32_t knots[256];
} tw_sigmoid_curve;
void tw_make_sigmoid_curve(const tw_node *node, tw_sigmoid_curve *curve);

static inline int16_t tw_sigmoid_at(const tw_sigmoid_curve *curve, int64_t stored) {
  const int bits = curve->is_tanh ? 8 : 9, drop = curve->is_tanh ? 8 : 10;
  const int32_t one = 1 << (16 + bits), top = curve->is_tanh ? 0xFFFF << 8 : 0x7FFF << 10;
  const int64_t x = (stored * curve->multiplier + (1LL << curve->shift >> 1)) >> curve->shift;
  const int64_t sign = x >> 63, size = (x ^ sign) - sign, piece = tw_clamp(size >> bits, 0, 254);
  const int64_t here = curve->knots[piece], rise = curve->knots[piece + 1] - here;
  const int64_t along = (here << bits) + (size & ((1 << bits) - 1)) * rise;
  const int64_t upper = along + ((top - along) & -(int64_t)(size >> bits >= 255));
  // Below zero it is one − upper − 1.
  const int64_t y = (upper ^ sign) + (one & sign) - (curve->is_tanh ? one / 2 : 0);
  return (int16_t)tw_clamp((y + (1 << (drop - 1))) >> drop, INT16_MIN, INT16_MAX);
}
