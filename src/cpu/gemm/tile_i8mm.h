// The 8-bit tile for Arm's matrix multiply, in which a vector of sums is two rows by two columns.
#pragma once

#include "cpu/gemm/operands.h"

enum { GROUP = 8 };

typedef vi32 squares[TILE_ROWS / 2][2 * TILE_VECTORS];

// Volatile, for the reason that neon_lanes.h gives.
#define IN_ORDER(op, kind, out, a, b) __asm__ volatile(op : kind(out) : "w"(a), "w"(b))

// `x` has eight operands of each of two rows.
TW_INLINE void step_of_squares(const size_t pairs, const size_t vectors, const vi8 *x,
                               const int8_t *w, squares sum) {
  TW_UNROLLED (size_t v = 0; v < 2 * vectors; v += 2) {
    const vi8 weights[] = {vi8_load(w + v * sizeof(vi8)), vi8_load(w + (v + 1) * sizeof(vi8))};
    TW_UNROLLED (size_t i = 0; i < 2; i++)
      TW_UNROLLED (size_t p = 0; p < pairs; p++)
        IN_ORDER("smmla %0.4s, %1.16b, %2.16b", "+w", sum[p][v + i], x[p], weights[i]);
  }
}

// The sums begin as `start`, a vector for each of the tile's, or as zeros if that is null.
TW_INLINE void sum_tile_from(const size_t rows, const size_t vectors, const size_t weight_size,
                             const place *at, const int32_t *start,
                             vi32 sum[TILE_ROWS][TILE_VECTORS]) {
  (void)weight_size; // Always 1.
  const size_t pairs = (rows + 1) / 2, step_bytes = vectors * LANES * GROUP;
  runs way = runs_of(at, GROUP);
  const size_t whole = way.steps / 2 * sizeof(vi8), ahead_step = 2 * at->ahead_step;
  const char *a[TILE_ROWS];
  const int8_t *w = at->panel;
  squares total;
  TW_UNROLLED (size_t p = 0; p < pairs; p++)
    TW_UNROLLED (size_t v = 0; v < 2 * vectors; v++)
      total[p][v] = start ? (vi32)vld1q_dup_s64((const int64_t *)start + v) : vi32_splat(0);
  vi8 first[TILE_ROWS / 2], second[TILE_ROWS / 2];
  uintptr_t ahead = at->ahead;
  for (bool has_more = true; has_more;) {
    has_more = next_runs(rows, at, &way, a);
    if (rows % 2) a[rows] = a[rows - 1];
    for (size_t k = 0; k < whole; k += sizeof(vi8), w += 2 * step_bytes, ahead += ahead_step) {
      if (rows > 2) prefetch(ahead);
      TW_UNROLLED (size_t p = 0; p < pairs; p++) {
        const vi8 upper = vi8_load(a[2 * p] + k), lower = vi8_load(a[2 * p + 1] + k);
        IN_ORDER("zip1 %0.2d, %1.2d, %2.2d", "=w", first[p], upper, lower);
        IN_ORDER("zip2 %0.2d, %1.2d, %2.2d", "=w", second[p], upper, lower);
      }
      step_of_squares(pairs, vectors, first, w, total);
      step_of_squares(pairs, vectors, second, w + step_bytes, total);
    }
  }
  if (way.steps % 2) {
    TW_UNROLLED (size_t p = 0; p < pairs; p++)
      first[p] = vcombine_s8(vld1_s8((const int8_t *)a[2 * p] + whole),
                             vld1_s8((const int8_t *)a[2 * p + 1] + whole));
    step_of_squares(pairs, vectors, first, w, total);
  }
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++) {
      const int64x2_t left = (int64x2_t)total[r / 2][2 * v];
      const int64x2_t right = (int64x2_t)total[r / 2][2 * v + 1];
      sum[r][v] = (vi32)(r % 2 ? vzip2q_s64(left, right) : vzip1q_s64(left, right));
    }
}
#define sum_tile(rows, vectors, size, at, sum) sum_tile_from(rows, vectors, size, at, NULL, sum)
