#include "cpu/vector/finish.h"

#include "cpu/simd/fixed_point.h"

// The constants for one vector of columns.
typedef struct column {
  vi32 offset, weight_zero;
  vfactor factor;
  vscaler scaler; // With these two, for the cheaper roundings.
  vi32 right, least;
} column;

TW_INLINE bool is_usual(const tw_requantize *how, size_t at) {
  enum { LONGEST_SHIFT = 22 }; // The zero point is added before it.
  const vi32 shift = vi32_load(how->shifts + at), offset = vi32_load(how->offsets + at);
  return !vi32_any((shift >= 0) | (shift < -LONGEST_SHIFT) | (offset > TW_MODEST_SUM) |
                   (offset < -TW_MODEST_SUM));
}

TW_INLINE column column_at(const tw_rounding rounding, const tw_requantize *how, size_t at) {
  const int32_t zero = how->zero_point - byte_drop(how->is_signed);
  const vi32 multiplier = vi32_load(how->multipliers + at), shift = vi32_load(how->shifts + at);
  column c = {vi32_load(how->offsets + at),
              how->row_totals ? vi32_load(how->weight_zeros + at) : vi32_splat(0),
              vfactor_of(multiplier, shift, zero)};
  if (rounding >= TW_ROUND_ANY) return c;
  c.right = -shift;
  c.least = -c.offset;
  c.scaler = vscaler_of(c.offset, multiplier, (vi32)((vu32)c.factor.rounder << (vu32)~shift));
  return c;
}

TW_INLINE vi32 requantized(const tw_rounding rounding, const column *c, const int32_t *sum,
                           const int32_t *row_total) {
  vi32 x = vi32_load(sum);
  if (row_total) x = (vi32)((vu32)x - (vu32)c->weight_zero * (uint32_t)*row_total);
  if (rounding < TW_ROUND_ANY) {
    const vi32 y = vi32_scale(x, row_total ? vi32_moved(x) : vi32_load(sum + 1), &c->scaler);
    return (rounding == TW_ROUND_SIGNED ? y + (x < c->least) : y) >> c->right;
  }
  x = vi32_add(x, c->offset);
  if (rounding == TW_ROUND_ANY) return vi32_rescale(x, &c->factor, true, false);
  const vf32 steps = vf32_from(x) * (vf32)c->factor.multiplier, far = vf32_splat(1024);
  return vi32_round_even(vf32_clamp(steps, -far, far)) + c->factor.zero;
}

// One vector of columns, so that its factors stay in registers, and four rows at a time, which
// narrow into one vector. The last four may overlap those before.
TW_INLINE void requantize_down(const tw_rounding rounding, const bool has_totals,
                               const tw_sums *block, const tw_requantize *how,
                               const vbyte_range *range, size_t at) {
  const column c = column_at(rounding, how, at);
  const size_t last = block->rows - 4, stride = block->stride, out_stride = block->out_stride,
               columns = block->columns;
  const int32_t *sums = block->sums + at, *totals = how->row_totals;
  int8_t *out = (int8_t *)block->out + at;
  for (size_t row = 0;; row = tw_min(row + 4, last)) {
    vi32 x[4];
    TW_UNROLLED (size_t r = 0; r < 4; r++)
      x[r] = requantized(rounding, &c, sums + (row + r) * stride,
                         has_totals ? totals + row + r : NULL);
    const vi8 bytes = vi8_narrow_to(x, range);
    if (columns >= LANES) {
      vi8_store_quarters(out + row * out_stride, out_stride, bytes);
    } else {
      int8_t kept[sizeof bytes];
      vi8_store(kept, bytes);
      for (size_t r = 0; r < 4; r++)
        tw_copy_few(out + (row + r) * out_stride, kept + r * LANES, columns);
    }
    if (row == last) return;
  }
}

// For few rows: four vectors of columns at a time.
TW_INLINE void requantize_across(const tw_rounding rounding, const tw_sums *block,
                                 const tw_requantize *how, const vbyte_range *range) {
  for (size_t row = 0; row < block->rows; row++)
    for (size_t at = 0; at < block->columns; at += sizeof(vi8)) {
      vi32 x[4] = {0};
      TW_UNROLLED (size_t v = 0; v < 4; v++) {
        if (at + v * LANES >= block->columns) continue;
        const column c = column_at(rounding, how, at + v * LANES);
        x[v] = requantized(rounding, &c, block->sums + row * block->stride + at + v * LANES,
                           how->row_totals ? how->row_totals + row : NULL);
      }
      vi8_store_up_to((int8_t *)block->out + row * block->out_stride + at, vi8_narrow_to(x, range),
                      block->columns - at);
    }
}

static void requantize(const tw_sums *given_block, const tw_requantize *given_how) {
  const tw_sums copied_block = *given_block, *block = &copied_block; // Which no output can alias.
  const tw_requantize copied_how = *given_how, *how = &copied_how;
  const vbyte_range range = vbyte_range_of(how->range.low, how->range.high, how->is_signed);
  if (block->rows < 4) {
    if (how->rounding == TW_ROUND_FLOAT)
      requantize_across(TW_ROUND_FLOAT, block, how, &range);
    else
      requantize_across(TW_ROUND_ANY, block, how, &range);
    return;
  }
#define CASE(rounding)                                                                             \
  case rounding:                                                                                   \
    if (how->row_totals)                                                                           \
      requantize_down(rounding, true, block, how, &range, at);                                     \
    else                                                                                           \
      requantize_down(rounding, false, block, how, &range, at);                                    \
    break
  for (size_t next = 0; next < block->columns; next += LANES) {
    const size_t at = tw_min(next, tw_max(block->columns, LANES) - LANES); // The last may overlap.
    switch (how->rounding >= TW_ROUND_ANY || is_usual(how, at) ? how->rounding : TW_ROUND_ANY) {
      CASE(TW_ROUND_POSITIVE);
      CASE(TW_ROUND_SIGNED);
      CASE(TW_ROUND_ANY);
      CASE(TW_ROUND_FLOAT);
    }
  }
#undef CASE
}

static void requantize_wide(const tw_sums *block, const tw_requantize_wide *how) {
  typedef double vf64 __attribute__((vector_size(2 * TW_VECTOR_BYTES), aligned(8), may_alias));
  typedef int16_t halves __attribute__((vector_size(TW_VECTOR_BYTES / 2)));
  enum { RAISE = 1 << 17 }; // So that truncating rounds down.
  const vi32 low = vi32_splat(how->range.low), high = vi32_splat(how->range.high),
             zero = vi32_splat(how->zero_point - RAISE);
  const tw_sums b = *block;
  const int32_t *high_sums = how->high_sums;
  for (size_t at = 0; at < b.columns; at += LANES) {
    const vf64 offset = *(const vf64 *)(how->offsets + at),
               factor = *(const vf64 *)(how->factors + at);
    for (size_t row = 0; row < b.rows; row++) {
      vf64 sum = __builtin_convertvector(vi32_load(b.sums + row * b.stride + at), vf64) + offset;
      if (high_sums)
        sum += __builtin_convertvector(vi32_load(high_sums + row * b.stride + at), vf64) * 256;
      const vi32 value = __builtin_convertvector(sum * factor + (RAISE + 0.5), vi32) + zero;
      const halves out = __builtin_convertvector(vi32_min(vi32_max(value, low), high), halves);
      int16_t *to = (int16_t *)b.out + row * b.out_stride + at;
      if (at + LANES <= b.columns)
        memcpy(to, &out, sizeof out);
      else
        tw_copy_few(to, &out, (b.columns - at) * sizeof *to);
    }
  }
}

static void rescale(const tw_sums *block, const tw_rescale_rows *how) {
  const vf32 low = vf32_splat(how->clamp.low), high = vf32_splat(how->clamp.high);
  for (size_t row = 0; row < block->rows; row++) {
    const tw_row_quant quant = how->rows[row * how->row_step];
    const uint32_t zero = (uint32_t)(quant.zero_point + how->lift);
    float *out = (float *)block->out + row * block->out_stride;
    for (size_t at = 0; at < block->columns; at += LANES) {
      vu32 sum = (vu32)vi32_load(block->sums + row * block->stride + at) -
                 (vu32)vi32_load(how->column_totals + at) * zero;
      if (how->row_totals)
        sum -= (vu32)vi32_load(how->weight_zeros + at) * (uint32_t)how->row_totals[row];
      const vf32 value = vf32_fma(vf32_from((vi32)sum), vf32_load(how->scales + at) * quant.scale,
                                  vf32_load(how->biases + at));
      vf32_store_up_to(out + at, vf32_clamp(value, low, high), block->columns - at);
    }
  }
}

// NaN is passed over here, and becomes the lowest value below, as in the reference.
static tw_range measure(const float *row, size_t count) {
  vf32 least = {0}, most = {0};
  for (size_t at = 0; at < count; at += LANES) {
    const vf32 x = vf32_load_up_to(row + at, count - at);
    least = vf32_select(x < least, x, least);
    most = vf32_select(x > most, x, most);
  }
  float low = 0, high = 0;
  for (size_t lane = 0; lane < LANES; lane++) {
    low = least[lane] < low ? least[lane] : low;
    high = most[lane] > high ? most[lane] : high;
  }
  return (tw_range){low, high};
}

static tw_row_quant quantize_row(const float *row, size_t count, bool asymmetric, int8_t *out) {
  const tw_range range = measure(row, count);
  const tw_row_quant quant = tw_row_quant_between(range.low, range.high, asymmetric);
  const vf32 low = vf32_splat((float)quant.low), high = vf32_splat(INT8_MAX);
  for (size_t at = 0; at < count; at += sizeof(vi8)) {
    vi32 x[4];
    TW_UNROLLED (size_t v = 0; v < 4; v++) {
      const size_t first = at + v * LANES;
      const vf32 given = first < count ? vf32_load_up_to(row + first, count - first) : low;
      const vf32 steps = (float)quant.zero_point + given * quant.inverse;
      x[v] = vi32_round_away(vf32_min(high, vf32_select(steps > low, steps, low)));
    }
    vi8_store_up_to(out + at, vi8_narrow(x), count - at);
  }
  return quant;
}

const tw_finish_routines TW_ISA(finish) = {requantize, requantize_wide, rescale, quantize_row,
                                           measure};
