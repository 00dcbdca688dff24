#include "cpu/conv/planar.h"

#include "cpu/gemm/tile.h"

enum { MOST_ROWS = 6, MOST_VECTORS = 8, AHEAD = 256 };

// The sums, a run of the planes and a weight must all stay in registers.
TW_INLINE size_t widest_for(const size_t rows) {
  const size_t fitting = (TW_VECTOR_REGISTERS - 1) / (rows + 1);
  return rows == 1 || fitting >= 8 ? 8 : fitting >= 4 ? 4 : 2;
}

TW_INLINE void tile(const size_t rows, const size_t vectors, const tw_shifted_sum *s, size_t row,
                    size_t first) {
  const size_t stride = s->weight_stride, last = s->count - first - (vectors - 1) * LANES;
  const float *weights = s->weights + row * stride, *planes = s->planes + first;
  float *out = s->out + row * s->out_stride + first;
  vf32 sum[MOST_ROWS][MOST_VECTORS];
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++)
      sum[r][v] = s->biases ? vf32_splat(s->biases[(row + r) * stride])
                            : vf32_load_up_to(out + r * s->out_stride + v * LANES,
                                              v + 1 < vectors ? LANES : last);
  // So many rows at once are more streams than the CPU follows by itself.
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t at = 0; at < vectors * LANES; at += 16)
      if (rows > 2) prefetch((uintptr_t)(out + r * s->out_stride) + (at + AHEAD) * sizeof *out);
  for (size_t k = 0; k < s->depth; k++) {
    const float *run = planes + s->offsets[k];
    vf32 x[MOST_VECTORS];
    TW_UNROLLED (size_t v = 0; v < vectors; v++) x[v] = vf32_load(run + v * LANES);
    TW_UNROLLED (size_t r = 0; r < rows; r++) {
      const vf32 weight = vf32_splat(weights[r * stride + k]);
      TW_UNROLLED (size_t v = 0; v < vectors; v++) sum[r][v] = vf32_fma(weight, x[v], sum[r][v]);
    }
  }
  const vf32 low = vf32_splat(s->clamp.low), high = vf32_splat(s->clamp.high);
  const size_t out_stride = s->out_stride;
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++)
      vf32_store_up_to(out + r * out_stride + v * LANES, vf32_clamp(sum[r][v], low, high),
                       v + 1 < vectors ? LANES : last);
}

// Covers the run with the widest tiles, and its end with ones of half the width, and so on.
TW_INLINE void cover(const size_t rows, const tw_shifted_sum *s, size_t row) {
  size_t first = 0;
  TW_UNROLLED (size_t halvings = 0; halvings < 4; halvings++) {
    const size_t vectors = widest_for(rows) >> halvings;
    if (vectors == 0 || (!SPECIALISES && halvings > 0 && vectors > 1)) continue;
    for (; first + (vectors - 1) * LANES < s->count; first += vectors * LANES)
      tile(rows, vectors, s, row, first);
  }
}

#define COVER(rows)                                                                                \
  static void cover_##rows(const tw_shifted_sum *s, size_t row) { cover(rows, s, row); }
COVER(1)
COVER(2)
COVER(3)
COVER(4)
COVER(6)

static void sum(const tw_shifted_sum *s) {
  for (size_t row = 0, height; row < s->rows; row += height) {
    const size_t left = s->rows - row;
    height = left <= 4 ? left : left == 5 ? 3 : left == 7 || left == 8 ? 4 : 6;
    (height == 6   ? cover_6
     : height == 4 ? cover_4
     : height == 3 ? cover_3
     : height == 2 ? cover_2
                   : cover_1)(s, row);
  }
}

static void gather(const float *from, size_t stride, size_t count, float *to) {
  size_t i = 0;
  for (; stride == 1 && i < count; i += LANES) {
    prefetch((uintptr_t)(from + i) + count * sizeof *from); // For the next patch.
    vf32_store_up_to(to + i, vf32_load_up_to(from + i, count - i), count - i);
  }
  for (; SPECIALISES && stride == 2 && i + LANES < count; i += LANES) {
    const vi32 order = vi32_lane_numbers() * 2;
    vf32_store(to + i, vf32_select(order < LANES, vf32_permute(vf32_load(from + 2 * i), order),
                                   vf32_permute(vf32_load(from + 2 * i + LANES), order)));
  }
#pragma GCC unroll 4
  for (; i < count; i++) to[i] = from[i * stride];
}

static void zip(const float *even, const float *odd, size_t count, float *to) {
  for (size_t i = 0; i < count; i += LANES) {
    const size_t left = count - i;
    const vf32 a = vf32_load_up_to(even + i, left), b = vf32_load_up_to(odd + i, left);
    vf32_store_up_to(to + 2 * i, TW_SHUFFLE(a, b, TW_ZIP(0)), 2 * left);
    if (2 * left > LANES)
      vf32_store_up_to(to + 2 * i + LANES, TW_SHUFFLE(a, b, TW_ZIP(LANES / 2)), 2 * left - LANES);
  }
}

const struct tw_planar_routines TW_ISA(planar) = {.sum = sum, .gather = gather, .zip = zip};
