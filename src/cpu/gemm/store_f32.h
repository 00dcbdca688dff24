// What every float tile shares: its bias, its addend, its clamp and its store.
#pragma once

#include "cpu/gemm/tile.h"

typedef vf32 tile_sums[TILE_ROWS][TILE_VECTORS];

// The vector of weights at `index` in a panel, as floats.
typedef vf32 weights_fn(const unsigned char *panel, size_t index);

static inline vf32 load_f32(const unsigned char *panel, size_t index) {
  return vf32_load(panel + index * sizeof(float));
}

TW_INLINE vf32 bias_at(const tw_gemm_block *b, size_t column) {
  return b->bias ? vf32_load(b->bias + column) : vf32_splat(0);
}

// `row` and `column` count from the block's first.
TW_INLINE void store_tile(const size_t rows, const size_t vectors, const tw_gemm_block *b,
                          size_t row, size_t column, tile_sums sum) {
  const size_t stride = b->out_stride, first = row * stride + column;
  const size_t last = b->columns - column - (vectors - 1) * LANES; // In the last vector.
  const float *addend = b->addend;
  const vf32 low = vf32_splat(b->clamp.low), high = vf32_splat(b->clamp.high);
  float *out = (float *)b->out + first;
  if (last >= LANES) {
    if (addend)
      TW_UNROLLED (size_t r = 0; r < rows; r++)
        TW_UNROLLED (size_t v = 0; v < vectors; v++)
          sum[r][v] += vf32_load(addend + first + r * stride + v * LANES);
    TW_UNROLLED (size_t r = 0; r < rows; r++)
      TW_UNROLLED (size_t v = 0; v < vectors; v++)
        vf32_store(out + r * stride + v * LANES, vf32_clamp(sum[r][v], low, high));
    return;
  }
#ifdef TW_HAS_MASKS
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++) {
      const size_t to = r * stride + v * LANES, count = v + 1 < vectors ? LANES : last % LANES;
      if (addend) sum[r][v] += vf32_load_up_to(addend + first + to, count);
      vf32_store_up_to(out + to, vf32_clamp(sum[r][v], low, high), count);
    }
#else
  tile_sums kept; // A loop over the sums themselves would keep them all out of registers.
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++) kept[r][v] = sum[r][v];
  for (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++) {
      const size_t to = r * stride + v * LANES, count = v + 1 < vectors ? LANES : last;
      const vf32 x = addend ? kept[r][v] + vf32_load_up_to(addend + first + to, count) : kept[r][v];
      vf32_store_up_to(out + to, vf32_clamp(x, low, high), count);
    }
#endif
}
