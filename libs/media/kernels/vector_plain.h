// vector.h for any CPU.
#pragma once

#include "vector_zips.h"

TW_INLINE uint8_t to_byte(int16_t value) {
  return value < 0 ? 0 : value > 255 ? 255 : (uint8_t)value;
}

TW_INLINE vu8 to_bytes(vi16 low, vi16 high) {
  vu8 bytes = {0};
  for (int i = 0; i < LANES; i++) {
    bytes[i] = to_byte(low[i]);
    bytes[LANES + i] = to_byte(high[i]);
  }
  return bytes;
}

TW_INLINE vi16 multiply_high(vi16 a, vi16 b) {
  for (int i = 0; i < LANES; i++) a[i] = (int16_t)(a[i] * b[i] >> 16);
  return a;
}

typedef struct sums {
  int32_t lanes[LANES];
} sums;

TW_INLINE sums sums_of(int32_t start) {
  sums all;
  for (int i = 0; i < LANES; i++) all.lanes[i] = start;
  return all;
}

TW_INLINE sums add_products(sums to, vi16 a, vi16 b, const int16_t *weights) {
  for (int i = 0; i < LANES; i++) to.lanes[i] += a[i] * weights[0] + b[i] * weights[1];
  return to;
}

TW_INLINE vi16 shift_down(sums all, int bits) {
  vi16 lanes = {0};
  for (int i = 0; i < LANES; i++) lanes[i] = (int16_t)(all.lanes[i] >> bits);
  return lanes;
}
