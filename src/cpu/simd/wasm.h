// WebAssembly's 128-bit vectors. It has no relaxed instructions, so results are the same on every
// host.
#pragma once

#include "cpu/simd/unmasked.h"

#include <wasm_simd128.h>

#define TW_VECTOR_REGISTERS 16 // The host allots them, and x86 has no more.

#define TW_HAS_ROUNDING
TW_INLINE vf32 vf32_round(vf32 x) { return (vf32)wasm_f32x4_nearest((v128_t)x); }
TW_INLINE vf64 vf64_round(vf64 x) { return (vf64)wasm_f64x2_nearest((v128_t)x); }
TW_INLINE vf32 vf32_floor(vf32 x) { return (vf32)wasm_f32x4_floor((v128_t)x); }
TW_INLINE vf64 vf64_floor(vf64 x) { return (vf64)wasm_f64x2_floor((v128_t)x); }
TW_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return a * b + c; }
TW_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) { return a * b + c; }
// These forms are one instruction on x86, where the ones that spread a NaN are eight.
TW_INLINE vf32 vf32_min(vf32 a, vf32 b) { return (vf32)wasm_f32x4_pmin((v128_t)b, (v128_t)a); }
TW_INLINE vf32 vf32_max(vf32 a, vf32 b) { return (vf32)wasm_f32x4_pmax((v128_t)b, (v128_t)a); }
TW_INLINE vf64 vf64_min(vf64 a, vf64 b) { return (vf64)wasm_f64x2_pmin((v128_t)b, (v128_t)a); }
TW_INLINE vf64 vf64_max(vf64 a, vf64 b) { return (vf64)wasm_f64x2_pmax((v128_t)b, (v128_t)a); }
TW_INLINE vf32 vf32_sqrt(vf32 x) { return (vf32)wasm_f32x4_sqrt((v128_t)x); }
TW_INLINE vf64 vf64_sqrt(vf64 x) { return (vf64)wasm_f64x2_sqrt((v128_t)x); }
TW_INLINE vi32 vi32_min(vi32 a, vi32 b) { return wasm_i32x4_min(a, b); }
TW_INLINE vi32 vi32_max(vi32 a, vi32 b) { return wasm_i32x4_max(a, b); }
TW_INLINE vi8 vi8_min(vi8 a, vi8 b) { return (vi8)wasm_i8x16_min((v128_t)a, (v128_t)b); }
TW_INLINE vi8 vi8_max(vi8 a, vi8 b) { return (vi8)wasm_i8x16_max((v128_t)a, (v128_t)b); }
TW_INLINE bool vi32_any(vi32 mask) { return wasm_v128_any_true(mask); }

TW_INLINE vf32 vf32_load_part(const float *from, size_t count) {
  return (vf32){count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}
TW_INLINE void vf32_store_part(float *to, vf32 x, size_t count) {
  TW_UNROLLED (size_t i = 0; i < LANES - 1; i++)
    if (i < count) to[i] = x[i];
}

#define TW_HAS_LOAD_SPLAT
TW_INLINE vi32 vi32_load_splat(const void *from) { return wasm_v128_load32_splat(from); }
TW_INLINE vi32 vi32_load_i8(const void *from) {
  return wasm_i32x4_extend_low_i16x8(wasm_i16x8_extend_low_i8x16(wasm_v128_load32_zero(from)));
}
TW_INLINE vi32 vi32_load_u8(const void *from) {
  return wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(wasm_v128_load32_zero(from)));
}
TW_INLINE vi32 vi32_load_i16(const int16_t *from) { return wasm_i32x4_load16x4(from); }
TW_INLINE vi16 vi16_load_i8(const void *from) { return (vi16)wasm_i16x8_load8x8(from); }
TW_INLINE vi16 vi16_load_u8(const void *from) { return (vi16)wasm_u16x8_load8x8(from); }

TW_INLINE vi16 vi16_load_pairs(const void *a, const void *b, bool is_signed) {
  const v128_t pairs = wasm_i8x16_shuffle(wasm_v128_load32_zero(a), wasm_v128_load32_zero(b), 0, 16,
                                          1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  return (vi16)(is_signed ? wasm_i16x8_extend_low_i8x16(pairs)
                          : wasm_u16x8_extend_low_u8x16(pairs));
}

TW_INLINE void vi8_store_quarters(int8_t *to, size_t stride, vi8 x) {
  wasm_v128_store32_lane(to, (v128_t)x, 0);
  wasm_v128_store32_lane(to + stride, (v128_t)x, 1);
  wasm_v128_store32_lane(to + 2 * stride, (v128_t)x, 2);
  wasm_v128_store32_lane(to + 3 * stride, (v128_t)x, 3);
}

TW_INLINE vi8 vi8_narrow(const vi32 x[4]) {
  return (vi8)wasm_i8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(x[0], x[1]),
                                      wasm_i16x8_narrow_i32x4(x[2], x[3]));
}

TW_INLINE void tw_arrange_table(const uint8_t plain[256], uint8_t table[256]) {
  memcpy(table, plain, 256);
}

// Sixteen swizzles, which x86 takes two instructions for, cost more than a load for each byte.
TW_INLINE vi8 vi8_look_up(const uint8_t table[256], vi8 index) {
  vi8 found = index;
  TW_UNROLLED (size_t i = 0; i < sizeof found; i++) found[i] = (int8_t)table[(uint8_t)index[i]];
  return found;
}

TW_INLINE vi32 vi32_mul_q31(vi32 x, vi32 multiplier) {
  const vi64 low = ((vi64)wasm_i64x2_extmul_low_i32x4(x, multiplier) + (1 << 30));
  const vi64 high = ((vi64)wasm_i64x2_extmul_high_i32x4(x, multiplier) + (1 << 30));
  return wasm_i32x4_shuffle((v128_t)((vu64)low >> 31), (v128_t)((vu64)high >> 31), 0, 2, 4, 6);
}

TW_INLINE vi32 vi32_dot_pairs(vi32 sum, vi16 a, vi16 b) {
  return vi32_add(sum, wasm_i32x4_dot_i16x8((v128_t)a, (v128_t)b));
}
