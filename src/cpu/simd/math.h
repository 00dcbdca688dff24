// Transcendental functions on vectors, to a few units in the last place. NaN passes through.
#pragma once

#include "cpu/simd/vector.h"

// exp(x) = 2^n × (1 + tail), for x from −88 to 88. Below that range 2^n is 0.
typedef struct vexp {
  vf32 power, tail;
} vexp;

TW_INLINE vexp vf32_exp_parts(vf32 x) {
  // Beside this constant a float's last place is 1, and its low bits hold n's biased exponent.
  const vf32 magic = vf32_splat(0x1.8p23F + 127);
  const vf32 shifted = vf32_fma(x, vf32_splat(0x1.715476p0F), magic), n = shifted - magic;
  // ln 2 in two parts, the first short enough for its product with n to be exact.
  const vf32 r =
      vf32_fma(n, vf32_splat(-0x1.7f7d1cp-20F), vf32_fma(n, vf32_splat(-0x1.62e4p-1F), x));
  // A fit of (exp(r) − 1) / r on ±ln 2 / 2.
  vf32 p = vf32_fma(r, vf32_splat(0.00833332088F), vf32_splat(0.0418751529F));
  p = vf32_fma(p, r, vf32_splat(0.166669351F));
  p = vf32_fma(p, r, vf32_splat(0.499993767F));
  p = vf32_fma(p, r, vf32_splat(0.999999947F));
  return (vexp){(vf32)((vu32)shifted << 23), p * r};
}

// For x of at most 88; beyond the least normal float it gives 0.
TW_INLINE vf32 vf32_exp_bounded(vf32 x) {
  const vexp e = vf32_exp_parts(vf32_max(vf32_splat(-88), x));
  return vf32_fma(e.power, e.tail, e.power);
}

TW_INLINE vf32 vf32_logistic(vf32 x) {
  // Held at 88, the exponential is so large that its inverse flushes to zero.
  return 1 / (1 + vf32_exp_bounded(vf32_min(vf32_splat(88), -x)));
}

TW_INLINE vf32 vf32_tanh(vf32 x) {
  // With m = exp(−2|x|) − 1, which keeps its precision near 0, tanh |x| = −m / (m + 2).
  const vexp e = vf32_exp_parts(vf32_max(vf32_splat(-20), vf32_abs(x) * -2));
  const vf32 m = vf32_fma(e.power, e.tail, e.power - 1);
  return (vf32)((vi32)vf32_abs(m / (m + 2)) | ((vi32)x & INT32_MIN));
}
