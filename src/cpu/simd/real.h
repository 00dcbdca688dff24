// Vectors of floats or of doubles under one name, for functions that are written once for both. The
// file that includes this defines TW_REAL_BITS as 32 or 64.
#pragma once

#include "cpu/simd/widths.h"

#include <math.h>

#if TW_REAL_BITS == 32
typedef float real;
typedef vf32 vreal;
typedef vi32 vmask;
typedef vu32 vbits;
#define REAL(name) vf32_##name
#define BY_WIDTH(single, twice) single
#else
typedef double real;
typedef vf64 vreal;
typedef vi64 vmask;
typedef vu64 vbits;
#define REAL(name) vf64_##name
#define BY_WIDTH(single, twice) twice
#endif

enum {
  REAL_LANES = sizeof(vreal) / sizeof(real),
  FRACTION_BITS = BY_WIDTH(23, 52),
  EXPONENT_BIAS = BY_WIDTH(127, 1023),
};
// From here on every number is whole.
#define LEAST_WITHOUT_FRACTION BY_WIDTH(0x1p23F, 0x1p52)
// Adding this rounds a small number to a whole one, which is then in the sum's low bits.
#define ROUNDER BY_WIDTH(0x1.8p23F, 0x1.8p52)

// For a long function that several others are built on.
#define TW_SHARED __attribute__((noinline, unused)) static

TW_INLINE vreal vreal_splat(double x) { return (real)x - (vreal){0}; }
TW_INLINE vreal vreal_fma(vreal a, vreal b, vreal c) { return REAL(fma)(a, b, c); }
// A NaN in `b` comes through.
TW_INLINE vreal vreal_min(vreal a, vreal b) { return REAL(min)(a, b); }
TW_INLINE vreal vreal_max(vreal a, vreal b) { return REAL(max)(a, b); }
TW_INLINE vreal vreal_sqrt(vreal x) { return REAL(sqrt)(x); }
TW_INLINE vreal vreal_select(vmask mask, vreal yes, vreal no) {
  return (vreal)((mask & (vmask)yes) | (~mask & (vmask)no));
}
TW_INLINE bool vmask_any(vmask mask) { return vi32_any((vi32)mask); }
// NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself.
TW_INLINE vmask vreal_is_nan(vreal x) { return x != x; }

TW_INLINE vbits vreal_sign_bit(vreal x) { return (vbits)x & (vbits)vreal_splat(-0.0); }
TW_INLINE vreal vreal_abs(vreal x) { return (vreal)((vbits)x & ~(vbits)vreal_splat(-0.0)); }
// `x`, negated where `by` has its sign bit set.
TW_INLINE vreal vreal_flip(vreal x, vreal by) { return (vreal)((vbits)x ^ vreal_sign_bit(by)); }
TW_INLINE vreal vreal_copy_sign(vreal x, vreal from) { return vreal_flip(vreal_abs(x), from); }
TW_INLINE vreal vreal_or_nan(vmask is_nan, vreal x) { return (vreal)((vmask)x | is_nan); }

// Ties round to even.
#ifdef TW_HAS_ROUNDING
TW_INLINE vreal vreal_round(vreal x) { return REAL(round)(x); }
TW_INLINE vreal vreal_floor(vreal x) { return REAL(floor)(x); }
#else
TW_INLINE vreal vreal_round(vreal x) {
  const vreal size = vreal_abs(x);
  const vreal shift =
      (vreal)((size < LEAST_WITHOUT_FRACTION) & (vmask)vreal_splat(LEAST_WITHOUT_FRACTION));
  return vreal_flip(size + shift - shift, x);
}

TW_INLINE vreal vreal_floor(vreal x) {
  const vreal nearest = vreal_round(x);
  return nearest - (vreal)((nearest > x) & (vmask)vreal_splat(1));
}
#endif

TW_INLINE vreal vreal_truncate(vreal x) { return vreal_flip(vreal_floor(vreal_abs(x)), x); }

TW_INLINE vreal vreal_round_away(vreal x) {
  const vreal size = vreal_abs(x), below = vreal_floor(size);
  return vreal_flip(below + (vreal)((size - below >= (real)0.5) & (vmask)vreal_splat(1)), x);
}

// A polynomial by Horner's rule, from an array that begins with the highest power's coefficient.
#define TW_POLYNOMIAL(name, vector, element, fma)                                                  \
  TW_INLINE vector name(const element *fit, const size_t count, vector x) {                        \
    vector sum = fit[0] - (vector){0};                                                             \
    TW_UNROLLED (size_t i = 1; i < count; i++) sum = fma(sum, x, fit[i] - (vector){0});            \
    return sum;                                                                                    \
  }
TW_POLYNOMIAL(vreal_polynomial, vreal, real, vreal_fma)
TW_POLYNOMIAL(vf64_polynomial, vf64, double, vf64_fma)
#define FIT(array) array, sizeof(array) / sizeof *(array)

// `usual`, but with the C library's result in the lanes that are rare.
__attribute__((noinline, cold, unused)) static vreal
vreal_mend(vreal usual, vmask is_rare, double (*function)(double), vreal x) {
  for (size_t i = 0; i < REAL_LANES; i++)
    if (is_rare[i]) usual[i] = (real)function(x[i]);
  return usual;
}

__attribute__((noinline, cold, unused)) static vreal
vreal_mend_two(vreal usual, vmask is_rare, double (*function)(double, double), vreal a, vreal b) {
  for (size_t i = 0; i < REAL_LANES; i++)
    if (is_rare[i]) usual[i] = (real)function(a[i], b[i]);
  return usual;
}
