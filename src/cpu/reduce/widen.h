// Reading elements of any type into lanes of 32 bits, and going between those and lanes of 64.
#pragma once

#include "cpu/simd/sum.h"
#include "graph/tensor.h"

// 64 bits, a double's or an integer's, for each lane of a vi32.
typedef struct vpair {
  vi64 halves[2];
} vpair;

// Compilers convert these better than they do each half.
typedef union twice_as_wide {
  double __attribute__((vector_size(2 * TW_VECTOR_BYTES))) reals;
  int64_t __attribute__((vector_size(2 * TW_VECTOR_BYTES))) wholes;
  vpair pair;
} twice_as_wide;

TW_INLINE vpair widened(vi32 x, const bool is_real) {
  twice_as_wide wide;
  if (is_real)
    wide.reals = __builtin_convertvector((vf32)x, __typeof__(wide.reals));
  else
    wide.wholes = __builtin_convertvector(x, __typeof__(wide.wholes));
  return wide.pair;
}

// Integers wrap.
TW_INLINE vi32 narrowed(vpair x, const bool is_real) {
  const twice_as_wide wide = {.pair = x};
  return is_real ? (vi32) __builtin_convertvector(wide.reals, vf32)
                 : __builtin_convertvector(wide.wholes, vi32);
}

TW_INLINE vi64 select_wide(vi64 mask, vi64 yes, vi64 no) { return (mask & yes) | (~mask & no); }

// Exchanges each `distance` lanes of 32 bits with their neighbours.
#define SWAP_4(at, by) (at) ^ (by), ((at) + 1) ^ (by), ((at) + 2) ^ (by), ((at) + 3) ^ (by)
#if TW_VECTOR_BYTES == 64
#define SWAP_ALL(by) SWAP_4(0, by), SWAP_4(4, by), SWAP_4(8, by), SWAP_4(12, by)
#elif TW_VECTOR_BYTES == 32
#define SWAP_ALL(by) SWAP_4(0, by), SWAP_4(4, by)
#else
#define SWAP_ALL(by) SWAP_4(0, by)
#endif
#define SWAPPED(x, distance) ((__typeof__(x))TW_SHUFFLE((vi32)(x), (vi32)(x), SWAP_ALL(distance)))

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
