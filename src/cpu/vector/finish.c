#include "cpu/vector/finish.h"

#include "cpu/simd/fixed_point.h"

typedef struct column {
  vi32 offset, weight_zero;
  vfactor factor;
} column;

TW_INLINE vi32 requantized(const tw_rounding rounding, const column *c, const int32_t *sum,
                           int32_t row_total) {
  vi32 x = vi32_add(vi32_load(sum), c->offset);
  if (rounding >= TW_ROUND_ANY) x = (vi32)((vu32)x - (vu32)c->weight_zero * (uint32_t)row_total);
  if (rounding == TW_ROUND_FLOAT) {
    const vf32 steps = vf32_from(x) * (vf32)c->factor.multiplier, far = vf32_splat(1024);
    return vi32_round_even(vf32_clamp(steps, -far, far)) + c->factor.zero;
  }
  return vi32_rescale(x, &c->factor, rounding != TW_ROUND_POSITIVE, rounding != TW_ROUND_ANY);
}

// A vector of columns at a time, so that its factors stay in registers, and four rows at a time,
// which narrow into one vector.
TW_INLINE void requantize_as(const tw_rounding rounding, const tw_sums *block,
                             const tw_requantize *how) {
  const vbyte_range range = vbyte_range_of(how->range.low, how->range.high, how->is_signed);
  const int32_t zero = how->zero_point - byte_drop(how->is_signed);
  const size_t rows = block->rows, stride = block->stride, out_stride = block->out_stride;
  const int32_t *totals = rounding >= TW_ROUND_ANY ? how->row_totals : NULL;
  for (size_t at = 0; at < block->columns; at += LANES) {
    const column c = {
        vi32_load(how->offsets + at), totals ? vi32_load(how->weight_zeros + at) : vi32_splat(0),
        vfactor_of(vi32_load(how->multipliers + at), vi32_load(how->shifts + at), zero)};
    const size_t count = block->columns - at;
    const int32_t *sums = block->sums + at;
    int8_t *out = (int8_t *)block->out + at;
    size_t row = 0;
    for (; count >= LANES && row + 4 <= rows; row += 4) {
      vi32 x[4];
      TW_UNROLLED (size_t r = 0; r < 4; r++)
        x[r] = requantized(rounding, &c, sums + (row + r) * stride, totals ? totals[row + r] : 0);
      vi8_store_quarters(out + row * out_stride, out_stride, vi8_narrow_to(x, &range));
    }
    for (; row < rows; row++) {
      const vi32 x = requantized(rounding, &c, sums + row * stride, totals ? totals[row] : 0);
      const vi8 bytes = vi8_narrow_to((vi32[]){x, x, x, x}, &range);
      if (count >= LANES)
        memcpy(out + row * out_stride, &bytes, LANES);
      else
        vi8_store_part(out + row * out_stride, bytes, count);
    }
  }
}

static void requantize(const tw_sums *block, const tw_requantize *how) {
  switch (how->rounding) {
  case TW_ROUND_POSITIVE: requantize_as(TW_ROUND_POSITIVE, block, how); break;
  case TW_ROUND_SIGNED: requantize_as(TW_ROUND_SIGNED, block, how); break;
  case TW_ROUND_FLOAT: requantize_as(TW_ROUND_FLOAT, block, how); break;
  default: requantize_as(TW_ROUND_ANY, block, how);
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

const tw_finish_routines TW_ISA(finish) = {requantize, rescale, quantize_row, measure};
