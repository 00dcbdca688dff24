// The transforms of Winograd's convolution F(4, r) along one axis, for r of 3, 4 or 5. A patch is
// r + 3 pixels, and each of its places is a plane of its own.
#pragma once

#include "graph/node.h"

enum { TW_LINE_OUTPUTS = 4, TW_LINE_MOST_PLACES = 8 };

typedef struct tw_line_patch {
  size_t places, channels;
  float *planes; // Whole vectors are read and written.
  size_t plane;  // The elements from one place to the next.
} tw_line_patch;

// A patch's outputs: clamp(result + bias + addend). The bias and the addend are optional, and the
// addend, which is laid out like `out`, may be that.
typedef struct tw_line_results {
  float *out;
  const float *bias, *addend;
  size_t count, stride;
  tw_range clamp;
} tw_line_results;

// Some columns of a transformed filter. In each plane they have a row of whole vectors for each
// segment and input channel.
typedef struct tw_line_panel {
  tw_line_patch patch;
  size_t ins, taps;
} tw_line_panel;

// A longer filter is cut into segments that begin four taps apart, so that the data's patches serve
// them all. The last has up to r taps.
static inline size_t tw_line_segments(size_t places, size_t taps) {
  const size_t last = places + 1 - TW_LINE_OUTPUTS;
  return taps <= last ? 1 : 1 + (taps - last + TW_LINE_OUTPUTS - 1) / TW_LINE_OUTPUTS;
}

typedef struct tw_line_routines {
  // `filter` has such a row for each tap and input channel.
  void (*from_filter)(const tw_line_panel *panel, const float *filter);
  // `pixels` has one for each place.
  void (*from_data)(const tw_line_patch *patch, const float *const *pixels);
  // The transforms mix a patch's pixels, so an output can be lost in the rounding of far larger
  // neighbours, or to their NaN. Those are not written, and the result has a bit for each.
  unsigned (*to_output)(const tw_line_patch *patch, const tw_line_results *results);
  // Convolves one pixel directly. `pixels` has one for each tap, or null for padding.
  void (*convolve)(const tw_line_panel *panel, const float *const *pixels,
                   const tw_line_results *result);
} tw_line_routines;
