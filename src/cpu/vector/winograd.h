// The transforms of Winograd's convolution F(m×m, 3×3), for m of 2 or 4. A patch is m + 2 pixels
// square, and each of its places is a plane of its own, `plane` floats from the last.
#pragma once

#include "graph/node.h"

typedef struct tw_winograd_patch {
  size_t size; // m
  size_t channels, plane;
  float *planes; // Whole vectors are read and written.
} tw_winograd_patch;

typedef struct tw_winograd_routines {
  // `filter` has nine taps, `tap_stride` apart, of `channels` each; that is whole vectors.
  void (*from_filter)(const tw_winograd_patch *patch, const float *filter, size_t tap_stride);
  // `pixels` has one for each place.
  void (*from_data)(const tw_winograd_patch *patch, const float *const *pixels);
  // Writes the first `height` × `width` outputs, whose rows are `row_stride` apart.
  void (*to_output)(const tw_winograd_patch *patch, const float *bias, tw_range clamp, float *out,
                    size_t row_stride, size_t height, size_t width);
} tw_winograd_routines;
