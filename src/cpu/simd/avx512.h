// AVX-512 (F, BW, DQ, VL), and its VNNI.
#pragma once

#include <immintrin.h>

#define TW_VECTOR_REGISTERS 32
typedef __m512i vraw;
#define X86(name) _mm512_##name
#define VNNI(name) _mm512_##name##_epi32

TW_INLINE __m128i load_quarter(const void *from) { return _mm_loadu_si128(from); }
TW_INLINE __m256i load_half(const void *from) { return _mm256_loadu_si256(from); }
TW_INLINE vraw load_repeated(const void *from) {
  return _mm512_broadcast_i32x4(load_quarter(from));
}
TW_INLINE vraw alternate_lanes(vraw even, vraw odd) {
  return _mm512_mask_blend_epi32(0xAAAA, even, odd);
}
// Packing works within 128 bits at a time.
TW_INLINE vraw undo_packing(vraw x) {
  const vi32 order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  return _mm512_permutexvar_epi32((vraw)order, x);
}

#include "cpu/simd/x86.h"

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

TW_INLINE uint64_t first_lanes(size_t count) { return ((uint64_t)1 << count) - 1; }

TW_INLINE vi8 vi8_load_part(const void *from, size_t count) {
  return (vi8)_mm512_maskz_loadu_epi8(first_lanes(count), from);
}

TW_INLINE void vi8_store_part(void *to, vi8 x, size_t count) {
  _mm512_mask_storeu_epi8(to, first_lanes(count), (vraw)x);
}

TW_INLINE vf32 vf32_load_part(const float *from, size_t count) {
  return _mm512_maskz_loadu_ps((uint16_t)first_lanes(count), from);
}

TW_INLINE void vf32_store_part(float *to, vf32 x, size_t count) {
  _mm512_mask_storeu_ps(to, (uint16_t)first_lanes(count), x);
}
