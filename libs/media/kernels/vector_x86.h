// vector.h for AVX2, and for SSE2, which every x86-64 has.
#pragma once

#ifdef TW_FOR_AVX2
#include <immintrin.h>
#define X86(name, a, b) _mm256_##name((__m256i)(a), (__m256i)(b))
#else
#include <emmintrin.h>
#define X86(name, a, b) _mm_##name((__m128i)(a), (__m128i)(b))
#endif

TW_INLINE vu8 zip8_low(vu8 a, vu8 b) { return (vu8)X86(unpacklo_epi8, a, b); }
TW_INLINE vu8 zip8_high(vu8 a, vu8 b) { return (vu8)X86(unpackhi_epi8, a, b); }
TW_INLINE vi16 zip16_low(vi16 a, vi16 b) { return (vi16)X86(unpacklo_epi16, a, b); }
TW_INLINE vi16 zip16_high(vi16 a, vi16 b) { return (vi16)X86(unpackhi_epi16, a, b); }
TW_INLINE vu8 to_bytes(vi16 low, vi16 high) { return (vu8)X86(packus_epi16, low, high); }
TW_INLINE vi16 multiply_high(vi16 a, vi16 b) { return (vi16)X86(mulhi_epi16, a, b); }
TW_INLINE vi16 to_shorts(vi32 low, vi32 high) { return (vi16)X86(packs_epi32, low, high); }
TW_INLINE vi32 multiply_pairs(vi16 a, vi16 b) { return (vi32)X86(madd_epi16, a, b); }

TW_INLINE vu8 low_words(vu64 a, vu64 b) {
#ifdef TW_FOR_AVX2
  return (vu8)_mm256_shuffle_ps((__m256)a, (__m256)b, 0x88);
#else
  return (vu8)_mm_shuffle_ps((__m128)a, (__m128)b, 0x88);
#endif
}

#include "vector_pairs.h"
