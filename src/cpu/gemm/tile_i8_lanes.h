// The 8-bit tile on NEON, in which a vector of a row's operands serves LANES steps.
#pragma once

#include "cpu/gemm/operands.h"

enum { GROUP = PER_LANE };

#ifdef TW_HAS_DOT

// One step for vectors `v` and, if `is_pair`, `v` + 1. The rows leave room for no more weights.
TW_INLINE void step_of_pair(const size_t rows, const size_t v, const bool is_pair,
                            const size_t weight_size, const voperands *x, const size_t lane,
                            const int8_t *w, vi32 sum[TILE_ROWS][TILE_VECTORS]) {
  (void)weight_size; // Always 1.
  const vi8 weights[] = {vi8_load(w), vi8_load(w + is_pair * sizeof(vi8))};
  TW_UNROLLED (size_t i = 0; i < 2; i++)
    TW_UNROLLED (size_t r = 0; r < rows; r++)
      if (i <= is_pair) sum[r][v + i] = vi32_dot_lane(sum[r][v + i], weights[i], x[r], lane);
}

#else

// The first weights of the columns' pairs, then the second ones.
TW_INLINE vi16 tile_weights(const int8_t *from) {
  return vmovl_s8(vtbl1_s8(vld1_s8(from), (int8x8_t){0, 2, 4, 6, 1, 3, 5, 7}));
}

// As above. Weights of two bytes are as tile_weights gives them.
TW_INLINE void step_of_pair(const size_t rows, const size_t v, const bool is_pair,
                            const size_t weight_size, const voperands *x, const size_t lane,
                            const int8_t *w, vi32 sum[TILE_ROWS][TILE_VECTORS]) {
  vi16 weights[2];
  if (weight_size == 1) { // Both vectors' first weights, and their second ones.
    const vi16 both = is_pair ? (vi16)vi8_load(w) : (vi16)vcombine_s8(vld1_s8(w), vdup_n_s8(0));
    weights[0] = vshrq_n_s16(vshlq_n_s16(both, 8), 8);
    weights[1] = both >> 8;
  } else {
    TW_UNROLLED (size_t i = 0; i < 2; i++)
      weights[i] = (vi16)vi8_load(w + (i && is_pair) * sizeof(vi8));
  }
  TW_UNROLLED (size_t k = 0; k < 2; k++)
    TW_UNROLLED (size_t i = 0; i < 2; i++)
      TW_UNROLLED (size_t r = 0; r < rows; r++)
        if (i <= is_pair)
          sum[r][v + i] = vi32_widen_lane(sum[r][v + i], weights[weight_size == 1 ? k : i],
                                          weight_size == 1 ? i : k, x[r], 2 * lane + k);
}

#endif

// Adds the product to the sums.
TW_INLINE void add_to_tile(const size_t rows, const size_t vectors, const size_t weight_size,
                           const place *at, vi32 sum[TILE_ROWS][TILE_VECTORS]) {
  const size_t vector_bytes = PER_VECTOR * weight_size, ahead_step = LANES * at->ahead_step;
  const char *a[TILE_ROWS];
  const int8_t *w = at->panel;
  voperands x[TILE_ROWS];
#define STEP(lane)                                                                                 \
  TW_UNROLLED (size_t v = 0; v < vectors; v += 2) {                                                \
    step_of_pair(rows, v, v + 1 < vectors, weight_size, x, lane, w, sum);                          \
    TW_ADVANCE(w, tw_min(vectors - v, 2) * vector_bytes);                                          \
  }
  runs way = runs_of(at, GROUP);
  uintptr_t ahead = at->ahead;
  for (bool has_more = true; has_more;) {
    has_more = next_runs(rows, at, &way, a);
    for (size_t count = way.steps / LANES; count > 0; count--, ahead += ahead_step) {
      if (rows > 2) prefetch(ahead);
      TW_UNROLLED (size_t r = 0; r < rows; r++) {
        x[r] = (voperands)vi8_load(a[r]);
        TW_ADVANCE(a[r], sizeof(vi8));
      }
      TW_UNROLLED (size_t lane = 0; lane < LANES; lane++) STEP(lane)
    }
  }
  const size_t left = way.steps % LANES;
  if (left == 0) return;
  TW_UNROLLED (size_t r = 0; r < rows; r++) x[r] = (voperands)vi8_load(a[r]);
  TW_UNROLLED (size_t lane = 0; lane < LANES - 1; lane++)
    if (lane < left) STEP(lane)
#undef STEP
}

// The sums begin as `start`, a vector for each of the tile's, or as zeros if that is null.
TW_INLINE void sum_tile_from(const size_t rows, const size_t vectors, const size_t weight_size,
                             const place *at, const int32_t *start,
                             vi32 sum[TILE_ROWS][TILE_VECTORS]) {
  TW_UNROLLED (size_t v = 0; v < vectors; v++)
    TW_UNROLLED (size_t r = 0; r < rows; r++)
      sum[r][v] = start ? vi32_load(start + v * LANES) : vi32_splat(0);
  add_to_tile(rows, vectors, weight_size, at, sum);
}
#define sum_tile(rows, vectors, size, at, sum) sum_tile_from(rows, vectors, size, at, NULL, sum)
