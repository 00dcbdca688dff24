// ops/fixed_point.h on vectors.
#pragma once

#include "cpu/simd/vector.h"

#ifndef TW_HAS_SHIFT_RIGHT
TW_INLINE vi32 vi32_shift_right(vi32 x, vi32 counts) { return x >> counts; }
#endif

// The same for counts up to 22, where a result beyond ±256 may be cut off there.
#ifndef TW_HAS_SHIFT_TO_BYTES
TW_INLINE vi32 vi32_shift_to_bytes(vi32 x, vi32 counts) { return vi32_shift_right(x, counts); }
#endif

// A tw_factor in each lane, with a zero point to add.
typedef struct vfactor {
  vi32 multiplier, left, right_less_one, is_unshifted, zero, rounder;
} vfactor;

TW_INLINE vfactor vfactor_of(vi32 multiplier, vi32 shift, int32_t zero_point) {
  const vi32 none = vi32_splat(0);
  return (vfactor){.multiplier = multiplier,
                   .left = vi32_max(shift, none),
                   .right_less_one = vi32_max(~shift, none),
                   .is_unshifted = shift >= 0,
                   .zero = vi32_splat(zero_point),
                   .rounder = vi32_splat(2 * zero_point + 1)};
}

// The second rounding adds its half after all but the last bit are shifted out, so it cannot
// overflow. `is_signed` may be false if negative results do not matter; `is_right` may be true if
// every lane's shift is negative.
TW_INLINE vi32 vi32_rescale(vi32 x, const vfactor *factor, const bool is_signed,
                            const bool is_right) {
  if (!is_right) {
    const vi32 most = vi32_splat(1 << 30) >> factor->left; // Leaves room for the zero point.
    const vi32 raised = (vi32)((vu32)vi32_min(vi32_max(x, -most), most) << (vu32)factor->left);
    x = vi32_select(factor->left > 0, raised, x);
  }
  const vi32 y = vi32_mul_q31(x, factor->multiplier);
  const vi32 doubled = vi32_shift_right(is_signed ? y + (y >> 31) : y, factor->right_less_one);
  const vi32 rounded = vi32_add(doubled, factor->rounder) >> 1;
  return is_right ? rounded : vi32_select(factor->is_unshifted, vi32_add(y, factor->zero), rounded);
}

// vi32_mul_q31(x + before, multiplier) + after, where neither sum overflows. In its even lanes,
// `moved` has the odd lanes of x: from vi32_moved, or for nothing from a load one lane further on.
#ifndef TW_HAS_SCALER
typedef struct vaddends {
  vi32 before, after;
} vaddends;

TW_INLINE vaddends vaddends_of(vi32 before, vi32 multiplier, vi32 after) {
  (void)multiplier;
  return (vaddends){before, after};
}

TW_INLINE vi32 vi32_scale(vi32 x, vi32 moved, vi32 multiplier, vaddends addends) {
  (void)moved;
  return vi32_add(vi32_mul_q31(vi32_add(x, addends.before), multiplier), addends.after);
}
TW_INLINE vi32 vi32_moved(vi32 x) { return x; }

// The same shifted right by at least 1, as vi32_shift_to_bytes does.
TW_INLINE vi32 vi32_scale_down(vi32 x, vi32 moved, vi32 multiplier, vaddends addends, vi32 right) {
  return vi32_shift_right(vi32_scale(x, moved, multiplier, addends), right);
}
#endif

#ifndef TW_HAS_MASKS
// x − 1 where a < b.
TW_INLINE vi32 vi32_lower_if_less(vi32 x, vi32 a, vi32 b) { return x + (a < b); }
#endif

// Unsigned bytes are computed 128 lower, so that one signed saturation serves both types.
typedef struct vbyte_range {
  vi8 low, high, flip;
} vbyte_range;

TW_INLINE int32_t byte_drop(bool is_signed) { return is_signed ? 0 : 128; }

TW_INLINE vbyte_range vbyte_range_of(int32_t low, int32_t high, bool is_signed) {
  const int32_t drop = byte_drop(is_signed);
  return (vbyte_range){vi8_splat((int8_t)(low - drop)), vi8_splat((int8_t)(high - drop)),
                       vi8_splat((int8_t)-drop)};
}

TW_INLINE vi8 vi8_hold_to(vi8 x, const vbyte_range *range) {
  return vi8_min(vi8_max(x, range->low), range->high) ^ range->flip;
}

TW_INLINE vi8 vi8_narrow_to(const vi32 x[4], const vbyte_range *range) {
  return vi8_hold_to(vi8_narrow(x), range);
}

// Ties round away from zero, as roundf's do. For values that an int32 can hold.
TW_INLINE vi32 vi32_round_away(vf32 x) {
  const vi32 almost_half = (vi32)vf32_splat(0x1.fffffep-2F);
  return vi32_truncate(x + (vf32)(almost_half | ((vi32)x & INT32_MIN)));
}

// Ties round to even. For values within ±2^22, which the sum leaves in its lowest bits.
TW_INLINE vi32 vi32_round_even(vf32 x) {
  const vf32 shift = vf32_splat(0x1.8p23F);
  return (vi32)(x + shift) - (vi32)shift;
}
