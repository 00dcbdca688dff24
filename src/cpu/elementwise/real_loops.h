// The loops on floats and on doubles: what floats.simd.c and doubles.simd.c share.
#pragma once

#include "cpu/elementwise/loop_forms.h"
#include "cpu/simd/power.h"
#include "cpu/simd/trigonometric.h"

// In this order the sum is exact near −3, and the gate is exactly 1 from 3 on.
TW_INLINE vreal hard_swish(vreal x) {
  return x * vreal_min(vreal_splat(1), vreal_max(vreal_splat(0), (x + 3) * ((real)1 / 6)));
}

// (1 + tanh u) / 2 is logistic(2u).
TW_INLINE vreal gelu_by_tanh(vreal x) {
  const double gain = M_2_SQRTPI * M_SQRT2;
  return x * vreal_logistic(x * vreal_fma(x * x, vreal_splat(0.044715 * gain), vreal_splat(gain)));
}

TW_INLINE vreal sign(vreal x) {
  const vreal one = vreal_flip(vreal_splat(1), x);
  return vreal_or_nan(vreal_is_nan(x), (vreal)((x != 0) & (vmask)one));
}

// It differs from a root at −0 and −∞.
TW_INLINE vreal half_power(vreal x) {
  return vreal_select(x == (real)-INFINITY, -x, vreal_sqrt(x) + 0);
}

TW_INLINE vreal floor_mod(vreal a, vreal b) {
  const vreal rest = vreal_remainder(a, b);
  return vreal_copy_sign(vreal_select((rest != 0) & ((rest < 0) ^ (b < 0)), rest + b, rest), b);
}

#define FUNCTION(name, value)                                                                      \
  TW_INLINE vreal name##_of(vreal a, vreal first, vreal second) {                                  \
    (void)first, (void)second;                                                                     \
    return (value);                                                                                \
  }
TW_COMMON_FUNCTIONS(FUNCTION)
TW_OTHER_FUNCTIONS(FUNCTION)

#define FUNCTION_LOOP(name, value)                                                                 \
  LOOP(name##_loop, REAL_LANES, {                                                                  \
    const vreal a = (vreal)vi8_load(s.in[0] + at * sizeof(real));                                  \
    const vreal y = name##_of(a, vreal_splat(k.first), vreal_splat(k.second));                     \
    vi8_store(s.out + at * sizeof(real), (vi8)y);                                                  \
  })
#define ARITHMETIC_LOOP(name, value) BINARY_LOOP(name##_loop, vreal, value)
#define REAL_COMPARISON_LOOP(name, value) COMPARISON_LOOP(name##_loop, vreal, value)
TW_OTHER_FUNCTIONS(FUNCTION_LOOP)
TW_COMMON_ARITHMETIC(ARITHMETIC_LOOP)
TW_OTHER_ARITHMETIC(ARITHMETIC_LOOP)
TW_REAL_COMPARISONS(REAL_COMPARISON_LOOP)

// The file that includes this defines the loops of the common functions.
#define ENTRY(name, value) [TW_REAL_##name] = name##_loop,
#define ALL_LOOPS                                                                                  \
  TW_COMMON_FUNCTIONS(ENTRY)                                                                       \
  TW_OTHER_FUNCTIONS(ENTRY)                                                                        \
  TW_COMMON_ARITHMETIC(ENTRY) TW_OTHER_ARITHMETIC(ENTRY) TW_REAL_COMPARISONS(ENTRY)
