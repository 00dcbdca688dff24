// Pools, reductions, norms and softmax.
#pragma once

#include "base.h"

typedef enum mc_fold { MC_SUM, MC_MEAN, MC_PRODUCT, MC_MAX, MC_MIN } mc_fold;

typedef struct mc_pool {
  mc_place in, out;
  mc_span y, x;
  int32_t channels;
  mc_fold fold;
  // A mean counts the taps that lie from these places up to those; the padding among them is zeros.
  int32_t top, left, bottom, right;
  bool ties_to_larger;
  mc_result result; // With the input's zero point.
  float low, high;
} mc_pool;

// The taps of one window that lie from `low` up to `high`.
static inline mc_rows mc_taps_within(const mc_span *span, int32_t out, int32_t low, int32_t high) {
  mc_rows taps = {0, span->size};
  while (taps.first < taps.end && mc_tap(span, out, taps.first) < low) taps.first++;
  while (taps.first < taps.end && mc_tap(span, out, taps.end - 1) >= high) taps.end--;
  return taps;
}

MC_INLINE void mc_pool_pixel(const mc_pool *p, mc_type type, uint8_t *arena, int32_t row,
                             int32_t x) {
  const int32_t y = row % p->y.out, top = row / p->y.out * p->y.in, channels = p->channels;
  const mc_rows ys = mc_taps_within(&p->y, y, 0, p->y.in),
                xs = mc_taps_within(&p->x, x, 0, p->x.in);
  const mc_rows high = mc_taps_within(&p->y, y, p->top, p->bottom);
  const mc_rows wide = mc_taps_within(&p->x, x, p->left, p->right);
  const int32_t counted = (high.end - high.first) * (wide.end - wide.first);
  const int32_t padding = counted - (ys.end - ys.first) * (xs.end - xs.first);
  const int32_t start = mc_tap(&p->x, x, xs.first) * channels, step = p->x.dilation * channels;
  const bool is_max = p->fold == MC_MAX;
  void *out = mc_row(&p->out, arena, row);
  for (int32_t channel = 0; channel < channels; channel++) {
    int32_t whole = is_max ? INT32_MIN : padding * p->result.zero;
    float real = is_max ? p->low : 0;
    for (int32_t ky = ys.first; ky < ys.end; ky++) {
      const void *in = arena + mc_row_offset(&p->in, top + mc_tap(&p->y, y, ky));
      for (int32_t kx = xs.first, at = start + channel; kx < xs.end; kx++, at += step) {
        if (type == MC_FLOAT32) {
          const float value = ((const mc_f32 *)in)[at];
          real = !is_max ? real + value : value > real ? value : real;
        } else {
          const int32_t value = mc_load(type, in, at);
          whole = !is_max ? whole + value : value > whole ? value : whole;
        }
      }
    }
    if (type == MC_FLOAT32) {
      if (!is_max && counted) real /= (float)counted;
      ((mc_f32 *)out)[x * channels + channel] = mc_clamp_float(real, p->low, p->high);
      continue;
    }
    if (!is_max && counted)
      whole = whole >= 0 ? (whole + counted / 2) / counted
                         : -((-whole + (counted - p->ties_to_larger) / 2) / counted);
    mc_store(type, out, x * channels + channel, mc_clamp(whole, p->result.low, p->result.high));
  }
}

#define MC_POOL(name, type)                                                                        \
  MC_KERNEL void name(const mc_pool *p, uint8_t *arena, mc_rows rows) {                            \
    for (int32_t row = rows.first; row < rows.end; row++)                                          \
      for (int32_t x = 0; x < p->x.out; x++) mc_pool_pixel(p, type, arena, row, x);                \
  }

MC_POOL(mc_pool_int8, MC_INT8)

MC_POOL(mc_pool_uint8, MC_UINT8)

MC_POOL(mc_pool_int16, MC_INT16)

MC_POOL(mc_pool_float32, MC_FLOAT32)

// The `kept` loops find each output's first input, and the `folded` ones its others from there.
typedef struct mc_reduction {
  mc_place in, out;
  mc_loops kept, folded;
  mc_fold fold;
  bool keeps_nan;
  int32_t in_zero;
  mc_result result;
  int32_t (*scale)(int32_t sum, tw_factor factor);
  tw_factor factor;
} mc_reduction;

MC_INLINE int32_t mc_count(const mc_loops *loops) {
  return loops->lines * loops->axes[loops->rank - 1].count;
}

MC_INLINE int32_t mc_element(const mc_loops *loops, int32_t nth) {
  const mc_axis *inner = &loops->axes[loops->rank - 1];
  return mc_line_start(loops, nth / inner->count, 0) + nth % inner->count * inner->steps[0];
}

// Ties round away from zero.
static inline int32_t mc_rescale_once(int32_t sum, tw_factor factor) {
  const int64_t product = (int64_t)sum * factor.multiplier, size = product < 0 ? -product : product;
  const int32_t steps = (int32_t)tw_clamp(((size >> (30 - factor.shift)) + 1) >> 1, 0, INT32_MAX);
  return product < 0 ? -steps : steps;
}

MC_KERNEL void mc_reduce_steps(const mc_reduction *p, uint8_t *arena) {
  const void *in = mc_start(&p->in, arena);
  const mc_axis inner = p->folded.axes[p->folded.rank - 1];
  for (int32_t i = 0; i < mc_count(&p->kept); i++) {
    int32_t y = p->fold == MC_MAX ? INT32_MIN : p->fold == MC_MIN ? INT32_MAX : 0;
    for (int32_t line = 0; line < p->folded.lines; line++) {
      const int32_t start = mc_element(&p->kept, i) + mc_line_start(&p->folded, line, 0);
      for (int32_t k = 0; k < inner.count; k++) {
        const int32_t x = mc_load(p->result.type, in, start + k * inner.steps[0]) - p->in_zero;
        y = p->fold == MC_MAX ? (x > y ? x : y) : p->fold == MC_MIN ? (x < y ? x : y) : y + x;
      }
    }
    mc_store_steps(&p->result, mc_start(&p->out, arena), i, p->scale ? p->scale(y, p->factor) : y);
  }
}

MC_KERNEL void mc_reduce_floats(const mc_reduction *p, uint8_t *arena) {
  const mc_f32 *in = (void *)mc_start(&p->in, arena);
  mc_f32 *out = (void *)mc_start(&p->out, arena);
  const mc_axis inner = p->folded.axes[p->folded.rank - 1];
  for (int32_t i = 0; i < mc_count(&p->kept); i++) {
    float y = p->fold == MC_MAX   ? -INFINITY
              : p->fold == MC_MIN ? INFINITY
                                  : (float)(p->fold == MC_PRODUCT);
    float lost = 0; // What the sum has rounded away.
    for (int32_t line = 0; line < p->folded.lines; line++) {
      const int32_t start = mc_element(&p->kept, i) + mc_line_start(&p->folded, line, 0);
      for (int32_t k = 0; k < inner.count; k++) {
        const float x = in[start + k * inner.steps[0]], before = y;
        if (p->keeps_nan && isnan(x)) y = x;
        switch (p->fold) {
        case MC_PRODUCT: y *= x; break;
        case MC_MAX: y = x > y ? x : y; break;
        case MC_MIN: y = x < y ? x : y; break;
        default: y += x, lost += fabsf(before) > fabsf(x) ? before - y + x : x - y + before;
        }
      }
    }
    if (isfinite(lost)) y += lost;
    out[i] = p->fold == MC_MEAN ? y / (float)mc_count(&p->folded) : y;
  }
}

// An operator along one axis: `count` lines, each of `length` elements that lie `step` apart.
typedef struct mc_lines {
  mc_place in, out;
  int32_t count, length, step;
  mc_type in_type, out_type;
  const void *table;
  tw_factor factor;
  float beta;
  bool is_log, is_least;
} mc_lines;

MC_INLINE int32_t mc_first_of(const mc_lines *p, int32_t line) {
  return line / p->step * p->step * p->length + line % p->step;
}

static inline int32_t mc_largest_of(const mc_lines *p, const void *in, int32_t start) {
  int32_t max = INT32_MIN;
  for (int32_t i = 0; i < p->length; i++) {
    const int32_t x = mc_load(p->in_type, in, start + i * p->step);
    max = x > max ? x : max;
  }
  return max;
}

// The table has the exponentials in Q0, by distance below the line's maximum.
MC_KERNEL void mc_softmax_bytes(const mc_lines *p, uint8_t *arena) {
  const void *in = mc_start(&p->in, arena);
  const int32_t *table = p->table, most = p->out_type == MC_INT16 ? UINT16_MAX : UINT8_MAX;
  const int32_t zero = p->out_type == MC_UINT8 ? 0 : -(most + 1) / 2;
  for (int32_t line = 0; line < p->count; line++) {
    const int32_t start = mc_first_of(p, line), end = start + p->length * p->step;
    const int32_t max = mc_largest_of(p, in, start);
    uint64_t sum = 0;
    for (int32_t i = start; i < end; i += p->step)
      sum += (uint32_t)tw_round_shift(table[max - mc_load(p->in_type, in, i)], 12);
    const tw_factor inverse = tw_fixed_reciprocal(sum, 19);
    const int shift = mc_clamp((most > UINT8_MAX ? 15 : 23) - inverse.shift, 1, 32);
    for (int32_t i = start; i < end; i += p->step) {
      const int32_t share = tw_mul_q31(table[max - mc_load(p->in_type, in, i)], inverse.multiplier);
      mc_store(p->out_type, mc_start(&p->out, arena), i,
               zero + mc_clamp(tw_round_shift(share, shift), 0, most));
    }
  }
}

// The table has the exponents in Q5, and then their exponentials. Results count in sixteenths.
MC_KERNEL void mc_log_softmax_bytes(const mc_lines *p, uint8_t *arena) {
  const void *in = mc_start(&p->in, arena);
  const int32_t *table = p->table, most = p->out_type == MC_UINT8 ? UINT8_MAX : INT8_MAX;
  for (int32_t line = 0; line < p->count; line++) {
    const int32_t start = mc_first_of(p, line), end = start + p->length * p->step;
    const int32_t max = mc_largest_of(p, in, start);
    int64_t sum = 0;
    for (int32_t i = start; i < end; i += p->step)
      sum += tw_round_shift(table[256 + max - mc_load(p->in_type, in, i)], 12);
    const int64_t log_sum = tw_fixed_log((int32_t)tw_clamp(sum, 0, INT32_MAX));
    for (int32_t i = start; i < end; i += p->step) {
      const int64_t steps = (log_sum - table[max - mc_load(p->in_type, in, i)] + (1 << 21)) >> 22;
      mc_store(p->out_type, mc_start(&p->out, arena), i, most - (int32_t)tw_clamp(steps, 0, 255));
    }
  }
}

// The table has two curves: the exponential, and 1 / (1 + x).
MC_KERNEL void mc_softmax_words(const mc_lines *p, uint8_t *arena) {
  const mc_i16 *in = (void *)mc_start(&p->in, arena);
  mc_i16 *out = (void *)mc_start(&p->out, arena);
  const tw_curve *curves = p->table;
  for (int32_t line = 0; line < p->count; line++) {
    const int32_t start = mc_first_of(p, line), end = start + p->length * p->step;
    const int32_t max = mc_largest_of(p, in, start);
    uint64_t sum = 0;
    for (int32_t i = start; i < end; i += p->step) {
      const int32_t x = tw_rescale_shifted(in[i] - max, p->factor, 0);
      out[i] = (int16_t)tw_curve_at(&curves[0], mc_clamp(x, -65535, 0) + INT16_MAX);
      sum += (uint64_t)out[i];
    }
    const int power = 63 - __builtin_clzll(sum);
    const int32_t x = (int32_t)((((sum << 17) >> power) + 1) >> 1) - 3 * 32768;
    const int64_t inverse = tw_curve_at(&curves[1], mc_clamp(x, INT16_MIN, INT16_MAX));
    for (int32_t i = start; i < end; i += p->step)
      out[i] = (int16_t)tw_clamp((out[i] * inverse + (1LL << (power - 1))) >> power, 0, INT16_MAX);
  }
}

MC_KERNEL void mc_softmax_floats(const mc_lines *p, uint8_t *arena) {
  const mc_f32 *in = (void *)mc_start(&p->in, arena);
  mc_f32 *out = (void *)mc_start(&p->out, arena);
  for (int32_t line = 0; line < p->count; line++) {
    const int32_t start = mc_first_of(p, line), end = start + p->length * p->step;
    float max = -INFINITY, sum = 0;
    for (int32_t i = start; i < end; i += p->step) max = fmaxf(max, out[i] = p->beta * in[i]);
    for (int32_t i = start; i < end; i += p->step) sum += expf(out[i] -= max);
    for (int32_t i = start; i < end; i += p->step)
      out[i] = p->is_log ? out[i] - logf(sum) : expf(out[i]) / sum;
  }
}

MC_KERNEL void mc_find_extreme(const mc_lines *p, uint8_t *arena) {
  const void *in = mc_start(&p->in, arena);
  for (int32_t line = 0; line < p->count; line++) {
    const int32_t start = mc_first_of(p, line);
    int32_t best = 0;
    for (int32_t i = 1; i < p->length; i++) {
      const int32_t here = start + i * p->step, there = start + best * p->step;
      if (p->in_type == MC_FLOAT32) {
        const float a = ((const mc_f32 *)in)[here], b = ((const mc_f32 *)in)[there];
        if (!__builtin_isnan(a) && !(p->is_least ? a >= b : a <= b)) best = i; // NaN ranks last.
      } else {
        const int32_t a = mc_load(p->in_type, in, here), b = mc_load(p->in_type, in, there);
        if (p->is_least ? a < b : a > b) best = i;
      }
    }
    mc_store(p->out_type, mc_start(&p->out, arena), line, best);
  }
}

// Norms of `count` rows. A gain or an offset has a step of 0 if one value serves for all.
typedef struct mc_norm {
  mc_place in, out;
  int32_t count, length, gain_step, offset_step, in_zero;
  const float *gains, *offsets;
  float epsilon, low, high;
  bool is_centred, is_length; // It takes the mean away; it divides by the Euclidean length.
  mc_type type;
} mc_norm;

MC_KERNEL void mc_normalize_floats(const mc_norm *p, uint8_t *arena) {
  const mc_f32 *in = (void *)mc_start(&p->in, arena);
  mc_f32 *out = (void *)mc_start(&p->out, arena);
  for (int32_t row = 0; row < p->count; row++, in += p->length, out += p->length) {
    // Measuring from the first value keeps the digits of a row that lies far from zero.
    const float first = p->is_centred && isfinite(in[0]) ? in[0] : 0;
    float mean = 0, squares = 0;
    for (int32_t i = 0; p->is_centred && i < p->length; i++) mean += in[i] - first;
    mean /= (float)p->length;
    for (int32_t i = 0; i < p->length; i++)
      out[i] = in[i] - first - mean, squares += out[i] * out[i];
    const float size = p->is_length ? fmaxf(sqrtf(squares), p->epsilon)
                                    : sqrtf(squares / (float)p->length + p->epsilon);
    for (int32_t i = 0; i < p->length; i++) {
      const float y = out[i] / size * (p->gains ? p->gains[i * p->gain_step] : 1);
      out[i] = mc_clamp_float(p->offsets ? y + p->offsets[i * p->offset_step] : y, p->low, p->high);
    }
  }
}

// By the Euclidean length, into 128ths. The two types round at different places.
MC_KERNEL void mc_normalize_bytes(const mc_norm *p, uint8_t *arena) {
  const uint8_t *in = mc_start(&p->in, arena);
  uint8_t *out = mc_start(&p->out, arena);
  for (int32_t row = 0; row < p->count; row++, in += p->length, out += p->length) {
    int64_t squares = 0;
    for (int32_t i = 0; i < p->length; i++) {
      const int64_t x = mc_load(p->type, in, i) - p->in_zero;
      squares += x * x;
    }
    const tw_factor inverse = tw_fixed_rsqrt((int32_t)tw_clamp(squares, 0, INT32_MAX));
    for (int32_t i = 0; i < p->length; i++) {
      const int32_t x = mc_load(p->type, in, i) - p->in_zero;
      out[i] = (uint8_t)(p->type == MC_INT8 ? mc_clamp(tw_rescale_shifted(x, inverse, 7), -128, 127)
                                            : mc_clamp(128 + tw_rescale(128 * x, inverse), 0, 255));
    }
  }
}
