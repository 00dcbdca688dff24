// The functions that follow from exp and log, on floats or doubles. docs/architecture.md states
// their errors. The polynomials are weighted least-squares fits, iterated towards equal ripple.
#pragma once

#include "cpu/simd/math.h"
#include "cpu/simd/real.h"

// ln 2 in two parts, the first short enough for its product with an exponent to be exact.
#define LN2_HIGH BY_WIDTH(0x1.62e4p-1F, 0x1.62e42feep-1)
#define LN2_LOW BY_WIDTH(0x1.7f7d1cp-20F, 0x1.a39ef35793c76p-33)
// Beyond this, exp(−x) is lost beside 1.
#define EXP_VANISHES BY_WIDTH(20, 40)

// (exp(r) − 1 − r) / r², for r within ±ln 2 / 2.
TW_INLINE vreal exp_curvature(vreal r) {
#if TW_REAL_BITS == 32
  static const real fit[] = {0.00138824445F, 0.00836654659F, 0.0416672006F, 0.166665435F,
                             0.49999997F};
#else
  static const real fit[] = {2.087535226103481e-09,
                             2.5109015998341607e-08,
                             2.755740269720898e-07,
                             2.7557244274062e-06,
                             2.4801587172321997e-05,
                             0.00019841269886058772,
                             0.001388888888896256,
                             0.008333333333321657,
                             0.041666666666666505,
                             0.16666666666666677,
                             0.5};
#endif
  return vreal_polynomial(FIT(fit), r);
}

// The n for which x − n ln 2 is least.
TW_INLINE vreal exp_doublings(vreal x) {
  return vreal_fma(x, vreal_splat(M_LOG2E), vreal_splat(ROUNDER)) - ROUNDER;
}

// exp(x − n ln 2) − 1.
TW_INLINE vreal exp_fraction(vreal x, vreal n) {
  const vreal r = vreal_fma(n, vreal_splat(-LN2_LOW), vreal_fma(n, vreal_splat(-LN2_HIGH), x));
  return vreal_fma(exp_curvature(r), r * r, r);
}

// For a whole n that gives a normal number.
TW_INLINE vreal two_to_the(vreal n) {
  return (vreal)((vbits)(n + (ROUNDER + EXPONENT_BIAS)) << FRACTION_BITS);
}

// x × 2^n, which may overflow, or underflow gradually.
TW_INLINE vreal times_two_to_the(vreal x, vreal n) {
#ifdef TW_HAS_LDEXP
  return REAL(ldexp)(x, n);
#else
  const vreal half = vreal_fma(n, vreal_splat(0.5), vreal_splat(ROUNDER)) - ROUNDER;
  return x * two_to_the(half) * two_to_the(n - half);
#endif
}

// exp(x) − 1, for x from −EXP_VANISHES to 0.
TW_INLINE vreal expm1_bounded(vreal x) {
  const vreal sum = vreal_fma(x, vreal_splat(M_LOG2E), vreal_splat(ROUNDER + EXPONENT_BIAS));
  const vreal n = sum - (ROUNDER + EXPONENT_BIAS), power = (vreal)((vbits)sum << FRACTION_BITS);
  return vreal_fma(power, exp_fraction(x, n), power - 1);
}

TW_INLINE vreal expm1_of_negative(vreal x) {
  return expm1_bounded(vreal_max(vreal_splat(-EXP_VANISHES), x));
}

TW_SHARED vreal vreal_expm1(vreal given) {
  const vreal x =
      vreal_min(vreal_splat(BY_WIDTH(89, 710)), vreal_max(vreal_splat(-EXP_VANISHES), given));
  // Half the result is found first, since the whole power may be out of range.
  const vreal n = exp_doublings(x), power = two_to_the(n - 1);
  const vreal half = vreal_fma(power, exp_fraction(x, n), power - (real)0.5);
  return vreal_select(vreal_abs(x) < (real)0x1p-60, x, half + half);
}

// 2 atanh s, which is ln((1 + s) / (1 − s)), for s within ±1/3.
TW_INLINE vreal twice_atanh(vreal s) {
#if TW_REAL_BITS == 32
  static const real fit[] = {0.280247808F, 0.279990613F, 0.400217056F, 0.666664124F, 2};
#else
  static const real fit[] = {0.1701855341272808,
                             0.08340106637479866,
                             0.1210608702432668,
                             0.13300973171509384,
                             0.15386559986467915,
                             0.18181743919929677,
                             0.22222223969953298,
                             0.28571428547848404,
                             0.4000000000015731,
                             0.6666666666666631,
                             2};
#endif
  return s * vreal_polynomial(FIT(fit), s * s);
}

// Of a positive normal double, the m from √½ to √2 for which it is 2^n × m.
TW_INLINE vf64 vf64_split(vf64 x, vf64 *n) {
  const vu64 biased = ((vu64)x + (0x3FF0000000000000 - 0x3FE6A09E667F3BCD)) >> 52;
  *n = (vf64)(biased + TW_WHOLE_DOUBLE_BITS) - (TW_WHOLE_DOUBLE + 1023);
  return (vf64)((vu64)x - ((biased - 1023) << 52));
}

#if TW_REAL_BITS == 32
TW_INLINE vreal vreal_exp(vreal x) { return vf32_exp(x); }
TW_INLINE vreal vreal_log(vreal x) { return vf32_log(x); }
TW_INLINE vreal vreal_tanh(vreal x) { return vf32_tanh(x); }
TW_INLINE vreal vreal_logistic(vreal x) { return vf32_logistic(x); }
TW_INLINE vreal vreal_normal_cdf(vreal x) { return vf32_normal_cdf(x); }
#else
TW_INLINE vreal vreal_exp(vreal given) {
  const vreal x = vreal_min(vreal_splat(800), vreal_max(vreal_splat(-800), given));
  const vreal n = exp_doublings(x);
  return times_two_to_the(1 + exp_fraction(x, n), n);
}

TW_INLINE vreal vreal_log(vreal x) {
  const vmask is_tiny = x < 0x1p-1022;
  vreal n;
  const vreal m = vf64_split(vreal_select(is_tiny, x * 0x1p54, x), &n);
  n -= (vreal)(is_tiny & (vmask)vreal_splat(54));
  const vreal low = vreal_fma(n, vreal_splat(LN2_LOW), twice_atanh((m - 1) / (m + 1)));
  const vreal y = vreal_select(x < (real)INFINITY, vreal_fma(n, vreal_splat(LN2_HIGH), low), x);
  return vreal_or_nan(x < 0, vreal_select(x == 0, vreal_splat(-INFINITY), y));
}

TW_INLINE vreal vreal_tanh(vreal x) {
  const vreal m = expm1_of_negative(vreal_abs(x) * -2);
  return vreal_copy_sign(m / (m + 2), x);
}

TW_SHARED vreal vreal_logistic(vreal x) {
  const vreal e = vreal_exp(-vreal_abs(x));
  return vreal_select(x < 0, e, vreal_splat(1)) / (1 + e);
}

TW_INLINE vreal vreal_normal_cdf(vreal x) {
  return vreal_mend(x, ~(vmask){0}, erfc, x * -M_SQRT1_2) / 2;
}
#endif

// The quotient puts back what rounding took from 1 + x.
TW_SHARED vreal vreal_log1p(vreal x) {
  const vreal sum = 1 + x, lost = (x - (sum - 1)) / sum;
  return vreal_copy_sign(vreal_log(sum) + (vreal)((vmask)lost & ~vreal_is_nan(lost)), x);
}

TW_INLINE vreal vreal_softplus(vreal x) {
  const vreal e = vreal_exp(-vreal_abs(x));
  return vreal_max(vreal_splat(0), x) + twice_atanh(e / (2 + e));
}

TW_INLINE vreal vreal_elu(vreal x, vreal alpha) {
  return vreal_select(x < 0, expm1_of_negative(x) * alpha, x);
}

// erf x = 1 − exp(x × fit(x)), where the fit is of ln(erfc x) / x.
TW_INLINE vreal vreal_erf(vreal x) {
#if TW_REAL_BITS == 32
  static const real fit[] = {-4.07156076e-05F, 0.000381046382F, -0.00125184946F, -0.000205605931F,
                             0.0193216577F,    -0.102814399F,   -0.636616468F,   -1.12837923F};
#else
  static const real fit[] = {
      -1.1633385327948111e-14, 4.689317249500498e-13,  -8.602116093322056e-12,
      9.416016055690791e-11,   -6.710136462878244e-10, 3.0971735028525793e-09,
      -7.548414435788995e-09,  -9.125090059453194e-09, 1.7598740674944217e-07,
      -8.574514974593993e-07,  2.4356022929896266e-06, -3.571775666239002e-06,
      -2.78909094545183e-06,   2.931852716544814e-05,  -6.428717850907283e-05,
      -2.5956405363027575e-05, 0.0005901471820513824,  -0.0016962106094070754,
      0.00020919524160148534,  0.01912844696209211,    -0.10277260330001625,
      -0.6366197723676124,     -1.1283791670955126};
#endif
  const vreal size = vreal_min(vreal_splat(BY_WIDTH(4, 6)), vreal_abs(x));
  return vreal_copy_sign(expm1_bounded(size * vreal_polynomial(FIT(fit), size)), x);
}

// cosh x, or sinh |x|. Where exp |x| could overflow before it is halved, its root is found.
TW_INLINE vreal hyperbolic(vreal x, const bool is_cosine) {
  const vreal size = vreal_abs(x);
  const vmask is_large = size > BY_WIDTH(88, 709);
  const vreal m = vreal_expm1(vreal_select(is_large, size / 2, size)), e = m + 1;
  return vreal_select(is_large, e / 2 * e, (is_cosine ? e + 1 / e : m + m / e) / 2);
}
TW_INLINE vreal vreal_sinh(vreal x) { return vreal_flip(hyperbolic(x, false), x); }
TW_INLINE vreal vreal_cosh(vreal x) { return hyperbolic(x, true); }

// ln(1 + x + excess), where the excess tends to x, and may overflow if x is large.
TW_INLINE vreal area(vreal x, vreal excess) {
  const vmask is_large = x > (real)0x1p60;
  return vreal_log1p(vreal_select(is_large, x, x + excess)) +
         (vreal)(is_large & (vmask)vreal_splat(M_LN2));
}

TW_INLINE vreal vreal_asinh(vreal x) {
  return vreal_flip(area(vreal_abs(x), x * x / (1 + vreal_sqrt(1 + x * x))), x);
}

TW_INLINE vreal vreal_acosh(vreal x) {
  return vreal_or_nan(x < 1, area(x - 1, vreal_sqrt((x - 1) * (x + 1))));
}

TW_INLINE vreal vreal_atanh(vreal x) {
  const vreal size = vreal_abs(x);
  return vreal_flip(vreal_log1p((size + size) / (1 - size)) / 2, x);
}
