// Float32 weights.
#include "cpu/gemm/gemv_f32.h"
#include "cpu/gemm/pack.h"

static int rank(const tw_matrix_view *view, const tw_cpu *cpu) {
  (void)cpu;
  return tw_view_weights(view)->type == TWITE_F32 ? TW_RANK_GENERAL : 0;
}

static void pack(const tw_matrix *m, const tw_matrix_view *view, size_t column,
                 unsigned char *panel) {
  tw_pack_floats(m->cpu->isa, view, column, tw_panel_width(m, column), TWITE_F32, panel);
}

static void read_column(const tw_matrix *m, size_t column, float *to, size_t step) {
  tw_read_packed_floats(m, TWITE_F32, column, to, step);
}

static void gemm(const tw_gemm_block *b) {
  const size_t width = vectors_for(b->columns) * LANES;
  b->matrix->cpu->isa->gemm_f32->multiply(b, (const float *)b->panel + b->first_depth * width, 0);
}

static void gemv(const tw_gemm_block *b) { GEMV_BY_PANELS(gemv_panel, load_f32, b); }

// A tiny matrix, such as a transform of points or colours, leaves most of a vector empty on both
// sides. So several rows share one: a load holds all their data, and a store all their results.
static int rank_tiny(const tw_matrix_view *view, const tw_cpu *cpu) {
  const size_t depth = tw_view_depth(view);
  const bool fits = depth > 0 && 2 * tw_max(depth, view->columns) <= LANES;
  return fits && SPECIALISES && rank(view, cpu) ? TW_RANK_NARROW : 0;
}

TW_INLINE void tiny_rows(const size_t depth, const tw_gemm_block *b) {
  const size_t columns = b->columns, group = LANES / tw_max(depth, columns);
  // Each lane's row in the group, and its column. This division is exact for so few lanes.
  const vi32 row_of = vi32_lane_numbers() * (int32_t)(256 / columns + 1) >> 8;
  const vi32 column_of = vi32_lane_numbers() - row_of * (int32_t)columns;
  const vf32 bias = vf32_permute(bias_at(b, 0), column_of);
  const vf32 low = vf32_splat(b->clamp.low), high = vf32_splat(b->clamp.high);
  vf32 weights[LANES / 2];
  TW_UNROLLED (size_t k = 0; k < depth; k++)
    weights[k] = vf32_permute(load_f32(b->panel, k * LANES), column_of);
  const float *data = b->rows.starts[0], *addend = b->addend;
  float *out = b->out;
  for (size_t row = 0, count = b->rows.count; row < count; row += group) {
    const size_t results = tw_min(group, count - row) * columns;
    const vf32 x = vf32_load_up_to(data + row * depth, (count - row) * depth);
    vf32 sum = bias;
    TW_UNROLLED (size_t k = 0; k < depth; k++)
      sum = vf32_fma(vf32_permute(x, row_of * (int32_t)depth + (int32_t)k), weights[k], sum);
    if (addend) sum += vf32_load_up_to(addend + row * columns, results);
    vf32_store_up_to(out + row * columns, vf32_clamp(sum, low, high), results);
  }
}

static void gemm_tiny(const tw_gemm_block *b) {
  const size_t depth = tw_block_depth(b);
  if (depth == 0 || !SPECIALISES || !b->rows.are_dense || b->out_stride != b->columns) {
    gemm(b);
    return;
  }
  TW_UNROLLED (size_t fixed = 1; fixed <= LANES / 2; fixed++)
    if (depth == fixed) tiny_rows(fixed, b);
}

#define SHARED .weight_bits = 32, .pack = pack, .read_column = read_column, .gemv = gemv
const tw_weight_format TW_ISA(formats_f32)[] = {
    {.name = "float32", FLOAT_TILE, SHARED, .rank = rank, .gemm = gemm},
    // Its tile is tall only so that a block of rows is worth its set-up.
    {.name = "tiny float32",
     .tile_rows = 5 * TILE_ROWS,
     .tile_columns = PANEL,
     .tile_depth = 1,
     SHARED,
     .rank = rank_tiny,
     .gemm = gemm_tiny},
    {0}};
