// Where the rows of a block lie in the image: the table that the tiles and the gathering read.
#pragma once

#include "cpu/gemm/gemm.h"

// The padded lines that `pixels` output pixels in a row may need, wherever they begin. SIZE_MAX
// for an image so wide that copying its few edges is cheaper.
size_t tw_gemm_strip_bytes(const tw_gemm_pass *pass, size_t pixels);

// Completes `rows`, for a pass that is not plain.
void tw_gemm_find_windows(const tw_gemm_pass *pass, bool is_high, size_t first,
                          unsigned char *scratch, tw_rows *rows);

static inline void tw_space_evenly(const unsigned char *from, size_t step, size_t count,
                                   const void **starts) {
#pragma GCC unroll 4
  for (size_t i = 0; i < count; i++) starts[i] = from + i * step;
}

static inline void tw_gemm_find_rows(const tw_gemm_pass *pass, bool is_high,
                                     const tw_gemm_range *block, unsigned char *scratch,
                                     tw_rows *rows) {
  const size_t first = block->first_pixel, count = block->end_pixel - first;
  *rows = (tw_rows){(const void **)scratch, count, count, 1,
                    pass->type == TWITE_F32 ? pass->tap_bytes / sizeof(float) : pass->tap_bytes};
  if (pass->layout->is_plain)
    tw_space_evenly(pass->image + (is_high ? pass->high_plane : 0) + first * pass->pixel_bytes,
                    pass->pixel_bytes, count, (const void **)scratch);
  else
    tw_gemm_find_windows(pass, is_high, first, scratch, rows);
}
