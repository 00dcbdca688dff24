// TensorFlow's bilinear resizing of bytes: input rows are stretched to the output's width, and then
// blended in pairs.
#pragma once

#include "ops/spatial/resize.h"

typedef struct tw_resize_row {
  const tw_resize_tap *taps; // For each output column.
  const float *weights;      // For uint8: each output element's weight across.
  size_t columns, channels;
} tw_resize_row;

typedef struct tw_resize_pair {
  // A stretched row has up to 4 bytes for each output element.
  void (*stretch)(const tw_resize_row *row, const void *from, void *stretched);
  void (*blend)(const tw_resize_row *row, const void *low, const void *high, tw_resize_tap y,
                void *to);
} tw_resize_pair;

struct tw_resize_bytes_routines {
  tw_resize_pair i8, u8;
};
