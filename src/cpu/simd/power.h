// Powers and remainders, on floats or doubles. A power is exp(y ln x), where the product needs more
// digits than the result has. Powers that the type can hold come out exactly.
#pragma once

#include "cpu/simd/exponential.h"

#if TW_REAL_BITS == 32
// In doubles, to about 30 bits.
TW_INLINE vf64 wide_power(vf64 x, vf64 y) {
  static const double log_fit[] = {0.2829172187658017, 0.31990450343692367, 0.4122092815311282,
                                   0.5770779420749143, 0.9617966941143492,  2.8853900817778495};
  static const double exp_fit[] = {0.00015473254741812248,
                                   0.0013400411018358973,
                                   0.00961801535482206,
                                   0.05550327289472542,
                                   0.24022651245140017,
                                   0.6931472066508987,
                                   1};
  vf64 n;
  const vf64 m = vf64_split(x, &n), s = (m - 1) / (m + 1), limit = 200 - (vf64){0};
  const vf64 product = y * vf64_fma(vf64_polynomial(FIT(log_fit), s * s), s, n);
  const vf64 t = vf64_max(-limit, vf64_min(limit, product)), sum = t + (TW_WHOLE_DOUBLE + 1023);
  const vf64 r = t - (sum - (TW_WHOLE_DOUBLE + 1023));
  return vf64_polynomial(FIT(exp_fit), r) * (vf64)((vu64)sum << 52);
}

// For a positive finite x.
TW_INLINE vreal ordinary_power(vreal x, vreal y) {
  vf64 bases[2], exponents[2];
  vf32_widen(x, bases);
  vf32_widen(y, exponents);
  return vf32_narrow(wide_power(bases[0], exponents[0]), wide_power(bases[1], exponents[1]));
}
#else
// A number as the sum of two doubles, of which the second holds what the first rounds away.
typedef struct vlong {
  vreal high, low;
} vlong;

TW_INLINE vlong exact_product(vreal a, vreal b) {
  return (vlong){a * b, vreal_fma(a, b, -(a * b))};
}
// `a` must be the larger, or 0.
TW_INLINE vlong exact_sum(vreal a, vreal b) { return (vlong){a + b, b - (a + b - a)}; }

// n ln 2 + 2s + ⅔s³ + s⁵ × fit(s²), with s = (m − 1) / (m + 1).
TW_INLINE vlong long_log(vreal x) {
  static const real fit[] = {0.11989686403183013, 0.11674736050206135, 0.13336321579709567,
                             0.1538455675961692,  0.18181818872008618, 0.22222222217521992,
                             0.28571428571445173, 0.3999999999999998};
  const vmask is_tiny = x < 0x1p-1022;
  vreal n;
  const vreal m = vf64_split(vreal_select(is_tiny, x * 0x1p54, x), &n), f = m - 1;
  n -= (vreal)(is_tiny & (vmask)vreal_splat(54));
  const vreal inverse = 1 / (m + 1), s = f * inverse;
  const vreal s_low = vreal_fma(-s, f, f - 2 * s) * inverse;
  const vlong square = exact_product(s, s), cube = exact_product(square.high, s);
  const vlong third = exact_product(cube.high, vreal_splat(2.0 / 3));
  const vlong series = exact_sum(2 * s, third.high), sum = exact_sum(n * LN2_HIGH, series.high);
  const vreal slope = 2 + 2 * vreal_fma(square.high, square.high, square.high);
  vreal low = third.low + vreal_fma(square.low, s, cube.low) * (2.0 / 3);
  low = vreal_fma(cube.high, vreal_splat(0x1.5555555555555p-55), low); // The rest of ⅔.
  low = vreal_fma(s_low, slope, low) + series.low + sum.low;
  low = vreal_fma(cube.high * square.high, vreal_polynomial(FIT(fit), square.high), low);
  return exact_sum(sum.high, vreal_fma(n, vreal_splat(LN2_LOW), low));
}

// For a positive finite x.
TW_INLINE vreal ordinary_power(vreal x, vreal y) {
  if (!FUSES) return vreal_mend_two(x, ~(vmask){0}, pow, x, y);
  const vlong logarithm = long_log(x), product = exact_product(y, logarithm.high);
  const vreal t = vreal_min(vreal_splat(800), vreal_max(vreal_splat(-800), product.high));
  const vreal t_low =
      (vreal)((t == product.high) & (vmask)vreal_fma(y, logarithm.low, product.low));
  const vreal n = exp_doublings(t);
  const vlong r = exact_sum(vreal_fma(n, vreal_splat(-LN2_HIGH), t),
                            vreal_fma(n, vreal_splat(-LN2_LOW), t_low));
  const vlong line = exact_sum(vreal_splat(1), r.high);
  const vreal rest =
      vreal_fma(exp_curvature(r.high), r.high * r.high, vreal_fma(r.low, line.high, line.low));
  return times_two_to_the(line.high + rest, n);
}
#endif

// C's rules for a base that is not positive and finite, and for an exponent that is not finite.
TW_INLINE vreal vreal_pow(vreal x, vreal y) {
  const vreal size = vreal_abs(x), infinity = vreal_splat(INFINITY);
  vreal result = ordinary_power(size, y);
  if (!vmask_any(~((x > 0) & (x < infinity) & (vreal_abs(y) < infinity)))) return result;
  const vreal extreme = (vreal)(~((size > 1) ^ (y > 0)) & (vmask)infinity);
  result = vreal_select((size == 0) | (size == infinity), extreme, result);
  const vmask is_whole = vreal_round(y) == y, is_odd = is_whole & (vreal_round(y / 2) != y / 2);
  const vmask is_complex = (x < 0) & (size < infinity) & ~is_whole;
  result = vreal_select(size == 1, size, result);
  result = vreal_flip(result, (vreal)((vmask)x & is_odd));
  result = vreal_or_nan(is_complex | vreal_is_nan(x) | vreal_is_nan(y), result);
  return vreal_select((y == 0) | (x == 1), vreal_splat(1), result);
}

// As C's fmod: exact, and with the sign of `a`.
TW_INLINE vreal vreal_remainder(vreal a, vreal b) {
  const vreal size = vreal_abs(a), divisor = vreal_abs(b), quotient = size / divisor;
  // A quotient that was rounded up to a whole number takes one divisor too many.
  const vreal rest = vreal_fma(-vreal_floor(quotient), divisor, size);
  const vreal result = vreal_flip(rest + (vreal)((rest < 0) & (vmask)divisor), a);
  const vmask is_rare =
      FUSES ? ~((quotient < LEAST_WITHOUT_FRACTION) & (divisor < (real)INFINITY)) : ~(vmask){0};
  return vmask_any(is_rare) ? vreal_mend_two(result, is_rare, fmod, a, b) : result;
}
