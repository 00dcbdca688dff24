// The last steps of a pool, for up to a vector of results.
#pragma once

#include "base/arith.h"
#include "cpu/reduce/pool_routines.h"
#include "cpu/simd/fixed_point.h"

TW_INLINE vi32 rounded_mean(const tw_pool_form *form, vi32 sum, vi32 divisor) {
  const vi32 total = sum + form->rounding_offset * divisor, half = divisor >> 1;
  return vi32_truncate(vf32_from(total + vi32_select(total > 0, half, -half)) /
                       vf32_from(divisor)) -
         form->rounding_offset;
}

TW_INLINE void store_integers(const tw_pool_form *form, vi32 x, void *out, size_t at,
                              size_t count) {
  x = vi32_min(vi32_max(x, vi32_splat(form->range.low)), vi32_splat(form->range.high));
  count = tw_min(LANES, count);
  if (form->type == TWITE_I16) {
    for (size_t i = 0; i < count; i++) ((int16_t *)out)[at + i] = (int16_t)x[i];
    return;
  }
  const int32_t drop = byte_drop(form->type == TWITE_I8);
  x -= drop;
  vi8_store_part((char *)out + at, vi8_narrow((vi32[]){x, x, x, x}) ^ (int8_t)-drop, count);
}

TW_INLINE void store_floats(tw_range clamp, vf32 x, float *out, size_t count) {
  vf32_store_up_to(out, vf32_clamp(x, vf32_splat(clamp.low), vf32_splat(clamp.high)), count);
}
