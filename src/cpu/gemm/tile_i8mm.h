// The 8-bit tile for Arm's matrix multiply, in which a vector of sums is two rows by two columns.
#pragma once

#include "cpu/gemm/operands.h"

enum { GROUP = 8 };

TW_INLINE void tile(const size_t rows, const size_t vectors, const size_t weight_size,
                    const place *at) {
  (void)weight_size; // Always 1.
  const size_t pairs = (rows + 1) / 2, steps = at->steps, ahead_step = at->ahead_step;
  vi32 sum[TILE_ROWS / 2][2 * TILE_VECTORS];
  const int8_t *a[TILE_ROWS], *w = at->panel;
  TW_UNROLLED (size_t r = 0; r < 2 * pairs; r++)
    a[r] = (const int8_t *)at->operands + tw_min(r, rows - 1) * at->stride;
  TW_UNROLLED (size_t p = 0; p < pairs; p++)
    TW_UNROLLED (size_t v = 0; v < 2 * vectors; v++) sum[p][v] = vi32_splat(0);
  uintptr_t ahead = at->ahead;
  for (size_t k = 0; k < steps * GROUP;
       k += GROUP, w += vectors * LANES * GROUP, ahead += ahead_step) {
    if (rows > 2) prefetch(ahead);
    vi8 x[TILE_ROWS / 2];
    TW_UNROLLED (size_t p = 0; p < pairs; p++)
      x[p] = vcombine_s8(vld1_s8(a[2 * p] + k), vld1_s8(a[2 * p + 1] + k));
    TW_UNROLLED (size_t v = 0; v < 2 * vectors; v++) {
      const vi8 weights = vi8_load(w + v * sizeof weights);
      TW_UNROLLED (size_t p = 0; p < pairs; p++) sum[p][v] = vmmlaq_s32(sum[p][v], x[p], weights);
    }
  }
  int32_t *sums = at->sums;
  const size_t sums_stride = at->sums_stride;
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++) {
      const int64x2_t left = (int64x2_t)sum[r / 2][2 * v], right = (int64x2_t)sum[r / 2][2 * v + 1];
      vi32_store(sums + r * sums_stride + v * LANES,
                 (vi32)(r % 2 ? vzip2q_s64(left, right) : vzip1q_s64(left, right)));
    }
}
