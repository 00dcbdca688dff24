// 8-bit tiles that requantise their sums in the registers. With a shallow product, storing the sums
// and loading them again would take as long as the multiplies.
#pragma once

#include "cpu/gemm/requantize_vector.h"
#include "cpu/gemm/tile_i8.h"

// A narrow tile is taller, so that it has as many sums as the multipliers can have under way. Short
// tiles take the few rows that are left over.
enum { TALL_ROWS = 12 };
#ifdef TW_HAS_LANES // Each row takes a register for its operands too.
enum { FEWEST_ROWS = 2, FEWEST_RUNS = 0 };
#define FULL_HEIGHT(vectors) TILE_HEIGHT
#define SHORT_HEIGHT(vectors) 2
#else
enum { FEWEST_ROWS = 4, FEWEST_RUNS = FEWEST_ROWS };
#define FULL_HEIGHT(vectors)                                                                       \
  ((vectors) <= 2 ? TALL_ROWS : (size_t)TILE_ROWS * TILE_VECTORS / (vectors))
#define SHORT_HEIGHT(vectors) ((vectors) <= 2 ? 4 : 2)
#endif

// One panel's part of the work.
typedef struct byte_panel {
  const tw_gemm_i8 *gemm;
  const tw_requantize *how;
  const int8_t *weights;
  size_t steps, run_steps, gap_steps; // In all, in one run, and from its end to the next.
  size_t column, columns;
  int8_t *out;
  size_t out_stride, ahead_step;
  vending end;
} byte_panel;

#ifndef TW_HAS_LANES
// Row r's first run begins at a[r].
TW_INLINE void sum_runs(const size_t rows, const size_t vectors, const char *const *a,
                        const byte_panel *p, uintptr_t ahead, vi32 (*sum)[TILE_VECTORS]) {
  TW_UNROLLED (size_t v = 0; v < vectors; v++) {
    const vcolumns c = columns_at(p->how, p->column + v * LANES);
    TW_UNROLLED (size_t r = 0; r < rows; r++) sum[r][v] = first_sum(&c);
  }
  const int8_t *w = p->weights, *const last = w + p->steps * vectors * PER_VECTOR;
  const size_t run = p->run_steps, gap = p->gap_steps, ahead_step = p->ahead_step;
  for (size_t k = 0, end = run;; w += vectors * PER_VECTOR, ahead += ahead_step) {
    if (vectors == TILE_VECTORS && rows == TILE_ROWS) prefetch(ahead);
    tile_step(rows, vectors, 1, a, k, w, sum);
    if (__builtin_expect(++k < end, 1)) continue;
    if (w + vectors * PER_VECTOR == last) break;
    k += gap;
    end = k + run;
  }
}

// The same for one vector of columns, which would wait for a load of operands for each multiply.
// Two steps' weights are interleaved, so that one load serves two multiplies.
TW_INLINE void sum_in_pairs(const char *const *a, const byte_panel *p, vi32 (*sum)[TILE_VECTORS]) {
  TW_UNROLLED (size_t r = 0; r < TALL_ROWS; r++) sum[r][0] = sum[r][1] = vi32_splat(0);
  const int8_t *w = p->weights, *const last = w + p->steps * PER_VECTOR;
  const size_t run = p->run_steps, gap = p->gap_steps;
  for (size_t k = 0, end = run;;) {
    const vi32 first = vi32_load(w), second = vi32_load(w + PER_VECTOR);
    const vi32 weights[] = {TW_SHUFFLE(first, second, TW_ZIP(0)),
                            TW_SHUFFLE(first, second, TW_ZIP(LANES / 2))};
    TW_UNROLLED (size_t r = 0; r < TALL_ROWS; r++) {
      const voperands x = (voperands)vf32_load_pair_splat(a[r] + GROUP * k);
      TW_UNROLLED (size_t v = 0; v < 2; v++) sum[r][v] = dot(sum[r][v], x, (voperands)weights[v]);
    }
    w += (size_t)2 * PER_VECTOR;
    k += 2;
    if (__builtin_expect(k < end, 1)) continue;
    if (w == last) break;
    k += gap;
    end = k + run;
  }
  const vcolumns c = columns_at(p->how, p->column);
  TW_UNROLLED (size_t r = 0; r < TALL_ROWS; r++)
    sum[r][0] =
        vi32_add(vi32_add(TW_SHUFFLE(sum[r][0], sum[r][1], TW_EVERY_OTHER(0)), first_sum(&c)),
                 TW_SHUFFLE(sum[r][0], sum[r][1], TW_EVERY_OTHER(1)));
}
#endif

TW_INLINE void byte_tile(const tw_rounding rounding, const size_t rows, const size_t vectors,
                         const byte_panel *p, size_t row, uintptr_t ahead) {
  const tw_requantize *how = p->how;
  const size_t stride = p->gemm->stride, steps = p->steps;
  const char *first = (const char *)p->gemm->operands + row * stride;
  const int32_t *totals = p->gemm->totals;
  vi32 sum[TALL_ROWS][TILE_VECTORS];
#ifdef TW_HAS_LANES
  place at = {
      first,     stride, steps, .panel = p->weights, .ahead = ahead, .ahead_step = p->ahead_step,
      .row = row};
  if (!how->offsets) __builtin_unreachable();
  if (OPERAND_SIZE == 1 && rows * vectors == (size_t)TILE_ROWS * TILE_VECTORS && !p->gemm->runs) {
    sum_tile_from(rows, vectors, 1, &at, how->offsets + p->column, sum); // The usual case, apart.
  } else {
    at.runs = p->gemm->runs;
    sum_tile_from(rows, vectors, 1, &at, how->offsets + p->column, sum);
  }
#else
  const char *a[TALL_ROWS];
  const tw_rows *runs = p->gemm->runs;
  if (runs)
    TW_UNROLLED (size_t r = 0; r < rows; r++) a[r] = runs->starts[row + r];
  else
    TW_UNROLLED (size_t r = 0; r < rows; r++) a[r] = first + r * stride;
  enum { MANY_STEPS = 16 };
  if (vectors == 1 && rows == TALL_ROWS && steps >= MANY_STEPS && p->run_steps % 2 == 0)
    sum_in_pairs(a, p, sum);
  else
    sum_runs(rows, vectors, a, p, ahead, sum);
#endif
  if (totals)
    TW_UNROLLED (size_t v = 0; v < vectors; v++) {
      const vu32 zero = (vu32)vi32_load(how->weight_zeros + p->column + v * LANES);
      TW_UNROLLED (size_t r = 0; r < rows; r++)
        sum[r][v] = (vi32)((vu32)sum[r][v] - zero * (uint32_t)totals[row + r]);
    }
  TW_UNROLLED (size_t v = 0; v < vectors; v++) {
    const vcolumns c = columns_at(how, p->column + v * LANES);
    TW_UNROLLED (size_t r = 0; r < rows; r++) sum[r][v] = scaled(rounding, &c, sum[r][v]);
  }
  const vending end = p->end;
  const size_t columns = p->columns, out_stride = p->out_stride;
  const size_t together = 4 / vectors; // The rows that narrow into one vector.
  int8_t *out = p->out + row * out_stride;
  TW_UNROLLED (size_t r = 0; r < rows; r += together) {
    vi32 x[4];
    TW_UNROLLED (size_t v = 0; v < 4; v++)
      x[v] = sum[tw_min(r + v / vectors, rows - 1)][v % vectors];
    const vi8 bytes = narrowed(rounding, x, &end);
    TW_UNROLLED (size_t i = 0; i < tw_min(together, rows - r); i++, out += out_stride)
      vi8_store_piece(out, bytes, together, i, columns);
  }
}

// The last tile of each height may overlap the one before.
TW_INLINE void byte_tiles(const tw_rounding rounding, const size_t vectors, const byte_panel *p) {
  const size_t count = p->gemm->rows, height = FULL_HEIGHT(vectors);
  const size_t few = SHORT_HEIGHT(vectors), least = height - few + 1;
  uintptr_t ahead = (uintptr_t)p->weights + p->steps * PANEL * GROUP;
  size_t row = 0;
  for (; count >= height && row + least <= count; row += height, ahead += p->ahead_step * p->steps)
    byte_tile(rounding, height, vectors, p, tw_min(row, count - height), ahead);
  for (; row < count; row += few) byte_tile(rounding, few, vectors, p, tw_min(row, count - few), 0);
}

// With several roundings in one function, compilers do what they share first, and spill it.
#if TW_VECTOR_REGISTERS == 32
#define BYTE_TILES_OF(X, rounding) X(rounding, 1) X(rounding, 2) X(rounding, 3) X(rounding, 4)
#else
#define BYTE_TILES_OF(X, rounding) X(rounding, 1) X(rounding, 2)
#endif
#define BYTE_TILES(X) BYTE_TILES_OF(X, POSITIVE) BYTE_TILES_OF(X, SIGNED) BYTE_TILES_OF(X, FLOAT)
#define DEFINE_BYTES(rounding, vectors)                                                            \
  static void bytes_##rounding##_##vectors(const byte_panel *p) {                                  \
    byte_tiles(TW_ROUND_##rounding, vectors, p);                                                   \
  }
#define LIST_BYTES(rounding, vectors)                                                              \
  [TW_ROUND_##rounding][(vectors)-1] = bytes_##rounding##_##vectors,
BYTE_TILES(DEFINE_BYTES)
static void (*const byte_panels[][TILE_VECTORS])(const byte_panel *) = {BYTE_TILES(LIST_BYTES)};

static size_t multiply_to_bytes(const tw_gemm_i8 *g, const tw_requantize *how, void *out,
                                size_t out_stride) {
  // A phase of a transposed convolution may have no taps.
  if (g->depth == 0 || g->rows < FEWEST_ROWS) return 0;
  const size_t steps = tw_div_up(g->depth, GROUP);
  byte_panel p = {.gemm = g,
                  .how = how,
                  .end = ending_of(how),
                  .steps = steps,
                  .run_steps = g->runs ? g->runs->length / GROUP : steps,
                  .gap_steps = g->runs ? (g->runs->segment_bytes - g->runs->length) / GROUP : 0,
                  .out_stride = out_stride,
                  .ahead_step = prefetch_step((size_t)PANEL * GROUP, g->rows)};
  for (; p.column < g->columns; p.column += PANEL) {
    p.columns = tw_min(g->columns - p.column, PANEL);
    for (size_t at = 0; at < p.columns; at += LANES)
      if (rounding_at(how, p.column + at) == TW_ROUND_ANY) return p.column;
    p.out = (int8_t *)out + p.column;
    p.weights = g->panels + p.column * steps * GROUP;
    byte_panels[how->rounding][vectors_for(p.columns) - 1](&p);
  }
  return g->columns;
}
