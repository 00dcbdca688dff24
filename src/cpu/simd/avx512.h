// AVX-512 (F, BW, DQ, VL), and its VNNI.
#pragma once

#include <immintrin.h>

#define TW_VECTOR_REGISTERS 32
typedef __m512i vraw;
#define X86(name) _mm512_##name
#define X86_ROUND(type) _mm512_roundscale_##type
#define VNNI(name) _mm512_##name##_epi32

TW_INLINE __m128i load_quarter(const void *from) { return _mm_loadu_si128(from); }
TW_INLINE __m256i load_half(const void *from) { return _mm256_loadu_si256(from); }
TW_INLINE vraw load_repeated(const void *from) {
  return _mm512_broadcast_i32x4(load_quarter(from));
}
TW_INLINE vraw alternate_lanes(vraw even, vraw odd) {
  return _mm512_mask_blend_epi32(0xAAAA, even, odd);
}
TW_INLINE vraw high_halves(vraw even, vraw odd) {
  return _mm512_mask_shuffle_epi32(odd, 0x5555, even, _MM_PERM_DDBB);
}
// Packing works within 128 bits at a time.
TW_INLINE vraw undo_packing(vraw x) {
  const vi32 order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  return _mm512_permutexvar_epi32((vraw)order, x);
}

#include "cpu/simd/x86.h"

#ifndef SIMDE_VERSION
#define TW_HAS_LDEXP // x × 2^n, for a whole n.
TW_INLINE vf32 vf32_ldexp(vf32 x, vf32 n) { return _mm512_scalef_ps(x, n); }
TW_INLINE vf64 vf64_ldexp(vf64 x, vf64 n) { return _mm512_scalef_pd(x, n); }

#define TW_HAS_FMA_DOWN // It rounds towards −∞. The two conversions are for what an int32 can hold.
#define DOWN (_MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)
TW_INLINE vf32 vf32_fma_down(vf32 a, vf32 b, vf32 c) {
  return _mm512_fmadd_round_ps(a, b, c, DOWN);
}
TW_INLINE vi32 vi32_floor(vf32 x) { return (vi32)_mm512_cvt_roundps_epi32(x, DOWN); }
TW_INLINE vi32 vi32_nearest(vf32 x) { return (vi32)_mm512_cvtps_epi32(x); }
#undef DOWN

// As vi8_narrow, of (x + addend) >> shift.
TW_INLINE vi8 vi8_narrow_adding(const vi32 x[4], vi16 addend, const int shift) {
  vi16 halves[2];
  TW_UNROLLED (size_t i = 0; i < 2; i++)
    halves[i] = (vi16)_mm512_adds_epi16(_mm512_packs_epi32((vraw)x[2 * i], (vraw)x[2 * i + 1]),
                                        (vraw)addend) >>
                shift;
  return (vi8)undo_packing(_mm512_packs_epi16((vraw)halves[0], (vraw)halves[1]));
}
#endif

TW_INLINE bool vi32_any(vi32 mask) { return _mm512_test_epi32_mask((vraw)mask, (vraw)mask); }

TW_INLINE unsigned vi32_bits(vi32 mask) { return _mm512_test_epi32_mask((vraw)mask, (vraw)mask); }

TW_INLINE vi16 vi16_load_pairs(const void *a, const void *b, bool is_signed) {
  const vu32 low = (vu32)(is_signed ? vi32_load_i8(a) : vi32_load_u8(a));
  const vu32 high = (vu32)(is_signed ? vi32_load_i8(b) : vi32_load_u8(b));
  return (vi16)((low & 0xFFFF) | high << 16);
}

TW_INLINE void vi8_store_quarters(int8_t *to, size_t stride, vi8 x) {
  _mm_storeu_si128((void *)to, _mm512_castsi512_si128((vraw)x));
  _mm_storeu_si128((void *)(to + stride), _mm512_extracti32x4_epi32((vraw)x, 1));
  _mm_storeu_si128((void *)(to + 2 * stride), _mm512_extracti32x4_epi32((vraw)x, 2));
  _mm_storeu_si128((void *)(to + 3 * stride), _mm512_extracti32x4_epi32((vraw)x, 3));
}

#define TW_HAS_MASKS
TW_INLINE vi32 vi32_lower_if_less(vi32 x, vi32 a, vi32 b) {
  return (vi32)_mm512_mask_sub_epi32((vraw)x, _mm512_cmpgt_epi32_mask((vraw)b, (vraw)a), (vraw)x,
                                     (vraw)vi32_splat(1));
}

// A permutation looks up 64 words. So word i holds entry i, and entry i + 128 above it.
TW_INLINE void tw_arrange_table(const uint8_t plain[256], uint8_t table[256]) {
  for (size_t i = 0; i < 256; i++) table[i] = plain[i / 2 + i % 2 * 128];
}

// For the low seven bits of each 16.
TW_INLINE vraw look_up_words(const uint8_t table[256], vraw index) {
  vraw found[2];
  TW_UNROLLED (size_t half = 0; half < 2; half++)
    found[half] = _mm512_permutex2var_epi16((vraw)vi8_load(table + half * 128), index,
                                            (vraw)vi8_load(table + half * 128 + 64));
  return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(index, (vraw)((vi16){0} + 64)), found[0],
                                 found[1]);
}

TW_INLINE vi8 vi8_look_up(const uint8_t table[256], vi8 index) {
  const uint64_t odd_bytes = 0xAAAAAAAAAAAAAAAA;
  const vraw even = look_up_words(table, (vraw)index);
  const vraw odd = look_up_words(table, (vraw)((vu16)index >> 8));
  return (vi8)_mm512_mask_blend_epi8(
      _mm512_movepi8_mask((vraw)index),
      _mm512_mask_blend_epi8(odd_bytes, even, (vraw)((vu16)odd << 8)),
      _mm512_mask_blend_epi8(odd_bytes, (vraw)((vu16)even >> 8), odd));
}

#ifndef SIMDE_VERSION
// The same for a plain table, in four vectors. Only functions with this attribute may call it.
#define TW_PERMUTES_BYTES __attribute__((target("avx512vbmi")))
TW_PERMUTES_BYTES TW_INLINE vi8 vi8_permute_table(const vi8 table[4], vi8 index) {
  return (vi8)_mm512_mask_blend_epi8(
      _mm512_movepi8_mask((vraw)index),
      _mm512_permutex2var_epi8((vraw)table[0], (vraw)index, (vraw)table[1]),
      _mm512_permutex2var_epi8((vraw)table[2], (vraw)index, (vraw)table[3]));
}
#endif

TW_INLINE uint64_t first_lanes(size_t count) { return ((uint64_t)1 << count) - 1; }

TW_INLINE vi8 vi8_load_part(const void *from, size_t count) {
  return (vi8)_mm512_maskz_loadu_epi8(first_lanes(count), from);
}

TW_INLINE void vi8_store_part(void *to, vi8 x, size_t count) {
  _mm512_mask_storeu_epi8(to, first_lanes(count), (vraw)x);
}

// The first `count` bytes, at least one, of a piece of a vector that is cut in 1, 2 or 4.
TW_INLINE void vi8_store_piece(void *to, vi8 x, const size_t pieces, const size_t index,
                               size_t count) {
  const union {
    vi8 whole;
    __m256i halves[2];
    __m128i quarters[4];
  } split = {x};
  const uint64_t mask = UINT64_MAX >> (sizeof x - count);
  if (pieces == 4)
    _mm_mask_storeu_epi8(to, (uint16_t)mask, split.quarters[index]);
  else if (pieces == 2)
    _mm256_mask_storeu_epi8(to, (uint32_t)mask, split.halves[index]);
  else
    _mm512_mask_storeu_epi8(to, mask, (vraw)x);
}

// What vi32_load_stack needs. GCC would make the masks again for each use, if it knew their values.
typedef struct vstacker {
  uint64_t masks[4];
} vstacker;

TW_INLINE vstacker vstacker_of(void) {
  vstacker made = {0};
  TW_UNROLLED (size_t r = 1; r < 4; r++) {
    made.masks[r] = 0x1111111111111111U << r;
#ifndef SIMDE_VERSION
    __asm__("" : "+Yk"(made.masks[r]));
#endif
  }
  return made;
}

// Byte r of each lane is that lane's byte from `at` on in row r. Bytes from `count` on are any.
TW_INLINE vi32 vi32_load_stack(const vstacker *by, const unsigned char *const *rows,
                               const size_t count, size_t at) {
  const vraw order =
      (vraw)((vi32){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} * 0x01010101);
  vraw stack = _mm512_shuffle_epi8(load_repeated(rows[0] + at), order);
  TW_UNROLLED (size_t r = 1; r < count; r++)
    stack = _mm512_mask_shuffle_epi8(stack, by->masks[r], load_repeated(rows[r] + at), order);
  return (vi32)stack;
}

// Two floats or other words, into every pair of lanes.
TW_INLINE vf32 vf32_load_pair_splat(const void *from) {
  double both;
  memcpy(&both, from, sizeof both);
  return (vf32)_mm512_set1_pd(both);
}

TW_INLINE vf32 vf32_load_part(const float *from, size_t count) {
  return _mm512_maskz_loadu_ps((uint16_t)first_lanes(count), from);
}

TW_INLINE void vf32_store_part(float *to, vf32 x, size_t count) {
  _mm512_mask_storeu_ps(to, (uint16_t)first_lanes(count), x);
}
