// Output rows of an 8-bit depthwise convolution of 3×3 or 5×5 taps, from input rows as they lie.
//
// Each lane is a channel, and holds a stack of that channel's values from neighbouring rows: four
// bytes for a dot product, and otherwise two of 16 bits. One multiply then does several taps of a
// column of the filter. At a stride of 1, the same stacks serve two output rows.
#pragma once

#include "cpu/gemm/requantize.h"

enum { TW_MOST_STACKED_ROWS = 6 };

typedef struct tw_stacked_rows {
  size_t size, stride; // Of the filter, along both axes. The stride is 1 or 2.
  bool is_signed;
  bool has_halves; // Each weight is the sum of two bytes, as one would not hold it.
  // For each vector of channels, each stack of rows, each column and each half.
  const void *weights;
  size_t channels;
  // The rows under the windows. A vector's lanes can be read from any channel on.
  const unsigned char *rows[TW_MOST_STACKED_ROWS];
  size_t pixel_bytes; // From one pixel to the next, of the input and of the output.
  ptrdiff_t first;    // The pixel at which the first window begins.
  size_t in_width, width;
  int32_t padding; // The stored value of the pixels beyond either end.
  // The second is for a stride of 1. If only one row is wanted, it is the same as the first.
  unsigned char *out[2];
} tw_stacked_rows;

typedef struct tw_depthwise_stacks_routines {
  size_t height; // The rows in a stack; 0 if this set has no such routine.
  size_t fewest_channels;
  int32_t signed_offset, unsigned_offset; // What is added to a byte of each type as it is loaded.
  void (*multiply)(const tw_stacked_rows *rows, const tw_requantize *how); // With no row totals.
} tw_depthwise_stacks_routines;
