#include "cpu/sequence/cell.h"

#include "cpu/simd/math.h"
#include "ops/fixed_math.h"

enum { COLUMNS = 4, WORDS = 2 * LANES };

// The weights of a tile's column. Past the last column it repeats that one.
TW_INLINE size_t weights_start(const tw_cell_product *p, size_t column) {
  return tw_min(column, p->columns - 1) * p->depth;
}

TW_INLINE void tile_f32(const size_t rows, const tw_cell_product *p, size_t row, size_t column,
                        size_t end) {
  const float *in = (const float *)p->in + row * p->depth, *weights[COLUMNS];
  const size_t depth = p->depth;
  vf32 sums[2][COLUMNS] = {{{0}}};
  TW_UNROLLED (size_t c = 0; c < COLUMNS; c++)
    weights[c] = (const float *)p->weights + weights_start(p, column + c);
  for (size_t k = 0; k < depth; k += LANES) {
    const vf32 upper = vf32_load_up_to(in + k, depth - k);
    const vf32 lower = vf32_load_up_to(in + (rows - 1) * depth + k, depth - k);
    TW_UNROLLED (size_t c = 0; c < COLUMNS; c++) {
      const vf32 w = vf32_load_up_to(weights[c] + k, depth - k);
      sums[0][c] = vf32_fma(upper, w, sums[0][c]);
      sums[1][c] = vf32_fma(lower, w, sums[1][c]);
    }
  }
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t c = 0; c < COLUMNS; c++)
      if (column + c < end)
        ((float *)p->out)[(row + r) * p->columns + column + c] = vf32_across(sums[r][c]);
}

TW_INLINE vi16 widen_up_to(const int8_t *from, size_t count) {
  if (count >= WORDS) return vi16_load_i8(from);
  const vi8 part = vi8_load_part(from, count);
  return vi16_load_i8(&part);
}

TW_INLINE void tile_i8(const tw_cell_product *p, size_t row, size_t column, size_t end) {
  const int8_t *in = (const int8_t *)p->in + row * p->depth, *weights[COLUMNS];
  const size_t depth = p->depth;
  const int16_t zero = (int16_t)p->zeros[row];
  vi32 sums[COLUMNS] = {{0}};
  TW_UNROLLED (size_t c = 0; c < COLUMNS; c++)
    weights[c] = (const int8_t *)p->weights + weights_start(p, column + c);
  for (size_t k = 0; k < depth; k += WORDS) {
    const vi16 x = widen_up_to(in + k, depth - k) - zero;
    TW_UNROLLED (size_t c = 0; c < COLUMNS; c++)
      sums[c] = vi32_dot_pairs(sums[c], x, widen_up_to(weights[c] + k, depth - k));
  }
  TW_UNROLLED (size_t c = 0; c < COLUMNS; c++)
    if (column + c < end) ((int32_t *)p->out)[row * p->columns + column + c] = vi32_across(sums[c]);
}

static void multiply(const tw_cell_product *p, size_t first, size_t end) {
  for (size_t column = first; column < end; column += COLUMNS) {
    size_t row = 0;
    for (; p->zeros && row < p->rows; row++) tile_i8(p, row, column, end);
    for (; row + 2 <= p->rows; row += 2) tile_f32(2, p, row, column, end);
    if (row < p->rows) tile_f32(1, p, row, column, end);
  }
}

static void logistic_each(float *values, size_t count) {
  for (size_t i = 0; i < count; i += LANES)
    vf32_store_up_to(values + i, vf32_logistic(vf32_load_up_to(values + i, count - i)), count - i);
}

static void tanh_each(float *values, size_t count) {
  for (size_t i = 0; i < count; i += LANES)
    vf32_store_up_to(values + i, vf32_tanh(vf32_load_up_to(values + i, count - i)), count - i);
}

// The scalar forms have no branches, so compilers vectorise a loop of fixed length over them.
TW_INLINE void fixed_each(const bool is_tanh, int16_t *values, size_t count, int whole) {
  for (size_t i = 0; i < count; i += WORDS) {
    const size_t bytes = (count - i) * sizeof *values;
    int16_t block[WORDS];
    vi8_store(block, vi8_load_up_to(values + i, bytes));
    for (size_t k = 0; k < WORDS; k++)
      block[k] = (int16_t)(is_tanh ? tw_fixed_tanh(block[k], whole) : tw_fixed_logistic(block[k]));
    vi8_store_up_to(values + i, vi8_load(block), bytes);
  }
}

static void fixed_logistic_each(int16_t *values, size_t count) {
  fixed_each(false, values, count, 3);
}

// Gates always have three whole bits. A cell's memory may have others, and is a smaller share.
static void fixed_tanh_each(int16_t *values, size_t count, int whole) {
  if (whole == 3)
    fixed_each(true, values, count, 3);
  else
    fixed_each(true, values, count, whole);
}

const struct tw_cell_routines TW_ISA(cell) = {multiply,
                                              {.context = NULL,
                                               .multiply = NULL,
                                               .logistic = logistic_each,
                                               .tanh = tanh_each,
                                               .fixed_logistic = fixed_logistic_each,
                                               .fixed_tanh = fixed_tanh_each}};
