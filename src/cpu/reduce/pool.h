// One window of a pool, over all channels.
#pragma once

#include "ops/fixed_point.h"

// A mean's division is exact for windows of up to this many bytes, or 16-bit values.
enum { TW_POOL_MAX_BYTES = 65535, TW_POOL_MAX_WORDS = 255 };

// Strides are in elements, and the window is not empty.
typedef struct tw_pool_window {
  twite_type type; // f32, i8, u8, or for sums and means i16.
  const void *first;
  size_t height, width, row_stride, tap_stride, channels;
  size_t divisor;
  tw_range clamp;
  tw_int_range range;
  int32_t rounding_offset; // Added to each integer for the mean's rounding, and then taken off.
} tw_pool_window;

typedef struct tw_pool_routines {
  void (*max)(const tw_pool_window *window, void *out);
  void (*mean)(const tw_pool_window *window, void *out);
} tw_pool_routines;
