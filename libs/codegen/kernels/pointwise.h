// Functions of one or two values. Each reads an element before it writes there, and goes forwards.
#pragma once

#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary_quantized.h"
#include "ops/linear/dynamic_range.h"
#include "sums.h"

typedef struct mc_unary {
  mc_place in, out;
  int32_t count; // Of a row.
  void (*line)(const struct mc_unary *p, const void *in, void *out, int32_t count);
  mc_type in_type;
  int32_t in_zero;
  mc_result result;
  const void *table;
  tw_factor above, below; // For positive and negative values.
  float (*function)(float x);
  float alpha, low, high; // The first is a scale, or multiplies the results of negative values.
  bool ties_to_even;
} mc_unary;

MC_KERNEL void mc_map(const mc_unary *p, uint8_t *arena, mc_rows rows) {
  for (int32_t row = rows.first; row < rows.end; row++)
    p->line(p, mc_row(&p->in, arena, row), mc_row(&p->out, arena, row), p->count);
}

#define MC_EACH(name, ...)                                                                         \
  MC_KERNEL void name(const mc_unary *p, const void *in, void *out, int32_t count) {               \
    (void)p;                                                                                       \
    for (int32_t i = 0; i < count; i++) {                                                          \
      __VA_ARGS__;                                                                                 \
    }                                                                                              \
  }

MC_EACH(mc_look_up, ((uint8_t *)out)[i] = ((const uint8_t *)p->table)[((const uint8_t *)in)[i]])

MC_EACH(mc_follow_curve,
        mc_store(MC_INT16, out, i, tw_curve_at(p->table, mc_load(MC_INT16, in, i))))

MC_EACH(mc_follow_sigmoid,
        mc_store_steps(&p->result, out, i,
                       (int32_t)tw_sigmoid_at(p->table, mc_load(MC_INT16, in, i))))

MC_EACH(mc_requantize, const int32_t x = mc_load(p->in_type, in, i) - p->in_zero;
        mc_store_steps(&p->result, out, i, tw_rescale_shifted(x, x < 0 ? p->below : p->above, 0)))

MC_EACH(mc_quantize, mc_store_steps(&p->result, out, i,
                                    mc_round(((const mc_f32 *)in)[i] / p->alpha, p->ties_to_even)))

MC_EACH(mc_dequantize,
        ((mc_f32 *)out)[i] = (float)(mc_load(p->in_type, in, i) - p->in_zero) * p->alpha)

MC_EACH(mc_cast_integer, mc_store(p->result.type, out, i, mc_load(p->in_type, in, i)))

MC_EACH(mc_apply, ((mc_f32 *)out)[i] = p->function(((const mc_f32 *)in)[i]))

MC_EACH(mc_bend, const float x = ((const mc_f32 *)in)[i];
        ((mc_f32 *)out)[i] = mc_clamp_float(x < 0 ? x * p->alpha : x, p->low, p->high))

MC_EACH(mc_elu, const float x = ((const mc_f32 *)in)[i];
        ((mc_f32 *)out)[i] = x < 0 ? expm1f(x) * p->alpha : x)

static inline float mc_linear(float x) { return x; }

static inline float mc_relu(float x) { return x < 0 ? 0 : x; }

static inline float mc_relu_1(float x) { return mc_clamp_float(x, -1, 1); }

static inline float mc_relu_6(float x) { return mc_clamp_float(x, 0, 6); }

static inline float mc_logistic(float x) {
  return x < -20 ? expf(x) : 1 / (1 + expf(-x)); // The second would overflow far below 0.
}

static inline float mc_silu(float x) { return x * mc_logistic(x); }

static inline float mc_hard_swish(float x) { return x * (mc_clamp_float(x + 3, 0, 6) / 6); }

static inline float mc_gelu(float x) { return x / 2 * erfcf(-x * 0.70710678F); }

static inline float mc_gelu_by_tanh(float x) {
  return x * mc_logistic(1.59576912F * (x + 0.044715F * x * x * x));
}

static inline float mc_softplus(float x) { return mc_relu(x) + log1pf(expf(-fabsf(x))); }

static inline float mc_rsqrt(float x) { return 1 / sqrtf(x); }

static inline float mc_square(float x) { return x * x; }

static inline float mc_negate(float x) { return -x; }

// Rounds each row of floats to 256 levels, as a dynamic-range product does.
typedef struct mc_rounding {
  mc_place in, out;
  bool is_asymmetric, fits;
} mc_rounding;

MC_KERNEL void mc_round_rows(const mc_rounding *p, uint8_t *arena, mc_rows rows) {
  const size_t count = p->in.row_bytes / sizeof(float);
  for (int32_t row = rows.first; row < rows.end; row++) {
    const mc_f32 *in = (void *)mc_row(&p->in, arena, row);
    mc_f32 *out = (void *)mc_row(&p->out, arena, row);
    const tw_range range = tw_row_range(in, count, 1);
    const tw_row_quant quant = p->fits
                                   ? tw_row_quant_to_fit(range)
                                   : tw_row_quant_between(range.low, range.high, p->is_asymmetric);
    for (size_t i = 0; i < count; i++)
      out[i] = (float)(tw_row_quantize(&quant, in[i]) - quant.zero_point) * quant.scale;
  }
}

// The loops cover one row of the output. An operand with one row serves them all.
typedef struct mc_binary {
  mc_place a, b, out;
  mc_loops loops;
  void (*line)(const struct mc_binary *p, const void *a, const void *b, void *out, mc_axis axis);
  mc_type a_type, b_type, out_type;
  int32_t (*steps)(const tw_binary_params *p, int32_t a, int32_t b);
  tw_binary_params params;
  float low, high;
} mc_binary;

MC_KERNEL void mc_combine(const mc_binary *p, uint8_t *arena, mc_rows rows) {
  const mc_axis inner = p->loops.axes[p->loops.rank - 1];
  for (int32_t row = rows.first; row < rows.end; row++)
    for (int32_t line = 0; line < p->loops.lines; line++)
      p->line(p, mc_row(&p->a, arena, row) + mc_line_start(&p->loops, line, 0) * mc_size(p->a_type),
              mc_row(&p->b, arena, row) + mc_line_start(&p->loops, line, 1) * mc_size(p->b_type),
              mc_row(&p->out, arena, row) + line * inner.count * mc_size(p->out_type), inner);
}

MC_KERNEL void mc_combine_steps(const mc_binary *p, const void *a, const void *b, void *out,
                                mc_axis axis) {
  const tw_binary_params *q = &p->params;
  const mc_result result = {p->out_type, q->out_zero, q->range.low, q->range.high};
  for (int32_t i = 0; i < axis.count; i++)
    mc_store_steps(&result, out, i,
                   p->steps(q, mc_load(p->a_type, a, i * axis.steps[0]) - q->a_zero,
                            mc_load(p->b_type, b, i * axis.steps[1]) - q->b_zero));
}

static inline int32_t mc_larger(const tw_binary_params *p, int32_t a, int32_t b) {
  (void)p;
  return a > b ? a : b;
}

static inline int32_t mc_smaller(const tw_binary_params *p, int32_t a, int32_t b) {
  (void)p;
  return a < b ? a : b;
}

// tw_rescale of half of `twice`, by a factor with a right shift of `less` + 1.
MC_INLINE int32_t mc_rescale_down(int32_t twice, int32_t multiplier, int32_t less) {
  return ((mc_add_top_word(twice, multiplier, twice >> 31) >> less) + 1) >> 1;
}

// As tw_add_steps, for int8 operands in step, where the first has the larger scale and the others'
// factors are under a half.
MC_KERNEL void mc_add_bytes(const mc_binary *p, const void *a, const void *b, void *out,
                            mc_axis axis) {
  const tw_binary_params q = p->params;
  const int32_t b_less = -q.b_factor.shift - 1, out_less = -q.out_factor.shift - 1;
  const int8_t *x = a, *y = b;
  for (int8_t *to = out, *end = to + axis.count; to != end; to++) {
    const int32_t sum =
        (*x++ - q.a_zero) * (1 << 19) +
        mc_rescale_down((*y++ - q.b_zero) * (1 << 21), q.b_factor.multiplier, b_less);
    const int32_t steps = mc_rescale_down(2 * sum, q.out_factor.multiplier, out_less);
    *to = (int8_t)mc_clamp(steps + q.out_zero, q.range.low, q.range.high);
  }
}

#define MC_EACH_PAIR(name, ...)                                                                    \
  MC_KERNEL void name(const mc_binary *p, const void *first, const void *second, void *out,        \
                      mc_axis axis) {                                                              \
    for (int32_t i = 0; i < axis.count; i++) {                                                     \
      const float a = ((const mc_f32 *)first)[i * axis.steps[0]];                                  \
      const float b = ((const mc_f32 *)second)[i * axis.steps[1]];                                 \
      ((mc_f32 *)out)[i] = mc_clamp_float(__VA_ARGS__, p->low, p->high);                           \
    }                                                                                              \
  }

MC_EACH_PAIR(mc_add, a + b)

MC_EACH_PAIR(mc_sub, a - b)

MC_EACH_PAIR(mc_mul, (a * b))

MC_EACH_PAIR(mc_div, a / b)

MC_EACH_PAIR(mc_maximum, a > b || isnan(a) ? a : b)

MC_EACH_PAIR(mc_minimum, a < b || isnan(a) ? a : b)

MC_EACH_PAIR(mc_squared_difference, (a - b) * (a - b))

MC_EACH_PAIR(mc_prelu, a < 0 ? a * b : a)

MC_EACH_PAIR(mc_pow, powf(a, b))
