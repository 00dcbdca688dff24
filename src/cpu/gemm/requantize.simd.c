#include "cpu/gemm/requantize.h"

#include "cpu/gemm/requantize_vector.h"

static bool find_shortcuts(const tw_requantize *how, size_t columns, int64_t reach,
                           int32_t *shortcuts) {
  bool has_all = true;
  for (size_t at = 0; at < columns; at += LANES) {
    shortcut found;
    if (find_shortcut(how, at, reach, found))
      memcpy(shortcuts + at * TW_SHORTCUT_WORDS, found, sizeof found);
    else
      has_all = false;
  }
  return has_all;
}

TW_INLINE vi32 requantized_at(const tw_rounding rounding, const vcolumns *c, const int32_t *sum,
                              vi32 weight_zero, const int32_t *row_total) {
  if (!row_total) return requantized(rounding, c, vi32_load(sum), vi32_load(sum + 1));
  const vi32 x = (vi32)((vu32)vi32_load(sum) - (vu32)weight_zero * (uint32_t)*row_total);
  return requantized(rounding, c, x, vi32_moved(x));
}

// One vector of columns, so that its factors stay in registers, and four rows at a time, which
// narrow into one vector. The last four may overlap those before.
TW_INLINE void requantize_down(const tw_rounding rounding, const bool has_totals,
                               const tw_sums *block, const tw_requantize *how,
                               const vbyte_range *range, size_t at) {
  const vcolumns c = columns_at(how, at);
  const vi32 weight_zero = has_totals ? vi32_load(how->weight_zeros + at) : vi32_splat(0);
  const size_t stride = block->stride, out_stride = block->out_stride;
  const int32_t *sums = block->sums + at, *totals = how->row_totals;
  int8_t *out = (int8_t *)block->out + at;
  for (size_t left = block->rows;;) {
    for (; left >= 4; left -= 4, sums += 4 * stride, out += 4 * out_stride) {
      __asm__("" : "+r"(sums), "+r"(out)); // Or the compiler steps a pointer for each row.
      vi32 x[4];
      TW_UNROLLED (size_t r = 0; r < 4; r++)
        x[r] = requantized_at(rounding, &c, sums + r * stride, weight_zero,
                              has_totals ? totals + block->rows - left + r : NULL);
      vi8_store_quarters(out, out_stride, vi8_narrow_to(x, range));
    }
    if (left == 0) return;
    sums -= (4 - left) * stride;
    out -= (4 - left) * out_stride;
    left = 4;
  }
}

TW_INLINE void requantize_columns(const bool has_totals, const tw_sums *block,
                                  const tw_requantize *how, const vbyte_range *range) {
  for (size_t at = 0; at + LANES <= block->columns; at += LANES) {
    const tw_rounding rounding = rounding_at(how, at);
    if (SPECIALISES && rounding == TW_ROUND_POSITIVE)
      requantize_down(TW_ROUND_POSITIVE, has_totals, block, how, range, at);
    else if (rounding < TW_ROUND_ANY)
      requantize_down(TW_ROUND_SIGNED, has_totals, block, how, range, at);
    else if (rounding == TW_ROUND_ANY)
      requantize_down(TW_ROUND_ANY, has_totals, block, how, range, at);
    else
      requantize_down(TW_ROUND_FLOAT, has_totals, block, how, range, at);
  }
}

TW_INLINE vi32 requantized_alone(const tw_sums *block, const tw_requantize *how, size_t row,
                                 size_t at) {
  const int32_t *sum = block->sums + row * block->stride + at,
                *total = how->row_totals ? how->row_totals + row : NULL;
  const vcolumns c = columns_at(how, at);
  const vi32 weight_zero = total ? vi32_load(how->weight_zeros + at) : vi32_splat(0);
  switch (rounding_at(how, at)) {
  case TW_ROUND_ANY: return requantized_at(TW_ROUND_ANY, &c, sum, weight_zero, total);
  case TW_ROUND_FLOAT: return requantized_at(TW_ROUND_FLOAT, &c, sum, weight_zero, total);
  default: return requantized_at(TW_ROUND_SIGNED, &c, sum, weight_zero, total);
  }
}

// For few rows, and for the columns that fill no vector: four vectors of a row at a time.
static void requantize_across(const tw_sums *given_block, const tw_requantize *given_how,
                              size_t first) {
  const tw_sums block = *given_block;
  const tw_requantize how = *given_how;
  const vbyte_range range = range_of(&how);
  for (size_t row = 0; row < block.rows; row++)
    for (size_t at = first; at < block.columns; at += sizeof(vi8)) {
      vi32 x[4] = {0};
      TW_UNROLLED (size_t v = 0; v < 4; v++)
        if (at + v * LANES < block.columns)
          x[v] = requantized_alone(&block, &how, row, at + v * LANES);
      vi8_store_up_to((int8_t *)block.out + row * block.out_stride + at, vi8_narrow_to(x, &range),
                      block.columns - at);
    }
}

static void requantize_row(const int32_t *sums, size_t columns, const tw_requantize *how,
                           void *out) {
  const vbyte_range range = range_of(how);
  for (size_t at = 0; at < columns; at += sizeof(vi8)) {
    vi32 x[4] = {0};
    TW_UNROLLED (size_t v = 0; v < 4; v++)
      if (at + v * LANES < columns) {
        const vcolumns c = columns_at(how, at + v * LANES);
        x[v] = requantized_at(TW_ROUND_SIGNED, &c, sums + at + v * LANES, vi32_splat(0), NULL);
      }
    vi8_store_up_to((int8_t *)out + at, vi8_narrow_to(x, &range), columns - at);
  }
}

static void requantize(const tw_sums *given_block, const tw_requantize *given_how) {
  const size_t whole = given_block->rows < 4 ? 0 : given_block->columns / LANES * LANES;
  if (whole < given_block->columns) requantize_across(given_block, given_how, whole);
  if (whole == 0) return;
  const tw_sums block = *given_block; // Copies, which no output can alias.
  const tw_requantize how = *given_how;
  const vbyte_range range = range_of(&how);
  if (how.row_totals)
    requantize_columns(true, &block, &how, &range);
  else
    requantize_columns(false, &block, &how, &range);
}

// Half a vector's sums as doubles, each raised by this much: they are the low words of such
// numbers.
#define RAISED (0x1p52 + 0x1p31)
TW_INLINE void raise_sums(const int32_t *sums, vf64 halves[2]) {
  const vi32 x = vi32_load(sums) ^ INT32_MIN, top = vi32_splat(0x43300000);
  halves[0] = (vf64)TW_SHUFFLE(x, top, TW_ZIP(0));
  halves[1] = (vf64)TW_SHUFFLE(x, top, TW_ZIP(LANES / 2));
}

static void requantize_wide(const tw_sums *block, const tw_requantize_wide *how) {
  typedef int16_t shorts __attribute__((vector_size(TW_VECTOR_BYTES / 2)));
  const tw_sums b = *block;
  const tw_requantize_wide h = *how;
  // The nudge is under any product's last bit, and so only sends ties up. Beside the rounder a
  // double's last place is 1, and its low word is the result.
  const vf64 nudge = (vf64){0} + 0x1p-35, rounder = (vf64){0} + 0x1.8p52;
  const vi32 low = vi32_splat(h.range.low), high = vi32_splat(h.range.high);
  for (size_t at = 0; at < b.columns; at += LANES) {
    vf64 offset[2], factor[2];
    TW_UNROLLED (size_t i = 0; i < 2; i++) {
      offset[i] = (vf64)vi8_load(h.offsets + at + i * LANES / 2) - RAISED;
      factor[i] = (vf64)vi8_load(h.factors + at + i * LANES / 2);
    }
    for (size_t row = 0, from = at; row < b.rows; row++, from += b.stride) {
      vf64 sum[2], more[2];
      raise_sums(b.sums + from, sum);
      TW_UNROLLED (size_t i = 0; i < 2; i++) sum[i] += offset[i];
      if (h.high_sums) {
        raise_sums(h.high_sums + from, more);
        TW_UNROLLED (size_t i = 0; i < 2; i++) sum[i] += (more[i] - RAISED) * 256;
      }
      TW_UNROLLED (size_t i = 0; i < 2; i++) sum[i] = vf64_fma(sum[i], factor[i], nudge) + rounder;
      const vi32 value = TW_SHUFFLE((vi32)sum[0], (vi32)sum[1], TW_EVERY_OTHER(0)) + h.zero_point;
      const shorts out = __builtin_convertvector(vi32_min(vi32_max(value, low), high), shorts);
      int16_t *to = (int16_t *)b.out + row * b.out_stride + at;
      if (at + LANES <= b.columns) {
        memcpy(to, &out, sizeof out);
      } else {
        const shorts kept = out;
        tw_copy_few(to, &kept, (b.columns - at) * sizeof *to);
      }
    }
  }
}

static void offset(const tw_sums *given, const tw_requantize *how) {
  const tw_sums block = *given;
  for (size_t row = 0; row < block.rows; row++)
    for (size_t at = 0; at < block.columns; at += LANES) {
      vu32 sum = (vu32)vi32_load(block.sums + row * block.stride + at) +
                 (vu32)vi32_load(how->offsets + at);
      if (how->row_totals)
        sum -= (vu32)vi32_load(how->weight_zeros + at) * (uint32_t)how->row_totals[row];
      vi8_store_up_to((int32_t *)block.out + row * block.out_stride + at, (vi8)sum,
                      (block.columns - at) * sizeof(int32_t));
    }
}

static void rescale(const tw_sums *given_block, const tw_rescale_rows *given_how) {
  const tw_sums copied_block = *given_block, *block = &copied_block; // No output can alias these.
  const tw_rescale_rows copied_how = *given_how, *how = &copied_how;
  const vf32 low = vf32_splat(how->clamp.low), high = vf32_splat(how->clamp.high);
  for (size_t row = 0; row < block->rows; row++) {
    const tw_row_quant quant = how->rows[row * how->row_step];
    const uint32_t zero = (uint32_t)(quant.zero_point + how->operand_offset);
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
// NaN is passed over.
TW_INLINE void stretch_to(vf32 x, vf32 *least, vf32 *most) {
#ifdef TW_MIN_SPREADS_NAN
  *least = vf32_select(x < *least, x, *least);
  *most = vf32_select(x > *most, x, *most);
#else
  *least = vf32_min(x, *least);
  *most = vf32_max(x, *most);
#endif
}

static tw_range measure(const float *row, size_t count) {
  enum { WAYS = 4 }; // Several streams come from memory faster than one.
  vf32 least[WAYS] = {0}, most[WAYS] = {0};
  const size_t part = count / WAYS / LANES * LANES;
  for (size_t at = 0; at < part; at += LANES)
    TW_UNROLLED (size_t v = 0; v < WAYS; v++)
      stretch_to(vf32_load(row + v * part + at), &least[v], &most[v]);
  for (size_t at = WAYS * part; at < count; at += LANES)
    stretch_to(vf32_load_up_to(row + at, count - at), &least[0], &most[0]);
  TW_UNROLLED (size_t v = 1; v < WAYS; v++) {
    least[0] = vf32_min(least[0], least[v]);
    most[0] = vf32_max(most[0], most[v]);
  }
  return (tw_range){-vf32_greatest(-least[0]), vf32_greatest(most[0])};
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

const tw_requantize_routines TW_ISA(requantize) = {.find_shortcuts = find_shortcuts,
                                                   .requantize = requantize,
                                                   .offset = offset,
                                                   .requantize_row = requantize_row,
                                                   .requantize_wide = requantize_wide,
                                                   .rescale = rescale,
                                                   .quantize_row = quantize_row,
                                                   .measure = measure};
