#include "cpu/vector/norm.h"

#include "base/arith.h"
#include "cpu/simd/vector.h"

#include <math.h>

enum { RUN = 256 }; // Long sums are made of sums of so many vectors, which keeps their error small.

// Over `count` vectors that are `stride` apart, the sum of x − mean or of its square.
TW_INLINE vf32 sum_of(const bool squares, const float *in, size_t count, size_t stride,
                      size_t width, vf32 mean) {
  vf32 total = {0};
  for (size_t i = 0; i < count;) {
    vf32 even = {0}, odd = {0};
    const size_t end = tw_min(count, i + RUN);
    for (; i < end; i += 2) {
      const vf32 x = vf32_load_up_to(in + i * stride, width) - mean;
      const vf32 y = i + 1 < end ? vf32_load_up_to(in + (i + 1) * stride, width) - mean : (vf32){0};
      even = squares ? vf32_fma(x, x, even) : even + x;
      odd = squares ? vf32_fma(y, y, odd) : odd + y;
    }
    total += even + odd;
  }
  return total;
}

TW_INLINE float row_mean(const bool squares, const float *in, size_t length, float mean) {
  float total = vf32_across(sum_of(squares, in, length / LANES, LANES, LANES, vf32_splat(mean)));
  for (size_t i = length / LANES * LANES; i < length; i++)
    total += squares ? (in[i] - mean) * (in[i] - mean) : in[i] - mean;
  return total / (float)length;
}

TW_INLINE vf32 term_at(tw_norm_term term, size_t at, size_t count) {
  return term.repeats ? vf32_splat(*term.values) : vf32_load_up_to(term.values + at, count);
}

static void row(const tw_norm_call *call) {
  const tw_norm_call c = *call;
  const float mean = c.centred ? row_mean(false, c.in, c.length, 0) : 0;
  const float inverse = 1 / sqrtf(row_mean(true, c.in, c.length, mean) + c.epsilon);
  const vf32 low = vf32_splat(c.clamp.low), high = vf32_splat(c.clamp.high);
  for (size_t i = 0; i < c.length; i += LANES) {
    const size_t left = c.length - i;
    const vf32 x = (vf32_load_up_to(c.in + i, left) - mean) * inverse;
    const vf32 y = vf32_fma(x, term_at(c.gain, i, left), term_at(c.offset, i, left));
    vf32_store_up_to(c.out + i, vf32_clamp(y, low, high), left);
  }
}

static void columns(const tw_norm_call *call, size_t width, size_t stride) {
  const tw_norm_call c = *call;
  const vf32 low = vf32_splat(c.clamp.low), high = vf32_splat(c.clamp.high);
  for (size_t i = 0; i < width; i += LANES) {
    const size_t left = width - i;
    const vf32 mean = sum_of(false, c.in + i, c.length, stride, left, (vf32){0}) / (float)c.length;
    vf32 spread = sum_of(true, c.in + i, c.length, stride, left, mean) / (float)c.length;
    for (size_t lane = 0; lane < LANES; lane++) spread[lane] = sqrtf(spread[lane] + c.epsilon);
    const vf32 gain = term_at(c.gain, i, left) / spread, offset = term_at(c.offset, i, left);
    for (size_t at = i; at < c.length * stride; at += stride) {
      const vf32 y = vf32_fma(vf32_load_up_to(c.in + at, left) - mean, gain, offset);
      vf32_store_up_to(c.out + at, vf32_clamp(y, low, high), left);
    }
  }
}

const struct tw_norm_routines TW_ISA(norm) = {row, columns};
