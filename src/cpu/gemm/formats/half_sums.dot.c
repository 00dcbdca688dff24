// Float16 arithmetic, for a caller who asks for it on Armv8.2. The weights are rounded as they are
// packed, and a block's rows as they are loaded. Each block of depth is summed in float16, and its
// result is widened, so all tensors stay float32.
#include "cpu/gemm/pack.h"
#include "cpu/gemm/tile.h"

#if defined(TW_HAS_DOT) && defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)

typedef float16x8_t vf16;
enum { HALVES = 2 * LANES, WIDE_PANEL = TILE_VECTORS * HALVES };
#define LARGEST_HALF 65504.0F

TW_INLINE vf16 vf16_load(const void *from) { return (vf16)vi8_load(from); }
TW_INLINE vf16 vf16_narrow(vf32 low, vf32 high) {
  return vcvt_high_f16_f32(vcvt_f16_f32(low), high);
}
TW_INLINE vf16 vf16_load_f32(const float *from) {
  return vf16_narrow(vf32_load(from), vf32_load(from + LANES));
}
TW_INLINE vf16 vf16_fma_lane(vf16 sum, vf16 w, vf16 x, const size_t lane) {
  BY_HALFWORD("fmla %0.8h, %1.8h, %2.h")
  return sum;
}

static bool fits_halves(const tw_isa *isa, const tw_tensor *tensor) {
  if (!tensor || tw_stored_type(tensor) == TWITE_F16) return true;
  if (tw_stored_type(tensor) != TWITE_F32) return false;
  const tw_range range = isa->requantize->measure(tensor->data, tw_elements(tensor));
  return range.low >= -LARGEST_HALF && range.high <= LARGEST_HALF;
}

// Weights that a Gather shares must keep their values.
static int rank(const tw_matrix_view *view, const tw_cpu *cpu) {
  const tw_tensor *weights = tw_view_weights(view);
  return cpu->multiplies_halves && weights->type == TWITE_F32 && view->columns >= HALVES &&
                 tw_product_is_fixed(view->node) && !weights->is_tied &&
                 fits_halves(cpu->isa, weights) && fits_halves(cpu->isa, view->node->in[TW_BIAS])
             ? TW_RANK_NARROW
             : 0;
}

static void describe(tw_matrix *m, const tw_matrix_view *view) {
  (void)view;
  m->padded_columns = tw_round_up(m->columns, HALVES);
}

static void pack(const tw_matrix *m, const tw_matrix_view *view, size_t column,
                 unsigned char *panel) {
  tw_pack_floats(m->cpu->isa, view, column, tw_panel_width(m, column), TWITE_F16, panel);
}

// The rows lie end to end in the scratch, and a vector may run past the last.
static size_t scratch(const tw_matrix *m, size_t rows, size_t depth) {
  (void)depth;
  return tw_size_mul(tw_size_add(tw_size_mul(rows, m->depth), HALVES), sizeof(float16_t));
}

TW_INLINE void narrow_vectors(const size_t vectors, const float *from, float16_t *to) {
  vf16 x[TILE_VECTORS];
  TW_UNROLLED (size_t v = 0; v < vectors; v++) x[v] = vf16_load_f32(from + v * HALVES);
  TW_UNROLLED (size_t v = 0; v < vectors; v++) vi8_store(to + v * HALVES, (vi8)x[v]);
}

// The last vector may overlap the one before.
TW_INLINE void narrow_run(const float *from, size_t count, float16_t *to) {
  size_t i = 0;
  if (count < HALVES) {
    for (; i < count; i++) to[i] = (float16_t)from[i];
    return;
  }
  for (; i + WIDE_PANEL <= count; i += WIDE_PANEL) narrow_vectors(TILE_VECTORS, from + i, to + i);
  for (; i + HALVES < count; i += HALVES) narrow_vectors(1, from + i, to + i);
  if (i < count) narrow_vectors(1, from + count - HALVES, to + count - HALVES);
}

// A short run, such as a line of a picture's window, is one or two vectors and needs no loop.
TW_INLINE void narrow_runs(const bool are_short, const tw_rows *rows, float16_t *scratch) {
  const size_t length = rows->length, depth = rows->segments * length;
  for (size_t s = 0; s < rows->segments; s++) {
    float16_t *to = scratch + s * length;
    for (size_t r = 0; r < rows->count; r++, to += depth) {
      const float *from = rows->starts[s * rows->stride + r];
      if (are_short) {
        narrow_vectors(1, from, to);
        narrow_vectors(1, from + length - HALVES, to + length - HALVES);
      } else {
        narrow_run(from, length, to);
      }
    }
  }
}

static void load_rows(tw_gemm_block *b) {
  const tw_rows rows = b->rows;
  float16_t *to = (float16_t *)b->scratch;
  b->column_step = tw_round_up(b->matrix->columns, WIDE_PANEL);
  if (rows.are_dense)
    narrow_run(rows.starts[0], rows.count * rows.length, to);
  else if (rows.length >= HALVES && rows.length <= (size_t)2 * HALVES)
    narrow_runs(true, &rows, to);
  else
    narrow_runs(false, &rows, to);
}

// One panel's part of the work, and the place of its next tile.
typedef struct place {
  const tw_gemm_block *block;
  const float16_t *rows, *weights;
  size_t stride, depth, columns;
  vf16 bias[TILE_VECTORS], low, high;
  bool is_plain; // Its vectors are full, it has no addend, and float16 holds its clamp.
  float *out;
  const float *addend;
  uintptr_t ahead, ahead_step;
} place;

typedef vf16 half_sums[TILE_ROWS][TILE_VECTORS];

// The end of a tile, in float32, for any columns and clamp.
static void store_any(const place *at, size_t rows, half_sums sum) {
  const size_t stride = at->block->out_stride, columns = at->columns;
  const vf32 low = vf32_splat(at->block->clamp.low), high = vf32_splat(at->block->clamp.high);
  const float *addend = at->addend;
  for (size_t r = 0; r < rows; r++) {
    float *out = at->out + r * stride;
    for (size_t c = 0; c < columns; c += LANES) {
      vf32 x = vf32_load_f16((const float16_t *)sum[r] + c);
      if (addend) x += vf32_load_up_to(addend + r * stride + c, columns - c);
      vf32_store_up_to(out + c, vf32_clamp(x, low, high), columns - c);
    }
  }
}

// One step, with the operands in `lane` of `x`. They leave room for only two vectors of weights.
TW_INLINE void step(const size_t rows, const size_t vectors, const vf16 *x, const size_t lane,
                    const float16_t *w, half_sums sum) {
  TW_UNROLLED (size_t v = 0; v < vectors; v += 2) {
    const size_t count = tw_min(vectors - v, 2);
    const vf16 weights[] = {vf16_load(w + v * HALVES), vf16_load(w + (v + count - 1) * HALVES)};
    TW_UNROLLED (size_t i = 0; i < 2; i++)
      TW_UNROLLED (size_t r = 0; r < rows; r++)
        if (i < count) sum[r][v + i] = vf16_fma_lane(sum[r][v + i], weights[i], x[r], lane);
  }
}

TW_INLINE void tile(const size_t rows, const size_t vectors, const place *at) {
  const size_t width = vectors * HALVES, depth = at->depth, ahead_step = at->ahead_step;
  const float16_t *a[TILE_ROWS], *w = at->weights;
  half_sums sum;
  TW_UNROLLED (size_t r = 0; r < rows; r++) {
    a[r] = at->rows + r * at->stride;
    TW_UNROLLED (size_t v = 0; v < vectors; v++) sum[r][v] = at->bias[v];
  }
  vf16 x[TILE_ROWS];
  size_t k = 0;
  for (uintptr_t ahead = at->ahead; k < depth / HALVES * HALVES;
       k += HALVES, w += HALVES * width, ahead += ahead_step) {
    if (rows > 2) prefetch(ahead);
    TW_UNROLLED (size_t r = 0; r < rows; r++) x[r] = vf16_load(a[r] + k);
    TW_UNROLLED (size_t lane = 0; lane < HALVES; lane++)
      step(rows, vectors, x, lane, w + lane * width, sum);
  }
  for (; k < depth; k++, w += width) {
    TW_UNROLLED (size_t r = 0; r < rows; r++) x[r] = vf16_load(a[r] + k);
    step(rows, vectors, x, 0, w, sum);
  }
  const size_t stride = at->block->out_stride;
  float *out = at->out;
  if (at->addend && at->columns == width) {
    const vf32 low = vf32_splat(at->block->clamp.low), high = vf32_splat(at->block->clamp.high);
    const float *addend = at->addend;
    TW_UNROLLED (size_t r = 0; r < rows; r++, out += stride, addend += stride)
      TW_UNROLLED (size_t v = 0; v < vectors; v++) {
        const vf32 first = vcvt_f32_f16(vget_low_f16(sum[r][v])) + vf32_load(addend + v * HALVES);
        const vf32 second = vcvt_high_f32_f16(sum[r][v]) + vf32_load(addend + v * HALVES + LANES);
        vf32_store(out + v * HALVES, vf32_clamp(first, low, high));
        vf32_store(out + v * HALVES + LANES, vf32_clamp(second, low, high));
      }
    return;
  }
  if (!at->is_plain) {
    half_sums kept; // Or the sums themselves would stay in memory.
    TW_UNROLLED (size_t r = 0; r < rows; r++)
      TW_UNROLLED (size_t v = 0; v < vectors; v++) kept[r][v] = sum[r][v];
    store_any(at, rows, kept);
    return;
  }
  const vf16 low = at->low, high = at->high;
  TW_UNROLLED (size_t r = 0; r < rows; r++, out += stride)
    TW_UNROLLED (size_t v = 0; v < vectors; v++) {
      const vf16 held = vminq_f16(vmaxq_f16(sum[r][v], low), high);
      vf32_store(out + v * HALVES, vcvt_f32_f16(vget_low_f16(held)));
      vf32_store(out + v * HALVES + LANES, vcvt_high_f32_f16(held));
    }
}

// Does `count` tiles, one below another.
TW_INLINE void tiles_down(const size_t rows, const size_t vectors, size_t count, place *at) {
  for (; count > 0; count--) {
    tile(rows, vectors, at);
    at->rows += rows * at->stride;
    at->out += rows * at->block->out_stride;
    if (at->addend) at->addend += rows * at->block->out_stride;
    at->ahead += at->ahead_step * (at->depth / HALVES);
  }
}

#define DEFINE(rows, vectors)                                                                      \
  static void half_tiles_##rows##x##vectors(size_t count, place *at) {                             \
    tiles_down(rows, vectors, count, at);                                                          \
  }
#define LIST(rows, vectors) half_tiles_##rows##x##vectors,
TILES(DEFINE)
static void (*const tiles[])(size_t, place *) = {TILES(LIST)};

static bool is_half(float x) { return (float)(float16_t)x == x; }

static void gemm(const tw_gemm_block *b) {
  const size_t count = b->rows.count;
  const bool is_plain = !b->addend && is_half(b->clamp.low) && is_half(b->clamp.high);
  place at = {.block = b,
              .stride = b->matrix->depth,
              .depth = tw_block_depth(b),
              .low = vdupq_n_f16((float16_t)b->clamp.low),
              .high = vdupq_n_f16((float16_t)b->clamp.high),
              .ahead_step = prefetch_step(HALVES * WIDE_PANEL * sizeof(float16_t), count)};
  const unsigned char *panel = b->panel;
  for (size_t column = 0; column < b->columns; column += WIDE_PANEL) {
    at.columns = tw_min(b->columns - column, WIDE_PANEL);
    const size_t vectors = tw_div_up(at.columns, HALVES);
    for (size_t v = 0; b->bias && v < vectors; v++)
      at.bias[v] = vf16_load_f32(b->bias + column + v * HALVES);
    at.is_plain = is_plain && at.columns % HALVES == 0;
    at.rows = (const float16_t *)b->scratch + b->first_depth;
    at.weights = (const float16_t *)panel + b->first_depth * vectors * HALVES;
    at.out = (float *)b->out + column;
    at.addend = b->addend ? b->addend + column : NULL;
    at.ahead = (uintptr_t)at.weights + b->matrix->panel_bytes;
    for (size_t left = count, rows, many; left > 0; left -= rows * many) {
      rows = tile_height(left);
      many = left % TILE_ROWS ? tw_max(left / TILE_ROWS, 2) - 1 : left / TILE_ROWS;
      tiles[(vectors - 1) * TILE_ROWS + rows - 1](many, &at);
    }
    if (column + WIDE_PANEL < b->columns) panel += b->matrix->panel_bytes;
  }
}

const tw_weight_format TW_ISA(formats_half_sums)[] = {{.name = "float16 sums",
                                                       .tile_rows = TILE_ROWS,
                                                       .tile_columns = WIDE_PANEL,
                                                       .tile_depth = 1,
                                                       .weight_bits = 16,
                                                       .rank = rank,
                                                       .describe = describe,
                                                       .pack = pack,
                                                       .scratch = scratch,
                                                       .load_rows = load_rows,
                                                       .gemm = gemm},
                                                      {0}};

#else

const tw_weight_format TW_ISA(formats_half_sums)[] = {{0}};

#endif
