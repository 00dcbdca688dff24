// Moving values between lanes of different widths, and to the 16-bit floats.
#pragma once

#include "cpu/simd/vector.h"

// Twice a vector's size. Compilers convert these better than they do half vectors.
typedef double double_vf64 __attribute__((vector_size(2 * TW_VECTOR_BYTES)));
typedef int64_t double_vi64 __attribute__((vector_size(2 * TW_VECTOR_BYTES)));
typedef int32_t double_vi32 __attribute__((vector_size(2 * TW_VECTOR_BYTES)));
typedef int16_t double_vi16 __attribute__((vector_size(2 * TW_VECTOR_BYTES)));

// Two vectors, whose lanes count on from the first into the second.
typedef union vpair {
  vf64 f64[2];
  vi64 i64[2];
  vi32 i32[2];
  vi16 i16[2];
  double_vf64 all_f64;
  double_vi64 all_i64;
  double_vi32 all_i32;
  double_vi16 all_i16;
} vpair;

TW_INLINE void vf32_widen(vf32 x, vf64 wide[2]) {
  const vpair pair = {.all_f64 = __builtin_convertvector(x, double_vf64)};
  wide[0] = pair.f64[0];
  wide[1] = pair.f64[1];
}

TW_INLINE void vi32_widen(vi32 x, vi64 wide[2]) {
  const vpair pair = {.all_i64 = __builtin_convertvector(x, double_vi64)};
  wide[0] = pair.i64[0];
  wide[1] = pair.i64[1];
}

TW_INLINE vf32 vf32_narrow(vf64 first, vf64 second) {
  const vpair pair = {.f64 = {first, second}};
  return __builtin_convertvector(pair.all_f64, vf32);
}

// These keep each lane's low bits.
TW_INLINE vi32 vi32_wrap(vi64 first, vi64 second) {
#if TW_VECTOR_BYTES == 64
  return TW_SHUFFLE((vi32)first, (vi32)second, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26,
                    28, 30);
#elif TW_VECTOR_BYTES == 32
  return TW_SHUFFLE((vi32)first, (vi32)second, 0, 2, 4, 6, 8, 10, 12, 14);
#else
  return TW_SHUFFLE((vi32)first, (vi32)second, 0, 2, 4, 6);
#endif
}

TW_INLINE vi16 vi16_wrap(vi32 first, vi32 second) {
  const vpair pair = {.i32 = {first, second}};
  return __builtin_convertvector(pair.all_i32, vi16);
}

TW_INLINE vi8 vi8_wrap(vi16 first, vi16 second) {
  const vpair pair = {.i16 = {first, second}};
  return __builtin_convertvector(pair.all_i16, vi8);
}

// The results of comparing `size` vectors whose lanes have `size` bytes, as a byte for each lane.
TW_INLINE vi8 vi8_from_masks(const vi8 masks[], const size_t size) {
  if (size == 1) return masks[0];
  if (size == 2) return vi8_wrap((vi16)masks[0], (vi16)masks[1]);
  vi32 words[4];
  TW_UNROLLED (size_t v = 0; v < 4; v++)
    words[v] = size == 4 ? (vi32)masks[v] : vi32_wrap((vi64)masks[2 * v], (vi64)masks[2 * v + 1]);
  return vi8_narrow(words);
}

// Beside this constant a double's last place is 1, so its low bits hold an integer within ±2^51.
// Few sets convert between doubles and 64-bit integers in any other way.
#define TW_WHOLE_DOUBLE 0x1.8p52
#define TW_WHOLE_DOUBLE_BITS 0x4338000000000000
TW_INLINE vf64 vf64_from_small(vi64 x) {
  return (vf64)((vu64)x + TW_WHOLE_DOUBLE_BITS) - TW_WHOLE_DOUBLE;
}
TW_INLINE vi64 vi64_round_small(vf64 x) {
  return (vi64)((vu64)(x + TW_WHOLE_DOUBLE) - TW_WHOLE_DOUBLE_BITS);
}

// Each lane's low 16 bits, at any alignment.
TW_INLINE void vi32_store_i16(void *to, vi32 x) {
  const vi16 words = vi16_wrap(x, x);
  memcpy(to, &words, sizeof words / 2);
}

// As twite_f32_to_f16 and twite_f32_to_bf16.
#ifndef TW_HAS_STORE_F16
TW_INLINE void vf32_store_f16(void *to, vf32 x) {
  const vi32 size = (vi32)vf32_abs(x), tiny = (vi32)((vf32)size + 0.5F) & 0x7FF;
  const vi32 normal = (vi32)((vu32)size - (112 << 23) + 0xFFF + ((vu32)size >> 13 & 1)) >> 13;
  const vi32 number = vi32_select(size < 113 << 23, tiny, vi32_min(normal, vi32_splat(0x7C00)));
  vi32_store_i16(to, number | ((size > 0x7F800000) & 0x200) | ((vi32)x >> 16 & 0x8000));
}
#endif

TW_INLINE void vf32_store_bf16(void *to, vf32 x) {
  const vu32 bits = (vu32)x, rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  vi32_store_i16(
      to, vi32_select((vi32)vf32_abs(x) > 0x7F800000, (vi32)(bits >> 16 | 0x40), (vi32)rounded));
}
