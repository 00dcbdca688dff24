// Float64, and 32- and 64-bit integers without scales. Data, weights and sums have the one type,
// and integers wrap.
#include "cpu/gemm/pack.h"
#include "cpu/gemm/tile.h"

enum { ROWS = 4, VECTORS = TW_VECTOR_REGISTERS / 8, PANEL_BYTES = VECTORS * TW_VECTOR_BYTES };

// Panels are always whole, so that one tile serves them all.
static size_t panel_bytes(const tw_matrix *m, size_t width) {
  (void)width;
  return tw_size_mul(m->depth, PANEL_BYTES);
}

static void pack(const tw_matrix *m, const tw_matrix_view *view, size_t column,
                 unsigned char *panel) {
  tw_pack_as_stored(view, column, m->format->tile_columns, panel);
}

typedef double doubles __attribute__((vector_size(TW_VECTOR_BYTES), may_alias));
typedef uint32_t words __attribute__((vector_size(TW_VECTOR_BYTES), may_alias));
typedef uint64_t longs __attribute__((vector_size(TW_VECTOR_BYTES), may_alias));

// A short last tile repeats the last row.
#define GEMM(name, element, vector, multiply_add)                                                  \
  static void name(const tw_gemm_block *b) {                                                       \
    typedef element scalar __attribute__((may_alias));                                             \
    vector start[VECTORS] = {{0}};                                                                 \
    if (b->matrix->bias)                                                                           \
      memcpy(start, (const scalar *)b->matrix->bias + b->first_column,                             \
             b->columns * sizeof(scalar));                                                         \
    for (size_t row = 0; row < b->rows.count; row += ROWS) {                                       \
      vector sum[ROWS][VECTORS], kept[ROWS][VECTORS];                                              \
      TW_UNROLLED (size_t i = 0; i < (size_t)ROWS * VECTORS; i++)                                  \
        sum[i / VECTORS][i % VECTORS] = start[i % VECTORS];                                        \
      const vector *w = (const vector *)b->panel;                                                  \
      for (size_t s = 0; s < b->rows.segments; s++) {                                              \
        const scalar *a[ROWS];                                                                     \
        TW_UNROLLED (size_t r = 0; r < ROWS; r++)                                                  \
          a[r] = b->rows.starts[s * b->rows.stride + tw_min(row + r, b->rows.count - 1)];          \
        for (size_t k = 0, length = b->rows.length; k < length; k++, w += VECTORS)                 \
          TW_UNROLLED (size_t i = 0; i < (size_t)ROWS * VECTORS; i++)                              \
            sum[i / VECTORS][i % VECTORS] =                                                        \
                multiply_add(a[i / VECTORS][k], w[i % VECTORS], sum[i / VECTORS][i % VECTORS]);    \
      }                                                                                            \
      TW_UNROLLED (size_t i = 0; i < (size_t)ROWS * VECTORS; i++)                                  \
        kept[i / VECTORS][i % VECTORS] = sum[i / VECTORS][i % VECTORS];                            \
      for (size_t r = 0; r < ROWS && row + r < b->rows.count; r++)                                 \
        memcpy((scalar *)b->out + (row + r) * b->out_stride, kept[r],                              \
               b->columns * sizeof(scalar));                                                       \
    }                                                                                              \
  }

#define PLAIN(x, w, sum) ((x) * (w) + (sum))
#if defined(__FMA__) || defined(__aarch64__)
// Compilers make one instruction of this.
TW_INLINE doubles fused(double x, doubles w, doubles sum) {
  doubles result;
  for (size_t i = 0; i < LANES / 2; i++) result[i] = __builtin_fma(x, w[i], sum[i]);
  return result;
}
#else
#define fused PLAIN
#endif
GEMM(gemm_f64, double, doubles, fused)
GEMM(gemm_32, uint32_t, words, PLAIN)
GEMM(gemm_64, uint64_t, longs, PLAIN)

#define RANK(name, types)                                                                          \
  static int name(const tw_matrix_view *view, const tw_cpu *cpu) {                                 \
    (void)cpu;                                                                                     \
    return tw_type_in(view->node->in[TW_DATA]->type, types) ? TW_RANK_GENERAL : 0;                 \
  }
RANK(rank_f64, TW_TYPE(F64))
RANK(rank_32, TW_TYPE(I32) | TW_TYPE(U32))
RANK(rank_64, TW_TYPE(I64) | TW_TYPE(U64))

#define SIZED(bytes)                                                                               \
  .tile_rows = ROWS, .tile_columns = PANEL_BYTES / (bytes), .tile_depth = 1,                       \
  .weight_bits = (size_t)8 * (bytes), .is_wide = true, .panel_bytes = panel_bytes, .pack = pack
const tw_weight_format TW_ISA(formats_wide)[] = {
    {.name = "float64", SIZED(8), .rank = rank_f64, .gemm = gemm_f64},
    {.name = "int32", SIZED(4), .rank = rank_32, .gemm = gemm_32},
    {.name = "int64", SIZED(8), .rank = rank_64, .gemm = gemm_64},
    {0}};
