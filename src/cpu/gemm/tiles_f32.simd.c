#include "cpu/gemm/tile.h"
#include "ops/fixed_point.h"

typedef struct place {
  size_t row, column;
  const float *panel;
  uintptr_t ahead, ahead_step;
} place;

typedef vf32 tile_sums[TW_TILE_ROWS][TILE_VECTORS];

TW_INLINE void finish(const size_t rows, const size_t vectors, const tw_gemm_f32 *g,
                      const place *at, tile_sums sum) {
  const size_t stride = g->out_stride, first = at->row * stride + at->column;
  const size_t last = g->columns - at->column - (vectors - 1) * LANES; // In the last vector.
  const float *addend = g->addend;
  const vf32 low = vf32_splat(g->clamp.low), high = vf32_splat(g->clamp.high);
  float *out = g->out + first;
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
  tile_sums kept; // A loop over the sums themselves would keep them all out of registers.
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++) kept[r][v] = sum[r][v];
  for (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++) {
      const size_t to = r * stride + v * LANES, count = v + 1 < vectors ? LANES : last;
      const vf32 x = addend ? kept[r][v] + vf32_load_up_to(addend + first + to, count) : kept[r][v];
      vf32_store_up_to(out + to, vf32_clamp(x, low, high), count);
    }
}

TW_INLINE void tile(const size_t rows, const size_t vectors, const tw_gemm_f32 *g,
                    const place *at) {
  const size_t length = g->rows.length;
  const float *w = at->panel;
  tile_sums sum;
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++) sum[r][v] = vf32_load(w + v * LANES);
  uintptr_t ahead = at->ahead;
  const uintptr_t ahead_step = at->ahead_step;
  const void *const *starts = g->rows.starts + at->row;
  for (size_t segment = g->rows.segments; segment > 0; segment--, starts += g->rows.stride) {
    const float *a[TW_TILE_ROWS];
    TW_UNROLLED (size_t r = 0; r < rows; r++) a[r] = starts[r];
    TILE_LOOP (size_t k = 0; k < length; k++, ahead += ahead_step) {
      w += vectors * LANES;
      if (rows > 2) prefetch(ahead);
      vf32 weights[TILE_VECTORS];
      TW_UNROLLED (size_t v = 0; v < vectors; v++) weights[v] = vf32_load(w + v * LANES);
      TW_UNROLLED (size_t r = 0; r < rows; r++) {
        const vf32 x = vf32_splat(a[r][k]);
        TW_UNROLLED (size_t v = 0; v < vectors; v++) sum[r][v] = vf32_fma(x, weights[v], sum[r][v]);
      }
    }
  }
  finish(rows, vectors, g, at, sum);
}

// A product with only one row has too few sums to keep the multipliers busy, so each column's
// terms are dealt out to several.
enum { CHAINS = 4 };

TW_INLINE vf32 total_of(tile_sums sum, size_t v) {
  return (sum[0][v] + sum[1][v]) + (sum[2][v] + sum[3][v]);
}

TW_INLINE vf32 weights_at(const bool is_scaled, const void *panel, size_t index) {
  return is_scaled ? vf32_from(vi32_load_i8((const int8_t *)panel + index))
                   : vf32_load((const float *)panel + index);
}

// Adds `length` terms, whose weights begin at `index` in the panel. `zeros` is for scaled weights.
TW_INLINE void add_chains(const bool is_scaled, const size_t vectors, const float *a, size_t length,
                          const void *panel, size_t index, const vf32 *zeros, tile_sums sum) {
#define ADD(chain)                                                                                 \
  TW_UNROLLED (size_t v = 0; v < vectors; v++) {                                                   \
    const vf32 w = weights_at(is_scaled, panel, index + ((chain)*vectors + v) * LANES);            \
    sum[chain][v] = vf32_fma(vf32_splat(a[chain]), is_scaled ? w - zeros[v] : w, sum[chain][v]);   \
  }
  for (; length >= CHAINS; length -= CHAINS, a += CHAINS, index += CHAINS * vectors * LANES)
    TW_UNROLLED (size_t chain = 0; chain < CHAINS; chain++) ADD(chain)
  for (; length > 0; length--, a++, index += vectors * LANES) ADD((size_t)0)
#undef ADD
}

TW_INLINE void clear_chains(const size_t vectors, tile_sums sum) {
  TW_UNROLLED (size_t chain = 0; chain < CHAINS; chain++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++) sum[chain][v] = vf32_splat(0);
}

TW_INLINE void lone_row(const size_t vectors, const tw_gemm_f32 *g, const place *at) {
  const size_t length = g->rows.length;
  tile_sums sum;
  clear_chains(vectors, sum);
  for (size_t s = 0; s < g->rows.segments; s++)
    add_chains(false, vectors, g->rows.starts[s * g->rows.stride], length, at->panel,
               (s * length + 1) * vectors * LANES, NULL, sum);
  TW_UNROLLED (size_t v = 0; v < vectors; v++)
    sum[0][v] = total_of(sum, v) + vf32_load(at->panel + v * LANES);
  finish(1, vectors, g, at, sum);
}

typedef void tile_fn(const tw_gemm_f32 *g, const place *at);

#define DEFINE(rows, vectors)                                                                      \
  static void tile_##rows##x##vectors(const tw_gemm_f32 *g, const place *at) {                     \
    tile(rows, vectors, g, at);                                                                    \
  }
#define LIST(rows, vectors) tile_##rows##x##vectors,
TILES(DEFINE)
static tile_fn *const tiles[] = {TILES(LIST)};

static void multiply(const tw_gemm_f32 *g) {
  const size_t depth = g->rows.segments * g->rows.length, panel_size = (depth + 1) * PANEL;
  const size_t count = g->rows.count;
  place at = {.ahead_step = prefetch_step(PANEL * sizeof(float), count)};
  for (; at.column < g->columns; at.column += PANEL) {
    at.panel = g->panels + at.column / PANEL * panel_size;
    tile_fn *const *by_rows = tiles + (vectors_for(g->columns - at.column) - 1) * TW_TILE_ROWS;
    at.ahead = (uintptr_t)at.panel + panel_size * sizeof(float);
    for (at.row = 0; at.row < count; at.ahead += at.ahead_step * depth) {
      const size_t rows = tile_height(count - at.row);
      by_rows[rows - 1](g, &at);
      at.row += rows;
    }
  }
}

static void multiply_lone(const tw_gemm_f32 *g) {
  const size_t panel_size = (g->rows.segments * g->rows.length + 1) * PANEL;
  for (place at = {0}; at.column < g->columns; at.column += PANEL) {
    at.panel = g->panels + at.column / PANEL * panel_size;
    TW_UNROLLED (size_t vectors = 1; vectors <= TILE_VECTORS; vectors++)
      if (vectors == vectors_for(g->columns - at.column)) lone_row(vectors, g, &at);
  }
}

TW_INLINE void slim_tile(const size_t rows, const tw_gemm_f32 *g, size_t row, size_t column) {
  const size_t length = g->rows.length;
  const float *bias = g->panels + column * (g->rows.segments * length + 1), *w = bias + 1;
  vf32 sum[TW_TILE_ROWS];
  TW_UNROLLED (size_t r = 0; r < rows; r++) sum[r] = vf32_splat(0);
  for (size_t s = 0; s < g->rows.segments; s++, w += length) {
    const float *a[TW_TILE_ROWS];
    TW_UNROLLED (size_t r = 0; r < rows; r++) a[r] = g->rows.starts[s * g->rows.stride + row + r];
    size_t k = 0;
    for (; k + LANES <= length; k += LANES)
      TW_UNROLLED (size_t r = 0; r < rows; r++)
        sum[r] = vf32_fma(vf32_load(a[r] + k), vf32_load(w + k), sum[r]);
    if (k < length)
      TW_UNROLLED (size_t r = 0; r < rows; r++)
        sum[r] = vf32_fma(vf32_load_part(a[r] + k, length - k), vf32_load_part(w + k, length - k),
                          sum[r]);
  }
  TW_UNROLLED (size_t r = 0; r < rows; r++) {
    const size_t to = (row + r) * g->out_stride + column;
    const float total = vf32_across(sum[r]) + *bias;
    g->out[to] = tw_clamp_float(g->addend ? total + g->addend[to] : total, g->clamp);
  }
}

static void multiply_slim(const tw_gemm_f32 *g) {
  size_t row = 0;
  for (; row + TW_TILE_ROWS <= g->rows.count; row += TW_TILE_ROWS)
    for (size_t column = 0; column < g->columns; column++) slim_tile(TW_TILE_ROWS, g, row, column);
  for (; row < g->rows.count; row++)
    for (size_t column = 0; column < g->columns; column++) slim_tile(1, g, row, column);
}

TW_INLINE void multiply_scaled_as(const size_t vectors, const tw_gemm_f32 *g,
                                  const tw_scaled_panel *p) {
  const size_t width = vectors * LANES;
  const float *a = g->rows.starts[0], *scales = p->biases + width;
  tile_sums result, sum;
  TW_UNROLLED (size_t v = 0; v < vectors; v++) result[0][v] = vf32_load(p->biases + v * LANES);
  for (size_t k = 0; k < p->depth; k += p->block, scales += 2 * width) {
    vf32 zeros[TILE_VECTORS];
    TW_UNROLLED (size_t v = 0; v < vectors; v++) zeros[v] = vf32_load(scales + width + v * LANES);
    clear_chains(vectors, sum);
    add_chains(true, vectors, a + k, tw_min(p->block, p->depth - k), p->values, k * width, zeros,
               sum);
    TW_UNROLLED (size_t v = 0; v < vectors; v++)
      result[0][v] = vf32_fma(total_of(sum, v), vf32_load(scales + v * LANES), result[0][v]);
  }
  finish(1, vectors, g, &(place){0}, result);
}

static void multiply_scaled(const tw_gemm_f32 *g, const tw_scaled_panel *panel) {
  TW_UNROLLED (size_t vectors = 1; vectors <= TILE_VECTORS; vectors++)
    if (panel->width == vectors * LANES) multiply_scaled_as(vectors, g, panel);
}

static void dequantize(const tw_scaled_panel *given, float *panel) {
  const tw_scaled_panel p = *given;
  const float *scales = p.biases + p.width;
  memcpy(panel, p.biases, p.width * sizeof *panel);
  panel += p.width;
  for (size_t k = 0; k < p.depth; k += p.block, scales += 2 * p.width)
    for (size_t column = 0; column < p.width; column += LANES) {
      const vf32 scale = vf32_load(scales + column), zero = vf32_load(scales + p.width + column);
      const size_t end = tw_min(k + p.block, p.depth) * p.width;
      for (size_t at = k * p.width + column; at < end; at += p.width)
        vf32_store(panel + at, (weights_at(true, p.values, at) - zero) * scale);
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

const tw_gemm_f32_routines TW_ISA(gemm_f32) = {
    PANEL, multiply, multiply_lone, multiply_slim, multiply_scaled, dequantize, widen_nibbles};
