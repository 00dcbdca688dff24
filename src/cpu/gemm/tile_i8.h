// The 8-bit tile in which each lane is a column, and one row's operands go to all lanes.
#pragma once

#include "cpu/gemm/operands.h"

#if defined(TW_HAS_DOT) && defined(__ARM_FEATURE_MATMUL_INT8)
#include "cpu/gemm/tile_i8mm.h"
#elif defined(TW_HAS_LANES)
#include "cpu/gemm/tile_i8_lanes.h"
#else
enum { GROUP = PER_LANE };

TW_INLINE voperands tile_weights(const int8_t *from) { return load_weights(from); }

TW_INLINE void tile_step(const size_t rows, const size_t vectors, const size_t weight_size,
                         const char *const *a, size_t k, const int8_t *w,
                         vi32 (*sum)[TILE_VECTORS]) {
  voperands weights[TILE_VECTORS];
  TW_UNROLLED (size_t v = 0; v < vectors; v++)
    weights[v] = weight_size == 1 ? tile_weights(w + v * PER_VECTOR)
                                  : (voperands)vi8_load(w + v * sizeof(vi8));
  TW_UNROLLED (size_t r = 0; r < rows; r++) {
    const voperands x = (voperands)vi32_load_splat(a[r] + 4 * k);
    TW_UNROLLED (size_t v = 0; v < vectors; v++) sum[r][v] = dot(sum[r][v], x, weights[v]);
  }
}

// Weights of two bytes are as tile_weights gives them.
TW_INLINE void sum_tile(const size_t rows, const size_t vectors, const size_t weight_size,
                        const place *at, vi32 sum[TILE_ROWS][TILE_VECTORS]) {
  const char *a[TILE_ROWS];
  TW_UNROLLED (size_t r = 0; r < rows; r++) {
    a[r] = at->operands + r * at->stride;
    TW_UNROLLED (size_t v = 0; v < vectors; v++) sum[r][v] = vi32_splat(0);
  }
  const size_t steps = at->steps, step_bytes = vectors * PER_VECTOR * weight_size,
               ahead_step = at->ahead_step;
  const int8_t *w = at->panel;
  size_t k = 0;
  // With few rows, the loop's own instructions would be a large part of it.
  // One row has too few sums to keep the multipliers busy, so it borrows those of a second.
  TW_UNROLLED (size_t v = 0; v < vectors; v++)
    if (rows == 1) sum[1][v] = vi32_splat(0);
  for (; rows <= 2 && k + 4 <= steps; k += 4, w += 4 * step_bytes)
    TW_UNROLLED (size_t i = 0; i < 4; i++)
      tile_step(rows, vectors, weight_size, a, k + i, w + i * step_bytes,
                sum + (rows == 1 ? i % 2 : 0));
  TW_UNROLLED (size_t v = 0; v < vectors; v++)
    if (rows == 1) sum[0][v] = vi32_add(sum[0][v], sum[1][v]);
  for (uintptr_t ahead = at->ahead; k < steps; k++, w += step_bytes, ahead += ahead_step) {
    if (rows > 2) prefetch(ahead);
    tile_step(rows, vectors, weight_size, a, k, w, sum);
  }
}
#endif

TW_INLINE void tile(const size_t rows, const size_t vectors, const size_t weight_size,
                    const place *at) {
  vi32 sum[TILE_ROWS][TILE_VECTORS];
  sum_tile(rows, vectors, weight_size, at, sum);
  store_sums(rows, vectors, at, sum);
}
