#include "cpu/lines.h"

#include "cpu/simd/math.h"

TW_INLINE vf32 neutral(tw_fold how) {
  return vf32_splat(how == TW_FOLD_SUM ? 0 : how == TW_FOLD_MAX ? -INFINITY : INFINITY);
}

TW_INLINE vf32 folded(tw_fold how, vf32 so_far, vf32 x) {
  if (how == TW_FOLD_SUM) return so_far + x;
  return vf32_select(how == TW_FOLD_MAX ? x > so_far : x < so_far, x, so_far);
}

TW_INLINE vi32 lanes_below(size_t count) {
  static const int32_t lanes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return vi32_load(lanes) < (int32_t)count;
}

TW_INLINE float fold_one_row(const tw_fold how, const float *in, size_t length) {
  vf32 even = neutral(how), odd = even;
  for (; length >= 2 * LANES; length -= 2 * LANES, in += 2 * LANES) {
    even = folded(how, even, vf32_load(in));
    odd = folded(how, odd, vf32_load(in + LANES));
  }
  for (size_t i = 0; i < length; i += LANES) {
    const vf32 x = vf32_load_up_to(in + i, length - i);
    even = folded(how, even, vf32_select(lanes_below(length - i), x, neutral(how)));
  }
  const vf32 lanes = folded(how, even, odd);
  if (how == TW_FOLD_SUM) return vf32_across(lanes);
  return how == TW_FOLD_MAX ? vf32_greatest(lanes) : -vf32_greatest(-lanes);
}

static float fold_row(tw_fold how, const float *in, size_t length) {
  if (how == TW_FOLD_MAX) return fold_one_row(TW_FOLD_MAX, in, length);
  if (how == TW_FOLD_MIN) return fold_one_row(TW_FOLD_MIN, in, length);
  // Adding in halves keeps a long sum's error from growing with its length.
  if (length <= 4096) return fold_one_row(TW_FOLD_SUM, in, length);
  return fold_row(how, in, length / 2) + fold_row(how, in + length / 2, length - length / 2);
}

TW_INLINE void fold_strip(const tw_fold how, const size_t vectors, const float *in, size_t length,
                          size_t stride, size_t width, float scale, float *out) {
  vf32 results[4];
  TW_UNROLLED (size_t v = 0; v < vectors; v++) results[v] = neutral(how);
  for (size_t i = 0; i < length; i++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++)
      results[v] = folded(how, results[v], vf32_load_up_to(in + i * stride + v * LANES, width));
  TW_UNROLLED (size_t v = 0; v < vectors; v++)
    vf32_store_up_to(out + v * LANES, results[v] * scale, width);
}

TW_INLINE void fold_columns_as(const tw_fold how, const float *in, size_t length, size_t stride,
                               size_t width, float scale, float *out) {
  size_t i = 0;
  for (; i + 4 * LANES <= width; i += 4 * LANES)
    fold_strip(how, 4, in + i, length, stride, LANES, scale, out + i);
  if (i + 2 * LANES <= width) {
    fold_strip(how, 2, in + i, length, stride, LANES, scale, out + i);
    i += 2 * LANES;
  }
  for (; i < width; i += LANES)
    fold_strip(how, 1, in + i, length, stride, width - i, scale, out + i);
}

static void fold_columns(tw_fold how, const float *in, size_t length, size_t stride, size_t width,
                         float scale, float *out) {
  if (how == TW_FOLD_SUM)
    fold_columns_as(TW_FOLD_SUM, in, length, stride, width, scale, out);
  else
    fold_columns_as(how, in, length, stride, width, scale, out);
}

// For rows that would not fill a vector, each lane takes one.
static void softmax_across(const float *in, size_t rows, size_t length, float beta, float *out) {
  vf32 columns[LANES], max = vf32_splat(-INFINITY), sum = {0};
  for (size_t c = 0; c < length; c++) {
    vf32 x;
    TW_UNROLLED (size_t r = 0; r < LANES; r++) x[r] = in[(r < rows ? r : 0) * length + c];
    max = vf32_max(max, columns[c] = x);
  }
  for (size_t c = 0; c < length; c++)
    sum += columns[c] = vf32_exp_bounded((columns[c] - max) * beta);
  for (size_t c = 0; c < length; c++) {
    columns[c] *= 1 / sum;
    for (size_t r = 0; r < rows; r++) out[r * length + c] = columns[c][r];
  }
}

// A NaN may be lost here, but it spoils its row all the same. The last vector overlaps.
TW_INLINE float row_max(const float *in, size_t length) {
  vf32 even = vf32_load(in), odd = vf32_load(in + length - LANES);
  size_t i = LANES;
  for (; i + 2 * LANES < length; i += 2 * LANES) {
    even = vf32_max(even, vf32_load(in + i));
    odd = vf32_max(odd, vf32_load(in + i + LANES));
  }
  if (i + LANES < length) even = vf32_max(even, vf32_load(in + i));
  return vf32_greatest(vf32_max(even, odd));
}

// Each stage waits for the one before, so several rows go through a stage together.
static void softmax_along(const float *in, size_t rows, size_t length, float beta, float *out) {
  const size_t whole = (length - 1) / LANES * LANES;
  const vi32 is_new = ~lanes_below(whole + LANES - length);
  float maxima[LANES], inverses[LANES];
  vf32 ends[LANES];
  for (size_t r = 0; r < rows; r++) maxima[r] = row_max(in + r * length, length);
  for (size_t r = 0, at = 0; r < rows; r++, at += length) {
    const vf32 max = vf32_splat(maxima[r]);
    ends[r] = vf32_exp_bounded((vf32_load(in + at + length - LANES) - max) * beta);
    vf32 sum = (vf32)((vi32)ends[r] & is_new);
#pragma GCC unroll 2
    for (size_t i = at; i < at + whole; i += LANES) {
      const vf32 x = vf32_exp_bounded((vf32_load(in + i) - max) * beta);
      vf32_store(out + i, x);
      sum += x;
    }
    inverses[r] = 1 / vf32_across(sum);
  }
  for (size_t r = 0; r < rows; r++, out += length) {
    const vf32 inverse = vf32_splat(inverses[r]);
    for (size_t i = 0; i < whole; i += LANES) vf32_store(out + i, vf32_load(out + i) * inverse);
    vf32_store(out + length - LANES, ends[r] * inverse);
  }
}

static void softmax(const float *in, size_t rows, size_t length, float beta, float *out) {
  enum { CACHED = 2048 }; // The floats of the rows that go together.
  const size_t together = length * LANES <= CACHED ? LANES : tw_div_up(CACHED, length);
  for (size_t row = 0; row < rows; row += together)
    (length < LANES ? softmax_across : softmax_along)(
        in + row * length, tw_min(together, rows - row), length, beta, out + row * length);
}

static size_t first_above(const float *in, size_t length, float bar) {
  size_t at = 0;
  while (at + 2 * LANES <= length &&
         !vi32_any(~((vf32_load(in + at) <= bar) & (vf32_load(in + at + LANES) <= bar))))
    at += 2 * LANES;
  while (at < length && in[at] <= bar) at++;
  return at;
}

static void magnitudes(const float *pairs, size_t count, float *out) {
  for (size_t at = 0; at < count; at += LANES) {
    const float *from = pairs + 2 * at;
    if (at + LANES <= count) {
      vf32 real, imaginary;
      TW_UNROLLED (size_t i = 0; i < LANES; i++) {
        real[i] = from[2 * i];
        imaginary[i] = from[2 * i + 1];
      }
      const vf32 squares = vf32_fma(real, real, imaginary * imaginary);
      vf32_store(out + at, vf32_sqrt(squares));
      const vi32 is_in_range =
          ((squares > 0x1p-100F) | ((real == 0) & (imaginary == 0))) & (squares < 0x1p127F);
      if (!vi32_any(~is_in_range)) continue;
    }
    for (size_t i = 0; i < tw_min(LANES, count - at); i++)
      out[at + i] = (float)sqrt((double)from[2 * i] * from[2 * i] +
                                (double)from[2 * i + 1] * from[2 * i + 1]);
  }
}

const struct tw_lines_routines TW_ISA(lines) = {softmax, fold_row, fold_columns, first_above,
                                                magnitudes};
