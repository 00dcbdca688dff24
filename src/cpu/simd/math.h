// Transcendental functions on vectors, to a few units in the last place. NaN passes through.
#pragma once

#include "cpu/simd/vector.h"

// exp(x) × 2^bias = power × (1 + fraction). The power's exponent must lie from −127, where the
// power is 0, to 127.
typedef struct vexp {
  vf32 power, fraction;
  vf32 exponent; // Of the power, without the bias.
} vexp;

TW_INLINE vexp vf32_exp_parts(vf32 x, vf32 bias) {
  // Beside this constant a float's last place is 1, and its low bits hold the power's exponent.
  const vf32 magic = bias + (0x1.8p23F + 127);
  const vf32 shifted = vf32_fma(x, vf32_splat(0x1.715476p0F), magic), n = shifted - magic;
  // ln 2 in two parts, the first short enough for its product with n to be exact.
  const vf32 r =
      vf32_fma(n, vf32_splat(-0x1.7f7d1cp-20F), vf32_fma(n, vf32_splat(-0x1.62e4p-1F), x));
  // A fit of (exp(r) − 1) / r on ±ln 2 / 2.
  vf32 p = vf32_fma(r, vf32_splat(0.00833332088F), vf32_splat(0.0418751529F));
  p = vf32_fma(p, r, vf32_splat(0.166669351F));
  p = vf32_fma(p, r, vf32_splat(0.499993767F));
  p = vf32_fma(p, r, vf32_splat(0.999999947F));
  return (vexp){(vf32)((vu32)shifted << 23), p * r, n};
}

// exp(x) × 2^bias, which must be under 2^127. Where it would not be a normal float it is 0.
TW_INLINE vf32 vf32_exp_scaled(vf32 x, const float bias) {
  const vf32 least = vf32_splat((-127 - bias) * 0.69314718F);
  const vexp e = vf32_exp_parts(vf32_max(least, x), vf32_splat(bias));
  return vf32_fma(e.power, e.fraction, e.power);
}

TW_INLINE vf32 vf32_exp_bounded(vf32 x) { return vf32_exp_scaled(x, 0); }

// 1 / (1 + exp(−x)), scaled above and below so that the result can fall through the subnormals to
// 0.
TW_INLINE vf32 vf32_logistic(vf32 x) {
  return 0x1p-32F / (0x1p-32F + vf32_exp_scaled(vf32_min(vf32_splat(110), -x), -32));
}

TW_INLINE vf32 vf32_tanh(vf32 x) {
  // With m = exp(−2|x|) − 1, which keeps its precision near 0, tanh |x| = −m / (m + 2).
  const vexp e = vf32_exp_parts(vf32_max(vf32_splat(-20), vf32_abs(x) * -2), vf32_splat(0));
  const vf32 m = vf32_fma(e.power, e.fraction, e.power - 1);
  return (vf32)((vi32)vf32_abs(m / (m + 2)) | ((vi32)x & INT32_MIN));
}

// Over the whole range. The last multiply overflows to infinity, or underflows gradually.
TW_INLINE vf32 vf32_exp(vf32 x) {
#ifdef TW_HAS_LDEXP
  const vexp e = vf32_exp_parts(vf32_clamp(x, vf32_splat(-110), vf32_splat(110)), vf32_splat(0));
  return vf32_ldexp(1 + e.fraction, e.exponent);
#else
  const vi32 is_large = x > 0;
  const vexp e = vf32_exp_parts(vf32_clamp(x, vf32_splat(-110), vf32_splat(110)),
                                vf32_select(is_large, vf32_splat(-32), vf32_splat(32)));
  return vf32_fma(e.power, e.fraction, e.power) *
         vf32_select(is_large, vf32_splat(0x1p32F), vf32_splat(0x1p-32F));
#endif
}

// Of x × 2^−raised, for a positive normal x.
TW_INLINE vf32 vf32_log_of_normal(vf32 x, vi32 raised) {
  // x = 2^n × m with m from √½ to √2, and ln m = 2 atanh s for s = (m − 1) / (m + 1).
  const vi32 n = (vi32)((vu32)x - (vu32)vf32_splat(0.70710678F)) >> 23;
  const vf32 m = (vf32)((vu32)x - ((vu32)n << 23)), s = (m - 1) / (m + 1), z = s * s;
  vf32 series = vf32_fma(z, vf32_splat(2.F / 9), vf32_splat(2.F / 7));
  series = vf32_fma(series, z, vf32_splat(2.F / 5));
  series = vf32_fma(series, z, vf32_splat(2.F / 3));
  series = vf32_fma(series, z, vf32_splat(2));
  return vf32_fma(vf32_from(n - raised), vf32_splat(0.69314718F), series * s);
}

TW_INLINE vf32 vf32_log(vf32 given) {
  // Positive normal numbers are the usual case.
  if (SPECIALISES && __builtin_expect(!vi32_any((vu32)given - 0x00800000 >= 0x7F000000), 1))
    return vf32_log_of_normal(given, (vi32){0});
  const vi32 is_tiny = given < 0x1p-126F;
  const vf32 x = vf32_select(is_tiny, given * 0x1p24F, given);
  const vf32 y = vf32_log_of_normal(x, is_tiny & 24);
  const vf32 infinity = vf32_splat(__builtin_inff());
  const vf32 outside =
      vf32_select(x < 0, vf32_splat(__builtin_nanf("")), vf32_select(x < 1, -infinity, x));
  return vf32_select((x >= 0x1p-126F) & (x < infinity), y, outside);
}

// (1 + erf(x / √2)) / 2. The tail beyond |x| is t × fit(t) × exp(−x² / 2), with t = 1 / (1 +
// 0.3|x|).
TW_INLINE vf32 vf32_normal_cdf(vf32 x) {
  static const float fit[] = {0.0360357778F, -0.158711431F, 0.208960836F, -0.0560924199F,
                              0.129841578F,  0.0995236248F, 0.120816801F, 0.119625172F};
  const vf32 t = 1 / vf32_fma(vf32_abs(x), vf32_splat(0.3F), vf32_splat(1));
  vf32 p = vf32_splat(fit[0]);
  TW_UNROLLED (size_t i = 1; i < sizeof fit / sizeof *fit; i++)
    p = vf32_fma(p, t, vf32_splat(fit[i]));
  const vf32 tail = p * t * vf32_exp_bounded(x * x * -0.5F);
  return vf32_select(x < 0, tail, 1 - tail);
}
