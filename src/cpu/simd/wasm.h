// WebAssembly's 128-bit vectors. It has no relaxed instructions, so results are the same on every
// host.
#pragma once

#include "cpu/simd/unmasked.h"

#include <wasm_simd128.h>

#define TW_VECTOR_REGISTERS 16 // The host allots them, and x86 has no more.
#define TW_LOADS_FIRST // V8 does all the loads of a loop's body before any of its arithmetic.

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

// With the intrinsics, clang widens a loop's constant operand beforehand and then needs a whole
// 64-bit multiply, which neither x86 nor Arm has.
#define WHOLE_PRODUCTS(half)                                                                       \
  TW_INLINE vu64 half##_products(vi32 a, vi32 b) {                                                 \
    vu64 products;                                                                                 \
    __asm__("local.get %1\nlocal.get %2\ni64x2.extmul_" #half "_i32x4_s\nlocal.set %0"             \
            : "=r"(products)                                                                       \
            : "r"(a), "r"(b));                                                                     \
    return products;                                                                               \
  }
WHOLE_PRODUCTS(low)
WHOLE_PRODUCTS(high)
TW_INLINE vi32 upper_halves(vu64 low, vu64 high) {
  return wasm_i32x4_shuffle((v128_t)low, (v128_t)high, 1, 3, 5, 7);
}

TW_INLINE vi32 vi32_mul_q31(vi32 x, vi32 multiplier) {
  return upper_halves((low_products(x, multiplier) + (1 << 30)) << 1,
                      (high_products(x, multiplier) + (1 << 30)) << 1);
}

// Its shifts take one count for all the lanes. So a multiply makes the counts equal, after a clamp
// that keeps it from overflowing. The powers of two come from floats' exponents.
#define TW_HAS_SHIFT_TO_BYTES
TW_INLINE vi32 power_of_two(vi32 power) {
  return (vi32)((vf32)((power + 127) << 23) + 0x1p23F) - (vi32)vf32_splat(0x1p23F);
}
TW_INLINE vi32 vi32_shift_to_bytes(vi32 x, vi32 counts) {
  const vi32 limit = power_of_two(counts) << 8;
  return (vi32_max(vi32_min(x, limit), -limit) * power_of_two(22 - counts)) >> 22;
}

// What is added before the product and after it joins the constant that rounds.
#define TW_HAS_SCALER
typedef struct vaddends {
  vi32 low, high; // Of 64 bits each.
} vaddends;

TW_INLINE vaddends vaddends_of(vi32 before, vi32 multiplier, vi32 after) {
  const vi32 lowered = vi32_splat(INT32_MIN);
  return (vaddends){
      (vi32)(low_products(before, multiplier) - low_products(after, lowered) + (1 << 30)),
      (vi32)(high_products(before, multiplier) - high_products(after, lowered) + (1 << 30))};
}

TW_INLINE vi32 vi32_moved(vi32 x) { return x; }

TW_INLINE vi32 vi32_scale(vi32 x, vi32 moved, vi32 multiplier, vaddends addends) {
  (void)moved;
  return upper_halves((low_products(x, multiplier) + (vu64)addends.low) << 1,
                      (high_products(x, multiplier) + (vu64)addends.high) << 1);
}

TW_INLINE vi32 vi32_scale_down(vi32 x, vi32 moved, vi32 multiplier, vaddends addends, vi32 right) {
  (void)moved;
  const vi32 halved = upper_halves(low_products(x, multiplier) + (vu64)addends.low,
                                   high_products(x, multiplier) + (vu64)addends.high);
  return vi32_shift_to_bytes(halved, right - 1);
}

TW_INLINE vi32 vi32_dot_pairs(vi32 sum, vi16 a, vi16 b) {
  return vi32_add(sum, wasm_i32x4_dot_i16x8((v128_t)a, (v128_t)b));
}
