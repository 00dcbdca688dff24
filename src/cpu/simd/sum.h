// Sums of many floats, whose error does not grow with their length.
//
// Eight vectors at a time are added pairwise in float32, and those partial sums in double. Adding
// equal values pairwise is exact, so the mean of a constant row is that very constant.
#pragma once

#include "cpu/simd/widths.h"

// A sum for each lane of a vf32. It starts as {0}.
typedef struct vsum {
  vf64 halves[2];
} vsum;

TW_INLINE void vsum_add(vsum *sum, vf32 x) {
  vf64 wide[2];
  vf32_widen(x, wide);
  TW_UNROLLED (size_t i = 0; i < 2; i++) sum->halves[i] += wide[i];
}

TW_INLINE vf32 vsum_divided(const vsum *sum, double divisor) {
  return vf32_narrow(sum->halves[0] * (1 / divisor), sum->halves[1] * (1 / divisor));
}

TW_INLINE double vsum_across(const vsum *sum) {
  vf64 x = sum->halves[0] + sum->halves[1];
  if (LANES > 8) x += TW_SWAPPED(x, 8 % LANES);
  if (LANES > 4) x += TW_SWAPPED(x, 4 % LANES);
  return x[0] + x[1];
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
