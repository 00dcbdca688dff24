// One packed matrix over a range of an image's output pixels. A matrix product is a 1×1
// convolution of an image with one row.
#pragma once

#include "cpu/gemm/weights.h"
#include "cpu/tail.h"
#include "ops/window.h"

// Where each piece of one thread's scratch lies.
typedef struct tw_gemm_scratch {
  bool is_lone;    // There is one row in all, however the work is shared.
  bool is_plain;   // Each row is the pixel at its own place, so there is nothing to look for.
  bool joins_taps; // A row of the window is read as one run, and copied if it overhangs the image.
  size_t strip_bytes; // The room for a padded copy of a narrow image's lines, or 0.
  size_t padding, edges, strip, panel, operands, sums, totals, marks, outliers, bytes;
} tw_gemm_scratch;

typedef struct tw_gemm_pass {
  const tw_gemm_part *part;
  const tw_gemm_scratch *layout;
  tw_span y, x;
  // The data, at the group's first channel. Its pixels are `pixel_bytes` apart, and `limit` is the
  // end of the memory that holds it.
  const unsigned char *image, *limit;
  size_t pixel_bytes, tap_bytes;
  twite_type type;   // As the tiles read it: f32, i8, u8 or i16.
  int32_t padding;   // The data's real zero.
  size_t high_plane; // For split data, the bytes from a low half to its high half; otherwise 0.
  const tw_row_quant *quants;
  size_t quant_step; // 1 if each pixel has its own.

  // In the output tensor, the group's first channel of pixel 0 is element `out_index`, and pixels
  // are `out_stride` elements apart.
  size_t out_index, out_stride, out_size;
  // Where they are written, which for a band is not that tensor: pixel `out_pixel` goes to `out`,
  // and the next `out_step` elements on.
  unsigned char *out;
  size_t out_pixel, out_step;
  const float *addend; // Laid out like `out`. Optional.
  tw_range clamp;
  tw_tail tail;
} tw_gemm_pass;

typedef struct tw_gemm_range {
  size_t first_pixel, end_pixel, first_column, end_column; // Columns start at a panel.
} tw_gemm_range;

// For passes of at most `pixels`, with this pass's data and at most its window and `matrix`.
tw_gemm_scratch tw_gemm_scratch_for(const tw_gemm_pass *pass, const tw_matrix *matrix,
                                    size_t pixels);
void tw_gemm_run(const tw_gemm_pass *pass, const tw_gemm_range *range, unsigned char *scratch);

// A pass that is one row of bytes has a shorter way, which tiny models notice.
bool tw_gemm_is_row(const tw_gemm_pass *pass, const tw_gemm_part *part);
void tw_gemm_run_row(const tw_gemm_pass *pass, const tw_gemm_part *part, const void *row,
                     const tw_row_quant *quant, void *out, unsigned char *scratch);
