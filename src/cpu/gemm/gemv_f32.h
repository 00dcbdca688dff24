// What a format with float sums needs for a product of one row. Such a product reads each weight
// once, so it converts them in the registers.
#pragma once

#include "cpu/gemm/store_f32.h"

// One row has too few sums to keep the multipliers busy, so each column's terms are dealt out to
// several chains.
enum { CHAINS = 4 };

TW_INLINE void clear_chains(const size_t vectors, tile_sums sum) {
  TW_UNROLLED (size_t chain = 0; chain < CHAINS; chain++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++) sum[chain][v] = vf32_splat(0);
}

// Adds `length` terms, whose weights begin at `index`. `zeros`, if given, is taken from each
// weight.
TW_INLINE void add_chains(weights_fn *load, const size_t vectors, const float *a, size_t length,
                          const unsigned char *panel, size_t index, const vf32 *zeros,
                          tile_sums sum) {
#define ADD(chain)                                                                                 \
  TW_UNROLLED (size_t v = 0; v < vectors; v++) {                                                   \
    const vf32 w = load(panel, index + ((chain)*vectors + v) * LANES);                             \
    sum[chain][v] = vf32_fma(vf32_splat(a[chain]), zeros ? w - zeros[v] : w, sum[chain][v]);       \
  }
  for (; length >= CHAINS; length -= CHAINS, a += CHAINS, index += CHAINS * vectors * LANES)
    TW_UNROLLED (size_t chain = 0; chain < CHAINS; chain++) ADD(chain)
  for (; length > 0; length--, a++, index += vectors * LANES) ADD((size_t)0)
#undef ADD
}

TW_INLINE vf32 total_of_chains(tile_sums sum, size_t v) {
  return (sum[0][v] + sum[1][v]) + (sum[2][v] + sum[3][v]);
}

TW_INLINE const float *run_of_row(const tw_rows *rows, size_t segment) {
  return (const float *)rows->starts[segment * rows->stride] + rows->offset;
}

// One panel of a format that holds nothing but its weights, in rows.
TW_INLINE void gemv_panel(weights_fn *load, const size_t vectors, const tw_gemm_block *b,
                          const unsigned char *panel, size_t column) {
  tile_sums sum;
  clear_chains(vectors, sum);
  for (size_t s = 0, length = b->rows.length; s < b->rows.segments; s++)
    add_chains(load, vectors, run_of_row(&b->rows, s), length, panel,
               (b->first_depth + s * length) * vectors * LANES, NULL, sum);
  TW_UNROLLED (size_t v = 0; v < vectors; v++)
    sum[0][v] = total_of_chains(sum, v) + bias_at(b, column + v * LANES);
  store_tile(1, vectors, b, 0, column, sum);
}

// The body of a `gemv`: does `each`(load, vectors, block, panel, column) with `vectors` a constant.
#define GEMV_BY_PANELS(each, load, block)                                                          \
  for (size_t column = 0; column < (block)->columns; column += PANEL)                              \
    TW_UNROLLED (size_t vectors = 1; vectors <= TILE_VECTORS; vectors++)                           \
      if (vectors == vectors_for((block)->columns - column))                                       \
  each(load, vectors, block, (block)->panel + column / PANEL * (block)->matrix->panel_bytes, column)
