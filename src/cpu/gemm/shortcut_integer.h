// The cheaper roundings by integer products, with the offset and the zero point folded into the
// constant that rounds. requantize_vector.h says what each function is for.
#pragma once

TW_INLINE bool find_shortcut(const tw_requantize *how, size_t at, int64_t reach, shortcut cut) {
  enum { LONGEST_SHIFT = 22 }; // The zero point is added before it.
  (void)reach;
  const vu32 rounder = (vu32)vi32_splat(2 * (how->zero_point - byte_drop(how->is_signed)) + 1);
  const vi32 multiplier = vi32_load(how->multipliers + at), offset = vi32_load(how->offsets + at);
  const vi32 shift = vi32_select(multiplier == 0, vi32_splat(-1), vi32_load(how->shifts + at));
  if (vi32_any((shift >= 0) | (shift < -LONGEST_SHIFT) | (offset > TW_MODEST_SUM) |
               (offset < -TW_MODEST_SUM)))
    return false;
  const vaddends addends = vaddends_of(offset, multiplier, (vi32)(rounder << (vu32)~shift));
  memcpy(cut, &addends, sizeof addends);
  cut[2] = -shift;
  return true;
}

TW_INLINE vi32 requantized(const tw_rounding rounding, const vcolumns *c, vi32 x, vi32 moved) {
  const vaddends addends = {c->cut[0], c->cut[1]};
  if (rounding == TW_ROUND_POSITIVE)
    return vi32_scale_down(x, moved, c->factor.multiplier, addends, c->cut[2]);
  if (rounding == TW_ROUND_SIGNED)
    return vi32_shift_to_bytes(
        vi32_lower_if_less(vi32_scale(x, moved, c->factor.multiplier, addends), x,
                           (vi32) - (vu32)c->offset),
        c->cut[2]);
  return by_whole_rule(rounding, c, vi32_add(x, c->offset));
}

TW_INLINE vi32 first_sum(const vcolumns *c) {
  (void)c;
  return vi32_splat(0);
}

TW_INLINE vi32 scaled(const tw_rounding rounding, const vcolumns *c, vi32 x) {
  return requantized(rounding, c, x, vi32_moved(x));
}

TW_INLINE vi8 narrowed(const tw_rounding rounding, const vi32 x[4], const vending *end) {
  (void)rounding;
  return vi8_narrow_to(x, &end->range);
}
