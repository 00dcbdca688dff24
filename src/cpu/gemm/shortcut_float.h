// The cheaper roundings by float arithmetic that rounds down, which gives the very same integers in
// fewer steps. requantize_vector.h says what each function is for.
//
// With a right shift s, the two roundings of tw_rescale come to floor(x × f ± 2^−(s+1) + 1/2),
// where f is the real factor and the sign is that of x. The multiplier's 31 bits are cut into a
// float and a remainder. The remainder's product and the nudge are so small that a float holds them
// down to the last bit of the main product, so rounding their sum down moves nothing across a whole
// number. All is doubled, so that the half can be added after narrowing, to twice as many lanes.
#pragma once

#include <math.h>

enum { HIGH, LOW, NUDGE }; // The words of a shortcut.

// A channel that training left dead has a tiny factor and a vast offset, and mostly one result.
static inline bool make_constant(const tw_requantize *how, size_t at, int64_t reach, float *nudge) {
  const int64_t offset = how->offsets[at];
  if (offset - reach < INT32_MIN || offset + reach > INT32_MAX) return false;
  const tw_factor factor = {how->multipliers[at], how->shifts[at]};
  int64_t ends[2];
  for (int i = 0; i < 2; i++)
    ends[i] = tw_clamp(tw_rescale((int32_t)(i ? offset + reach : offset - reach), factor),
                       tw_clamp(how->range.low - how->zero_point, -UINT8_MAX, 0),
                       tw_clamp(how->range.high - how->zero_point, 0, UINT8_MAX));
  *nudge = 2 * fabsf((float)ends[0]) + 0.5F;
  return ends[0] == ends[1];
}

TW_INLINE bool find_shortcut(const tw_requantize *how, size_t at, int64_t reach, shortcut cut) {
  const vi32 multiplier = vi32_load(how->multipliers + at), shift = vi32_load(how->shifts + at);
  const vf32 power = (vf32)((shift + 127) << 23), unit = power * 0x1p-30F;
  const vi32 remainder = (vi32)((vu32)multiplier << 25) >> 25;
  vf32 high = (vf32_from(multiplier >> 7) - vf32_from(remainder >> 31)) * 128 * unit;
  vf32 low = vf32_from(remainder) * unit;
  vf32 nudge = vf32_select(shift < 0, power, vf32_splat(-0.0F));
  // A float must hold each sum that the clamp does not hide, and an int32 each result.
  const vf32 largest = vf32_abs(vf32_from(vi32_load(how->offsets + at))) + (float)reach;
  const vi32 is_unusual = ((largest >= 0x1p24F) & (shift < -14)) | (largest * high >= 0x1p30F);
  for (size_t i = 0; vi32_any(is_unusual) && i < LANES; i++) {
    float constant;
    if (!is_unusual[i]) continue;
    if (!make_constant(how, at + i, reach, &constant)) return false;
    high[i] = low[i] = 0;
    nudge[i] = constant;
  }
  cut[HIGH] = (vi32)high;
  cut[LOW] = (vi32)low;
  cut[NUDGE] = (vi32)nudge;
  return true;
}

TW_INLINE vi32 first_sum(const vcolumns *c) { return c->offset; }

TW_INLINE vi32 scaled(const tw_rounding rounding, const vcolumns *c, vi32 x) {
  if (rounding == TW_ROUND_ANY) return by_whole_rule(rounding, c, x);
  const vf32 real = vf32_from(x);
  if (rounding == TW_ROUND_FLOAT)
    return vi32_nearest(vf32_min(vf32_splat(1024), real * (vf32)c->factor.multiplier));
  const vi32 nudge = rounding == TW_ROUND_SIGNED ? (x & INT32_MIN) ^ c->cut[NUDGE] : c->cut[NUDGE];
  return vi32_floor(
      vf32_fma_down(real, (vf32)c->cut[HIGH], vf32_fma_down(real, (vf32)c->cut[LOW], (vf32)nudge)));
}

TW_INLINE vi32 requantized(const tw_rounding rounding, const vcolumns *c, vi32 x, vi32 moved) {
  (void)moved;
  x = vi32_add(x, c->offset);
  return rounding >= TW_ROUND_ANY ? by_whole_rule(rounding, c, x)
                                  : (scaled(rounding, c, x) + c->factor.rounder) >> 1;
}

TW_INLINE vi8 narrowed(const tw_rounding rounding, const vi32 x[4], const vending *end) {
  if (rounding == TW_ROUND_ANY) return vi8_narrow_to(x, &end->range);
  const bool is_doubled = rounding != TW_ROUND_FLOAT;
  const vi8 bytes = vi8_narrow_adding(x, is_doubled ? 2 * end->zero + 1 : end->zero, is_doubled);
  return end->is_plain ? bytes : vi8_hold_to(bytes, &end->range);
}
