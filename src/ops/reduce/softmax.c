#include "ops/reduce/softmax.h"

#include "ops/check.h"
#include "ops/quantized.h"
#include "ops/walk.h"

static const tw_softmax_attrs *attrs_of(const tw_node *node) { return node->attrs; }

static bool has_scale(const tw_tensor *tensor, float scale, int64_t zero_point) {
  return fabsf(tw_scale(tensor) / scale - 1) < 0.01F && tw_zero_point(tensor) == zero_point;
}

bool tw_softmax_is_fixed_point(const tw_node *node) {
  const tw_tensor *in = node->in[0], *out = node->out[0];
  if (!tw_is_scaled(in) || !(attrs_of(node)->beta > 0)) return false;
  if (node->op == &tw_op_log_softmax)
    return in->type != TWITE_I16 && in->type == out->type &&
           has_scale(out, 0x1p-4F, tw_type_max(out->type));
  if (in->type == TWITE_I16) return out->type == TWITE_I16 && has_scale(out, 0x1p-15F, 0);
  return has_scale(out, out->type == TWITE_I16 ? 0x1p-16F : 0x1p-8F, tw_type_min(out->type));
}

static double one_over_one_plus(double x) { return 1 / (1 + x); }

// Samples a function from `first` to `first + span`, in Q0.
static void sample_curve(double (*function)(double), double first, double span, tw_curve *curve) {
  const double piece = span / 512, steps = 32768;
  for (int i = 0; i < 512; i++) {
    const double x = first + i * piece, here = function(x) * steps;
    const double chord = (function(x + piece) * steps + round(here)) / 2;
    curve->knots[i] = tw_curve_knot(here, function(x + piece / 2) * steps, chord);
  }
  curve->knots[512] = tw_curve_knot(function(first + span) * steps, 0, 0);
}

void tw_softmax_tabulate(const tw_node *node, tw_softmax_tables *tables) {
  const float scale = tw_scale(node->in[0]), beta = attrs_of(node)->beta;
  if (node->in[0]->type == TWITE_I16) {
    tables->to_exponent = tw_factor_of((double)scale * beta / (10.0 / 65535));
    sample_curve(exp, -10, 10, &tables->exp);
    sample_curve(one_over_one_plus, 0, 1, &tables->reciprocal);
    return;
  }
  tables->to_exponent = tw_factor_of((double)scale * beta * 0x1p26); // To Q5.
  const int32_t reach = (int32_t)fmin(ldexp(31, 26 - tables->to_exponent.shift), 255);
  for (int32_t below = 0; below < 256; below++) {
    const bool is_lost = below > reach; // Then the exponential counts as 0.
    tables->exponents[below] = is_lost ? INT32_MIN : tw_rescale(-below, tables->to_exponent);
    tables->exp_q0[below] = is_lost ? 0 : tw_fixed_exp(32, tables->exponents[below], 5);
    tables->exp_q12[below] = tw_round_shift(tables->exp_q0[below], 12);
  }
}

// One line of either 8-bit type, read as unsigned.
typedef struct byte_line {
  const uint8_t *bytes;
  size_t start, length, step;
  uint8_t flip, max;
  uint64_t sum; // Of the exponentials, in Q12.
} byte_line;

static int32_t below_max(const byte_line *line, size_t i) {
  return line->max - (line->bytes[i * line->step] ^ line->flip);
}

static uint8_t larger(uint8_t a, uint8_t b) { return a > b ? a : b; }

static byte_line read_bytes(const tw_tensor *in, const tw_softmax_tables *tables, size_t start,
                            tw_lines lines) {
  byte_line line = {.bytes = (const uint8_t *)in->data + start,
                    .start = start,
                    .length = lines.length,
                    .step = lines.step,
                    .flip = in->type == TWITE_I8 ? 0x80 : 0};
  enum { BLOCK = 16 }; // Compilers make vectors of these.
  uint8_t maxima[BLOCK] = {0};
  const size_t blocked = line.step == 1 ? line.length / BLOCK * BLOCK : 0;
  for (size_t first = 0; first < blocked; first += BLOCK)
    for (size_t i = 0; i < BLOCK; i++)
      maxima[i] = larger(maxima[i], line.bytes[first + i] ^ line.flip);
  for (size_t i = 0; blocked && i < BLOCK; i++) line.max = larger(line.max, maxima[i]);
  for (size_t i = blocked; i < line.length; i++)
    line.max = larger(line.max, line.bytes[i * line.step] ^ line.flip);
#pragma GCC unroll 4
  for (size_t i = 0; i < line.length; i++)
    line.sum += (uint32_t)tables->exp_q12[below_max(&line, i)];
  return line;
}

// Over this length it is quicker to work out each of the 256 results once.
enum { LONG_LINE = 512 };

static void look_up_line(const byte_line line, const uint8_t results[256], uint8_t *out) {
#pragma GCC unroll 4
  for (size_t i = 0; i < line.length * line.step; i += line.step)
    out[line.start + i] = results[line.bytes[i]];
}

// Nothing is negative, so the two roundings of a rescale are one addition and one shift.
static inline size_t share_of(uint64_t exponential, uint64_t by, int shift) {
  return (size_t)((exponential * by + (1ULL << 30) + (1ULL << (shift - 1))) >> shift);
}

static void softmax_of_bytes(const byte_line line, const tw_softmax_tables *tables,
                             const tw_tensor *out) {
  const tw_factor inverse = tw_fixed_reciprocal(line.sum, 19);
  const bool wide = out->type == TWITE_I16;
  const int shift = (int)tw_clamp((wide ? 46 : 54) - inverse.shift, 32, 63);
  const uint64_t by = (uint64_t)inverse.multiplier;
  const uint8_t flip = out->type == TWITE_I8 ? 0x80 : 0;
  void *const to = out->data;
  if (!wide && line.length > LONG_LINE) {
    uint8_t results[256];
    for (unsigned x = 0; x <= line.max; x++) {
      const size_t y = share_of((uint64_t)tables->exp_q0[line.max - x], by, shift);
      results[x ^ line.flip] = (uint8_t)(tw_min(y, UINT8_MAX) ^ flip);
    }
    look_up_line(line, results, to);
    return;
  }
  for (size_t i = 0, at = line.start; i < line.length; i++, at += line.step) {
    const size_t y = share_of((uint64_t)tables->exp_q0[below_max(&line, i)], by, shift);
    if (wide)
      ((uint16_t *)to)[at] = (uint16_t)(tw_min(y, UINT16_MAX) ^ 0x8000);
    else
      ((uint8_t *)to)[at] = (uint8_t)(tw_min(y, UINT8_MAX) ^ flip);
  }
}

// From Q5 to the output's sixteenths below its largest value. Ties round away from zero.
static uint8_t log_result(int32_t exponent, int64_t log_sum, uint8_t flip) {
  const int64_t steps = (log_sum - exponent + (1 << 21)) >> 22;
  return (uint8_t)(UINT8_MAX - tw_clamp(steps, 0, UINT8_MAX)) ^ flip;
}

static void log_softmax_of_bytes(const byte_line line, const tw_softmax_tables *tables,
                                 uint8_t *out) {
  const int64_t log_sum = tw_fixed_log(line.sum > INT32_MAX ? INT32_MAX : (int32_t)line.sum);
  if (line.length > LONG_LINE) {
    uint8_t results[256];
    for (unsigned x = 0; x <= line.max; x++)
      results[x ^ line.flip] = log_result(tables->exponents[line.max - x], log_sum, line.flip);
    look_up_line(line, results, out);
    return;
  }
  for (size_t i = 0, at = line.start; i < line.length; i++, at += line.step)
    out[at] = log_result(tables->exponents[below_max(&line, i)], log_sum, line.flip);
}

static void softmax_of_words(const int16_t *in, const tw_softmax_tables *tables, tw_lines lines,
                             int16_t *out) {
  const size_t end = lines.length * lines.step;
  int32_t max = INT16_MIN;
  for (size_t i = 0; i < end; i += lines.step) max = in[i] > max ? in[i] : max;
  uint64_t sum = 0;
  for (size_t i = 0; i < end; i += lines.step) {
    const int64_t x = tw_rescale_shifted(in[i] - max, tables->to_exponent, 0);
    out[i] = (int16_t)tw_curve_at(&tables->exp, (int32_t)tw_clamp(x, -65535, 0) + INT16_MAX);
    sum += (uint64_t)out[i];
  }
  // The sum is (1 + x) × 2^power, and x spans the curve's whole input.
  const int power = 63 - __builtin_clzll(sum);
  const int64_t x = (int64_t)((((sum << 17) >> power) + 1) >> 1) - 3 * 32768;
  const int64_t inverse = tw_curve_at(&tables->reciprocal, (int32_t)tw_saturate(x, TWITE_I16));
  for (size_t i = 0; i < end; i += lines.step)
    out[i] = (int16_t)tw_clamp((out[i] * inverse + (1LL << (power - 1))) >> power, 0, INT16_MAX);
}

void tw_softmax_fixed_point(const tw_node *node, const tw_softmax_tables *tables, size_t first,
                            size_t end) {
  const tw_tensor *in = node->in[0], *out = node->out[0];
  const tw_lines lines = tw_lines_along(&in->shape, attrs_of(node)->axis);
  for (size_t line = first; line < end; line++) {
    const size_t start = tw_line_start(lines, line);
    if (in->type == TWITE_I16)
      softmax_of_words((int16_t *)in->data + start, tables, lines, (int16_t *)out->data + start);
    else if (node->op == &tw_op_softmax)
      softmax_of_bytes(read_bytes(in, tables, start, lines), tables, out);
    else
      log_softmax_of_bytes(read_bytes(in, tables, start, lines), tables, out->data);
  }
}

static twite_status softmax_check(const tw_node *node, twite_error *error) {
  if (tw_is_float(node->in[0])) return tw_check_keeps_type(node, error);
  TW_TRY(tw_need_type(node->out[0], TW_QUANTIZABLE, error));
  TW_TRY(tw_need_quantized(node->in[0], error));
  return tw_need_quantized(node->out[0], error);
}

static twite_status softmax_shape(const tw_node *node, twite_error *error) {
  int axis;
  TW_TRY(tw_axis(attrs_of(node)->axis, node->in[0]->shape.rank, &axis, error));
  return tw_shape_of_input(node, error);
}

static twite_status softmax_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *in = node->in[0], *out = node->out[0];
  const tw_lines lines = tw_lines_along(&in->shape, attrs_of(node)->axis);
  if (tw_softmax_is_fixed_point(node)) {
    tw_softmax_tables tables;
    tw_softmax_tabulate(node, &tables);
    tw_softmax_fixed_point(node, &tables, 0, lines.count);
    return TWITE_OK;
  }
  const double beta = attrs_of(node)->beta;
  for (size_t line = 0; line < lines.count; line++) {
    const size_t start = tw_line_start(lines, line), end = start + lines.length * lines.step;
    double max = -INFINITY, small = 0;
    for (size_t i = start; i < end; i += lines.step) max = fmax(max, beta * tw_real_at(in, i));
    // The sum less 1, with the terms of 1 kept apart so that they swallow no small ones.
    double ones = -1;
    for (size_t i = start; i < end; i += lines.step) {
      const double term = exp(beta * tw_real_at(in, i) - max);
      *(term == 1 ? &ones : &small) += term;
    }
    const double excess = ones + small;
    for (size_t i = start; i < end; i += lines.step) {
      const double x = beta * tw_real_at(in, i) - max;
      tw_set_real(out, i, node->op == &tw_op_softmax ? exp(x) / (1 + excess) : x - log1p(excess));
    }
  }
  return TWITE_OK;
}

TW_FIELDS(softmax_fields, TW_FIELD(tw_softmax_attrs, axis), TW_FIELD(tw_softmax_attrs, beta));

#define SOFTMAX(id, title, traits)                                                                 \
  const tw_op tw_op_##id = {.name = (title),                                                       \
                            .attrs_size = sizeof(tw_softmax_attrs),                                \
                            .inputs = 1,                                                           \
                            .outputs = 1,                                                          \
                            .types = TW_FLOATS | TW_QUANTIZABLE,                                   \
                            .check = softmax_check,                                                \
                            .shape = softmax_shape,                                                \
                            .reference = softmax_reference,                                        \
                            .flags = TW_OP_ABSORBS_TINY | (traits),                                \
                            .fields = softmax_fields}
SOFTMAX(softmax, "Softmax", TW_OP_UNDERFLOWS);
SOFTMAX(log_softmax, "LogSoftmax", 0);
