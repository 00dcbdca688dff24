// The arithmetic of the plain bilinear filter, which blends along the rows and then between them.
#pragma once

#include "kernels.h"

// For one axis and each pixel of a run: the first of its two neighbours, and the second's share in
// 32768ths.
typedef struct places {
  int32_t first[RUN];
  int16_t share[RUN];
} places;

// Finds whole vectors of them. A float would lose the fraction of a large coordinate, so it holds
// only the way from the start.
static inline void find_places(double start, double step, int limit, int count,
                               places *restrict found) {
  const int base = (int)start, last = most(limit - 2, 0);
  const float from = (float)(start - base - 0.5), by = (float)step;
  const float lowest = (float)-base, highest = (float)(limit - 1 - base);
  for (int i = 0; i < ((count + LANES - 1) & -LANES); i++) {
    float at = from + (float)i * by;
    at = at > lowest ? at : lowest;
    at = at < highest ? at : highest;
    const int whole = (int)at;
    const int first = least(base + whole - ((float)whole > at), last);
    found->first[i] = first;
    found->share[i] = (int16_t)(int)((at - (float)(first - base)) * 32767);
  }
}

// From bytes to 64ths of a step.
TW_INLINE vi16 blend_across(vi16 left, vi16 right, vi16 share) {
  return shift_up(left, 6) + multiply_high(shift_up(right - left, 7), share);
}

// And back to bytes.
TW_INLINE vi16 blend_down(vi16 upper, vi16 lower, vi16 share) {
  return (upper + multiply_high(shift_up(lower - upper, 1), share) + 33) >> 6;
}

// ---- Pixels of 3 or 4 bytes, which stay together as 4

enum { VECTOR_PIXELS = VECTOR_BYTES / 4 };

typedef struct wide_pixels {
  vi16 even, odd; // Bytes 0 and 2 of each pixel, and bytes 1 and 3.
} wide_pixels;

// A pixel and its neighbour are read as 8 bytes, unless those might not all be the picture's.
typedef enum pair_reading { PAIRS_OF_3, PAIRS_OF_4, BYTE_BY_BYTE } pair_reading;

static inline pair_reading reading_down_to(const tw_pixels *pixels, int row) {
  if (pixels->width > 1 && pixels->bytes == 4) return PAIRS_OF_4;
  return pixels->width > 1 && row < pixels->height - 1 ? PAIRS_OF_3 : BYTE_BY_BYTE;
}

TW_INLINE uint64_t read_pair(const pair_reading how, const tw_pixels *pixels, const uint8_t *at) {
  uint64_t pair = 0;
  if (how != BYTE_BY_BYTE) memcpy(&pair, at, sizeof pair);
  for (int i = 0; how == BYTE_BY_BYTE && i < (pixels->width > 1 ? 6 : 3); i++)
    pair |= (uint64_t)at[i] << 8 * i;
  return pair;
}

// A share for both halves of each pixel.
TW_INLINE vi16 doubled(const int16_t *shares) {
  const vi16 wide = load_shorts_widened(shares);
  return wide | (vi16)((vi32)wide << 16);
}

// Blends a vector of pixels, which are at these offsets from `row`, with those on their right.
TW_INLINE wide_pixels blend_pairs(const pair_reading how, const tw_pixels *pixels,
                                  const uint8_t *row, const size_t *offsets, vi16 shares) {
  vu64 pairs[2];
  for (int half = 0; half < 2; half++) {
    const size_t *at = offsets + 2 * half;
#define PAIR(i) read_pair(how, pixels, row + at[i])
#ifdef TW_FOR_AVX2
    pairs[half] = (vu64){PAIR(0), PAIR(1), PAIR(4), PAIR(5)};
#else
    pairs[half] = (vu64){PAIR(0), PAIR(1)};
#endif
#undef PAIR
  }
  const int bits = how == PAIRS_OF_4 ? 32 : 24;
  const vu8 left = low_words(pairs[0], pairs[1]);
  const vu8 right = low_words(pairs[0] >> bits, pairs[1] >> bits);
  return (wide_pixels){blend_across(even_bytes(left), even_bytes(right), shares),
                       blend_across(odd_bytes(left), odd_bytes(right), shares)};
}

TW_INLINE vu8 blend_pixels_down(wide_pixels upper, wide_pixels lower, vi16 shares) {
  return (vu8)(blend_down(upper.even, lower.even, shares) |
               shift_up(blend_down(upper.odd, lower.odd, shares), 8));
}
