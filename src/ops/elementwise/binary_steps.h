// Quantised arithmetic on two stored values less their zero points, in steps of the output.
#pragma once

#include "ops/elementwise/binary.h"
#include "ops/fixed_math.h"

static inline int32_t tw_product_32(int64_t a, int64_t b) {
  return (int32_t)tw_clamp(a * b, INT32_MIN, INT32_MAX);
}

static inline int32_t tw_combined_steps(const tw_binary_params *p, int32_t a, int sign, int32_t b) {
  return tw_rescale(a * (1 << p->left_shift), p->a_factor) +
         sign * tw_rescale(b * (1 << p->left_shift), p->b_factor);
}

static inline int32_t tw_add_steps(const tw_binary_params *p, int32_t a, int32_t b) {
  return tw_rescale(tw_combined_steps(p, a, 1, b), p->out_factor);
}

static inline int32_t tw_sub_steps(const tw_binary_params *p, int32_t a, int32_t b) {
  return tw_rescale(tw_combined_steps(p, a, -1, b), p->out_factor);
}

static inline int32_t tw_squared_difference_steps(const tw_binary_params *p, int32_t a, int32_t b) {
  const int32_t difference = tw_combined_steps(p, a, -1, b);
  return tw_rescale_shifted(tw_product_32(difference, difference), p->out_factor, 0);
}

static inline int32_t tw_mul_steps(const tw_binary_params *p, int32_t a, int32_t b) {
  return tw_rescale(tw_product_32(a, b * (1 << p->left_shift)), p->out_factor);
}

static inline int32_t tw_prelu_steps(const tw_binary_params *p, int32_t a, int32_t b) {
  return a < 0 ? tw_mul_steps(p, a, b) : tw_rescale(a, p->a_factor);
}

static inline int32_t tw_div_steps(const tw_binary_params *p, int32_t a, int32_t b) {
  if (b == 0) return ((a > 0) - (a < 0)) * INT32_MAX;
  const int32_t top = b < 0 ? -a : a, headroom = __builtin_clrsb(top);
  const tw_factor inverse = tw_fixed_reciprocal((uint64_t)(b < 0 ? -b : b), 0);
  const int32_t quotient = tw_mul_q31((int32_t)((uint32_t)top << headroom), inverse.multiplier);
  return tw_rescale_shifted(quotient, p->out_factor, inverse.shift - headroom);
}
