// Sums of many floats, whose error does not grow with their length.
//
// Eight vectors at a time are added pairwise in float32, and those partial sums in double. Adding
// equal values pairwise is exact, so the mean of a constant row is that very constant.
#pragma once

#include "cpu/simd/vector.h"

typedef float half_vf32 __attribute__((vector_size(TW_VECTOR_BYTES / 2)));
typedef union vf32_halves {
  vf32 whole;
  half_vf32 halves[2];
} vf32_halves;

// A sum for each lane of a vf32. It starts as {0}.
typedef struct vsum {
  vf64 halves[2];
} vsum;

TW_INLINE void vsum_add(vsum *sum, vf32 x) {
  const vf32_halves split = {x};
  TW_UNROLLED (size_t i = 0; i < 2; i++)
    sum->halves[i] += __builtin_convertvector(split.halves[i], vf64);
}

TW_INLINE vf32 vsum_divided(const vsum *sum, double divisor) {
  vf32_halves quotient;
  TW_UNROLLED (size_t i = 0; i < 2; i++)
    quotient.halves[i] = __builtin_convertvector(sum->halves[i] * (1 / divisor), half_vf32);
  return quotient.whole;
}

TW_INLINE double vsum_across(const vsum *sum) {
  typedef double pair __attribute__((vector_size(16)));
  const union {
    vf64 whole;
    pair parts[LANES / 4];
  } split = {sum->halves[0] + sum->halves[1]};
  pair total = split.parts[0];
  TW_UNROLLED (size_t i = 1; i < LANES / 4; i++) total += split.parts[i];
  return total[0] + total[1];
}

// What is summed: x itself, or if `centre` is not null, (x − centre)².
TW_INLINE vf32 summand(vf32 x, const vf32 *centre) {
  return centre ? (x - *centre) * (x - *centre) : x;
}

// Adds `count` vectors that are `stride` floats apart, reading the first `width` lanes of each.
TW_INLINE void vsum_add_column(vsum *sum, const float *in, size_t count, size_t stride,
                               size_t width, const vf32 *centre) {
  for (; count >= 8; count -= 8, in += 8 * stride) {
    vf32 x[8];
    TW_UNROLLED (size_t i = 0; i < 8; i++)
      x[i] = summand(vf32_load_up_to(in + i * stride, width), centre);
    vsum_add(sum, ((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7])));
  }
  for (size_t i = 0; i < count; i++)
    vsum_add(sum, summand(vf32_load_up_to(in + i * stride, width), centre));
}

TW_INLINE vi32 lanes_below(size_t count) { return vi32_lane_numbers() < (int32_t)count; }

TW_INLINE double sum_of_row(const float *in, size_t length, const vf32 *centre) {
  const size_t rest = length % LANES;
  vsum sum = {0};
  vsum_add_column(&sum, in, length / LANES, LANES, LANES, centre);
  if (rest) {
    const vf32 last = summand(vf32_load_part(in + length - rest, rest), centre);
    vsum_add(&sum, (vf32)((vi32)last & lanes_below(rest)));
  }
  return vsum_across(&sum);
}
