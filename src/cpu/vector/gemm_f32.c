#include "cpu/vector/tile.h"

typedef struct place {
  size_t row, column;
  const float *panel;
  uintptr_t ahead, ahead_step;
} place;

enum { MAX_VECTORS = 8 };

// `vectors` may reach over several whole panels, which gives one row enough sums to work on.
TW_INLINE void tile(const size_t rows, const size_t vectors, const tw_gemm_f32 *g,
                    const place *at) {
  const size_t width = (vectors < TILE_VECTORS ? vectors : TILE_VECTORS) * LANES;
  const size_t length = g->rows.length, panel_size = (g->rows.segments * length + 1) * PANEL;
#define WEIGHTS(v) vf32_load(w + (v) / TILE_VECTORS * panel_size + (v) % TILE_VECTORS * LANES)
  const float *w = at->panel;
  vf32 sum[TW_TILE_ROWS][MAX_VECTORS];
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++) sum[r][v] = WEIGHTS(v);
  uintptr_t ahead = at->ahead;
  const uintptr_t ahead_step = at->ahead_step;
  const void *const *starts = g->rows.starts + at->row;
  for (size_t segment = g->rows.segments; segment > 0; segment--, starts += g->rows.stride) {
    const float *a[TW_TILE_ROWS];
    TW_UNROLLED (size_t r = 0; r < rows; r++) a[r] = starts[r];
#pragma GCC unroll 2
    for (size_t k = 0; k < length; k++, ahead += ahead_step) {
      w += width;
      if (rows > 2) prefetch(ahead);
      vf32 weights[MAX_VECTORS];
      TW_UNROLLED (size_t v = 0; v < vectors; v++) weights[v] = WEIGHTS(v);
      TW_UNROLLED (size_t r = 0; r < rows; r++) {
        const vf32 x = vf32_splat(a[r][k]);
        TW_UNROLLED (size_t v = 0; v < vectors; v++) sum[r][v] = vf32_fma(x, weights[v], sum[r][v]);
      }
    }
  }
#undef WEIGHTS
  const size_t stride = g->out_stride, first = at->row * stride + at->column;
  const size_t last = g->columns - at->column - (vectors - 1) * LANES; // In the last vector.
  const float *addend = g->addend;
  if (addend)
    TW_UNROLLED (size_t r = 0; r < rows; r++)
      TW_UNROLLED (size_t v = 0; v < vectors; v++)
        sum[r][v] += vf32_load_up_to(addend + first + r * stride + v * LANES,
                                     v + 1 < vectors ? LANES : last);
  const vf32 low = vf32_splat(g->clamp.low), high = vf32_splat(g->clamp.high);
  float *out = g->out + first;
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++)
      vf32_store_up_to(out + r * stride + v * LANES, vf32_clamp(sum[r][v], low, high),
                       v + 1 < vectors ? LANES : last);
}

typedef void tile_fn(const tw_gemm_f32 *g, const place *at);

#define DEFINE(rows, vectors)                                                                      \
  static void tile_##rows##x##vectors(const tw_gemm_f32 *g, const place *at) {                     \
    tile(rows, vectors, g, at);                                                                    \
  }
#define LIST(rows, vectors) tile_##rows##x##vectors,
TILES(DEFINE)
DEFINE(1, 8)
static tile_fn *const tiles[] = {TILES(LIST)};

static void multiply(const tw_gemm_f32 *g) {
  const size_t depth = g->rows.segments * g->rows.length, panel_size = (depth + 1) * PANEL;
  const size_t count = g->rows.count, tile_count = (count + TW_TILE_ROWS - 1) / TW_TILE_ROWS;
  place at = {.panel = g->panels, .ahead_step = PANEL * sizeof(float) / tile_count};
  for (; count == 1 && at.column + (size_t)MAX_VECTORS * LANES <= g->columns;
       at.column += (size_t)MAX_VECTORS * LANES,
       at.panel += MAX_VECTORS / TILE_VECTORS * panel_size)
    tile_1x8(g, &at);
  for (; at.column < g->columns; at.column += PANEL) {
    if (at.column) at.panel = g->panels + at.column / PANEL * panel_size;
    tile_fn *const *by_rows = tiles + (vectors_for(g->columns - at.column) - 1) * TW_TILE_ROWS;
    at.ahead = (uintptr_t)at.panel + panel_size * sizeof(float);
    for (at.row = 0; at.row < count; at.ahead += at.ahead_step * depth) {
      const size_t rows = tile_height(count - at.row);
      by_rows[rows - 1](g, &at);
      at.row += rows;
    }
  }
}

static void dequantize(const int8_t *values, const float *scales, size_t width, size_t count,
                       float *panel) {
  for (size_t column = 0; column < width; column += LANES) {
    const vf32 scale = vf32_load(scales + column), zero = vf32_load(scales + width + column);
    for (size_t at = column; at < count * width; at += width)
      vf32_store(panel + at, (vf32_from(vi32_load_i8(values + at)) - zero) * scale);
  }
}

static void widen_nibbles(const uint8_t *nibbles, size_t bytes, int8_t *values) {
  for (size_t at = 0; at < bytes; at += sizeof(vi8)) {
    const vu32 both = (vu32)vi8_load(nibbles + at) ^ 0x88888888;
    int8_t *to = values + at / 64 * 128 + at % 64;
    vi8_store(to, (vi8)(both & 0x0F0F0F0F) - 8);
    vi8_store(to + 64, (vi8)(both >> 4 & 0x0F0F0F0F) - 8);
  }
}

const tw_gemm_f32_routines TW_ISA(gemm_f32) = {PANEL, multiply, dequantize, widen_nibbles};
