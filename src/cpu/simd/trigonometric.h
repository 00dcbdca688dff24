// The circular functions and their inverses, on floats or doubles.
#pragma once

#include "cpu/simd/real.h"

// sin r, for r within ±π/2 and a little more.
TW_INLINE vreal sine_near_zero(vreal r) {
#if TW_REAL_BITS == 32
  static const real fit[] = {2.60015122e-06F, -0.000198071488F, 0.00833303388F, -0.166666582F};
#else
  static const real fit[] = {2.721032531158777e-15,  -7.642978189365007e-13,
                             1.6058939203678069e-10, -2.505210686298755e-08,
                             2.7557319211031964e-06, -0.00019841269841208614,
                             0.008333333333333193,   -0.16666666666666666};
#endif
  const vreal square = r * r;
  const vreal y = vreal_fma(vreal_polynomial(FIT(fit), square), square * r, r);
  return vreal_max(vreal_splat(-1), vreal_min(vreal_splat(1), y));
}

// Each of these finds the r within ±π/2 whose sine is sin x, or cos x, for x from 0 to a limit. It
// takes away n π, or (n − ½) π, and negates the rest if n is odd. π is in parts, to keep the digits
// of a small r.
#define DOUBLES_REDUCE_TO (FUSES ? 0x1p40 : 0x1p20)
TW_INLINE vf64 vf64_reduce_angle(vf64 x, const bool is_cosine) {
  static const double fused[] = {0x1.921fb54442d18p+1, 0x1.1a62633145c07p-53,
                                 -0x1.f1976b7ed8fbcp-109};
  static const double unfused[] = {0x1.921fb54p+1, 0x1.10b4611p-29, 0x1.4c4c6628b80dcp-58};
  const vf64 turns = x * M_1_PI, sum = (is_cosine ? turns + 0.5 : turns) + TW_WHOLE_DOUBLE;
  const vf64 n = sum - TW_WHOLE_DOUBLE - (is_cosine ? 0.5 : 0);
  TW_UNROLLED (size_t i = 0; i < 3; i++)
    x = vf64_fma(n, -(FUSES ? fused : unfused)[i] - (vf64){0}, x);
  return (vf64)((vu64)x ^ (vu64)sum << 63);
}

#if TW_REAL_BITS == 32
#define FLOATS_REDUCE_TO 0x1p18F
TW_INLINE vf32 vf32_reduce_angle(vf32 x, const bool is_cosine) {
  static const float pi[] = {0x1.921fb6p+1F, -0x1.777a5cp-24F, -0x1.ee59dap-49F};
  const vf32 inverse = vreal_splat(M_1_PI);
  const vf32 sum = is_cosine ? vf32_fma(x, inverse, vf32_splat(0.5F)) + ROUNDER
                             : vf32_fma(x, inverse, vf32_splat(ROUNDER));
  const vf32 n = sum - ROUNDER - (is_cosine ? 0.5F : 0);
  TW_UNROLLED (size_t i = 0; i < 3; i++) x = vf32_fma(n, vf32_splat(-pi[i]), x);
  return (vf32)((vu32)x ^ (vu32)sum << 31);
}
#endif

// For x that is not negative. Angles too large to reduce in doubles are left to the C library.
TW_INLINE vreal wave_by_doubles(vreal x, const bool is_cosine) {
#if TW_REAL_BITS == 32
  vf64 wide[2];
  vf32_widen(x, wide);
  const vreal r =
      vf32_narrow(vf64_reduce_angle(wide[0], is_cosine), vf64_reduce_angle(wide[1], is_cosine));
#else
  const vreal r = vf64_reduce_angle(x, is_cosine);
#endif
  const vreal y = sine_near_zero(r);
  vmask is_rare = x > (real)DOUBLES_REDUCE_TO;
  if (!FUSES && TW_REAL_BITS == 64) is_rare |= vreal_abs(r) < x * (real)0x1p-50; // π is too short.
  return vmask_any(is_rare) ? vreal_mend(y, is_rare, is_cosine ? cos : sin, x) : y;
}

TW_SHARED vreal far_wave(vreal x, bool is_cosine) {
  return is_cosine ? wave_by_doubles(x, true) : wave_by_doubles(x, false);
}

// A lane's result never depends on what the other lanes hold.
TW_INLINE vreal wave(vreal x, const bool is_cosine) {
  if (!FUSES) return far_wave(x, is_cosine);
#if TW_REAL_BITS == 32
  const vreal y = sine_near_zero(vf32_reduce_angle(x, is_cosine));
  const vmask is_far = x > FLOATS_REDUCE_TO;
  if (__builtin_expect(vmask_any(is_far), 0))
    return vreal_select(is_far, far_wave(x, is_cosine), y);
  return y;
#else
  return wave_by_doubles(x, is_cosine);
#endif
}

TW_INLINE vreal vreal_sin(vreal x) { return vreal_flip(wave(vreal_abs(x), false), x); }
TW_INLINE vreal vreal_cos(vreal x) { return wave(vreal_abs(x), true); }
TW_INLINE vreal vreal_tan(vreal x) { return vreal_sin(x) / vreal_cos(x); }

// atan t, or π/2 less that where `is_steep`, for t from 0 to 1.
TW_INLINE vreal first_quadrant(vreal t, vmask is_steep) {
#if TW_REAL_BITS == 32
  static const real fit[] = {0.00291833794F, -0.0163585413F, 0.0431966744F, -0.0755093768F,
                             0.10665413F,    -0.142109081F,  0.199937552F,  -0.333331525F};
#else
  static const real fit[] = {
      1.3159972310640395e-05, -0.00015150947003550176, 0.000828307372605292, -0.0028763585593969392,
      0.007179818332346041,   -0.013876899038289092,   0.02195960835564235,  -0.029883188019342977,
      0.03662877984216941,    -0.04218528949080839,    0.04722071768917389,  -0.0525344391384405,
      0.058805108108739575,   -0.06666401150095201,    0.07692279475969863,  -0.09090906971069058,
      0.11111111005163829,    -0.1428571428250917,     0.1999999999995025,   -0.3333333333333306};
#endif
  const vreal square = t * t, angle = vreal_fma(vreal_polynomial(FIT(fit), square), square * t, t);
  return vreal_select(is_steep, (real)M_PI_2 - angle, angle);
}

TW_INLINE vreal vreal_atan(vreal x) {
  const vreal size = vreal_abs(x);
  return vreal_flip(first_quadrant(vreal_min(1 / size, size), size > 1), x);
}

TW_SHARED vreal vreal_atan2(vreal y, vreal x) {
  const vreal rise = vreal_abs(y), run = vreal_abs(x);
  const vmask is_steep = rise > run;
  const vreal ratio = vreal_select(is_steep, run, rise) / vreal_select(is_steep, rise, run);
  // Two zeros give 0, and two infinities 1.
  const vreal t = vreal_select(rise == run, (vreal)((run > 0) & (vmask)vreal_splat(1)), ratio);
  const vreal angle = first_quadrant(t, is_steep);
  return vreal_flip(vreal_select((vmask)x < 0, (real)M_PI - angle, angle), y);
}

TW_INLINE vreal other_side(vreal x) { return vreal_sqrt((1 - x) * (1 + x)); }
TW_INLINE vreal vreal_asin(vreal x) { return vreal_atan2(x, other_side(x)); }
TW_INLINE vreal vreal_acos(vreal x) { return vreal_atan2(other_side(x), x); }
