// The tiles for weights that are floats, or have been widened to floats.
#include "cpu/gemm/tile_f32.h"

typedef void tile_fn(const tw_gemm_block *b, const place *at);

#define DEFINE(rows, vectors)                                                                      \
  static void tile_##rows##x##vectors(const tw_gemm_block *b, const place *at) {                   \
    tile(load_f32, rows, vectors, b, at, NULL);                                                    \
  }
#define LIST(rows, vectors) tile_##rows##x##vectors,
TILES(DEFINE)
static tile_fn *const tiles[] = {TILES(LIST)};

static void multiply(const tw_gemm_block *b, const float *weights, size_t first_row) {
  const size_t depth = tw_block_depth(b), count = b->rows.count;
  tile_fn *const *by_rows = tiles + (vectors_for(b->columns) - 1) * TILE_ROWS;
  place at = {.row = first_row,
              .weights = weights,
              .ahead = b->next,
              .ahead_step = prefetch_step(b->next_step, count - first_row)};
  for (size_t rows; at.row < count; at.row += rows, at.ahead += at.ahead_step * depth) {
    rows = tile_height(count - at.row);
    by_rows[rows - 1](b, &at);
  }
}

const tw_gemm_f32_routines TW_ISA(gemm_f32) = {
    .tile_rows = TILE_ROWS, .tile_columns = PANEL, .multiply = multiply};
