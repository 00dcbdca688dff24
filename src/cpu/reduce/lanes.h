// What the vector routines of this folder share: reading any type, and widening it to 64 bits.
#pragma once

#include "cpu/simd/sum.h"
#include "cpu/simd/widths.h"
#include "graph/tensor.h"

// A double's or an int64's bits for each lane of a vi32.
typedef struct vtotals {
  vi64 halves[2];
} vtotals;

TW_INLINE vtotals widened(vi32 x, const bool is_real) {
  vpair wide;
  if (is_real)
    vf32_widen((vf32)x, wide.f64);
  else
    vi32_widen(x, wide.i64);
  return (vtotals){{wide.i64[0], wide.i64[1]}};
}

// Integers wrap.
TW_INLINE vi32 narrowed(vtotals x, const bool is_real) {
  return is_real ? (vi32)vf32_narrow((vf64)x.halves[0], (vf64)x.halves[1])
                 : vi32_wrap(x.halves[0], x.halves[1]);
}

TW_INLINE vi64 select_wide(vi64 mask, vi64 yes, vi64 no) { return (mask & yes) | (~mask & no); }

// tw_type_size, as a constant.
TW_INLINE size_t size_of(const twite_type type) {
  if (type == TWITE_F64 || type == TWITE_I64) return 8;
  if (type == TWITE_F32 || type == TWITE_I32) return 4;
  return type == TWITE_I16 || type == TWITE_U16 ? 2 : 1;
}

TW_INLINE int32_t sign_bit_of(twite_type type) {
  return type == TWITE_I8 ? 0x80 : type == TWITE_I16 ? 0x8000 : 0;
}

// `count` elements, at most a vector's. Those under 32 bits are read as unsigned, and then given
// the sign that sign_bit_of tells, so that one routine serves both.
TW_INLINE vi32 load_elements(const twite_type type, const void *from, size_t count,
                             int32_t sign_bit) {
  const size_t size = size_of(type);
  if (size == 8 && count == LANES / 2) return vi32_load(from);
  if (size >= 4) return (vi32)vf32_load_up_to(from, count * (size / 4));
  if (size == 1) return (vi32_load_bytes_up_to(from, count, false) ^ sign_bit) - sign_bit;
  int16_t part[2 * LANES];
  if (count < LANES) vi8_store(part, vi8_load_part(from, 2 * count));
  return ((vi32_load_i16(count < LANES ? part : from) & 0xFFFF) ^ sign_bit) - sign_bit;
}

// The larger, or `so_far` if x is NaN.
TW_INLINE vf32 larger_number(vf32 so_far, vf32 x) {
#ifdef X86
  return vf32_max(x, so_far);
#else
  return vf32_select(x > so_far, x, so_far);
#endif
}

enum { AHEAD = 2048 }; // In bytes: enough to hide the wait for memory along one stream.

// Asks for memory that will be needed soon. The address need not be in any object.
TW_INLINE void fetch_ahead(const void *here, size_t bytes) {
  __builtin_prefetch((const void *)((uintptr_t)here + bytes)); // NOLINT(performance-no-int-to-ptr)
}

TW_INLINE vi32 either_is_nan(vf32 a, vf32 b) {
  return (a != a) | (b != b); // NOLINT(misc-redundant-expression)
}

TW_INLINE int32_t vi32_greatest(vi32 x) {
  if (LANES > 8) x = vi32_max(x, TW_SWAPPED(x, 8 % LANES));
  if (LANES > 4) x = vi32_max(x, TW_SWAPPED(x, 4 % LANES));
  x = vi32_max(x, TW_SWAPPED(x, 2));
  return vi32_max(x, TW_SWAPPED(x, 1))[0];
}
