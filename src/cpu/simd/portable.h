// Plain C at any width, for CPUs that have no header of their own. It is also the definition of
// what each such header provides.
#pragma once

#include "cpu/simd/plain_floats.h"

#define TW_FAVOURS_SIZE // It is in every build, and seldom the set in use.

// Compilers do not find these instructions, which every x86-64 has, in the plain forms.
#if defined(__SSE2__) && TW_VECTOR_BYTES == 16
#include <emmintrin.h>
#define TW_SSE2
#endif

#define TW_VECTOR_REGISTERS (TW_VECTOR_BYTES == 64 ? 32 : 16)

TW_INLINE vi32 vi32_min(vi32 a, vi32 b) { return vi32_select(a < b, a, b); }
TW_INLINE vi32 vi32_max(vi32 a, vi32 b) { return vi32_select(a > b, a, b); }
TW_INLINE vi8 vi8_min(vi8 a, vi8 b) { return ((a < b) & a) | ((a >= b) & b); }
TW_INLINE vi8 vi8_max(vi8 a, vi8 b) { return ((a > b) & a) | ((a <= b) & b); }

// Whether a comparison held in any lane.
TW_INLINE bool vi32_any(vi32 mask) {
  int32_t any = 0;
  TW_UNROLLED (size_t i = 0; i < LANES; i++) any |= mask[i];
  return any;
}

// Less than a whole vector, touching nothing beyond it. Lanes not loaded are 0.
TW_INLINE vi8 vi8_load_part(const void *from, size_t count) {
  vi8 x = {0};
  memcpy(&x, from, count);
  return x;
}
TW_INLINE void vi8_store_part(void *to, vi8 x, size_t count) { memcpy(to, &x, count); }
TW_INLINE vf32 vf32_load_part(const float *from, size_t count) {
  return (vf32)vi8_load_part(from, count * sizeof *from);
}
TW_INLINE void vf32_store_part(float *to, vf32 x, size_t count) {
  vi8_store_part(to, (vi8)x, count * sizeof *to);
}

// Loads that widen.
#ifdef TW_SSE2
TW_INLINE vi32 load_at_top(const void *from) {
  int32_t bytes;
  memcpy(&bytes, from, sizeof bytes);
  const __m128i zero = _mm_setzero_si128();
  return (vi32)_mm_unpacklo_epi16(zero, _mm_unpacklo_epi8(zero, _mm_cvtsi32_si128(bytes)));
}
TW_INLINE vi32 vi32_load_i8(const void *from) { return load_at_top(from) >> 24; }
TW_INLINE vi32 vi32_load_u8(const void *from) { return (vi32)((vu32)load_at_top(from) >> 24); }
TW_INLINE vi16 load_twice(const void *from) {
  const __m128i bytes = _mm_loadl_epi64(from);
  return (vi16)_mm_unpacklo_epi8(bytes, bytes);
}
TW_INLINE vi16 vi16_load_i8(const void *from) { return load_twice(from) >> 8; }
TW_INLINE vi16 vi16_load_u8(const void *from) { return load_twice(from) & 255; }
#else
TW_INLINE vi32 vi32_load_i8(const void *from) { LANEWISE(vi32, ((const int8_t *)from)[i]); }
TW_INLINE vi32 vi32_load_u8(const void *from) { LANEWISE(vi32, ((const uint8_t *)from)[i]); }
TW_INLINE vi16 vi16_load_i8(const void *from) { LANEWISE(vi16, ((const int8_t *)from)[i]); }
TW_INLINE vi16 vi16_load_u8(const void *from) { LANEWISE(vi16, ((const uint8_t *)from)[i]); }
#endif
TW_INLINE vi32 vi32_load_i16(const int16_t *from) { LANEWISE(vi32, from[i]); }

// LANES bytes from each of `a` and `b`, as the low and high halves of the lanes.
TW_INLINE vi16 vi16_load_pairs(const void *a, const void *b, bool is_signed) {
  const vu32 low = (vu32)(is_signed ? vi32_load_i8(a) : vi32_load_u8(a));
  const vu32 high = (vu32)(is_signed ? vi32_load_i8(b) : vi32_load_u8(b));
  return (vi16)((low & 0xFFFF) | high << 16);
}

// Each quarter of the vector to a row of its own.
TW_INLINE void vi8_store_quarters(int8_t *to, size_t stride, vi8 x) {
  TW_UNROLLED (size_t i = 0; i < 4; i++) memcpy(to + i * stride, (int8_t *)&x + i * LANES, LANES);
}

// Four vectors, in order, saturated to bytes.
static inline vi8 vi8_narrow(const vi32 x[4]) {
#ifdef TW_SSE2
  return (vi8)_mm_packs_epi16(_mm_packs_epi32((__m128i)x[0], (__m128i)x[1]),
                              _mm_packs_epi32((__m128i)x[2], (__m128i)x[3]));
#else
  vi32 held[4];
  TW_UNROLLED (size_t v = 0; v < 4; v++)
    held[v] = vi32_min(vi32_max(x[v], vi32_splat(INT8_MIN)), vi32_splat(INT8_MAX));
  LANEWISE(vi8, (int8_t)held[i / LANES][i % LANES]);
#endif
}

// table[index] for each byte, taken as unsigned, from a table made by tw_arrange_table.
TW_INLINE void tw_arrange_table(const uint8_t plain[256], uint8_t table[256]) {
  memcpy(table, plain, 256);
}
static inline vi8 vi8_look_up(const uint8_t table[256], vi8 index) {
  LANEWISE(vi8, (int8_t)table[(uint8_t)index[i]]);
}

// (x × multiplier + 2^30) >> 31, unless both are −2^31.
#ifdef TW_SSE2
TW_INLINE vi32 vi32_mul_q31(vi32 x, vi32 multiplier) {
  // Its multiply is unsigned. Raising x by 2^31 raises the result by the multiplier, and
  // taking a negative multiplier as unsigned raises it by that x.
  const vu64 raised = (vu64)(x ^ INT32_MIN), twice = (vu64)((vu32)multiplier << 1);
  const vu64 even = (vu64)_mm_mul_epu32((__m128i)raised, (__m128i)twice) + 0x80000000;
  const vu64 odd =
      (vu64)_mm_mul_epu32((__m128i)(raised >> 32), (__m128i)(twice >> 32)) + 0x80000000;
  return (vi32)((vu32)(even >> 32 | (odd & 0xFFFFFFFF00000000)) - (vu32)multiplier -
                ((vu32)raised & (vu32)(multiplier >> 31)));
}

// x >> counts. Its shift takes one count for all the lanes.
#define TW_HAS_SHIFT_RIGHT
TW_INLINE vi32 vi32_shift_right(vi32 x, vi32 counts) {
  __m128i by[LANES];
  TW_UNROLLED (size_t i = 0; i < LANES; i++)
    by[i] = _mm_sra_epi32((__m128i)x, _mm_cvtsi32_si128(counts[i]));
  return (vi32)_mm_shuffle_ps((__m128)_mm_unpacklo_epi64(by[0], by[1]),
                              (__m128)_mm_unpackhi_epi64(by[2], by[3]), _MM_SHUFFLE(3, 0, 3, 0));
}
#else
__attribute__((noinline, unused)) static vi32 vi32_mul_q31(vi32 x, vi32 multiplier) {
  LANEWISE(vi32, (int32_t)(((int64_t)x[i] * multiplier[i] + (1 << 30)) >> 31));
}
#endif

// Adds to each lane of `sum` the products of that lane's two halves in `a` and `b`. Sums wrap.
TW_INLINE vi32 vi32_dot_pairs(vi32 sum, vi16 a, vi16 b) {
#ifdef TW_SSE2
  return vi32_add(sum, (vi32)_mm_madd_epi16((__m128i)a, (__m128i)b));
#else
  const vi32 a_low = (vi32)((vu32)a << 16) >> 16, b_low = (vi32)((vu32)b << 16) >> 16;
  return vi32_add(vi32_add(sum, a_low * b_low), ((vi32)a >> 16) * ((vi32)b >> 16));
#endif
}

// A set that is compiled with TW_HAS_DOT also has these:
// - vi32_dot_quads adds the products of each lane's four bytes. Those of `b` are signed, and so are
//   those of `a` unless the set defines TW_DOT_IS_UNSIGNED.
// - vi32_load_repeated fills a vector with copies of 16 bytes.
// - vi8_narrow_within, vi8_shuffle_within and vi8_interleave_within take each 16 bytes of their
//   vectors on their own. The last gives x[0][0], x[1][0], x[2][0], x[3][0], x[0][1] and so on.
