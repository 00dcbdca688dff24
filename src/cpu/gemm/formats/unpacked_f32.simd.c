// A float32 matrix that the run computes, and that meets too few rows to repay packing it whole. It
// is read where it lies: one row goes along it, and more rows pack each panel as they come to it.
#include "cpu/gemm/store_f32.h"
#include "ops/linear/matmul.h"

// The tile is tall so that all the rows are one block, and no panel is packed twice.
enum { TALL_TILE = 3 * TILE_ROWS, MOST_ROWS = 8 * TALL_TILE, AT_ONCE = 8 };

static int rank(const tw_matrix_view *view, const tw_cpu *cpu) {
  (void)cpu;
  const tw_node *node = view->node;
  if (node->op != &tw_op_matmul || tw_product_is_fixed(node) ||
      tw_view_weights(view)->type != TWITE_F32)
    return 0;
  const size_t columns = tw_elements(tw_view_weights(view)) / view->ins;
  return tw_elements(node->out[0]) / columns <= MOST_ROWS ? TW_RANK_SPECIAL : 0;
}

static size_t no_bytes(const tw_matrix *m, size_t width) {
  (void)m, (void)width;
  return 0;
}

static size_t scratch(const tw_matrix *m, size_t rows, size_t depth) {
  (void)m;
  return rows > 1 ? tw_round_up(depth, LANES) * PANEL * sizeof(float) : 0;
}

static const float *weights_of(const tw_gemm_block *b) {
  const tw_matrix *m = b->matrix;
  return (const float *)m->panels + b->first_column * m->column_stride +
         b->first_depth * m->in_stride;
}

static void gemm(const tw_gemm_block *b) {
  const tw_matrix *m = b->matrix;
  const size_t depth = b->rows.length, columns = b->columns, width = vectors_for(columns) * LANES;
  const float *from = weights_of(b);
  float *panel = (float *)b->scratch;
  tw_gemm_block rest = *b;
  if (m->column_stride == 1) {
    for (size_t k = 0; k < depth; k++, from += m->in_stride)
      for (size_t c = 0; c < columns; c += LANES) {
        prefetch((uintptr_t)(from + c) + PANEL * sizeof *from);
        vf32_store(panel + k * width + c, vf32_load_up_to(from + c, columns - c));
      }
    rest.next_step = 0;
  } else {
    for (size_t c = 0; c < columns; c += LANES)
      for (size_t k = 0; k < depth; k += LANES) {
        vf32 square[LANES];
        TW_UNROLLED (size_t i = 0; i < LANES; i++)
          square[i] =
              vf32_load_up_to(from + tw_min(c + i, columns - 1) * m->column_stride + k, depth - k);
        vf32_transpose(square);
        TW_UNROLLED (size_t i = 0; i < LANES; i++)
          vf32_store(panel + (k + i) * width + c, square[i]);
      }
    rest.next = (uintptr_t)from + PANEL * m->column_stride * sizeof *from;
    rest.next_step = depth == m->depth ? PANEL * sizeof *from : 0;
  }
  m->cpu->isa->gemm_f32->multiply(&rest, panel, 0);
}

// Adds `count` rows of the matrix, each times its factor, to the sums.
TW_INLINE void add_rows(const size_t count, const float *factors, const float *from, size_t stride,
                        size_t columns, float *sums) {
  vf32 x[AT_ONCE];
  TW_UNROLLED (size_t i = 0; i < count; i++) x[i] = vf32_splat(factors[i]);
  for (size_t c = 0; c < columns; c += LANES) {
    vf32 part = x[0] * vf32_load_up_to(from + c, columns - c);
    TW_UNROLLED (size_t i = 1; i < count; i++)
      part = vf32_fma(x[i], vf32_load_up_to(from + i * stride + c, columns - c), part);
    vf32_store(sums + c, vf32_load(sums + c) + part);
  }
}

// The dot products of the row with `count` columns.
TW_INLINE void dot_columns(const size_t count, const float *row, const float *from, size_t stride,
                           size_t depth, float *sums) {
  vf32 sum[AT_ONCE] = {{0}};
  for (size_t k = 0; k < depth; k += LANES) {
    const vf32 x = vf32_load_up_to(row + k, depth - k);
    TW_UNROLLED (size_t i = 0; i < count; i++)
      sum[i] = vf32_fma(x, vf32_load_up_to(from + i * stride + k, depth - k), sum[i]);
  }
  TW_UNROLLED (size_t i = 0; i < count; i++) sums[i] = vf32_across(sum[i]);
}

static void sum_columns(const tw_gemm_block *b, const float *from, size_t columns, float *sums) {
  enum { COLUMNS = 4 };
  const tw_matrix *m = b->matrix;
  const float *row = (const float *)b->rows.starts[0] + b->rows.offset;
  const size_t depth = b->rows.length;
  memset(sums, 0, tw_round_up(columns, LANES) * sizeof *sums);
  size_t at = 0;
  if (m->column_stride == 1 && m->columns > 1) {
    for (; at + AT_ONCE <= depth; at += AT_ONCE)
      add_rows(AT_ONCE, row + at, from + at * m->in_stride, m->in_stride, columns, sums);
    for (; at < depth; at++) add_rows(1, row + at, from + at * m->in_stride, 0, columns, sums);
    return;
  }
  for (; at + COLUMNS <= columns; at += COLUMNS)
    dot_columns(COLUMNS, row, from + at * m->column_stride, m->column_stride, depth, sums + at);
  for (; at < columns; at++) dot_columns(1, row, from + at * m->column_stride, 0, depth, sums + at);
}

static void gemv(const tw_gemm_block *b) {
  enum { WIDEST = 2048 };
  for (size_t first = 0; first < b->columns; first += WIDEST) {
    const size_t columns = tw_min(WIDEST, b->columns - first);
    float sums[WIDEST] __attribute__((aligned(TW_ALIGNMENT)));
    sum_columns(b, weights_of(b) + first * b->matrix->column_stride, columns, sums);
    for (size_t c = 0; c < columns; c += LANES) {
      tile_sums sum;
      sum[0][0] = vf32_load(sums + c) + bias_at(b, first + c);
      store_tile(1, 1, b, 0, first + c, sum);
    }
  }
}

const tw_weight_format TW_ISA(formats_unpacked_f32)[] = {{.name = "unpacked float32",
                                                          .tile_rows = TALL_TILE,
                                                          .tile_columns = PANEL,
                                                          .tile_depth = 1,
                                                          .weight_bits = 32,
                                                          .rank = rank,
                                                          .panel_bytes = no_bytes,
                                                          .scratch = scratch,
                                                          .gemm = gemm,
                                                          .gemv = gemv},
                                                         {0}};
