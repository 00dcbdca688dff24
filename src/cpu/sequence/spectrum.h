// Fourier transforms of many real rows at once, one in each lane.
#pragma once

#include "cpu/kernel.h"

struct tw_spectrum_routines {
  // Rows of `given` floats, cropped or padded to `length`, become `length` / 2 + 1 complex bins.
  // The twiddles are tw_rfft2d_twiddles's, and `work` has a vector for each of `length`.
  void (*rows)(const float *in, size_t rows, size_t given, size_t length, const double *twiddles,
               void *work, float *out);
  void (*magnitudes)(const float *pairs, size_t count, float *out); // Of complex numbers.
};
