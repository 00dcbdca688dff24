// One output row of a depthwise convolution, from input rows that are already padded.
//
// A row is 32-bit lanes, one for each channel of each pixel: floats, or for integers the pixel's
// value paired with its next tap's, so that one multiply does two taps.
#pragma once

#include "graph/node.h"

// The routine may compute up to this many pixels past the end, and reads the rows accordingly.
enum { TW_DEPTHWISE_OVERRUN = 3 };

typedef struct tw_depthwise_row {
  const void *const *rows;
  size_t height, taps; // Of the filter; for integers, `taps` counts pairs.
  size_t stride, step; // In pixels: from one output to the next, and from one tap to the next.
  size_t pixel_stride; // In lanes, within a row.
  const void *weights; // For each vector of channels: the biases if float, then each tap's.
  size_t width, channels;
  void *out; // Floats, or int32 sums whose pixels are whole vectors.
  size_t out_stride;
  tw_range clamp;
} tw_depthwise_row;

// Pairs each of `pixels` pixels, `from_stride` elements apart, with the one `gap` elements on.
typedef struct tw_pairing {
  const void *from;
  twite_type type; // Of 8 or 16 bits. Whole vectors are read and written.
  size_t pixels, channels, from_stride, gap;
  int32_t *to;
  size_t to_stride;
} tw_pairing;

typedef struct tw_depthwise_routines {
  void (*floats)(const tw_depthwise_row *row);
  void (*pairs)(const tw_depthwise_row *row);
  void (*pair_up)(const tw_pairing *pairing);
  // The sums for a window that is a whole image of bytes, `width` wide, with whole vectors of
  // channels.
  void (*whole)(const tw_depthwise_row *row, const void *image, size_t width, bool is_signed,
                int32_t *sums);
} tw_depthwise_routines;
