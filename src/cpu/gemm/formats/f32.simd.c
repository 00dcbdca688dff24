// Float32 weights.
#include "cpu/gemm/gemv_f32.h"
#include "cpu/gemm/pack.h"

static int rank(const tw_matrix_view *view, const tw_cpu *cpu) {
  (void)cpu;
  return tw_product_scheme(view->node) == TW_PLAIN ? TW_RANK_GENERAL : 0;
}

static void pack(const tw_matrix *m, const tw_matrix_view *view, size_t column,
                 unsigned char *panel) {
  tw_pack_floats(m->cpu->isa, view, column, tw_panel_width(m, column), TWITE_F32, panel);
}

static void gemm(const tw_gemm_block *b) {
  const size_t width = vectors_for(b->columns) * LANES;
  b->matrix->cpu->isa->gemm_f32->multiply(b, (const float *)b->panel + b->first_depth * width);
}

static inline vf32 load(const unsigned char *panel, size_t index) {
  return vf32_load(panel + index * sizeof(float));
}

static void gemv(const tw_gemm_block *b) { GEMV_BY_PANELS(gemv_panel, load, b); }

// A narrow matrix has too few columns to fill a vector. It is kept one column after another, and
// its vectors run along the depth.
static int rank_narrow(const tw_matrix_view *view, const tw_cpu *cpu) {
  enum {
    ACROSS = 8
  }; // Summing a vector's lanes costs a column about as much as so many multiplies.
  const size_t depth = tw_view_depth(view);
  const bool pays = 2 * view->columns <= LANES && view->ins >= LANES &&
                    view->columns * (depth / LANES + ACROSS) <= depth;
  return pays && rank(view, cpu) ? TW_RANK_NARROW : 0;
}

static size_t narrow_bytes(const tw_matrix *m, size_t width) {
  (void)width;
  return tw_size_mul(m->columns * sizeof(float), m->depth);
}

static void pack_narrow(const tw_matrix *m, const tw_matrix_view *view, size_t column,
                        unsigned char *panel) {
  for (; column < m->columns; column++)
    tw_read_column(m->cpu->isa, view, column, (float *)panel + column * m->depth);
}

TW_INLINE void narrow_tile(const size_t rows, const tw_gemm_block *b, size_t row, size_t column) {
  const size_t length = b->rows.length;
  const float *w = (const float *)b->panel + column * b->matrix->depth + b->first_depth;
  vf32 sum[TILE_ROWS];
  TW_UNROLLED (size_t r = 0; r < rows; r++) sum[r] = vf32_splat(0);
  for (size_t s = 0; s < b->rows.segments; s++, w += length) {
    const float *a[TILE_ROWS];
    TW_UNROLLED (size_t r = 0; r < rows; r++)
      a[r] = (const float *)b->rows.starts[s * b->rows.stride + row + r] + b->rows.offset;
    size_t k = 0;
    for (; k + LANES <= length; k += LANES)
      TW_UNROLLED (size_t r = 0; r < rows; r++)
        sum[r] = vf32_fma(vf32_load(a[r] + k), vf32_load(w + k), sum[r]);
    if (k < length)
      TW_UNROLLED (size_t r = 0; r < rows; r++)
        sum[r] = vf32_fma(vf32_load_part(a[r] + k, length - k), vf32_load_part(w + k, length - k),
                          sum[r]);
  }
  const float bias = b->bias ? b->bias[column] : 0;
  TW_UNROLLED (size_t r = 0; r < rows; r++) {
    const size_t to = (row + r) * b->out_stride + column;
    const float total = vf32_across(sum[r]) + bias;
    ((float *)b->out)[to] = tw_clamp_float(b->addend ? total + b->addend[to] : total, b->clamp);
  }
}

static void gemm_narrow(const tw_gemm_block *b) {
  size_t row = 0;
  for (; row + TILE_ROWS <= b->rows.count; row += TILE_ROWS)
    for (size_t column = 0; column < b->columns; column++) narrow_tile(TILE_ROWS, b, row, column);
  for (; row < b->rows.count; row++)
    for (size_t column = 0; column < b->columns; column++) narrow_tile(1, b, row, column);
}

const tw_weight_format TW_ISA(formats_f32)[] = {{.name = "float32",
                                                 FLOAT_TILE,
                                                 .weight_bits = 32,
                                                 .rank = rank,
                                                 .pack = pack,
                                                 .gemm = gemm,
                                                 .gemv = gemv},
                                                {.name = "narrow float32",
                                                 FLOAT_TILE,
                                                 .weight_bits = 32,
                                                 .rank = rank_narrow,
                                                 .panel_bytes = narrow_bytes,
                                                 .pack = pack_narrow,
                                                 .gemm = gemm_narrow},
                                                {0}};
