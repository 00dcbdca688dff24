// Float32 weights with too few columns to fill a vector. They are kept one column after another,
// and the vectors run along the depth.
#include "cpu/gemm/pack.h"
#include "cpu/gemm/tile.h"

enum { SHORT_ROWS = 4 }; // Of a tile with several columns, which has a register for each sum.

static int rank(const tw_matrix_view *view, const tw_cpu *cpu) {
  // Summing a vector's lanes costs a column about as much as so many multiplies.
  enum { ACROSS = 8 };
  (void)cpu;
  const size_t depth = tw_view_depth(view);
  const bool pays = 2 * view->columns <= LANES && view->ins >= LANES &&
                    view->columns * (depth / LANES + ACROSS) <= depth;
  return pays && tw_view_weights(view)->type == TWITE_F32 ? TW_RANK_NARROW : 0;
}

static size_t panel_bytes(const tw_matrix *m, size_t width) {
  (void)width;
  return tw_size_mul(m->columns * sizeof(float), m->depth);
}

static void pack(const tw_matrix *m, const tw_matrix_view *view, size_t column,
                 unsigned char *panel) {
  for (; column < m->columns; column++)
    tw_read_column(m->cpu->isa, view, column, (float *)panel + column * m->depth);
}

typedef vf32 sums[TILE_ROWS][TILE_VECTORS];

// Adds `count` terms, which are at most a vector, from `k` on.
TW_INLINE void add_terms(const size_t rows, const size_t columns, const float *const *a,
                         const float *w, size_t depth, size_t k, size_t count, sums sum) {
  vf32 weights[TILE_VECTORS];
  TW_UNROLLED (size_t c = 0; c < TILE_VECTORS; c++)
    if (c < columns) weights[c] = vf32_load_up_to(w + c * depth + k, count);
  TW_UNROLLED (size_t r = 0; r < rows; r++) {
    const vf32 x = vf32_load_up_to(a[r] + k, count);
    TW_UNROLLED (size_t c = 0; c < columns; c++) sum[r][c] = vf32_fma(x, weights[c], sum[r][c]);
  }
}

TW_INLINE void tile(const size_t rows, const size_t columns, const tw_gemm_block *b, size_t row,
                    size_t column) {
  const size_t length = b->rows.length, depth = b->matrix->depth;
  const float *w = (const float *)b->panel + column * depth + b->first_depth;
  sums sum;
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t c = 0; c < columns; c++) sum[r][c] = vf32_splat(0);
  for (size_t s = 0; s < b->rows.segments; s++, w += length) {
    const float *a[TILE_ROWS];
    TW_UNROLLED (size_t r = 0; r < rows; r++)
      a[r] = (const float *)b->rows.starts[s * b->rows.stride + row + r] + b->rows.offset;
    size_t k = 0;
    for (; k + LANES <= length; k += LANES) add_terms(rows, columns, a, w, depth, k, LANES, sum);
    if (k < length) add_terms(rows, columns, a, w, depth, k, length - k, sum);
  }
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t c = 0; c < columns; c++) {
      const size_t to = (row + r) * b->out_stride + column + c;
      const float total = vf32_across(sum[r][c]) + (b->bias ? b->bias[column + c] : 0);
      ((float *)b->out)[to] = tw_clamp_float(b->addend ? total + b->addend[to] : total, b->clamp);
    }
}

// Covers the block's columns from `first` up to `end` with tiles of one width.
TW_INLINE void cover(const size_t rows, const size_t columns, const tw_gemm_block *b, size_t first,
                     size_t end) {
  size_t row = 0;
  for (; row + rows <= b->rows.count; row += rows)
    for (size_t column = first; column < end; column += columns)
      tile(rows, columns, b, row, column);
  for (; row < b->rows.count; row++)
    for (size_t column = first; column < end; column += columns) tile(1, columns, b, row, column);
}

static void gemm(const tw_gemm_block *b) {
  const size_t grouped = SPECIALISES ? b->columns / TILE_VECTORS * TILE_VECTORS : 0;
  if (grouped > 0) cover(SHORT_ROWS, TILE_VECTORS, b, 0, grouped);
  if (grouped < b->columns) cover(TILE_ROWS, 1, b, grouped, b->columns);
}

const tw_weight_format TW_ISA(formats_narrow_f32)[] = {{.name = "narrow float32",
                                                        FLOAT_TILE,
                                                        .weight_bits = 32,
                                                        .rank = rank,
                                                        .panel_bytes = panel_bytes,
                                                        .pack = pack,
                                                        .gemm = gemm,
                                                        .gemv = gemm},
                                                       {0}};
