// Routines that work along the lines of a float tensor.
#pragma once

#include "cpu/kernel.h"

typedef enum tw_fold { TW_FOLD_SUM, TW_FOLD_MAX, TW_FOLD_MIN } tw_fold;

// Maxima and minima pass over NaN. No length is 0.
struct tw_lines_routines {
  // Of `rows` consecutive rows, for a positive beta.
  void (*softmax)(const float *in, size_t rows, size_t length, float beta, float *out);
  float (*fold_row)(tw_fold how, const float *in, size_t length);
  // Folds `length` rows that are `stride` apart into one of `width`, and multiplies by `scale`.
  void (*fold_columns)(tw_fold how, const float *in, size_t length, size_t stride, size_t width,
                       float scale, float *out);
  // The index of the first value that is above `bar` or unordered with it; `length` if there is
  // none.
  size_t (*first_above)(const float *in, size_t length, float bar);
  void (*magnitudes)(const float *pairs, size_t count, float *out); // Of complex numbers.
};
