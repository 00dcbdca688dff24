// Transcendental functions in fixed point. Each rounds at the same places as TensorFlow Lite's, so
// none may be made more accurate. "Qn" has n bits before the point, besides the sign.
#pragma once

#include "ops/fixed_point.h"

// Those that take a `width` work in words of 16 or of 32 bits.
#define TW_FIXED static inline __attribute__((always_inline)) int32_t

TW_FIXED tw_fixed_max(int width) { return INT32_MAX >> (32 - width); }

// The operands must not both be the lowest word.
TW_FIXED tw_fixed_mul(int width, int32_t a, int32_t b) {
  return width == 16 ? (a * b + (1 << 14)) >> 15 : tw_mul_q31(a, b);
}

TW_FIXED tw_fixed_shift_left(int width, int32_t x, int shift) {
  const int32_t max = tw_fixed_max(width), limit = max >> shift;
  const int32_t shifted = (int32_t)((uint32_t)x << shift), raised = x < -limit ? -max - 1 : shifted;
  return x > limit ? max : raised;
}

TW_FIXED tw_fixed_shift_right(int width, int32_t x, int shift) {
  return width == 16 ? (x + (1 << (shift - 1)) - (x < 0)) >> shift : tw_round_shift(x, shift);
}

// A constant that is given for 32 bits.
TW_FIXED tw_fixed_constant(int width, int32_t x) { return tw_round_shift(x, 32 - width); }

// exp(x) in Q0 for x ≤ 0 in Q`whole`, which is at most 7. A series about −1/8 covers the part above
// a multiple of a quarter, and each bit of that multiple is a known factor.
TW_FIXED tw_fixed_exp(int width, int32_t x, int whole) {
  static const int32_t exp_of_bit[] = {1672461947, 1302514674, 790015084, 290630308,
                                       39332535,   720401,     242}; // exp(−1/4), exp(−1/2), …
  const int32_t quarter = 1 << (width - 3 - whole), part = (x & (quarter - 1)) - quarter;
  const int32_t t = part * (1 << whole) + (1 << (width - 4)), t2 = tw_fixed_mul(width, t, t);
  const int32_t t3_t4 =
      tw_fixed_mul(width, t2, t) + tw_fixed_shift_right(width, tw_fixed_mul(width, t2, t2), 2);
  const int32_t third = tw_fixed_constant(width, 715827883);
  const int32_t series = t + tw_fixed_shift_right(width, tw_fixed_mul(width, t3_t4, third) + t2, 1);
  const int32_t centre = tw_fixed_constant(width, 1895147668), max = tw_fixed_max(width);
  const int32_t rise = tw_fixed_mul(width, centre, series), quarters = part - x;
  int32_t y = centre + (rise > max - centre ? max - centre : rise);
#pragma GCC unroll 7
  for (int bit = 0; bit < 7; bit++) {
    const int32_t smaller = tw_fixed_mul(width, y, tw_fixed_constant(width, exp_of_bit[bit]));
    y = bit < whole + 2 && quarters & quarter << bit ? smaller : y;
  }
  if (whole > 5) y = x < -(1 << (width + 4 - whole)) ? 0 : y;
  return x == 0 ? max : y;
}

// 2 / (1 + x) in Q2 for x ≥ 0 in Q0: three of Newton's steps from the line 48/17 − 32/17 d.
TW_FIXED tw_fixed_two_over_one_plus(int width, int32_t x) {
  const int32_t half = (x >> 1) + (1 << (width - 2)), one = 1 << (width - 3);
  int32_t y = tw_fixed_constant(width, 1515870810) +
              tw_fixed_mul(width, half, tw_fixed_constant(width, -1010580540));
#pragma GCC unroll 3
  for (int step = 0; step < 3; step++)
    y += 4 * tw_fixed_mul(width, y, one - tw_fixed_mul(width, half, y));
  return y;
}

TW_FIXED tw_fixed_one_over_one_plus(int width, int32_t x) {
  return tw_fixed_shift_left(width, tw_fixed_two_over_one_plus(width, x), 1);
}

// The gates of integer LSTMs: 16 bits in, with 3 or with `whole` (up to 6) before the point; Q0
// out.
TW_FIXED tw_fixed_logistic(int32_t x) {
  const int32_t y = tw_fixed_one_over_one_plus(16, tw_fixed_exp(16, x < 0 ? x : -x, 3));
  const int32_t mirrored = x < 0 ? INT16_MAX - y : y;
  return x == 0 ? 1 << 14 : mirrored;
}

TW_FIXED tw_fixed_tanh(int32_t x, int whole) {
  const int32_t ratio = tw_fixed_two_over_one_plus(16, tw_fixed_exp(16, x < 0 ? x : -x, whole + 1));
  const int32_t y = tw_fixed_shift_left(16, ratio - (1 << 13), 2), mirrored = x < 0 ? -y : y;
  return x == 0 ? 0 : mirrored;
}

// For x > 0 with `fraction` bits after the point. The shift is at most 0 if x is at least 1.
tw_factor tw_fixed_reciprocal(uint64_t x, int fraction);
tw_factor tw_fixed_rsqrt(int32_t x); // Of a whole number; those below 1 count as 1.
int32_t tw_fixed_log(int32_t x);     // From Q12, at least 1, to Q5.

// x × factor × 2^shift, for any shift.
int32_t tw_rescale_shifted(int32_t x, tw_factor factor, int shift);

// A function of an int16, as 512 straight pieces.
typedef struct tw_curve {
  int16_t knots[513];
} tw_curve;

// A knot, in stored units, from the function's value there, and the function's and the chord's half
// a piece on. It moves by half of the gap between those two.
int16_t tw_curve_knot(double here, double halfway, double chord_halfway);

static inline int32_t tw_curve_at(const tw_curve *curve, int32_t x) {
  const int16_t *knot = curve->knots + 256 + (x >> 7);
  return (int16_t)(knot[0] + (((int16_t)(knot[1] - knot[0]) * (x & 127) + 64) >> 7));
}
