// The steps of Fourier transforms, in doubles. A batch is interleaved: value j of transform b lies
// at j × batch + b, so vectors are full across a batch, or along one transform after a few passes.
#pragma once

#include "cpu/kernel.h"

enum {
  TW_LARGEST_RADIX = 61,
  TW_SIGNAL_SLACK = 24, // Each array has so many more values, which steps may read and overwrite.
};

typedef struct tw_signals {
  double *re, *im;
} tw_signals;

// A pass of Stockham's transform of `length`, after passes whose radices multiply to `done`.
typedef struct tw_fourier_pass {
  size_t length, done, radix, batch; // The radix is 2, 4 or odd.
  tw_signals roots;                  // exp(−2πi j / length).
} tw_fourier_pass;

// None of the first three works in place.
struct tw_spectrum_routines {
  void (*pass)(const tw_fourier_pass *pass, tw_signals from, tw_signals to);
  // Value j of each transform, times factor j.
  void (*multiply)(tw_signals from, tw_signals factors, size_t length, size_t batch, tw_signals to);
  // As tw_real_bin, for all `half` + 1 bins. The roots are those of twice `half`.
  void (*real_bins)(tw_signals from, tw_signals roots, size_t half, size_t batch, tw_signals to);
  // Between signals and floats that hold a batch's real parts, then its imaginary parts, and so on
  // for `length` values. The floats have the same slack.
  void (*widen)(const float *from, size_t length, size_t batch, tw_signals to);
  void (*narrow)(tw_signals from, size_t length, size_t batch, double gain, float *to);
  void (*magnitudes)(const float *pairs, size_t count, float *out); // Of complex numbers.
};
