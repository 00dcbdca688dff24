// The cheaper roundings on NEON, whose multiplies, shifts and narrowings round by themselves.
// requantize_vector.h says what each function is for.
#pragma once

// Any shift to the right will do, with any sum.
TW_INLINE bool find_shortcut(const tw_requantize *how, size_t at, int64_t reach, shortcut cut) {
  (void)reach;
  const vi32 shift = vi32_select(vi32_load(how->multipliers + at) == 0, vi32_splat(-1),
                                 vi32_load(how->shifts + at));
  if (vi32_any((shift >= 0) | (shift < -31))) return false;
  cut[0] = shift + 17;
  cut[1] = vi32_splat(0);
  cut[2] = shift;
  return true;
}

// Lowering a negative product by 1 turns the ties of the shift that follows away from zero.
TW_INLINE vi32 multiplied(const tw_rounding rounding, const vcolumns *c, vi32 x) {
  const vi32 y = vi32_mul_q31(x, c->factor.multiplier);
  return rounding == TW_ROUND_SIGNED ? (vi32)vsraq_n_s32(y, y, 31) : y;
}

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
  return vqshlq_s32(multiplied(rounding, c, x), c->cut[0]);
}

TW_INLINE vi32 requantized(const tw_rounding rounding, const vcolumns *c, vi32 x, vi32 moved) {
  (void)moved;
  x = vi32_add(x, c->offset);
  if (rounding == TW_ROUND_ANY) return by_whole_rule(rounding, c, x);
  return vqaddq_s32(rounding == TW_ROUND_FLOAT
                        ? scaled(rounding, c, x)
                        : (vi32)vrshlq_s32(multiplied(rounding, c, x), c->cut[2]),
                    c->factor.zero);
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
