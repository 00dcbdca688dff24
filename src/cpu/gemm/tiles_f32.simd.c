// The float tile. Its sums stay in registers, and each row's value is broadcast to all lanes.
#include "cpu/gemm/store_f32.h"

typedef struct place {
  size_t row;
  const float *weights;
  uintptr_t ahead, ahead_step;
} place;

TW_INLINE void tile(const size_t rows, const size_t vectors, const tw_gemm_block *b,
                    const place *at) {
  const size_t offset = b->rows.offset, end = offset + b->rows.length;
  const float *w = at->weights;
  tile_sums sum;
  TW_UNROLLED (size_t v = 0; v < vectors; v++) {
    const vf32 bias = bias_at(b, v * LANES);
    TW_UNROLLED (size_t r = 0; r < rows; r++) sum[r][v] = bias;
  }
  uintptr_t ahead = at->ahead;
  const uintptr_t ahead_step = at->ahead_step;
  const void *const *starts = b->rows.starts + at->row;
  for (size_t segment = b->rows.segments; segment > 0; segment--, starts += b->rows.stride) {
    const float *a[TILE_ROWS];
    TW_UNROLLED (size_t r = 0; r < rows; r++) a[r] = starts[r];
    TILE_LOOP (size_t k = offset; k < end; k++, w += vectors * LANES, ahead += ahead_step) {
      if (rows > 2) prefetch(ahead);
      vf32 weights[TILE_VECTORS];
      TW_UNROLLED (size_t v = 0; v < vectors; v++) weights[v] = vf32_load(w + v * LANES);
      TW_UNROLLED (size_t r = 0; r < rows; r++) {
        const vf32 x = vf32_splat(a[r][k]);
        TW_UNROLLED (size_t v = 0; v < vectors; v++) sum[r][v] = vf32_fma(x, weights[v], sum[r][v]);
      }
    }
  }
  store_tile(rows, vectors, b, at->row, 0, sum);
}

typedef void tile_fn(const tw_gemm_block *b, const place *at);

#define DEFINE(rows, vectors)                                                                      \
  static void tile_##rows##x##vectors(const tw_gemm_block *b, const place *at) {                   \
    tile(rows, vectors, b, at);                                                                    \
  }
#define LIST(rows, vectors) tile_##rows##x##vectors,
TILES(DEFINE)
static tile_fn *const tiles[] = {TILES(LIST)};

static void multiply(const tw_gemm_block *b, const float *weights) {
  const size_t depth = tw_block_depth(b), count = b->rows.count;
  tile_fn *const *by_rows = tiles + (vectors_for(b->columns) - 1) * TILE_ROWS;
  place at = {
      .weights = weights, .ahead = b->next, .ahead_step = prefetch_step(b->next_step, count)};
  for (size_t rows; at.row < count; at.row += rows, at.ahead += at.ahead_step * depth) {
    rows = tile_height(count - at.row);
    by_rows[rows - 1](b, &at);
  }
}

const tw_gemm_f32_routines TW_ISA(gemm_f32) = {
    .tile_rows = TILE_ROWS, .tile_columns = PANEL, .multiply = multiply};
