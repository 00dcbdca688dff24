// Stands in for the compiler's header, so that the AVX-512 and VNNI routines run on CPUs without
// them. SIMDe has most of the intrinsics; the rest follow Intel's descriptions.
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#define SIMDE_NO_INLINE
#include <simde/x86/avx512.h>
#include <simde/x86/fma.h>

static inline void copy_masked(void *to, const void *from, uint64_t mask, size_t size) {
  for (size_t lane = 0; lane < 64 / size; lane++)
    if (mask >> lane & 1) memcpy((char *)to + lane * size, (const char *)from + lane * size, size);
}

#define MASKED(suffix, type, size)                                                                 \
  __attribute__((noinline, unused)) static type load_##suffix(uint64_t mask, const void *from) {   \
    type x = {0};                                                                                  \
    copy_masked(&x, from, mask, size);                                                             \
    return x;                                                                                      \
  }                                                                                                \
  __attribute__((noinline, unused)) static void store_##suffix(void *to, uint64_t mask, type x) {  \
    copy_masked(to, &x, mask, size);                                                               \
  }
MASKED(masked_bytes, __m512i, 1)
MASKED(masked_floats, __m512, 4)

static inline void store_masked_half(void *to, uint64_t mask, __m256i x) {
  copy_masked(to, &x, mask, 1);
}
static inline void store_masked_quarter(void *to, uint64_t mask, __m128i x) {
  copy_masked(to, &x, mask, 1);
}

// For _MM_PERM_DDBB, which takes each odd lane for the lane below it too.
static inline __m512i take_odd_lanes(__m512i rest, uint16_t mask, __m512i x) {
  int32_t lanes[16], given[16];
  memcpy(lanes, &rest, sizeof lanes);
  memcpy(given, &x, sizeof given);
  for (size_t i = 0; i < 16; i++)
    if (mask >> i & 1) lanes[i] = given[i | 1];
  return _mm512_loadu_si512(lanes);
}

#define WIDENED(name, narrow, wide)                                                                \
  __attribute__((noinline, unused)) static __m512i name(const void *from) {                        \
    narrow given[64 / sizeof(wide)];                                                               \
    wide lanes[64 / sizeof(wide)];                                                                 \
    memcpy(given, from, sizeof given);                                                             \
    for (size_t i = 0; i < 64 / sizeof(wide); i++) lanes[i] = (wide)given[i];                      \
    return _mm512_loadu_si512(lanes);                                                              \
  }
WIDENED(i8_to_i32, int8_t, int32_t)
WIDENED(u8_to_i32, uint8_t, int32_t)
WIDENED(i16_to_i32, int16_t, int32_t)
WIDENED(u8_to_i16, uint8_t, int16_t)

// NOLINTBEGIN(bugprone-reserved-identifier)
#undef _mm512_maskz_loadu_epi8
#undef _mm512_maskz_loadu_ps
#undef _mm512_mask_storeu_epi8
#undef _mm512_mask_storeu_ps
#undef _mm512_cvtepi8_epi32
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtepi16_epi32
#undef _mm512_cvtepu8_epi16
#undef _mm512_madd_epi16
#define _mm512_maskz_loadu_epi8 load_masked_bytes
#define _mm512_maskz_loadu_ps load_masked_floats
#define _mm512_mask_storeu_epi8 store_masked_bytes
#define _mm512_mask_storeu_ps store_masked_floats
#define _mm512_cvtepi8_epi32(x) i8_to_i32((__m128i[]){x})
#define _mm512_cvtepu8_epi32(x) u8_to_i32((__m128i[]){x})
#define _mm512_cvtepi16_epi32(x) i16_to_i32((__m256i[]){x})
#define _mm512_cvtepu8_epi16(x) u8_to_i16((__m256i[]){x})
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm256_mask_storeu_epi8 store_masked_half
#define _mm_mask_storeu_epi8 store_masked_quarter
#define _mm512_mask_shuffle_epi32(rest, mask, x, order) take_odd_lanes(rest, mask, x)
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
// NOLINTEND(bugprone-reserved-identifier)
