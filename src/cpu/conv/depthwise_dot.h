// One output row of an 8-bit depthwise convolution, for the sets with a dot product.
//
// Its input rows stay bytes, in planes of TW_PLANE_CHANNELS channels, so that a vector holds those
// channels of neighbouring pixels. Four taps' vectors are interleaved for each multiply, and the
// narrowing at the end undoes the order that this leaves.
#pragma once

#include "cpu/gemm/requantize.h"

// The routine reads up to TW_DOT_OVERRUN pixels past a row's last window.
enum { TW_PLANE_CHANNELS = 16, TW_DOT_TAPS = 4, TW_DOT_OVERRUN = 7 };

// Copies `pixels` pixels, `from_stride` bytes apart, into the planes, as operands. It reads whole
// planes' worth of channels.
typedef struct tw_planing {
  const void *from;
  bool is_signed;
  size_t pixels, channels, from_stride;
  void *to;
  size_t plane_bytes;
} tw_planing;

typedef struct tw_dot_row {
  const void *const *taps; // Where each begins in the first plane, padded to whole groups.
  size_t tap_count, plane_bytes;
  // For each plane and each TW_DOT_TAPS taps, each channel's weights for them. Spare ones are 0.
  const int8_t *weights;
  size_t width, channels;
  void *out;
} tw_dot_row;

typedef struct tw_depthwise_dot_routines {
  int32_t signed_offset, unsigned_offset; // What `to_planes` adds to a byte of each type.
  void (*to_planes)(const tw_planing *planing);
  void (*multiply)(const tw_dot_row *row, const tw_requantize *how); // With no row totals.
} tw_depthwise_dot_routines;

// A last tap on its own is not interleaved, and wants channel c's weight in byte c / 4.
static inline bool tw_dot_tap_is_alone(size_t tap, size_t tap_count) {
  return tap + 1 == tap_count && tap % TW_DOT_TAPS == 0;
}
