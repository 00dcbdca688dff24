// Vectors of small integers, with the few operations that C has no operator for. A vector is one or
// two parts of 16 bytes, and the operations that move lanes work within each part.
//
//   zip8_low, zip8_high      the bytes of the low or the high halves of two vectors, in turns
//   zip16_low, zip16_high    likewise their 16-bit lanes
//   low_words(a, b)          the low halves of their 64-bit lanes: a's, then b's
//   to_bytes(low, high)      16-bit lanes as bytes, saturated
//   multiply_high(a, b)      a × b >> 16
//   sums                     32 bits for each 16-bit lane; sums_of(n) starts them all at n
//   add_products(s, a, b, w) s + a × w[0] + b × w[1]
//   shift_down(s, n)         s >> n, which must fit in 16 bits
#pragma once

#include <stdint.h>
#include <string.h>

#define TW_INLINE static inline __attribute__((always_inline))

#ifdef TW_FOR_AVX2
enum { VECTOR_BYTES = 32 };
#else
enum { VECTOR_BYTES = 16 };
#endif
enum { LANES = VECTOR_BYTES / 2, PARTS = VECTOR_BYTES / 16 };

typedef uint8_t vu8 __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t vi16 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vu16 __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vi32 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t vu64 __attribute__((vector_size(VECTOR_BYTES)));

#if defined(__SSE2__) && !defined(TW_FOR_PLAIN)
#include "vector_x86.h"
#elif defined(TW_FOR_NEON)
#include "vector_neon.h"
#elif defined(__wasm_simd128__)
#include "vector_wasm.h"
#else
#include "vector_plain.h"
#endif

TW_INLINE vu8 load(const void *from) {
  vu8 bytes;
  memcpy(&bytes, from, sizeof bytes);
  return bytes;
}

TW_INLINE void store(void *to, vu8 bytes) { memcpy(to, &bytes, sizeof bytes); }

// Loads each part from `step` bytes after the one before.
TW_INLINE vu8 load_parts(const void *from, size_t step) {
#ifdef TW_FOR_AVX2
  return (vu8)_mm256_loadu2_m128i((const void *)((const char *)from + step), from);
#else
  (void)step;
  return load(from);
#endif
}

// Stores each part `step` bytes after the one before.
TW_INLINE void store_parts(void *to, size_t step, vu8 bytes) {
#ifdef TW_FOR_AVX2
  _mm_storeu_si128(to, _mm256_castsi256_si128((__m256i)bytes));
  _mm_storeu_si128((void *)((char *)to + step), _mm256_extracti128_si256((__m256i)bytes, 1));
#else
  (void)step;
  store(to, bytes);
#endif
}

TW_INLINE vi16 splat(int16_t value) { return (vi16){0} + value; }
TW_INLINE vi16 widen_low(vu8 bytes) { return (vi16)zip8_low(bytes, (vu8){0}); }
TW_INLINE vi16 widen_high(vu8 bytes) { return (vi16)zip8_high(bytes, (vu8){0}); }
TW_INLINE vi16 even_bytes(vu8 bytes) { return (vi16)bytes & 255; }
TW_INLINE vi16 odd_bytes(vu8 bytes) { return (vi16)((vu16)bytes >> 8); }
TW_INLINE vi16 shift_up(vi16 lanes, int bits) { return (vi16)((vu16)lanes << bits); }

// add_products for the low and the high halves of bytes.
TW_INLINE void add_byte_products(sums halves[2], vu8 a, vu8 b, const int16_t *weights) {
#ifdef MULTIPLIES_PAIRS
  const vu8 low = zip8_low(a, b), high = zip8_high(a, b);
  halves[0] = add_pairs(halves[0], widen_low(low), widen_high(low), weights);
  halves[1] = add_pairs(halves[1], widen_low(high), widen_high(high), weights);
#else
  halves[0] = add_products(halves[0], widen_low(a), widen_low(b), weights);
  halves[1] = add_products(halves[1], widen_high(a), widen_high(b), weights);
#endif
}

// One number in LANES lanes of 16 bits, from each of as many bytes.
TW_INLINE vi16 load_widened(const uint8_t *from) {
#ifdef TW_FOR_AVX2
  return (vi16)_mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)from));
#else
  uint64_t bytes;
  memcpy(&bytes, from, sizeof bytes);
  return widen_low((vu8)(vu64){bytes});
#endif
}

// Likewise in lanes of 32 bits, from 16.
TW_INLINE vi16 load_shorts_widened(const int16_t *from) {
#ifdef TW_FOR_AVX2
  return (vi16)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from));
#else
  uint64_t shorts;
  memcpy(&shorts, from, sizeof shorts);
  return zip16_low((vi16)(vu64){shorts}, (vi16){0});
#endif
}

// Stores LANES numbers from 0 to 255 as bytes.
TW_INLINE void store_narrowed(uint8_t *to, vi16 lanes) {
  vu8 bytes = to_bytes(lanes, lanes);
#ifdef TW_FOR_AVX2
  bytes = (vu8)_mm256_permute4x64_epi64((__m256i)bytes, 8);
#endif
  memcpy(to, &bytes, LANES);
}
