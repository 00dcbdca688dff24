// vector.h for 64-bit Arm.
#pragma once

#include <arm_neon.h>

#include "vector_zips.h"

TW_INLINE vu8 to_bytes(vi16 low, vi16 high) {
  return (vu8)vqmovun_high_s16(vqmovun_s16((int16x8_t)low), (int16x8_t)high);
}

TW_INLINE vi16 multiply_high(vi16 a, vi16 b) { // The instruction doubles its product.
  return (vi16)vqdmulhq_s16((int16x8_t)a, (int16x8_t)b) >> 1;
}

typedef struct sums {
  int32x4_t low, high;
} sums;

TW_INLINE sums sums_of(int32_t start) { return (sums){vdupq_n_s32(start), vdupq_n_s32(start)}; }

TW_INLINE sums add_products(sums to, vi16 a, vi16 b, const int16_t *weights) {
  int32_t both;
  memcpy(&both, weights, sizeof both);
  const int16x4_t pair = vreinterpret_s16_s32(vdup_n_s32(both));
  to.low = vmlal_lane_s16(to.low, vget_low_s16((int16x8_t)a), pair, 0);
  to.high = vmlal_high_lane_s16(to.high, (int16x8_t)a, pair, 0);
  return (sums){vmlal_lane_s16(to.low, vget_low_s16((int16x8_t)b), pair, 1),
                vmlal_high_lane_s16(to.high, (int16x8_t)b, pair, 1)};
}

TW_INLINE vi16 shift_down(sums all, int bits) {
  return (vi16)vmovn_high_s32(vmovn_s32(all.low >> bits), all.high >> bits);
}
