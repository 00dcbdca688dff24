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

#ifdef TW_HAS_FLOAT_LANES
// NEON's tiles are small, so a shallow one's set-up is a large part of it. This does that once for
// the full tiles of the usual block, and returns the row after them.
TW_INLINE size_t tiles_down(const size_t vectors, const tw_gemm_block *given, place at) {
  tw_gemm_block b = *given; // A copy, which no output can alias.
  b.columns = vectors * LANES;
  b.prefetches_output = false;
  b.rows.segments = 1;
  b.rows.length = b.rows.length / LANES * LANES;
  if (b.rows.length == 0) __builtin_unreachable();
  for (; tile_height(b.rows.count - at.row) == TILE_HEIGHT;
       at.row += TILE_HEIGHT, at.ahead += at.ahead_step * b.rows.length)
    tile(load_f32, TILE_HEIGHT, vectors, &b, &at, NULL);
  return at.row;
}

static __attribute__((noinline)) size_t full_tiles(const tw_gemm_block *b, const place *at) {
  if (b->rows.segments != 1 || b->rows.length == 0 || b->rows.length % LANES) return at->row;
  if (b->columns == PANEL) return tiles_down(TILE_VECTORS, b, *at);
  return TILE_VECTORS > 2 && b->columns == (size_t)2 * LANES ? tiles_down(2, b, *at) : at->row;
}
#endif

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

#ifdef TW_HAS_FLOAT_LANES
  at.row = full_tiles(b, &at);
  at.ahead += (at.row - first_row) / TILE_HEIGHT * at.ahead_step * depth;
#endif
  for (size_t rows; at.row < count; at.row += rows, at.ahead += at.ahead_step * depth) {
    rows = tile_height(count - at.row);
    (prefetches && rows == TILE_ROWS ? tile_prefetching : by_rows[rows - 1])(b, &at);
  }
}

const tw_gemm_f32_routines TW_ISA(gemm_f32) = {
    .tile_rows = TILE_ROWS, .tile_columns = PANEL, .multiply = multiply};
