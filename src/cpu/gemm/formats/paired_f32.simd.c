// Float32 weights with so few columns that a wide vector would be part empty, or a tile would have
// too few sums to keep the multipliers busy. A vector holds half as many columns, each for two
// steps of the depth, and a row's two values go to all its pairs of lanes.
#include "cpu/gemm/pack.h"
#include "cpu/gemm/store_f32.h"
#include "ops/linear/matmul.h"

#if TW_VECTOR_BYTES == 64 && defined(TW_HAS_MASKS)

enum { PER_VECTOR = LANES / 2, WIDTH = TILE_VECTORS * PER_VECTOR };

static size_t vectors_of(size_t columns) { return tw_div_up(tw_min(columns, WIDTH), PER_VECTOR); }

static int rank(const tw_matrix_view *view, const tw_cpu *cpu) {
  (void)cpu;
  const size_t columns = view->columns, empty = -columns % LANES;
  const bool pays = columns <= LANES || (empty >= PER_VECTOR && columns < (size_t)3 * LANES);
  return pays && view->node->op != &tw_op_matmul && tw_view_has_rows(view) &&
                 tw_view_weights(view)->type == TWITE_F32
             ? TW_RANK_SPECIAL
             : 0;
}

// The weights are first packed as usual, a step to a row. Each two rows are then interleaved.
static void pack(const tw_matrix *m, const tw_matrix_view *view, size_t column,
                 unsigned char *panel) {
  const size_t width = vectors_of(m->columns - column) * PER_VECTOR;
  float *rows = (float *)panel, pair[2 * WIDTH];
  tw_pack_floats(m->cpu->isa, view, column, width, TWITE_F32, panel);
  if (m->depth % 2) memset(rows + m->depth * width, 0, width * sizeof *rows);
  for (size_t k = 0; k < m->depth; k += 2, rows += 2 * width) {
    memcpy(pair, rows, 2 * width * sizeof *rows);
    for (size_t i = 0; i < 2 * width; i++) rows[i] = pair[i / 2 + i % 2 * width];
  }
}

// Which of a pair's steps a row has a value for. A run may begin or end in the middle of a pair.
typedef enum part { BOTH, FIRST, SECOND } part;

// The other lane multiplies zeros, as its weight may be infinite.
TW_INLINE void add_pair(const part which, const size_t rows, const size_t vectors,
                        const float *const *a, size_t k, const float *w, size_t chain,
                        tile_sums sum) {
  const vi32 lanes = (vi32_lane_numbers() & 1) == (which == SECOND);
  vf32 weights[TILE_VECTORS];
  TW_UNROLLED (size_t v = 0; v < vectors; v++) {
    weights[v] = vf32_load(w + v * LANES);
    if (which != BOTH) weights[v] = (vf32)((vi32)weights[v] & lanes);
  }
  TW_UNROLLED (size_t r = 0; r < rows; r++) {
    const vf32 x =
        which == BOTH ? vf32_load_pair_splat(a[r] + k) : (vf32)(vi32_load_splat(a[r] + k) & lanes);
    TW_UNROLLED (size_t v = 0; v < vectors; v++)
      sum[r][v + chain] = vf32_fma(x, weights[v], sum[r][v + chain]);
  }
}

TW_INLINE void tile(const size_t rows, const size_t vectors, const tw_gemm_block *b, size_t row) {
  const size_t length = b->rows.length, step = vectors * LANES;
  // A single vector has two sums for each row, which take turns.
  const size_t chains = vectors == 1 ? 2 : 1;
  tile_sums sum;
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < TILE_VECTORS; v++) sum[r][v] = vf32_splat(0);
  const void *const *starts = b->rows.starts + row;
  for (size_t segment = b->rows.segments, depth = b->first_depth; segment > 0;
       segment--, starts += b->rows.stride, depth += length) {
    const float *w = (const float *)b->panel + depth / 2 * step, *a[TILE_ROWS];
    TW_UNROLLED (size_t r = 0; r < rows; r++) a[r] = (const float *)starts[r] + b->rows.offset;
    size_t k = 0;
    if (depth % 2) {
      add_pair(SECOND, rows, vectors, a, k++, w, chains - 1, sum);
      w += step;
    }
    for (; k + 2 * chains <= length; k += 2 * chains, w += chains * step)
      TW_UNROLLED (size_t chain = 0; chain < chains; chain++)
        add_pair(BOTH, rows, vectors, a, k + 2 * chain, w + chain * step, chain, sum);
    if (chains > 1 && k + 2 <= length) {
      add_pair(BOTH, rows, vectors, a, k, w, 0, sum);
      k += 2;
      w += step;
    }
    if (k < length) add_pair(FIRST, rows, vectors, a, k, w, chains - 1, sum);
  }
  TW_UNROLLED (size_t v = 0; v < vectors; v += 2) {
    const vf32 bias = bias_at(b, v * PER_VECTOR);
    TW_UNROLLED (size_t r = 0; r < rows; r++) {
      const vf32 low = chains > 1 ? sum[r][0] + sum[r][1] : sum[r][v];
      const vf32 high = v + 1 < vectors ? sum[r][v + 1] : low;
      sum[r][v / 2] = TW_SHUFFLE(low, high, TW_EVERY_OTHER(0)) +
                      TW_SHUFFLE(low, high, TW_EVERY_OTHER(1)) + bias;
    }
  }
  store_tile(rows, (vectors + 1) / 2, b, row, 0, sum);
}

// Each does as many tiles of its height as are wanted from `row` on, and returns the next row.
#define DEFINE(height, vectors)                                                                    \
  static size_t pairs_##height##x##vectors(const tw_gemm_block *b, size_t row) {                   \
    do {                                                                                           \
      tile(height, vectors, b, row);                                                               \
      row += (height);                                                                             \
    } while ((height) == TILE_ROWS && tile_height(b->rows.count - row) == TILE_ROWS);              \
    return row;                                                                                    \
  }
#define LIST(rows, vectors) pairs_##rows##x##vectors,
TILES(DEFINE)

static void gemm(const tw_gemm_block *b) {
  static size_t (*const tiles[])(const tw_gemm_block *, size_t) = {TILES(LIST)};
  const size_t count = b->rows.count, first = (vectors_of(b->columns) - 1) * TILE_ROWS;
  for (size_t row = 0; row < count;) row = tiles[first + tile_height(count - row) - 1](b, row);
}

const tw_weight_format TW_ISA(formats_paired_f32)[] = {{.name = "paired float32",
                                                        .tile_rows = TILE_ROWS,
                                                        .tile_columns = WIDTH,
                                                        .tile_depth = 2,
                                                        .weight_bits = 32,
                                                        .rank = rank,
                                                        .pack = pack,
                                                        .gemm = gemm},
                                                       {0}};

#else

const tw_weight_format TW_ISA(formats_paired_f32)[] = {{0}};

#endif
