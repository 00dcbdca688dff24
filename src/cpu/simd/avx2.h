// AVX2 with FMA, and AVX-VNNI.
#pragma once

#include <immintrin.h>

#define TW_VECTOR_REGISTERS 16
typedef __m256i vraw;
#define X86(name) _mm256_##name
#define X86_ROUND(type) _mm256_round_##type
#define VNNI(name) _mm256_##name##_avx_epi32

TW_INLINE __m128i load_quarter(const void *from) { return _mm_loadl_epi64(from); }
TW_INLINE __m128i load_half(const void *from) { return _mm_loadu_si128(from); }
TW_INLINE vraw load_repeated(const void *from) {
  return _mm256_broadcastsi128_si256(load_half(from));
}
TW_INLINE vraw alternate_lanes(vraw even, vraw odd) { return _mm256_blend_epi32(even, odd, 0xAA); }
TW_INLINE vraw high_halves(vraw even, vraw odd) {
  return alternate_lanes(_mm256_srli_epi64(even, 32), odd);
}
// Packing works within 128 bits at a time.
TW_INLINE vraw undo_packing(vraw x) {
  const vi32 order = {0, 4, 1, 5, 2, 6, 3, 7};
  return _mm256_permutevar8x32_epi32(x, (vraw)order);
}

#include "cpu/simd/unmasked.h"
#include "cpu/simd/x86.h"

TW_INLINE bool vi32_any(vi32 mask) { return _mm256_movemask_epi8((vraw)mask); }

TW_INLINE unsigned vi32_bits(vi32 mask) { return (unsigned)_mm256_movemask_ps((__m256)mask); }

TW_INLINE vi16 vi16_load_pairs(const void *a, const void *b, bool is_signed) {
  const __m128i pairs = _mm_unpacklo_epi8(load_quarter(a), load_quarter(b));
  return (vi16)(is_signed ? _mm256_cvtepi8_epi16(pairs) : _mm256_cvtepu8_epi16(pairs));
}

TW_INLINE void vi8_store_quarters(int8_t *to, size_t stride, vi8 x) {
  const __m128i low = _mm256_castsi256_si128((vraw)x), high = _mm256_extracti128_si256((vraw)x, 1);
  _mm_storel_epi64((void *)to, low);
  _mm_storeh_pi((void *)(to + stride), (__m128)low);
  _mm_storel_epi64((void *)(to + 2 * stride), high);
  _mm_storeh_pi((void *)(to + 3 * stride), (__m128)high);
}

// These are as in avx512.h, but a vector is always cut in 4.
TW_INLINE void vi8_store_piece(void *to, vi8 x, const size_t pieces, const size_t index,
                               size_t count) {
  const int64_t piece = ((vi64)x)[index];
  if (count == sizeof x / pieces)
    memcpy(to, &piece, sizeof piece);
  else
    for (size_t i = 0; i < count; i++) ((int8_t *)to)[i] = (int8_t)(piece >> 8 * i);
}

typedef bool vstacker;
TW_INLINE vstacker vstacker_of(void) { return false; }

TW_INLINE vi32 vi32_load_stack(const vstacker *by, const unsigned char *const *rows,
                               const size_t count, size_t at) {
  (void)by;
  vraw x[4];
  TW_UNROLLED (size_t r = 0; r < 4; r++)
    x[r] = _mm256_broadcastq_epi64(load_quarter(rows[r < count ? r : 0] + at));
  const vraw low = _mm256_unpacklo_epi8(x[0], x[1]), high = _mm256_unpacklo_epi8(x[2], x[3]);
  return (vi32)_mm256_blend_epi32(_mm256_unpacklo_epi16(low, high),
                                  _mm256_unpackhi_epi16(low, high), 0xF0);
}

TW_INLINE vf32 vf32_load_part(const float *from, size_t count) {
  return _mm256_maskload_ps(from, (vraw)((vi32){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count));
}

// The masked store is microcoded on AMD's cores.
TW_INLINE void vf32_store_part(float *to, vf32 x, size_t count) {
  __m128 rest = _mm256_castps256_ps128(x);
  if (count & 4) {
    _mm_storeu_ps(to, rest);
    rest = _mm256_extractf128_ps(x, 1);
    to += 4;
  }
  if (count & 2) {
    memcpy(to, &rest, 2 * sizeof *to);
    rest = _mm_movehl_ps(rest, rest);
    to += 2;
  }
  if (count & 1) _mm_store_ss(to, rest);
}

// A shuffle looks up 16 entries, and gives 0 for a negative index. So the index is lowered by 16 at
// a time, and the entries are kept as differences that XOR together. The first eight steps wrap,
// and the rest saturate so that an index that has gone negative stays so.
TW_INLINE void tw_arrange_table(const uint8_t plain[256], uint8_t table[256]) {
  for (size_t i = 0; i < 256; i++)
    table[i] =
        (uint8_t)(plain[i] ^ (i >= 16 ? plain[i - 16] : 0) ^ (i >= 128 ? table[i - 128] : 0));
}

TW_INLINE vi8 vi8_look_up(const uint8_t table[256], vi8 index) {
  const vraw step = (vraw)vi8_splat(16);
  vraw at = (vraw)index, found = _mm256_shuffle_epi8(load_repeated(table), at);
  TW_UNROLLED (size_t part = 1; part < 16; part++) {
    at = part <= 8 ? _mm256_sub_epi8(at, step) : _mm256_subs_epi8(at, step);
    found ^= _mm256_shuffle_epi8(load_repeated(table + part * 16), at);
  }
  return (vi8)found;
}
