#include "ops/fixed_math.h"

#include <math.h>

enum { TW_ROOT_HALF = 1518500250 }; // √½ in Q0.

tw_factor tw_fixed_reciprocal(uint64_t x, int fraction) {
  const int zeros = __builtin_clzll(x);
  const int32_t after_first_bit = (int32_t)(x << zeros >> 32 & INT32_MAX);
  return (tw_factor){tw_fixed_one_over_one_plus(32, after_first_bit), fraction + zeros - 63};
}

tw_factor tw_fixed_rsqrt(int32_t x) {
  if (x <= 1) return (tw_factor){INT32_MAX, 0};
  // Powers of four bring x between 2^27 and 2^29, where five of Newton's steps in Q3 do.
  int shift = -11;
  for (; x >= 1 << 29; x /= 4) shift--;
  for (; x < 1 << 27; x *= 4) shift++;
  const int32_t half = tw_round_shift(x >> 1, 1);
  int32_t y = 1 << 28;
  for (int step = 0; step < 5; step++) {
    const int32_t cube = tw_fixed_shift_left(32, tw_mul_q31(tw_mul_q31(y, y), y), 6);
    y = tw_fixed_shift_left(32, tw_mul_q31(3 << 27, y) - tw_mul_q31(half, cube), 3);
  }
  y = tw_mul_q31(y, TW_ROOT_HALF);
  return shift > 0 ? (tw_factor){y << shift, 0} : (tw_factor){y, shift};
}

// x is r × 2^power, with r near 2^−¼ and the power an odd number of quarters; a rational function
// gives the logarithm of r × 2^¼. Sums are in Q6.
int32_t tw_fixed_log(int32_t x) {
  enum { LOG_2 = 1488522236, CENTRE = 1805811301, ONE = 1 << 25 };
  const int zeros = __builtin_clz((uint32_t)x);
  const int lowered_zeros = __builtin_clz((uint32_t)tw_mul_q31(x, TW_ROOT_HALF));
  const int32_t r_above = tw_fixed_shift_left(32, tw_mul_q31(x << (zeros - 1), TW_ROOT_HALF), 1);
  const int32_t r_below = tw_fixed_shift_left(32, x, lowered_zeros - 1);
  const int32_t power_above = (12 - zeros) * ONE + ONE / 4;
  const int32_t power_below = (13 - lowered_zeros) * ONE - ONE / 4;
  const int32_t r = r_above < r_below ? r_above : r_below;
  const int32_t power = power_above > power_below ? power_above : power_below;

  const int32_t mean = (int32_t)(((int64_t)r + CENTRE + 1) / 2);
  const int32_t gap = 2 * (r - CENTRE), gap2 = tw_mul_q31(gap, gap);
  const int32_t top = tw_mul_q31(gap, r) + tw_mul_q31(tw_mul_q31(gap, gap2), 117049297);
  const int32_t bottom =
      tw_mul_q31(mean, 1057819769 + gap + tw_mul_q31(127690142, gap2)) + tw_mul_q31(638450708, gap);
  const int32_t ratio = tw_mul_q31(tw_round_shift(top, 6), tw_fixed_one_over_one_plus(32, bottom));
  return tw_fixed_shift_left(32, tw_mul_q31(power, LOG_2) + ratio, 1);
}

int32_t tw_rescale_shifted(int32_t x, tw_factor factor, int shift) {
  const int total = (int)tw_clamp((int64_t)factor.shift + shift, -62, 31);
  const int32_t raised = total > 0 ? tw_fixed_shift_left(32, x, total) : x;
  return tw_round_shift(tw_mul_q31(raised, factor.multiplier), total > 0 ? 0 : -total);
}

int16_t tw_curve_knot(double here, double halfway, double chord_halfway) {
  const double error = round(chord_halfway) - round(halfway);
  const double knot = round(here) - (isfinite(error) ? round(error / 2) : 0);
  return (int16_t)fmin(fmax(knot, INT16_MIN), INT16_MAX);
}
