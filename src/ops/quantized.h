// Moving single values between a tensor's stored form and real numbers.
#pragma once

#include "ops/fixed_point.h"

#include <math.h>

// Whether its arithmetic is the quantised kind. Wider integers ignore any scale that they carry.
static inline bool tw_is_scaled(const tw_tensor *tensor) {
  return tw_type_in(tensor->type, TW_QUANTIZABLE) && tw_is_quantized(tensor);
}

static inline bool tw_is_float(const tw_tensor *t) { return tw_type_in(t->type, TW_FLOATS); }

static inline int64_t tw_saturate(int64_t x, twite_type type) {
  return tw_clamp(x, tw_type_min(type), tw_type_max(type));
}

// A float that has been rounded already, held to where integer types of up to 32 bits saturate.
static inline int64_t tw_whole(double x) {
  return isnan(x) ? 0 : (int64_t)(x < -0x1p40 ? -0x1p40 : x > 0x1p40 ? 0x1p40 : x);
}

// Of a tensor whose type tw_is_scaled allows: the stored value less the zero point, and back.
static inline int32_t tw_steps_at(const tw_tensor *tensor, size_t index) {
  return (int32_t)tw_int_at(tensor, index) - tw_zero_point(tensor);
}

static inline void tw_set_steps(const tw_tensor *tensor, size_t index, int64_t steps) {
  tw_set_int(tensor, index, tw_saturate(steps + tw_zero_point(tensor), tensor->type));
}

// The real value, whether the tensor is scaled or not.
static inline double tw_real_at(const tw_tensor *tensor, size_t index) {
  if (!tw_is_scaled(tensor)) return tw_float_at(tensor, index);
  return tw_scale(tensor) * (float)tw_steps_at(tensor, index);
}

static inline void tw_set_real(const tw_tensor *tensor, size_t index, double value) {
  if (tw_is_scaled(tensor))
    tw_set_steps(tensor, index, tw_whole(round(value / tw_scale(tensor))));
  else
    tw_set_float(tensor, index, value);
}

// tw_clamp_float for a double.
static inline double tw_clamp_real(double x, tw_range clamp) {
  const double raised = x < clamp.low ? clamp.low : x;
  return raised > clamp.high ? clamp.high : raised;
}

// The same for an integer that has no scale.
static inline int64_t tw_clamp_whole(int64_t x, tw_range clamp) {
  if ((double)x < clamp.low) x = clamp.low >= 0x1p63F ? INT64_MAX : (int64_t)clamp.low;
  if ((double)x > clamp.high) x = clamp.high <= -0x1p63F ? INT64_MIN : (int64_t)clamp.high;
  return x;
}
