#include "cpu/reduce/norm.h"

#include "cpu/simd/sum.h"

#include <math.h>

TW_INLINE vf32 term_at(tw_norm_term term, size_t at, size_t count) {
  return term.repeats ? vf32_splat(*term.values) : vf32_load_up_to(term.values + at, count);
}

static void row(const tw_norm_call *call) {
  const tw_norm_call c = *call;
  const double share = 1 / (double)c.length;
  const vf32 mean = vf32_splat(c.centred ? (float)(sum_of_row(c.in, c.length, NULL) * share) : 0);
  const float inverse = 1 / sqrtf((float)(sum_of_row(c.in, c.length, &mean) * share) + c.epsilon);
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
    vsum sum = {0}, squares = {0};
    vsum_add_column(&sum, c.in + i, c.length, stride, left, NULL);
    const vf32 mean = vsum_divided(&sum, (double)c.length);
    vsum_add_column(&squares, c.in + i, c.length, stride, left, &mean);
    const vf32 spread = vf32_sqrt(vsum_divided(&squares, (double)c.length) + c.epsilon);
    const vf32 gain = term_at(c.gain, i, left) / spread, offset = term_at(c.offset, i, left);
    for (size_t at = i; at < c.length * stride; at += stride) {
      const vf32 y = vf32_fma(vf32_load_up_to(c.in + at, left) - mean, gain, offset);
      vf32_store_up_to(c.out + at, vf32_clamp(y, low, high), left);
    }
  }
}

const struct tw_norm_routines TW_ISA(norm) = {row, columns};
