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

static inline vf32 load_and_prefetch(const unsigned char *panel, size_t index) {
  enum { STEPS_AHEAD = 4 };
  const uintptr_t soon = (uintptr_t)panel + (index + (size_t)STEPS_AHEAD * PANEL) * sizeof(float);
  __builtin_prefetch((const void *)soon); // NOLINT(performance-no-int-to-ptr)
  return load_f32(panel, index);
}

static void tile_prefetching(const tw_gemm_block *b, const place *at) {
  tile(load_and_prefetch, TILE_ROWS, TILE_VECTORS, b, at, NULL);
}

static void multiply(const tw_gemm_block *b, const float *weights, size_t first_row) {
  const size_t depth = tw_block_depth(b), count = b->rows.count;
  tile_fn *const *by_rows = tiles + (vectors_for(b->columns) - 1) * TILE_ROWS;
  place at = {.row = first_row,
              .weights = weights,
              .ahead = b->next,
              .ahead_step = prefetch_step(b->next_step, count - first_row)};
  // Narrower vectors read their weights slowly enough. A shallow panel stays in the first cache.
  enum { SHALLOW = 64 };
  const bool prefetches = TW_VECTOR_BYTES == 64 && b->prefetches_weights && depth > SHALLOW &&
                          vectors_for(b->columns) == TILE_VECTORS;
  for (size_t rows; at.row < count; at.row += rows, at.ahead += at.ahead_step * depth) {
    rows = tile_height(count - at.row);
    (prefetches && rows == TILE_ROWS ? tile_prefetching : by_rows[rows - 1])(b, &at);
  }
}

const tw_gemm_f32_routines TW_ISA(gemm_f32) = {
    .tile_rows = TILE_ROWS, .tile_columns = PANEL, .multiply = multiply};
