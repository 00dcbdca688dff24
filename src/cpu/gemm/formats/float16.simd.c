// Float16 and bfloat16 weights, and float32 ones that those hold exactly. They take 16 bits in
// memory, and the sums are float32.
#include "cpu/gemm/gemv_f32.h"
#include "cpu/gemm/pack.h"
#include "cpu/gemm/tile_f32.h"

static int rank_for(twite_type stored, const tw_matrix_view *view) {
  enum {
    FEW_WEIGHTS = 1 << 13
  }; // They save little room, and each block of rows widens them again.
  const tw_tensor *weights = tw_view_weights(view);
  if (tw_elements(weights) <= FEW_WEIGHTS && tw_view_has_rows(view)) return 0;
  return weights->type == TWITE_F32 &&
                 (weights->stored ? weights->stored : view->narrow_type) == stored
             ? TW_RANK_SPECIAL
             : 0;
}

static inline vf32 load_f16(const unsigned char *panel, size_t index) {
  return vf32_load_f16(panel + 2 * index);
}

static inline vf32 load_bf16(const unsigned char *panel, size_t index) {
  return (vf32)((vu32)vi32_load_i16((const int16_t *)panel + index) << 16);
}

// With several rows, a block of the panel is widened once for all their tiles. The first tile
// does that as it goes, where its multiplies hide the cost.
static size_t scratch(const tw_matrix *m, size_t rows, size_t depth) {
  (void)m, (void)rows;
  return depth * PANEL * sizeof(float);
}

TW_INLINE void gemm_as(weights_fn *load, const tw_gemm_block *b) {
  const size_t width = vectors_for(b->columns) * LANES, count = tw_block_depth(b) * width;
  const unsigned char *from = b->panel + 2 * b->first_depth * width;
  float *floats = (float *)b->scratch;
  const size_t done = SPECIALISES && b->rows.count >= TILE_HEIGHT ? TILE_HEIGHT : 0;
  const place first = {.weights = from, .ahead = b->next};
  TW_UNROLLED (size_t vectors = 1; vectors <= TILE_VECTORS; vectors++)
    if (done && vectors * LANES == width) tile(load, TILE_HEIGHT, vectors, b, &first, floats);
  for (size_t i = 0; !done && i < count; i += LANES) vf32_store(floats + i, load(from, i));
  b->matrix->cpu->isa->gemm_f32->multiply(b, floats, done);
}

#define FORMAT_FUNCTIONS(type, TYPE)                                                               \
  static int rank_##type(const tw_matrix_view *view, const tw_cpu *cpu) {                          \
    (void)cpu;                                                                                     \
    return rank_for(TWITE_##TYPE, view);                                                           \
  }                                                                                                \
  static void pack_##type(const tw_matrix *m, const tw_matrix_view *view, size_t column,           \
                          unsigned char *panel) {                                                  \
    tw_pack_floats(m->cpu->isa, view, column, tw_panel_width(m, column), TWITE_##TYPE, panel);     \
  }                                                                                                \
  static void read_##type(const tw_matrix *m, size_t column, float *to, size_t step) {             \
    tw_read_packed_floats(m, TWITE_##TYPE, column, to, step);                                      \
  }                                                                                                \
  static void gemm_##type(const tw_gemm_block *b) { gemm_as(load_##type, b); }                     \
  static void gemv_##type(const tw_gemm_block *b) { GEMV_BY_PANELS(gemv_panel, load_##type, b); }
FORMAT_FUNCTIONS(f16, F16)
FORMAT_FUNCTIONS(bf16, BF16)

#define SHARED FLOAT_TILE, .weight_bits = 16, .scratch = scratch
const tw_weight_format TW_ISA(formats_float16)[] = {{.name = "float16",
                                                     SHARED,
                                                     .rank = rank_f16,
                                                     .pack = pack_f16,
                                                     .read_column = read_f16,
                                                     .gemm = gemm_f16,
                                                     .gemv = gemv_f16},
                                                    {.name = "bfloat16",
                                                     SHARED,
                                                     .rank = rank_bf16,
                                                     .pack = pack_bf16,
                                                     .read_column = read_bf16,
                                                     .gemm = gemm_bf16,
                                                     .gemv = gemv_bf16},
                                                    {0}};
