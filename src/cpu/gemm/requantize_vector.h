// tw_requantize on a vector of sums, for requantize.simd.c and for the routines that never store
// their sums.
#pragma once

#include "cpu/gemm/requantize.h"
#include "cpu/simd/fixed_point.h"

// What the cheaper roundings need for a vector of columns. Its last word is 0 where they do not
// serve.
typedef vi32 shortcut[TW_SHORTCUT_WORDS];

TW_INLINE tw_rounding rounding_at(const tw_requantize *how, size_t at) {
  return how->rounding >= TW_ROUND_ANY || how->shortcuts[at * TW_SHORTCUT_WORDS + (size_t)2 * LANES]
             ? how->rounding
             : TW_ROUND_ANY;
}

// The constants for one vector of columns.
typedef struct vcolumns {
  vi32 offset;
  vfactor factor;
  shortcut cut;
} vcolumns;

// `load` makes a vector of the words that begin at a column's.
#define COLUMNS_AT(load, how, at, cut)                                                             \
  ((vcolumns){load((how)->offsets + (at)),                                                         \
              vfactor_of(load((how)->multipliers + (at)), load((how)->shifts + (at)),              \
                         (how)->zero_point - byte_drop((how)->is_signed)),                         \
              {load(cut), load((cut) + LANES), load((cut) + (size_t)2 * LANES)}})

TW_INLINE vcolumns columns_at(const tw_requantize *how, size_t at) {
  return COLUMNS_AT(vi32_load, how, at, how->shortcuts + at * TW_SHORTCUT_WORDS);
}

TW_INLINE vbyte_range range_of(const tw_requantize *how) {
  return vbyte_range_of(how->range.low, how->range.high, how->is_signed);
}

// The constants for all columns.
typedef struct vending {
  vbyte_range range;
  vi16 zero;
  bool is_plain; // Saturating to signed bytes is all the clamp that there is.
} vending;

TW_INLINE vending ending_of(const tw_requantize *how) {
  return (vending){range_of(how),
                   (vi16){0} + (int16_t)(how->zero_point - byte_drop(how->is_signed)),
                   how->range.low == INT8_MIN && how->range.high == INT8_MAX};
}

// For the roundings that have no shortcut. `x` has its offset.
TW_INLINE vi32 by_whole_rule(const tw_rounding rounding, const vcolumns *c, vi32 x) {
  if (rounding == TW_ROUND_ANY) return vi32_rescale(x, &c->factor, true, false);
  const vf32 steps = vf32_from(x) * (vf32)c->factor.multiplier, far = vf32_splat(1024);
  return vi32_round_even(vf32_clamp(steps, -far, far)) + c->factor.zero;
}

// Each of these files defines:
// - find_shortcut, for the vector of columns from `at` on, whose sums are within ±`reach`;
// - requantized, which makes a sum a value for vi8_narrow_to. `moved` is as for vi32_scale;
// - first_sum, scaled and narrowed, which are quicker for sums that stay in registers. Those start
//   from the first, go through the second, and become bytes by the third, all with one rounding.
#ifdef TW_HAS_FMA_DOWN
#include "cpu/gemm/shortcut_float.h"
#elif defined(TW_HAS_LANES)
#include "cpu/gemm/shortcut_neon.h"
#else
#include "cpu/gemm/shortcut_integer.h"
#endif
