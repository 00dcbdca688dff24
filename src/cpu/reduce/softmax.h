// Softmax and its logarithm on float32.
#pragma once

#include "cpu/kernel.h"

typedef struct tw_softmax_call {
  size_t length;
  float beta; // Positive.
  bool is_log;
} tw_softmax_call;

enum { TW_SOFTMAX_COLUMNS = 256 }; // The widest strip.

// The output may be the input.
struct tw_softmax_routines {
  // Consecutive rows, of at least a vector each.
  void (*rows)(const tw_softmax_call *call, const float *in, size_t rows, float *out);
  // `tile` has room for the strip, with each row rounded up to whole vectors.
  void (*columns)(const tw_softmax_call *call, const float *in, size_t stride, size_t width,
                  float *tile, float *out);
};
