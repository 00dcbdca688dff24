// 8-bit tiles that requantise their sums in the registers. With a shallow product, storing the sums
// and loading them again would take as long as the multiplies. Only full tiles have this form.
#pragma once

#include "cpu/gemm/requantize_vector.h"
#include "cpu/gemm/tile_i8.h"

// One panel's part of the work.
typedef struct byte_panel {
  place at;
  const tw_requantize *how;
  size_t rows, column, columns;
  int8_t *out;
  size_t out_stride;
} byte_panel;

TW_INLINE void byte_tiles(const tw_rounding rounding, const size_t vectors, const byte_panel *p) {
  place at = p->at;
  int8_t *out = p->out;
  if (at.steps == 0) __builtin_unreachable(); // Or GCC spills the sums to prepare for that.
  for (size_t left = p->rows; left > 0; left -= TILE_ROWS) {
    vi32 sum[TILE_ROWS][TILE_VECTORS];
    sum_tile(TILE_ROWS, vectors, 1, &at, sum);
    TW_UNROLLED (size_t v = 0; v < vectors; v++) {
      const vcolumns c = columns_at(p->how, p->column + v * LANES);
      TW_UNROLLED (size_t r = 0; r < TILE_ROWS; r++)
        sum[r][v] = requantized(rounding, &c, sum[r][v], vi32_moved(sum[r][v]));
    }
    const vbyte_range range = range_of(p->how);
    const size_t columns = p->columns, stride = p->out_stride;
    const size_t together = 4 / vectors; // The rows that narrow into one vector.
    TW_UNROLLED (size_t r = 0; r < TILE_ROWS; r += together) {
      vi32 x[4];
      TW_UNROLLED (size_t v = 0; v < 4; v++)
        x[v] = sum[tw_min(r + v / vectors, TILE_ROWS - 1)][v % vectors];
      const vi8 bytes = vi8_narrow_to(x, &range);
      TW_UNROLLED (size_t i = 0; i < tw_min(together, TILE_ROWS - r); i++, out += stride)
        vi8_store_piece(out, bytes, together, i, columns);
    }
    at.operands += TILE_ROWS * at.stride;
    at.ahead += at.ahead_step * at.steps;
  }
}

// With several roundings in one function, compilers do what they share first, and spill it.
#define BYTE_TILES_OF(X, rounding) X(rounding, 1) X(rounding, 2) X(rounding, 3) X(rounding, 4)
#define BYTE_TILES(X) BYTE_TILES_OF(X, POSITIVE) BYTE_TILES_OF(X, SIGNED) BYTE_TILES_OF(X, FLOAT)
#define DEFINE_BYTES(rounding, vectors)                                                            \
  static void bytes_##rounding##_##vectors(const byte_panel *p) {                                  \
    byte_tiles(TW_ROUND_##rounding, vectors, p);                                                   \
  }
#define LIST_BYTES(rounding, vectors)                                                              \
  [TW_ROUND_##rounding][(vectors)-1] = bytes_##rounding##_##vectors,
BYTE_TILES(DEFINE_BYTES)
static void (*const byte_panels[][TILE_VECTORS])(const byte_panel *) = {BYTE_TILES(LIST_BYTES)};

static size_t multiply_to_bytes(const tw_gemm_i8 *g, const tw_requantize *how, void *out,
                                size_t out_stride) {
  if (g->depth == 0) return 0; // A phase of a transposed convolution may have no taps.
  for (size_t column = 0; column < g->columns; column += LANES)
    if (rounding_at(how, column) == TW_ROUND_ANY) return 0;
  const size_t rows = g->rows - g->rows % TILE_ROWS;
  const size_t steps = tw_div_up(g->depth, GROUP), step_bytes = (size_t)PANEL * GROUP;
  byte_panel p = {{g->operands, g->stride, steps, .ahead_step = prefetch_step(step_bytes, rows)},
                  how,
                  rows,
                  .out_stride = out_stride};
  for (; p.column < g->columns; p.column += PANEL) {
    p.columns = tw_min(g->columns - p.column, PANEL);
    p.out = (int8_t *)out + p.column;
    p.at.panel = g->panels + p.column * steps * GROUP;
    p.at.ahead = (uintptr_t)p.at.panel + steps * step_bytes;
    byte_panels[how->rounding][vectors_for(p.columns) - 1](&p);
  }
  return rows;
}
