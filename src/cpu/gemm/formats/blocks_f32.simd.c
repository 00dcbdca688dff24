// Weights in blocks that meet float data. One row widens them in the registers; more rows share a
// piece of a panel that is made floats in the scratch.
#include "cpu/gemm/block_vectors.h"

static int rank(const tw_matrix_view *view, const tw_cpu *cpu) {
  (void)cpu;
  return tw_product_scheme(view->node) == TW_WEIGHTS_ONLY && tw_is_in_blocks(view) ? TW_RANK_SPECIAL
                                                                                   : 0;
}

static size_t scratch(const tw_matrix *m, size_t rows, size_t depth) {
  (void)m, (void)rows;
  return depth * PANEL * sizeof(float);
}

// A walk along some of a panel's depth, in runs that each lie within a block.
typedef struct run {
  const unsigned char *row, *words, *end_of_words;
  size_t left; // Of the walk's depth, after this run.
} run;

TW_INLINE run run_in(size_t bits, const tw_matrix *m, const unsigned char *row, size_t k,
                     size_t left) {
  const size_t length = tw_min(left, m->scale_depth - k), step = WORD_ROW * bits / 32;
  return (run){row, row + k * step, row + (k + length) * step, left - length};
}

TW_INLINE run first_run(size_t bits, const tw_gemm_block *b, const unsigned char *panel) {
  const tw_matrix *m = b->matrix;
  return run_in(bits, m, panel + b->first_depth / m->scale_depth * m->blocks.bytes,
                b->first_depth % m->scale_depth, b->rows.length);
}

TW_INLINE run next_run(size_t bits, const tw_matrix *m, const run *r) {
  return run_in(bits, m, r->row + m->blocks.bytes, 0, r->left);
}

TW_INLINE void widen(const size_t bits, const tw_gemm_block *b) {
  const tw_matrix *m = b->matrix;
  const size_t vectors = vectors_for(b->columns), width = vectors * LANES;
  float *floats = (float *)b->scratch;
  for (run r = first_run(bits, b, b->panel);; r = next_run(bits, m, &r)) {
    float *to = floats;
    for (size_t v = 0; v < vectors; v++) {
      const vf32 scale = scales_at(&m->blocks, r.row, v);
      const vf32 offset = m->blocks.has_zero_points
                              ? below_zero_points(&m->blocks, r.row, v, 1 << (bits - 1))
                              : (vf32){0};
      to = floats;
      for (const unsigned char *at = r.words; at < r.end_of_words; at += WORD_ROW) {
        const vu32 words = words_at(at, v);
        fetch_ahead(at + v * sizeof words, 1);
        TW_UNROLLED (size_t k = 0; k < 32 / bits; k++, to += width)
          vf32_store(to + v * LANES, (centred(bits, words, k) + offset) * scale);
      }
    }
    floats = to;
    if (!r.left) break;
  }
}

static void gemm(const tw_gemm_block *b) {
  BY_BITS(widen, b->matrix, b);
  b->matrix->cpu->isa->gemm_f32->multiply(b, (const float *)b->scratch, 0);
}

// Each run's sum is scaled once. Its terms are dealt out to chains, to keep the multipliers busy.
TW_INLINE void add_run(const size_t bits, const bool has_zero_points, const tw_block_layout *layout,
                       const run *r, const float **data, vf32 result[TILE_VECTORS]) {
  enum { CHAINS = 8 / TILE_VECTORS };
  vf32 sum[CHAINS][TILE_VECTORS] = {{{0}}}, offsets[TILE_VECTORS] = {{0}};
  TW_UNROLLED (size_t v = 0; v < TILE_VECTORS; v++)
    if (has_zero_points) offsets[v] = below_zero_points(layout, r->row, v, 1 << (bits - 1));
  const float *a = *data;
  for (const unsigned char *at = r->words; at < r->end_of_words; at += WORD_ROW, a += 32 / bits) {
    fetch_ahead(at, WORD_ROW);
    TW_UNROLLED (size_t k = 0; k < 32 / bits; k++)
      TW_UNROLLED (size_t v = 0; v < TILE_VECTORS; v++) {
        const vf32 w = centred(bits, words_at(at, v), k);
        sum[k % CHAINS][v] =
            vf32_fma(vf32_splat(a[k]), has_zero_points ? w + offsets[v] : w, sum[k % CHAINS][v]);
      }
  }
  *data = a;
  fetch_ahead(r->end_of_words, WORD_ROW);
  TW_UNROLLED (size_t v = 0; v < TILE_VECTORS; v++) {
    TW_UNROLLED (size_t chain = 1; chain < CHAINS; chain++) sum[0][v] += sum[chain][v];
    result[v] = vf32_fma(sum[0][v], scales_at(layout, r->row, v), result[v]);
  }
}

TW_INLINE void gemv_as(const size_t bits, const tw_gemm_block *b) {
  const tw_matrix *m = b->matrix;
  const unsigned char *panel = b->panel;
  for (size_t column = 0; column < b->columns; column += PANEL, panel += m->panel_bytes) {
    vf32 result[TILE_VECTORS] = {{0}};
    const float *data = (const float *)b->rows.starts[0] + b->rows.offset;
    for (run r = first_run(bits, b, panel);; r = next_run(bits, m, &r)) {
      if (m->blocks.has_zero_points)
        add_run(bits, true, &m->blocks, &r, &data, result);
      else
        add_run(bits, false, &m->blocks, &r, &data, result);
      if (!r.left) break;
    }
    store_row(b, 0, column, result);
  }
}

static void gemv(const tw_gemm_block *b) { BY_BITS(gemv_as, b->matrix, b); }

const tw_weight_format TW_ISA(formats_blocks_f32)[] = {{.name = "blocks, float data",
                                                        FLOAT_TILE,
                                                        TW_BLOCK_PANELS,
                                                        .rank = rank,
                                                        .scratch = scratch,
                                                        .gemm = gemm,
                                                        .gemv = SPECIALISES ? gemv : NULL},
                                                       {0}};
