// The sums of vector.h, for CPUs that multiply 16-bit lanes and add each two products at once.
#pragma once

#define MULTIPLIES_PAIRS

typedef struct sums {
  vi32 low, high;
} sums;

TW_INLINE sums sums_of(int32_t start) { return (sums){(vi32){0} + start, (vi32){0} + start}; }

// As add_products, with its two vectors zipped.
TW_INLINE sums add_pairs(sums to, vi16 low, vi16 high, const int16_t *weights) {
  int32_t both;
  memcpy(&both, weights, sizeof both);
  const vi16 pairs = (vi16)((vi32){0} + both);
  return (sums){to.low + multiply_pairs(low, pairs), to.high + multiply_pairs(high, pairs)};
}

TW_INLINE sums add_products(sums to, vi16 a, vi16 b, const int16_t *weights) {
  return add_pairs(to, zip16_low(a, b), zip16_high(a, b), weights);
}

TW_INLINE vi16 shift_down(sums all, int bits) {
  return to_shorts(all.low >> bits, all.high >> bits);
}
