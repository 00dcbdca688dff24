// Sums that stay in NEON's registers start from their offsets, and get their zero point and their
// last rounding from the instructions that narrow them.
#pragma once

TW_INLINE vi32 first_sum(const vcolumns *c) { return c->offset; }

// Ties round to even. What is far beyond a byte stays so.
TW_INLINE vi32 nearest(vf32 x) {
#ifdef __aarch64__
  return vcvtnq_s32_f32(x);
#else
  const vf32 shift = vf32_splat(0x1.8p23F);
  return vqsubq_s32((vi32)vaddq_f32(vmaxq_f32(x, vf32_splat(-1024)), shift), (vi32)shift);
#endif
}

// The two cheaper roundings leave twice the result, rounded down, in each lane's upper half.
TW_INLINE vi32 scaled(const tw_rounding rounding, const vcolumns *c, vi32 x) {
  if (rounding == TW_ROUND_ANY) return by_whole_rule(rounding, c, x);
  if (rounding == TW_ROUND_FLOAT)
    return nearest(vmulq_f32(vcvtq_f32_s32(x), (vf32)c->factor.multiplier));
  vi32 y = vi32_mul_q31(x, c->factor.multiplier);
  if (rounding == TW_ROUND_SIGNED) y = vsraq_n_s32(y, y, 31);
  return vqshlq_s32(y, 17 - c->cut[2]);
}

TW_INLINE int8x8_t narrowed_pair(const tw_rounding rounding, const vi32 x[2], vi16 zero) {
  if (rounding == TW_ROUND_FLOAT)
    return vqmovn_s16(vqaddq_s16(vcombine_s16(vqmovn_s32(x[0]), vqmovn_s32(x[1])), zero));
  return vqrshrn_n_s16(vqaddq_s16(upper_halves(x[0], x[1]), zero + zero), 1);
}

TW_INLINE vi8 narrowed(const tw_rounding rounding, const vi32 x[4], const vending *end) {
  if (rounding == TW_ROUND_ANY) return vi8_narrow_to(x, &end->range);
  const vi8 bytes =
      vcombine_s8(narrowed_pair(rounding, x, end->zero), narrowed_pair(rounding, x + 2, end->zero));
  return end->is_plain ? bytes : vi8_hold_to(bytes, &end->range);
}
