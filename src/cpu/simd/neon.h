// NEON, on AArch64 with its dot product, and on 32-bit Arm.
#pragma once

#include "cpu/simd/unmasked.h"

#include <arm_neon.h>

// On 32-bit Arm its floats take subnormals for zero, so the build allows them only in some files.
#if defined(__aarch64__) || defined(TW_MAY_FLUSH)
#define TW_HAS_FLOAT_VECTORS
#define TW_MIN_SPREADS_NAN // From either operand. The other sets give `b`.
TW_INLINE vf32 vf32_min(vf32 a, vf32 b) { return vminq_f32(a, b); }
TW_INLINE vf32 vf32_max(vf32 a, vf32 b) { return vmaxq_f32(a, b); }
#endif

#ifdef __aarch64__
#define TW_VECTOR_REGISTERS 32
#define TW_HAS_ROUNDING
TW_INLINE vf32 vf32_round(vf32 x) { return vrndnq_f32(x); }
TW_INLINE vf64 vf64_round(vf64 x) { return vrndnq_f64(x); }
TW_INLINE vf32 vf32_floor(vf32 x) { return vrndmq_f32(x); }
TW_INLINE vf64 vf64_floor(vf64 x) { return vrndmq_f64(x); }
#define TW_HAS_FMA
TW_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return vfmaq_f32(c, a, b); }
#define TW_HAS_FMA_AS_FLOATS // With casts, GCC copies each sum to another register and back.
TW_INLINE vi32 vi32_fma_as_floats(vi32 a, vi32 b, vi32 c) {
  __asm__("fmla %0.4s, %1.4s, %2.4s" : "+w"(c) : "w"(a), "w"(b));
  return c;
}
TW_INLINE vf32 vf32_sqrt(vf32 x) { return vsqrtq_f32(x); }
TW_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) { return vfmaq_f64(c, a, b); }
TW_INLINE vf64 vf64_min(vf64 a, vf64 b) { return vminq_f64(a, b); }
TW_INLINE vf64 vf64_max(vf64 a, vf64 b) { return vmaxq_f64(a, b); }
TW_INLINE vf64 vf64_sqrt(vf64 x) { return vsqrtq_f64(x); }
#define TW_HAS_STORE_F16
TW_INLINE void vf32_store_f16(void *to, vf32 x) { vst1_u8(to, (uint8x8_t)vcvt_f16_f32(x)); }
#define TW_HAS_LOAD_F16
TW_INLINE vf32 vf32_load_f16(const void *from) { return vcvt_f32_f16((float16x4_t)vld1_u8(from)); }

TW_INLINE bool vi32_any(vi32 mask) { return vmaxvq_u32((uint32x4_t)mask); }

#define TW_HOLDS_TABLES // In half of the registers.
typedef struct vtable {
  uint8x16x4_t a, b, c, d;
} vtable;

TW_INLINE vtable vtable_of(const uint8_t table[256]) {
  return (vtable){vld1q_u8_x4(table), vld1q_u8_x4(table + 64), vld1q_u8_x4(table + 128),
                  vld1q_u8_x4(table + 192)};
}

TW_INLINE vi8 vi8_look_up(const vtable table, vi8 index) {
  const uint8x16_t at = (uint8x16_t)index;
  uint8x16_t found = vqtbx4q_u8(vqtbl4q_u8(table.a, at), table.b, at ^ 64);
  found = vqtbx4q_u8(vqtbx4q_u8(found, table.c, at ^ 128), table.d, at ^ 192);
  return (vi8)found;
}

TW_INLINE vi32 add_neighbours(vi32 a, vi32 b) { return vpaddq_s32(a, b); }
TW_INLINE vi16 upper_halves(vi32 a, vi32 b) { return vuzp2q_s16((vi16)a, (vi16)b); }
#else
#include "cpu/simd/plain_floats.h"

#define TW_VECTOR_REGISTERS 16
#define TILE_HEIGHT 4 // Each row's operands take a register too.
#ifdef TW_HAS_FLOAT_VECTORS
TW_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return vmlaq_f32(c, a, b); }
#endif

TW_INLINE bool vi32_any(vi32 mask) {
  const int32x2_t half = vget_low_s32(mask) | vget_high_s32(mask);
  return half[0] | half[1];
}

// Its own table instruction takes only 32 entries and 8 indices.
TW_INLINE vi8 vi8_look_up(const uint8_t table[256], vi8 index) {
  vu32 found = {0};
  TW_UNROLLED (size_t i = 0; i < LANES; i++) {
    const uint32_t at = ((vu32)index)[i];
    found[i] = table[at & 255] | table[at >> 8 & 255] << 8 | table[at >> 16 & 255] << 16 |
               (uint32_t)table[at >> 24] << 24;
  }
  return (vi8)found;
}

TW_INLINE vi32 add_neighbours(vi32 a, vi32 b) {
  return vcombine_s32(vpadd_s32(vget_low_s32(a), vget_high_s32(a)),
                      vpadd_s32(vget_low_s32(b), vget_high_s32(b)));
}
TW_INLINE vi16 upper_halves(vi32 a, vi32 b) { return vuzpq_s16((vi16)a, (vi16)b).val[1]; }
#endif

TW_INLINE vi32 vi32_min(vi32 a, vi32 b) { return vminq_s32(a, b); }
TW_INLINE vi32 vi32_max(vi32 a, vi32 b) { return vmaxq_s32(a, b); }
TW_INLINE vi8 vi8_min(vi8 a, vi8 b) { return vminq_s8(a, b); }
TW_INLINE vi8 vi8_max(vi8 a, vi8 b) { return vmaxq_s8(a, b); }

TW_INLINE vf32 vf32_load_part(const float *from, size_t count) {
  return (vf32){count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}
TW_INLINE void vf32_store_part(float *to, vf32 x, size_t count) {
  TW_UNROLLED (size_t i = 0; i < LANES - 1; i++)
    if (i < count) to[i] = x[i];
}

// Into the first lane.
TW_INLINE uint32x2_t load_quarter(const void *from) {
#ifdef __aarch64__
  uint32x2_t x;
  __asm__("ldr %s0, %1" : "=w"(x) : "m"(*(const char(*)[4])from));
  return x;
#else
  uint32_t bytes;
  memcpy(&bytes, from, sizeof bytes);
  return vdup_n_u32(bytes);
#endif
}
TW_INLINE vi32 vi32_load_i8(const void *from) {
  return vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)load_quarter(from))));
}
TW_INLINE vi32 vi32_load_u8(const void *from) {
  return (vi32)vmovl_u16(vget_low_u16(vmovl_u8((uint8x8_t)load_quarter(from))));
}
TW_INLINE vi32 vi32_load_i16(const int16_t *from) { return vmovl_s16(vld1_s16(from)); }
TW_INLINE vi16 vi16_load_i8(const void *from) { return vmovl_s8(vld1_s8(from)); }
TW_INLINE vi16 vi16_load_u8(const void *from) { return (vi16)vmovl_u8(vld1_u8(from)); }

#define TW_HAS_WIDE_BYTES
// Each half of a vector of bytes, less `zero`.
TW_INLINE void load_centred(const char *from, int8x16_t zero, const bool is_signed, vi16 x[2]) {
  const int8x16_t bytes = vi8_load(from);
  const int8x8_t halves[] = {vget_low_s8(bytes), vget_high_s8(bytes)};
  const int8x8_t zeros[] = {vget_low_s8(zero), vget_high_s8(zero)};
  TW_UNROLLED (size_t h = 0; h < 2; h++)
    x[h] = is_signed ? (vi16)vsubl_s8(halves[h], zeros[h])
                     : (vi16)vsubl_u8((uint8x8_t)halves[h], (uint8x8_t)zeros[h]);
}

TW_INLINE void vi32_load_bytes(const char *from, const bool is_signed, vi32 x[4]) {
  TW_UNROLLED (size_t h = 0; h < 2; h++) {
    const vi16 half = is_signed ? vi16_load_i8(from + 8 * h) : vi16_load_u8(from + 8 * h);
    x[2 * h] = vmovl_s16(vget_low_s16(half));
    x[2 * h + 1] = vmovl_s16(vget_high_s16(half));
  }
}

TW_INLINE void vi32_multiply_bytes(const char *a, vi32 a_zero, const char *b, vi32 b_zero,
                                   const bool is_signed, vi32 products[4]) {
  vi16 x[2], y[2];
  load_centred(a, vdupq_n_s8((int8_t)a_zero[0]), is_signed, x);
  load_centred(b, vdupq_n_s8((int8_t)b_zero[0]), is_signed, y);
  TW_UNROLLED (size_t h = 0; h < 2; h++) {
    products[2 * h] = vmull_s16(vget_low_s16(x[h]), vget_low_s16(y[h]));
    products[2 * h + 1] = vmull_s16(vget_high_s16(x[h]), vget_high_s16(y[h]));
  }
}

TW_INLINE vi16 vi16_load_pairs(const void *a, const void *b, bool is_signed) {
  const uint8x8_t pairs = vzip_u8((uint8x8_t)load_quarter(a), (uint8x8_t)load_quarter(b)).val[0];
  return is_signed ? (vi16)vmovl_s8((int8x8_t)pairs) : (vi16)vmovl_u8(pairs);
}

TW_INLINE void vi8_store_quarters(int8_t *to, size_t stride, vi8 x) {
  TW_UNROLLED (size_t i = 0; i < 4; i++) {
    const int32_t quarter = ((vi32)x)[i];
    memcpy(to + i * stride, &quarter, sizeof quarter);
  }
}

// The first `count` bytes of a piece of a vector that is cut in 1, 2 or 4.
TW_INLINE void vi8_store_piece(void *to, vi8 x, const size_t pieces, const size_t index,
                               size_t count) {
  if (__builtin_expect(count < sizeof x / pieces, 0))
    tw_copy_few(to, (const char *)&(vi8[]){x} + index * sizeof x / pieces, count);
  else if (pieces == 1)
    vi8_store(to, x);
  else if (pieces == 2)
    vst1_s8(to, index ? vget_high_s8(x) : vget_low_s8(x));
  else
    memcpy(to, &(int32_t){((vi32)x)[index]}, sizeof(int32_t));
}

TW_INLINE vi8 vi8_narrow(const vi32 x[4]) {
  return vcombine_s8(vqmovn_s16(vcombine_s16(vqmovn_s32(x[0]), vqmovn_s32(x[1]))),
                     vqmovn_s16(vcombine_s16(vqmovn_s32(x[2]), vqmovn_s32(x[3]))));
}

TW_INLINE void tw_arrange_table(const uint8_t plain[256], uint8_t table[256]) {
  memcpy(table, plain, 256);
}

TW_INLINE vi32 vi32_mul_q31(vi32 x, vi32 multiplier) { return vqrdmulhq_s32(x, multiplier); }

TW_INLINE vi32 vi32_dot_pairs(vi32 sum, vi16 a, vi16 b) {
  return vi32_add(sum, add_neighbours(vmull_s16(vget_low_s16(a), vget_low_s16(b)),
                                      vmull_s16(vget_high_s16(a), vget_high_s16(b))));
}

// Adds the products of eight lanes to two vectors of sums.
TW_INLINE void vi32_add_products(vi32 sum[2], vi16 a, vi16 b) {
#ifdef __aarch64__ // Compilers move the high halves down first, if they are used often.
  __asm__("smlal %0.4s, %1.4h, %2.4h" : "+w"(sum[0]) : "w"(a), "w"(b));
  __asm__("smlal2 %0.4s, %1.8h, %2.8h" : "+w"(sum[1]) : "w"(a), "w"(b));
#else
  sum[0] = vmlal_s16(sum[0], vget_low_s16(a), vget_low_s16(b));
  sum[1] = vmlal_s16(sum[1], vget_high_s16(a), vget_high_s16(b));
#endif
}

#include "cpu/simd/neon_lanes.h"

#ifdef TW_HAS_DOT
TW_INLINE vi32 vi32_dot_quads(vi32 sum, vi8 a, vi8 b) { return vdotq_s32(sum, b, a); }

TW_INLINE vi32 vi32_load_repeated(const void *from) { return vi32_load(from); }
TW_INLINE vi8 vi8_narrow_within(const vi32 x[4]) { return vi8_narrow(x); }
TW_INLINE vi8 vi8_shuffle_within(vi8 x, vi8 order) { return vqtbl1q_s8(x, (uint8x16_t)order); }

TW_INLINE void vi8_interleave_within(const vi8 x[4], vi8 mixed[4]) {
  const vi16 ab[] = {(vi16)vzip1q_s8(x[0], x[1]), (vi16)vzip2q_s8(x[0], x[1])};
  const vi16 cd[] = {(vi16)vzip1q_s8(x[2], x[3]), (vi16)vzip2q_s8(x[2], x[3])};
  TW_UNROLLED (size_t half = 0; half < 2; half++) {
    mixed[2 * half] = (vi8)vzip1q_s16(ab[half], cd[half]);
    mixed[2 * half + 1] = (vi8)vzip2q_s16(ab[half], cd[half]);
  }
}
#endif
