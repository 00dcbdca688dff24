#include "cpu/reduce/lines.h"

#include "cpu/simd/math.h"
#include "cpu/simd/sum.h"

static double sum_row(const float *in, size_t length) { return sum_of_row(in, length, NULL); }

static void sum_columns(const float *in, size_t length, size_t stride, size_t width, double divisor,
                        float *out) {
  enum { VECTORS = 16, ROWS = 32 }; // A block, whose rows are long enough to be prefetched.
  for (size_t first = 0; first < width; first += (size_t)VECTORS * LANES) {
    const size_t count = tw_min(width - first, (size_t)VECTORS * LANES);
    vsum sums[VECTORS];
    for (size_t i = 0; i < count; i += LANES) sums[i / LANES] = (vsum){0};
    for (size_t row = 0; row < length; row += ROWS) {
      const float *from = in + row * stride + first;
      const size_t rows = tw_min(ROWS, length - row);
      size_t i = 0;
      for (; i + LANES <= count; i += LANES)
        vsum_add_column(&sums[i / LANES], from + i, rows, stride, LANES, NULL);
      if (i < count) vsum_add_column(&sums[i / LANES], from + i, rows, stride, count - i, NULL);
    }
    for (size_t i = 0; i < count; i += LANES)
      vf32_store_up_to(out + first + i, vsum_divided(&sums[i / LANES], divisor), count - i);
  }
}

TW_INLINE vf32 worst(bool is_max) { return vf32_splat(is_max ? -INFINITY : INFINITY); }

TW_INLINE vf32 better(bool is_max, vf32 so_far, vf32 x) {
  return vf32_select(is_max ? x > so_far : x < so_far, x, so_far);
}

TW_INLINE float extreme_of_row_as(const bool is_max, const float *in, size_t length) {
  vf32 even = worst(is_max), odd = even;
  for (; length >= 2 * LANES; length -= 2 * LANES, in += 2 * LANES) {
    even = better(is_max, even, vf32_load(in));
    odd = better(is_max, odd, vf32_load(in + LANES));
  }
  for (size_t i = 0; i < length; i += LANES) {
    const vf32 x = vf32_load_up_to(in + i, length - i);
    even = better(is_max, even, vf32_select(lanes_below(length - i), x, worst(is_max)));
  }
  const vf32 lanes = better(is_max, even, odd);
  return is_max ? vf32_greatest(lanes) : -vf32_greatest(-lanes);
}

static float extreme_of_row(bool is_max, const float *in, size_t length) {
  return is_max ? extreme_of_row_as(true, in, length) : extreme_of_row_as(false, in, length);
}

TW_INLINE void extreme_of_strip(bool is_max, const size_t vectors, const float *in, size_t length,
                                size_t stride, size_t width, float *out) {
  vf32 results[4];
  TW_UNROLLED (size_t v = 0; v < vectors; v++) results[v] = worst(is_max);
  for (size_t i = 0; i < length; i++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++)
      results[v] = better(is_max, results[v], vf32_load_up_to(in + i * stride + v * LANES, width));
  TW_UNROLLED (size_t v = 0; v < vectors; v++) vf32_store_up_to(out + v * LANES, results[v], width);
}

static void extreme_of_columns(bool is_max, const float *in, size_t length, size_t stride,
                               size_t width, float *out) {
  size_t i = 0;
  for (; i + 4 * LANES <= width; i += 4 * LANES)
    extreme_of_strip(is_max, 4, in + i, length, stride, LANES, out + i);
  for (; i < width; i += LANES)
    extreme_of_strip(is_max, 1, in + i, length, stride, width - i, out + i);
}

// A softmax's terms share a factor, which keeps the smallest of them normal, and divides out.
TW_INLINE vf32 softmax_term(vf32 x, vf32 max, float beta) {
  return vf32_exp_scaled((x - max) * beta, 32);
}

// For rows that would not fill a vector, each lane takes one.
static void softmax_across(const float *in, size_t rows, size_t length, float beta, float *out) {
  vf32 columns[LANES], max = vf32_splat(-INFINITY), sum = {0};
  for (size_t c = 0; c < length; c++) {
    vf32 x;
    TW_UNROLLED (size_t r = 0; r < LANES; r++) x[r] = in[(r < rows ? r : 0) * length + c];
    max = vf32_max(max, columns[c] = x);
  }
  for (size_t c = 0; c < length; c++) sum += columns[c] = softmax_term(columns[c], max, beta);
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
  enum { LONGEST_RUNNING_SUM = 64 * LANES };
  const size_t whole = (length - 1) / LANES * LANES;
  const vi32 is_new = ~lanes_below(whole + LANES - length);
  float maxima[LANES], inverses[LANES];
  vf32 ends[LANES];
  for (size_t r = 0; r < rows; r++) maxima[r] = row_max(in + r * length, length);
  for (size_t r = 0, at = 0; r < rows; r++, at += length) {
    const vf32 max = vf32_splat(maxima[r]);
    ends[r] = softmax_term(vf32_load(in + at + length - LANES), max, beta);
    vf32 sum = (vf32)((vi32)ends[r] & is_new);
#pragma GCC unroll 2
    for (size_t i = at; i < at + whole; i += LANES) {
      const vf32 x = softmax_term(vf32_load(in + i), max, beta);
      vf32_store(out + i, x);
      sum += x;
    }
    inverses[r] =
        1 / (length <= LONGEST_RUNNING_SUM
                 ? vf32_across(sum)
                 : (float)sum_row(out + at, whole) + vf32_across((vf32)((vi32)ends[r] & is_new)));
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

const struct tw_lines_routines TW_ISA(lines) = {.softmax = softmax,
                                                .sum_row = sum_row,
                                                .extreme_of_row = extreme_of_row,
                                                .sum_columns = sum_columns,
                                                .extreme_of_columns = extreme_of_columns,
                                                .first_above = first_above,
                                                .magnitudes = magnitudes};
