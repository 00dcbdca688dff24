// The integer arithmetic of TensorFlow Lite's reference kernels, which Twite equals bit for bit.
#pragma once

#include "base/arith.h"
#include "graph/node.h"

// A real factor as multiplier × 2^(shift − 31), with the shift from −31 to 30.
typedef struct tw_factor {
  int32_t multiplier, shift;
} tw_factor;

tw_factor tw_factor_of(double real);

// round(a × b / 2^31), ties up.
static inline int32_t tw_mul_q31(int32_t a, int32_t b) {
  return (int32_t)tw_clamp(((int64_t)a * b + (1 << 30)) >> 31, INT32_MIN, INT32_MAX);
}

// round(x / 2^shift), ties away from zero.
static inline int32_t tw_round_shift(int32_t x, int shift) {
  return shift ? (int32_t)((x + ((int64_t)1 << (shift - 1)) - (x < 0)) >> shift) : x;
}

// x × factor, rounded twice. Where the reference's left shift would overflow, this saturates.
static inline int32_t tw_rescale(int32_t x, tw_factor factor) {
  if (factor.shift <= 0) return tw_round_shift(tw_mul_q31(x, factor.multiplier), -factor.shift);
  const int64_t raised = tw_clamp(x * ((int64_t)1 << factor.shift), INT32_MIN, INT32_MAX);
  return tw_mul_q31((int32_t)raised, factor.multiplier);
}

static inline int64_t tw_wide_multiplier(int32_t multiplier) {
  return tw_clamp(((int64_t)multiplier + (1 << 15)) >> 16, -32768, 32767);
}

// The rule for the 64-bit sums of 16-bit models: a 16-bit multiplier, and one rounding.
static inline int32_t tw_rescale_wide(int64_t x, tw_factor factor) {
  const int64_t multiplier = tw_wide_multiplier(factor.multiplier);
  const int64_t limit = (int64_t)1 << 47, product = tw_clamp(x, -limit, limit - 1) * multiplier;
  const int shift = 15 - factor.shift;
  const int64_t most = 1 << 30; // The reference has no rule for so large a factor, so it saturates.
  if (shift <= 0)
    return (int32_t)tw_clamp(tw_clamp(product, -most, most) * ((int64_t)1 << -shift), -most, most);
  return (int32_t)((product + ((int64_t)1 << (shift - 1))) >> shift);
}

typedef struct tw_int_range {
  int32_t low, high;
} tw_int_range;

// The stored values of a quantised `output` that a clamp in real values allows.
tw_int_range tw_quantized_range(const tw_tensor *output, tw_range clamp);

// NaN passes through.
static inline float tw_clamp_float(float x, tw_range clamp) {
  const float raised = x < clamp.low ? clamp.low : x;
  return raised > clamp.high ? clamp.high : raised;
}
