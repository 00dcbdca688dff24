// Rotary position embedding, a row at a time.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Each row has an even `length`, and so has each table's. The output is not the input.
typedef struct tw_rotary_rows {
  const float *in, *sines, *cosines;
  float *out;
  size_t rows, length, sine_stride, cosine_stride;
  bool interleaved;
} tw_rotary_rows;

struct tw_rotary_routines {
  void (*turn)(const tw_rotary_rows *rows);
};
