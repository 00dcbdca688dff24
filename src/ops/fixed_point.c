#include "ops/fixed_point.h"

#include <math.h>
#include <string.h>

tw_factor tw_factor_of(double real) {
  if (isnan(real)) return (tw_factor){0, 0};
  if (fabs(real) >= 0x1p30 - 1) return (tw_factor){real < 0 ? -INT32_MAX : INT32_MAX, 30};
  // As round(frexp(real, &shift) * 2^31), but without calls: this is done for every channel.
  uint64_t bits;
  memcpy(&bits, &real, sizeof bits);
  int shift = (int)(bits >> 52 & 0x7FF) - 1022;
  int64_t multiplier = (int64_t)((bits << 11 | UINT64_C(1) << 63) >> 32) + 1;
  multiplier = real < 0 ? -(multiplier / 2) : multiplier / 2;
  if (multiplier > INT32_MAX) {
    multiplier /= 2;
    shift++;
  }
  return shift < -31 ? (tw_factor){0, 0} : (tw_factor){(int32_t)multiplier, shift};
}

static int32_t quantize_bound(const tw_tensor *output, float bound) {
  const double stored = (double)roundf(bound / tw_scale(output)) + tw_zero_point(output);
  const double low = fmax((double)tw_type_min(output->type), INT32_MIN);
  const double high = fmin((double)tw_type_max(output->type), INT32_MAX);
  return (int32_t)fmin(fmax(stored, low), high);
}

tw_int_range tw_quantized_range(const tw_tensor *output, tw_range clamp) {
  return (tw_int_range){quantize_bound(output, clamp.low), quantize_bound(output, clamp.high)};
}
