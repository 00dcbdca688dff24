// A convolution's windows as the rows of a matrix product. Nothing is copied but what overhangs the
// image: each row is a list of pointers to runs of pixels.
#pragma once

#include "cpu/conv/geometry.h"
#include "cpu/gemm/gemm.h"

// What holds for all the passes of a step.
typedef struct tw_windows {
  size_t pixel_bytes, tap_bytes; // From one pixel to the next, and of one group's channels.
  bool joins_taps; // A row of the window is read as one run, and copied if it overhangs the image.
  size_t strip_bytes;        // The room for a padded copy of a narrow image's lines, or 0.
  size_t edges_at, strip_at; // In the finder's scratch, which begins with a run of padding.
  unsigned element_shift;    // From bytes to elements.
} tw_windows;

typedef struct tw_conv_pass {
  tw_gemm_pass gemm;
  const tw_windows *windows;
  tw_conv_geometry geometry;
  int32_t padding; // The data's real zero.
} tw_conv_pass;

// Chooses the blocks and lays out the scratch, for passes of at most `rows` and at most the
// window of `g`. The two sizes in `w` must be set.
tw_gemm_blocks tw_plan_windows(tw_windows *w, const tw_conv_geometry *g, twite_type type,
                               const tw_matrix *matrix, size_t rows);

// The `find_rows` of a tw_conv_pass.
void tw_find_windows(const tw_gemm_pass *gemm, size_t first, tw_rows *rows, const void **table,
                     unsigned char *scratch);
