// The gradients of the usual activations, each in one pass.
#include "train/kernels/routines.h"

#include "cpu/simd/math.h"

TW_INLINE vf32 through(const tr_curve curve, tw_range clamp, vf32 gradient, vf32 x) {
  const float root_of_2_over_pi = 0.7978845608F, cubed = 0.044715F;
  switch (curve) {
  case TR_CLAMP: return (vf32)((vi32)gradient & (x > clamp.low) & (x < clamp.high));
  case TR_LOGISTIC: return gradient * x * (1.0F - x);
  case TR_TANH: return gradient * (1.0F - x * x);
  case TR_HARD_SWISH:
    return (vf32)((x > -3.0F) &
                  (vi32)vf32_select(x < 3.0F, gradient * (x * (1.0F / 3) + 0.5F), gradient));
  case TR_SILU: {
    const vf32 s = vf32_logistic(x);
    return gradient * s * (1.0F + x * (1.0F - s));
  }
  case TR_GELU:
    return gradient * (vf32_normal_cdf(x) + x * vf32_exp(x * x * -0.5F) * (root_of_2_over_pi / 2));
  default: {
    const vf32 s = vf32_logistic(x * (1.0F + x * x * cubed) * (2 * root_of_2_over_pi));
    return gradient *
           (s + x * s * (1.0F - s) * (1.0F + x * x * (3 * cubed)) * (2 * root_of_2_over_pi));
  }
  }
}

TW_INLINE void along(const tr_curve curve, tw_range clamp, const float *gradient, const float *at,
                     size_t count, float *out) {
  size_t i = 0;
  for (; i + LANES <= count; i += LANES)
    vf32_store(out + i, through(curve, clamp, vf32_load(gradient + i), vf32_load(at + i)));
  if (i < count)
    vf32_store_part(out + i,
                    through(curve, clamp, vf32_load_part(gradient + i, count - i),
                            vf32_load_part(at + i, count - i)),
                    count - i);
}

void TW_ISA(train_slope)(tr_curve curve, tw_range clamp, const float *gradient, const float *at,
                         size_t count, float *out) {
  TW_UNROLLED (int known = TR_CLAMP; known <= TR_GELU_BY_TANH; known++)
    if (curve == (tr_curve)known) along((tr_curve)known, clamp, gradient, at, count, out);
}
