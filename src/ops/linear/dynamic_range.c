#include "ops/linear/dynamic_range.h"

#include <math.h>

tw_row_quant tw_row_quant_between(float least, float most, bool asymmetric) {
  const double low = fminf(least, 0), high = fmaxf(most, 0);
  if (low == high)
    return (tw_row_quant){.scale = 1, .inverse = 1, .zero_point = 0, .low = INT8_MIN};
  if (!asymmetric) {
    const float reach = (float)fmax(-low, high);
    return (tw_row_quant){
        .scale = reach / INT8_MAX, .inverse = INT8_MAX / reach, .zero_point = 0, .low = -INT8_MAX};
  }
  // The zero point is taken from the end that is nearer zero, where it is the more precise.
  const double scale = (high - low) / UINT8_MAX, below = -low / scale, above = high / scale;
  const double zero = 128 + below < 127 + above ? INT8_MIN + below : INT8_MAX - above;
  return (tw_row_quant){.scale = (float)scale,
                        .inverse = 1 / (float)scale,
                        .zero_point = (int32_t)round(fmin(fmax(zero, INT8_MIN), INT8_MAX)),
                        .low = INT8_MIN};
}

tw_row_quant tw_row_quant_to_fit(tw_range range) {
  const float step = (range.high - range.low) / UINT8_MAX, scale = step > 0 ? step : 1;
  const float zero = nearbyintf(fminf(-range.low / scale, UINT8_MAX));
  return (tw_row_quant){.scale = scale,
                        .inverse = 1 / scale,
                        .zero_point = (int32_t)zero + INT8_MIN,
                        .low = INT8_MIN,
                        .divides = true};
}

tw_range tw_row_range(const float *row, size_t count, size_t stride) {
  float least = 0, most = 0;
  for (size_t i = 0; i < count; i++) {
    const float value = row[i * stride];
    least = value < least ? value : least;
    most = value > most ? value : most;
  }
  return (tw_range){least, most};
}

tw_row_quant tw_row_quant_of(const float *row, size_t count, size_t stride, bool asymmetric) {
  const tw_range range = tw_row_range(row, count, stride);
  return tw_row_quant_between(range.low, range.high, asymmetric);
}

int32_t tw_row_quantize(const tw_row_quant *quant, float value) {
  const float stored = quant->divides ? (float)quant->zero_point + nearbyintf(value / quant->scale)
                                      : roundf((float)quant->zero_point + value * quant->inverse);
  return (int32_t)fminf(fmaxf(stored, (float)quant->low), INT8_MAX);
}
