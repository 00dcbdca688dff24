#include "cpu/reduce/double_lines.h"

#define TW_REAL_BITS 64
#include "cpu/simd/exponential.h"

// Lanes past the `count` that are left hold `rest`.
TW_INLINE vf64 load(const double *from, size_t count, double rest) {
  if (count >= REAL_LANES) return (vf64)vf32_load(from);
  return vreal_select((vmask)(vi32_lane_numbers() < (int32_t)(2 * count)),
                      (vf64)vf32_load_part((const float *)from, 2 * count), vreal_splat(rest));
}

TW_INLINE void store(double *to, vf64 x, size_t count) {
  vf32_store_up_to((float *)to, (vf32)x, count < REAL_LANES ? 2 * count : LANES);
}

TW_INLINE double across(vf64 x) {
  double total = 0;
  TW_UNROLLED (size_t i = 0; i < REAL_LANES; i += 2) total += x[i] + x[i + 1];
  return total;
}

static void softmax(const double *in, size_t length, double beta, bool is_log, double *out) {
  vf64 maxima = vreal_splat(-INFINITY), small = {0}, ones = {0};
  for (size_t i = 0; i < length; i += REAL_LANES)
    maxima = vf64_max(maxima, load(in + i, length - i, -INFINITY) * beta);
  double max = maxima[0]; // A NaN may be lost here, but it spoils its line all the same.
  TW_UNROLLED (size_t i = 1; i < REAL_LANES; i++) max = maxima[i] > max ? maxima[i] : max;
  // The terms of 1 are kept apart, so that they swallow no small ones.
  for (size_t i = 0; i < length; i += REAL_LANES) {
    const vf64 exponent = load(in + i, length - i, -INFINITY) * beta - max;
    const vf64 term = vreal_exp(exponent);
    const vmask is_one = (vmask)(term == 1);
    small += (vf64)((vmask)term & ~is_one);
    ones += (vf64)((vmask)term & is_one);
    store(out + i, is_log ? exponent : term, length - i);
  }
  const double excess = across(ones) - 1 + across(small);
  const double by = is_log ? log1p(excess) : 1 / (1 + excess);
  for (size_t i = 0; i < length; i += REAL_LANES) {
    const vf64 x = load(out + i, length - i, 0);
    store(out + i, is_log ? x - by : x * by, length - i);
  }
}

static double sum(const double *in, size_t length, double centre, int power) {
  vf64 total = {0};
  for (size_t i = 0; i < length; i += REAL_LANES) {
    const vf64 x = load(in + i, length - i, centre) - centre;
    total += power == 2 ? x * x : power ? vreal_abs(x) : x;
  }
  return across(total);
}

TW_INLINE vf64 term_at(tw_double_term term, size_t at, size_t count) {
  return term.repeats ? vreal_splat(*term.values) : load(term.values + at, count, 0);
}

static void scale(const double *in, size_t length, double centre, double size, tw_double_term gain,
                  tw_double_term offset, double *out) {
  for (size_t i = 0; i < length; i += REAL_LANES) {
    const size_t left = length - i;
    const vf64 x = (load(in + i, left, 0) - centre) / size;
    store(out + i, x * term_at(gain, i, left) + term_at(offset, i, left), left);
  }
}

const struct tw_double_lines_routines TW_ISA(double_lines) = {softmax, sum, scale};
