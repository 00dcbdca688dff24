#include "cpu/reduce/softmax.h"

#include "cpu/reduce/lanes.h"
#include "cpu/simd/math.h"

enum { LONGEST_RUNNING_SUM = 32 }; // Longer sums go on in double.

// The terms share a factor of 2^32, which keeps the smallest of them normal, and divides out.
TW_INLINE vf32 term_of(vf32 exponent) { return vf32_exp_scaled(exponent, 32); }

// For the logarithm the terms of 1 are counted apart, so that they swallow no small ones.
TW_INLINE vf32 small_term_of(vf32 exponent, vi32 *ones) {
  const vi32 is_one = exponent == 0;
  *ones -= is_one;
  return (vf32)((vi32)term_of(exponent) & ~is_one);
}

static vf32 log_of_sum(vf32 small_terms, vi32 ones) {
  const vf32 excess = small_terms * 0x1p-32F + vf32_from(ones - 1), sum = 1 + excess;
  return vf32_log(sum) + (excess - (sum - 1)) / sum; // With what the sum's rounding lost.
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

// Up to LANES rows. Each stage waits for the one before, so the rows go through a stage together.
TW_INLINE void some_rows(const bool is_log, const float *in, size_t rows, size_t length, float beta,
                         float *out) {
  enum { RUN = LONGEST_RUNNING_SUM * LANES };
  const size_t whole = (length - 1) / LANES * LANES;
  const vi32 is_new = ~lanes_below(whole + LANES - length);
  const size_t ahead = rows * length * sizeof *in; // The next rows arrive during the arithmetic.
  float maxima[LANES], sums[LANES] = {0};
  int32_t counts[LANES] = {0};
  vf32 ends[LANES];
  for (size_t r = 0; r < rows; r++) maxima[r] = row_max(in + r * length, length);
  for (size_t r = 0, at = 0; r < rows; r++, at += length) {
    const vf32 max = vf32_splat(maxima[r]);
    const vf32 last = (vf32_load(in + at + length - LANES) - max) * beta;
    vi32 ones = {0};
    vf32 sum = is_log ? small_term_of(last, &ones) : term_of(last);
    ends[r] = is_log ? last : sum;
    sum = (vf32)((vi32)sum & is_new);
    ones &= is_new;
    double total = 0;
    for (size_t i = at, end = at; i < at + whole;) {
      end = tw_min(end + RUN, at + whole);
#pragma GCC unroll 2
      for (; i < end; i += LANES) {
        const vf32 exponent = (vf32_load(in + i) - max) * beta;
        const vf32 term = is_log ? small_term_of(exponent, &ones) : term_of(exponent);
        vf32_store(out + i, is_log ? exponent : term);
        sum += term;
        fetch_ahead(in + i, ahead);
        fetch_ahead(out + i, ahead);
      }
      if (end == at + whole) break;
      total += vf32_across(sum);
      sum = (vf32){0};
    }
    sums[r] = whole > RUN ? (float)(total + vf32_across(sum)) : vf32_across(sum);
    if (is_log) counts[r] = vi32_across(ones);
  }
  if (is_log) vf32_store(sums, log_of_sum(vf32_load(sums), vi32_load(counts)));
  for (size_t r = 0; r < rows; r++, out += length) {
    const vf32 by = vf32_splat(is_log ? sums[r] : 1 / sums[r]);
    for (size_t i = 0; i < whole; i += LANES)
      vf32_store(out + i, is_log ? vf32_load(out + i) - by : vf32_load(out + i) * by);
    vf32_store(out + length - LANES, is_log ? ends[r] - by : ends[r] * by);
  }
}

static void rows(const tw_softmax_call *call, const float *in, size_t count, float *out) {
  enum { CACHED = 2048 }; // The floats of the rows that go together.
  const size_t length = call->length;
  const size_t together = length * LANES <= CACHED ? LANES : tw_div_up(CACHED, length);
  for (size_t row = 0; row < count; row += together) {
    const size_t at = row * length, some = tw_min(together, count - row);
    if (call->is_log)
      some_rows(true, in + at, some, length, call->beta, out + at);
    else
      some_rows(false, in + at, some, length, call->beta, out + at);
  }
}

// Replaces one vector's columns by their terms, or their exponents, and gives what finishes those.
TW_INLINE vf32 sum_column(const bool is_log, const tw_softmax_call c, float *column, size_t pitch,
                          vf32 max) {
  vsum total = {0};
  vf32 sum = {0};
  vi32 ones = {0};
  for (size_t row = 1; row <= c.length; row++, column += pitch) {
    const vf32 exponent = (vf32_load(column) - max) * c.beta;
    const vf32 term = is_log ? small_term_of(exponent, &ones) : term_of(exponent);
    vf32_store(column, is_log ? exponent : term);
    sum += term;
    if (row % LONGEST_RUNNING_SUM) continue;
    vsum_add(&total, sum);
    sum = (vf32){0};
  }
  if (c.length >= LONGEST_RUNNING_SUM) sum += vsum_divided(&total, 1);
  return is_log ? log_of_sum(sum, ones) : 1 / sum;
}

// The strip is read and written once, a row at a time, and worked on in the tile.
static void columns(const tw_softmax_call *call, const float *in, size_t stride, size_t width,
                    float *tile, float *out) {
  const tw_softmax_call c = *call;
  const size_t pitch = (width + LANES - 1) / LANES * LANES;
  vf32 each[TW_SOFTMAX_COLUMNS / LANES];
  for (size_t row = 0; row < c.length; row++)
    for (size_t i = 0; i < width; i += LANES) {
      const vf32 x = vf32_load_up_to(in + row * stride + i, width - i);
      vf32_store(tile + row * pitch + i, x);
      each[i / LANES] = row ? vf32_max(each[i / LANES], x) : x;
    }
  for (size_t i = 0; i < width; i += LANES) {
    for (size_t row = 0; stride > width && row < tw_min(c.length, 64); row++) {
      fetch_ahead(in + row * stride + i, width * sizeof *in); // The next strip.
      fetch_ahead(out + row * stride + i, 0);
    }
    each[i / LANES] = c.is_log ? sum_column(true, c, tile + i, pitch, each[i / LANES])
                               : sum_column(false, c, tile + i, pitch, each[i / LANES]);
  }
  for (size_t row = 0; row < c.length; row++)
    for (size_t i = 0; i < width; i += LANES) {
      const vf32 x = vf32_load(tile + row * pitch + i), by = each[i / LANES];
      vf32_store_up_to(out + row * stride + i, c.is_log ? x - by : x * by, width - i);
    }
}

const struct tw_softmax_routines TW_ISA(softmax) = {rows, columns};
