// The float tile. Its sums stay in registers, and each row's value is broadcast to all lanes.
#pragma once

#include "cpu/gemm/store_f32.h"

typedef struct place {
  size_t row;
  const void *weights;
  uintptr_t ahead, ahead_step;
} place;

#if defined(TW_HAS_LANES) && defined(TW_HAS_FLOAT_VECTORS)
#define TW_HAS_FLOAT_LANES
// LANES steps, which move the pointers on. The rows' values leave room for only two vectors of
// weights. Any but load_f32's have 16 bits, and are stored in `widened`.
TW_INLINE void steps_by_lanes(weights_fn *load, const size_t rows, const size_t vectors,
                              const float **a, const unsigned char **w, float *widened,
                              tile_sums sum) {
  vf32 x[TILE_ROWS];
  TW_UNROLLED (size_t r = 0; r < rows; r++) {
    x[r] = vf32_load(a[r]);
    TW_ADVANCE(a[r], LANES);
  }
  TW_UNROLLED (size_t lane = 0; lane < LANES; lane++)
    TW_UNROLLED (size_t v = 0; v < vectors; v += 2) {
      const size_t count = tw_min(vectors - v, 2);
      vf32 weights[2];
      TW_UNROLLED (size_t i = 0; i < count; i++) {
        weights[i] = load(*w, 0);
        TW_ADVANCE(*w, load == load_f32 ? sizeof(vf32) : sizeof(vf32) / 2);
      }
      TW_UNROLLED (size_t i = 0; i < count; i++)
        if (load != load_f32) vf32_store(widened + (lane * vectors + v + i) * LANES, weights[i]);
      TW_UNROLLED (size_t i = 0; i < count; i++)
        TW_UNROLLED (size_t r = 0; r < rows; r++)
          sum[r][v + i] = vf32_fma_lane(sum[r][v + i], weights[i], x[r], lane);
    }
}
#endif

// If `widened` is given, the weights are also stored there as floats.
TW_INLINE void tile(weights_fn *load, const size_t rows, const size_t vectors,
                    const tw_gemm_block *b, const place *at, float *widened) {
  const size_t offset = b->rows.offset, end = offset + b->rows.length;
  const unsigned char *panel = at->weights;
  size_t w = 0;
  tile_sums sum;
  TW_UNROLLED (size_t v = 0; v < vectors; v++) {
    const vf32 bias = bias_at(b, v * LANES);
    TW_UNROLLED (size_t r = 0; r < rows; r++) sum[r][v] = bias;
  }
  // A shallow product waits for its output, so it asks for the lines of its next panel.
  if (rows > 2 && b->prefetches_output)
    TW_UNROLLED (size_t r = 0; r < rows; r++)
      TW_UNROLLED (size_t c = 0; c < vectors * LANES; c += 16)
        prefetch((uintptr_t)b->out + ((at->row + r) * b->out_stride + PANEL + c) * sizeof(float));
  uintptr_t ahead = at->ahead;
  const uintptr_t ahead_step = at->ahead_step;
  const void *const *starts = b->rows.starts + at->row;
  for (size_t segment = b->rows.segments; segment > 0; segment--, starts += b->rows.stride) {
    const float *a[TILE_ROWS];
    TW_UNROLLED (size_t r = 0; r < rows; r++) a[r] = starts[r];
    size_t k = offset;
#ifdef TW_HAS_FLOAT_LANES
    const size_t whole = rows <= TILE_HEIGHT ? (end - offset) / LANES * LANES : 0;
    const float *next[TILE_ROWS];
    TW_UNROLLED (size_t r = 0; r < rows; r++) next[r] = a[r] + offset;
    const unsigned char *from = panel + w * (load == load_f32 ? sizeof(float) : sizeof(float) / 2);
    for (size_t done = 0; done < whole; done += LANES, ahead += LANES * ahead_step) {
      if (rows > 2) prefetch(ahead);
      steps_by_lanes(load, rows, vectors, next, &from,
                     widened ? widened + w + done * vectors * LANES : NULL, sum);
    }
    k += whole;
    w += whole * vectors * LANES;
#endif
    TILE_LOOP (; k < end; k++, w += vectors * LANES, ahead += ahead_step) {
      if (rows > 2) prefetch(ahead);
      vf32 weights[TILE_VECTORS];
      TW_UNROLLED (size_t v = 0; v < vectors; v++) {
        weights[v] = load(panel, w + v * LANES);
        if (widened) vf32_store(widened + w + v * LANES, weights[v]);
      }
      TW_UNROLLED (size_t r = 0; r < rows; r++) {
        const vf32 x = vf32_splat(a[r][k]);
        TW_UNROLLED (size_t v = 0; v < vectors; v++) sum[r][v] = vf32_fma(x, weights[v], sum[r][v]);
      }
    }
  }
  store_tile(rows, vectors, b, at->row, 0, sum);
}
