// Dynamic-range operators quantise their float activations to int8 as they run, a row at a time.
#pragma once

#include "graph/node.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct tw_row_quant {
  float scale, inverse;
  int32_t zero_point, low; // Values are clamped to low…127.
  bool divides;            // By the scale, with ties to even. Otherwise the inverse multiplies.
} tw_row_quant;

// From the least value to the most, with zero among them.
tw_range tw_row_range(const float *row, size_t count, size_t stride);
// Spreads the range over all 256 values, in float arithmetic.
tw_row_quant tw_row_quant_to_fit(tw_range range);

// For a row whose values lie between `least` and `most`. Symmetric rows have a zero point of 0.
tw_row_quant tw_row_quant_between(float least, float most, bool asymmetric);
tw_row_quant tw_row_quant_of(const float *row, size_t count, size_t stride, bool asymmetric);
int32_t tw_row_quantize(const tw_row_quant *quant, float value);
