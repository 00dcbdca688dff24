#include "cpu/reduce/norm.h"

#include "base/arith.h"
#include "cpu/reduce/lanes.h"
#include "cpu/simd/math.h"

#include <math.h>

TW_INLINE vf32 term_at(tw_norm_term term, size_t at, size_t count) {
  return term.period ? vf32_splat(term.values[term.next])
                     : vf32_load_up_to(term.values + at, count);
}

TW_INLINE void advance(tw_norm_term *term) {
  if (++term->next >= term->period) term->next = 0;
}

// Each pass waits for the one before, so short rows go through a pass together.
static void rows(const tw_norm_call *call, size_t count) {
  enum { CACHED = 2048 };
  tw_norm_call c = *call;
  const size_t together = c.length * LANES <= CACHED ? LANES : tw_div_up(CACHED, c.length);
  const double share = 1 / (double)c.length;
  const vf32 low = vf32_splat(c.clamp.low), high = vf32_splat(c.clamp.high);
  const size_t ahead = tw_min(together * c.length * sizeof(float), 256 << 10);
  float means[LANES] = {0}, inverses[LANES] = {0};
  for (size_t some; count > 0; count -= some) {
    some = tw_min(together, count);
    for (size_t r = 0; c.centred && r < some; r++)
      means[r] = (float)(sum_of_row(c.in + r * c.length, c.length, NULL) * share);
    for (size_t r = 0; r < some; r++) {
      const vf32 mean = vf32_splat(means[r]);
      inverses[r] = (float)(sum_of_row(c.in + r * c.length, c.length, &mean) * share);
    }
    vf32_store(inverses, 1 / vf32_sqrt(vf32_load(inverses) + c.epsilon));
    for (size_t r = 0; r < some; r++) {
      const vf32 mean = vf32_splat(means[r]), inverse = vf32_splat(inverses[r]);
      for (size_t done = 0; done < c.length; done += c.piece, c.in += c.piece, c.out += c.piece) {
        for (size_t i = 0; i < c.piece; i += LANES) {
          const size_t left = c.piece - i;
          const vf32 x = (vf32_load_up_to(c.in + i, left) - mean) * inverse;
          const vf32 y = vf32_fma(x, term_at(c.gain, i, left), term_at(c.offset, i, left));
          vf32_store_up_to(c.out + i, vf32_clamp(y, low, high), left);
          fetch_ahead(c.in + i, ahead);
          fetch_ahead(c.out + i, AHEAD);
        }
        advance(&c.gain);
        advance(&c.offset);
      }
    }
  }
}

static void columns(const tw_norm_call *call, size_t width, size_t stride) {
  const tw_norm_call c = *call;
  const vf32 low = vf32_splat(c.clamp.low), high = vf32_splat(c.clamp.high);
  for (size_t i = 0; i < width; i += LANES) {
    const size_t left = width - i;
    vsum sum = {0}, squares = {0};
    vsum_add_column(&sum, c.in + i, c.length, stride, left, NULL);
    const vf32 mean = vsum_divided(&sum, (double)c.length);
    vsum_add_column(&squares, c.in + i, c.length, stride, left, &mean);
    const vf32 spread = vf32_sqrt(vsum_divided(&squares, (double)c.length) + c.epsilon);
    const vf32 gain = term_at(c.gain, i, left) / spread, offset = term_at(c.offset, i, left);
    for (size_t at = i; at < c.length * stride; at += stride) {
      const vf32 y = vf32_fma(vf32_load_up_to(c.in + at, left) - mean, gain, offset);
      vf32_store_up_to(c.out + at, vf32_clamp(y, low, high), left);
    }
  }
}

TW_INLINE void add_sizes(const tw_unit_call c, vsum *sum, vf32 x) {
  const vtotals wide = widened((vi32)vf32_abs(x), true);
  TW_UNROLLED (size_t h = 0; h < 2; h++) {
    const vf64 size = (vf64)wide.halves[h];
    sum->halves[h] += c.is_euclidean ? size * size : size;
  }
}

TW_INLINE vf64 inverse_sizes(const tw_unit_call c, vf64 sums) {
  const vf64 size = c.is_euclidean ? vf64_sqrt(sums) : sums;
  const vi64 stands = c.has_least ? (vi64)(size > (double)c.least) : (vi64)(size != 0);
  const vf64 instead = (vf64){0} + (c.has_least ? (double)c.least : 1);
  return 1 / (vf64)select_wide(stands, (vi64)size, (vi64)instead);
}

TW_INLINE void store_scaled(float *out, const float *in, size_t count, const vsum *factors) {
  vtotals x = widened((vi32)vf32_load_up_to(in, count), true);
  TW_UNROLLED (size_t h = 0; h < 2; h++)
    x.halves[h] = (vi64)((vf64)x.halves[h] * factors->halves[h]);
  vf32_store_up_to(out, (vf32)narrowed(x, true), count);
}

static void unit_rows(const tw_unit_call *call, const float *in, size_t count, float *out) {
  const tw_unit_call c = *call;
  for (; count > 0; count--, in += c.length, out += c.length) {
    vsum sum = {0};
    for (size_t i = 0; i < c.length; i += LANES)
      add_sizes(c, &sum, vf32_load_up_to(in + i, c.length - i));
    const vf64 inverse = inverse_sizes(c, (vf64){0} + vsum_across(&sum));
    for (size_t i = 0; i < c.length; i += LANES)
      store_scaled(out + i, in + i, c.length - i, &(vsum){{inverse, inverse}});
  }
}

static void unit_columns(const tw_unit_call *call, const float *in, size_t width, size_t stride,
                         float *out) {
  const tw_unit_call c = *call;
  vsum sums[TW_UNIT_COLUMNS / LANES];
  for (size_t i = 0; i < width; i += LANES) sums[i / LANES] = (vsum){0};
  for (size_t at = 0; at < c.length * stride; at += stride)
    for (size_t i = 0; i < width; i += LANES)
      add_sizes(c, &sums[i / LANES], vf32_load_up_to(in + at + i, width - i));
  for (size_t i = 0; i < width; i += LANES)
    TW_UNROLLED (size_t h = 0; h < 2; h++)
      sums[i / LANES].halves[h] = inverse_sizes(c, sums[i / LANES].halves[h]);
  for (size_t at = 0; at < c.length * stride; at += stride)
    for (size_t i = 0; i < width; i += LANES)
      store_scaled(out + at + i, in + at + i, width - i, &sums[i / LANES]);
}

static void local(const tw_local_norm_attrs *attrs, const float *in, size_t count, size_t length,
                  float *squares, float *out) {
  const tw_local_norm_attrs a = *attrs;
  const size_t taps = (size_t)a.before + (size_t)a.after + 1, pitch = length + taps - 1;
  memset(squares, 0, (count * pitch + LANES) * sizeof *squares);
  for (size_t r = 0; r < count; r++)
    for (size_t i = 0; i < length; i += LANES) {
      const vf32 x = vf32_load_up_to(in + r * length + i, length - i);
      vf32_store(squares + r * pitch + a.before + i, x * x);
    }
  for (; count > 0; count--, in += length, out += length, squares += pitch)
    for (size_t i = 0; i < length; i += LANES) {
      vf32 sum = {0};
      for (size_t tap = 0; tap < taps; tap++) sum += vf32_load(squares + i + tap);
      const vf32 base = vf32_fma(sum, vf32_splat(a.alpha), vf32_splat(a.bias));
      const vf32 x = vf32_load_up_to(in + i, length - i), root = vf32_sqrt(base);
      const vf32 y = a.beta == 0.75F  ? x / (root * vf32_sqrt(root))
                     : a.beta == 0.5F ? x / root
                                      : x * vf32_exp(vf32_log(base) * -a.beta);
      vf32_store_up_to(out + i, y, length - i);
      if (!vi32_any(~((base > 0x1p-30F) & (base < 0x1p30F)))) continue;
      const tw_tensor row = {.type = TWITE_F32, .data = (void *)in};
      for (size_t at = i; at < tw_min(length, i + LANES); at++) // Floats may not hold the steps.
        out[at] = (float)tw_local_norm_at(&a, &row, length, at);
    }
}

const struct tw_norm_routines TW_ISA(norm) = {.rows = rows,
                                              .columns = columns,
                                              .unit_rows = unit_rows,
                                              .unit_columns = unit_columns,
                                              .local = local};
