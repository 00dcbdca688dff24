// Routines that work along the lines of a float tensor.
#pragma once

#include "cpu/kernel.h"

// Maxima and minima pass over NaN. No length is 0.
struct tw_lines_routines {
  // Of `rows` consecutive rows, for a positive beta.
  void (*softmax)(const float *in, size_t rows, size_t length, float beta, float *out);
  double (*sum_row)(const float *in, size_t length);
  float (*extreme_of_row)(bool is_max, const float *in, size_t length);
  // These reduce `length` rows that are `stride` apart to one row of `width`.
  void (*sum_columns)(const float *in, size_t length, size_t stride, size_t width, double divisor,
                      float *out);
  void (*extreme_of_columns)(bool is_max, const float *in, size_t length, size_t stride,
                             size_t width, float *out);
  // The index of the first value that is above `bar` or unordered with it; `length` if there is
  // none.
  size_t (*first_above)(const float *in, size_t length, float bar);
  void (*magnitudes)(const float *pairs, size_t count, float *out); // Of complex numbers.
};
