// 8- and 4-bit weights that meet float data. They stay quantised in memory, and a block of them is
// made floats as it is used. A panel is its values, and then for each run of `scale_depth` rows a
// row of scales and a row of zero points.
#include "cpu/gemm/gemv_f32.h"
#include "cpu/gemm/pack.h"

static int rank_if(bool holds, const tw_matrix_view *view) {
  return holds && tw_product_scheme(view->node) != TW_PLAIN && !tw_view_is_integer(view)
             ? TW_RANK_GENERAL
             : 0;
}

static int rank_bytes(const tw_matrix_view *view, const tw_cpu *cpu) {
  (void)cpu;
  return rank_if(tw_type_in(tw_view_weights(view)->type, TW_BYTES), view);
}

static int rank_nibbles(const tw_matrix_view *view, const tw_cpu *cpu) {
  (void)cpu;
  return rank_if(tw_type_in(tw_view_weights(view)->type, TW_NIBBLES), view);
}

static size_t panel_bytes(const tw_matrix *m, size_t width) {
  return tw_size_add(tw_weight_bytes(m, width),
                     tw_size_mul(tw_div_up(m->depth, m->scale_depth), 2 * width * sizeof(float)));
}

static void pack(const tw_matrix *m, const tw_matrix_view *view, size_t column,
                 unsigned char *panel) {
  const size_t width = tw_panel_width(m, column);
  tw_pack_integers(m, view, column, panel, NULL);
  tw_pack_scales(m, view, column, (float *)(panel + tw_weight_bytes(m, width)));
}

// The scales of the run that holds depth `k`.
static const float *scales_at(const tw_matrix *m, const unsigned char *panel, size_t width,
                              size_t k) {
  return (const float *)(panel + tw_weight_bytes(m, width)) + k / m->scale_depth * 2 * width;
}

static inline vf32 load_bytes(const unsigned char *panel, size_t index) {
  return vf32_from(vi32_load_i8(panel + index));
}

static inline vf32 load_nibbles(const unsigned char *panel, size_t index) {
  const vu32 both = (vu32)vi32_load_u8(panel + tw_nibble_byte(index));
  return vf32_from((vi32)(both << (28 - tw_nibble_shift(index))) >> 28);
}

static size_t scratch(const tw_matrix *m, size_t rows, size_t depth) {
  (void)m, (void)rows;
  return depth * PANEL * sizeof(float);
}

TW_INLINE void gemm_as(weights_fn *load, const tw_gemm_block *b) {
  const tw_matrix *m = b->matrix;
  const size_t width = vectors_for(b->columns) * LANES, first = b->first_depth,
               end = first + tw_block_depth(b);
  float *floats = (float *)b->scratch;
  for (size_t k = first, next; k < end; k = next) {
    next = tw_min(end, tw_round_up(k + 1, m->scale_depth));
    const float *scales = scales_at(m, b->panel, width, k);
    for (size_t column = 0; column < width; column += LANES) {
      const vf32 scale = vf32_load(scales + column), zero = vf32_load(scales + width + column);
      for (size_t at = k * width + column; at < next * width; at += width)
        vf32_store(floats + (at - first * width), (load(b->panel, at) - zero) * scale);
    }
  }
  m->cpu->isa->gemm_f32->multiply(b, floats, 0);
}

// Each run's sum is scaled once.
TW_INLINE void scaled_panel(weights_fn *load, const size_t vectors, const tw_gemm_block *b,
                            const unsigned char *panel, size_t column) {
  const size_t width = vectors * LANES, run = b->matrix->scale_depth;
  const float *scales = scales_at(b->matrix, panel, width, b->first_depth);
  tile_sums result, sum;
  TW_UNROLLED (size_t v = 0; v < vectors; v++) result[0][v] = bias_at(b, column + v * LANES);
  size_t k = b->first_depth, run_end = tw_round_up(k + 1, run);
  for (size_t s = 0; s < b->rows.segments; s++) {
    const float *a = run_of_row(&b->rows, s);
    for (size_t left = b->rows.length, count; left > 0; left -= count, a += count, k += count) {
      if (k == run_end) {
        run_end += run;
        scales += 2 * width;
      }
      count = tw_min(left, run_end - k);
      vf32 zeros[TILE_VECTORS];
      TW_UNROLLED (size_t v = 0; v < vectors; v++) zeros[v] = vf32_load(scales + width + v * LANES);
      clear_chains(vectors, sum);
      add_chains(load, vectors, a, count, panel, k * width, zeros, sum);
      TW_UNROLLED (size_t v = 0; v < vectors; v++)
        result[0][v] =
            vf32_fma(total_of_chains(sum, v), vf32_load(scales + v * LANES), result[0][v]);
    }
  }
  store_tile(1, vectors, b, 0, column, result);
}

static void gemm_bytes(const tw_gemm_block *b) { gemm_as(load_bytes, b); }
static void gemm_nibbles(const tw_gemm_block *b) { gemm_as(load_nibbles, b); }
static void gemv_bytes(const tw_gemm_block *b) { GEMV_BY_PANELS(scaled_panel, load_bytes, b); }
static void gemv_nibbles(const tw_gemm_block *b) { GEMV_BY_PANELS(scaled_panel, load_nibbles, b); }

#define SHARED FLOAT_TILE, .panel_bytes = panel_bytes, .pack = pack, .scratch = scratch
const tw_weight_format TW_ISA(formats_dequantized)[] = {{.name = "dequantised 8-bit",
                                                         SHARED,
                                                         .weight_bits = 8,
                                                         .rank = rank_bytes,
                                                         .gemm = gemm_bytes,
                                                         .gemv = gemv_bytes},
                                                        {.name = "dequantised 4-bit",
                                                         SHARED,
                                                         .weight_bits = 4,
                                                         .rank = rank_nibbles,
                                                         .gemm = gemm_nibbles,
                                                         .gemv = gemv_nibbles},
                                                        {0}};
