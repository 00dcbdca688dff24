// tw_requantize on a vector of sums, for requantize.simd.c and for the routines that never store
// their sums.
#pragma once

#include "cpu/gemm/requantize.h"
#include "cpu/simd/fixed_point.h"

// What the cheaper roundings need for a vector of columns. `right` is 0 where they do not serve.
typedef struct shortcut {
  vaddends addends;
  vi32 right;
} shortcut;
_Static_assert(sizeof(shortcut) == sizeof(int32_t) * TW_SHORTCUT_WORDS * LANES, "its room");

TW_INLINE tw_rounding rounding_at(const tw_requantize *how, size_t at) {
  return how->rounding >= TW_ROUND_ANY || how->shortcuts[at * TW_SHORTCUT_WORDS + (size_t)2 * LANES]
             ? how->rounding
             : TW_ROUND_ANY;
}

// The constants for one vector of columns.
typedef struct vcolumns {
  vi32 offset, least;
  vfactor factor;
  shortcut cut;
} vcolumns;

// `load` makes a vector of the words that begin at a column's.
#define COLUMNS_AT(load, how, at, cut)                                                             \
  ((vcolumns){load((how)->offsets + (at)),                                                         \
              (vi32) - (vu32)load((how)->offsets + (at)),                                          \
              vfactor_of(load((how)->multipliers + (at)), load((how)->shifts + (at)),              \
                         (how)->zero_point - byte_drop((how)->is_signed)),                         \
              {{load(cut), load((cut) + LANES)}, load((cut) + (size_t)2 * LANES)}})

TW_INLINE vcolumns columns_at(const tw_requantize *how, size_t at) {
  return COLUMNS_AT(vi32_load, how, at, how->shortcuts + at * TW_SHORTCUT_WORDS);
}

// `moved` is as for vi32_scale.
TW_INLINE vi32 requantized(const tw_rounding rounding, const vcolumns *c, vi32 x, vi32 moved) {
  if (rounding == TW_ROUND_POSITIVE)
    return vi32_scale_down(x, moved, c->factor.multiplier, c->cut.addends, c->cut.right);
  if (rounding == TW_ROUND_SIGNED)
    return vi32_lower_if_less(vi32_scale(x, moved, c->factor.multiplier, c->cut.addends), x,
                              c->least) >>
           c->cut.right;
  x = vi32_add(x, c->offset);
  if (rounding == TW_ROUND_ANY) return vi32_rescale(x, &c->factor, true, false);
  const vf32 steps = vf32_from(x) * (vf32)c->factor.multiplier, far = vf32_splat(1024);
  return vi32_round_even(vf32_clamp(steps, -far, far)) + c->factor.zero;
}

TW_INLINE vbyte_range range_of(const tw_requantize *how) {
  return vbyte_range_of(how->range.low, how->range.high, how->is_signed);
}
