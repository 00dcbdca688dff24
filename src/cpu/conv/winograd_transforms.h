// The transforms of Winograd's convolution F(m×m, 3×3), for m of 2 or 4. A patch is m + 2 pixels
// square, and each of its places is a plane of its own, `plane` elements from the last.
#pragma once

#include "cpu/gemm/microkernel.h"

// The points for floats and m = 4. Nearly reciprocal, which loses far less precision than 1 and 2.
#define TW_WINOGRAD_A 0.625F
#define TW_WINOGRAD_B 1.5F

typedef struct tw_winograd_patch {
  size_t size; // m
  size_t channels, plane;
  void *planes; // Whole vectors are read and written.
} tw_winograd_patch;

typedef struct tw_winograd_routines {
  // `filter` has nine taps, `tap_stride` apart, of `channels` each; that is whole vectors.
  void (*from_filter)(const tw_winograd_patch *patch, const float *filter, size_t tap_stride);
  // `pixels` has one for each place.
  void (*from_data)(const tw_winograd_patch *patch, const void *const *pixels);
  // Writes the first `height` × `width` outputs, whose rows are `row_stride` apart. The transforms
  // mix a patch's pixels, so an output can be lost in the rounding of far larger neighbours, or to
  // their NaN. The result has bit 4y + x set for each output that is.
  unsigned (*to_output)(const tw_winograd_patch *patch, const float *bias, tw_range clamp,
                        float *out, size_t row_stride, size_t height, size_t width);
  // Convolves one pixel directly, for the `channels` of one packed panel of the transformed filter.
  // A `size` of 1 stands for a plain filter, whose planes are its taps.
  // `taps` has the nine pixels of its window, or null for padding.
  void (*convolve)(const tw_winograd_patch *panel, const float *const *taps, size_t ins,
                   const float *bias, tw_range clamp, float *out);
} tw_winograd_routines;

// The same in whole numbers, which is exact: 16-bit data and filters, and 32-bit products.
typedef struct tw_winograd_i8_routines {
  // `filter` is a packed panel of bytes, from each of which `zero` is taken.
  void (*from_filter)(const tw_winograd_patch *patch, const int8_t *filter, int32_t zero);
  void (*from_data)(const tw_winograd_patch *patch, const void *const *pixels, bool is_signed);
  void (*multiply)(const tw_gemm_i8 *gemm);
  // Writes all m × m sums in whole vectors, `channels` apart in rows that are `row_stride` apart.
  void (*to_sums)(const tw_winograd_patch *patch, int32_t *sums, size_t row_stride);
} tw_winograd_i8_routines;

// The transforms leave a sum multiplied by 4 for m = 2, and by 9 × 64 for m = 4. An odd factor can
// be undone whatever has wrapped, but the others cost the sum its highest bits.
static inline int tw_winograd_lost_bits(size_t size) { return size == 2 ? 2 : 6; }
