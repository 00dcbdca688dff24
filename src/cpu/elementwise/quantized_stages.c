#include "cpu/elementwise/quantized_stages.h"

#include "cpu/elementwise/convert.h"
#include "cpu/elementwise/plain_stages.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/convert.h"
#include "ops/elementwise/unary.h"
#include "ops/quantized.h"

#define ANY_STEPS ((tw_int_range){INT32_MIN, INT32_MAX})

// How far a stored value can be from the zero point.
static int64_t reach(const tw_tensor *tensor) {
  const int64_t below = tw_zero_point(tensor) - tw_type_min(tensor->type);
  const int64_t above = tw_type_max(tensor->type) - tw_zero_point(tensor);
  return below > above ? below : above;
}

static tw_value stored(tw_assembly *a, int index) {
  return tw_cast_value(a, tw_operand_value(a, index), TWITE_I32);
}

static tw_value steps(tw_assembly *a, int index) {
  const int32_t zero = tw_zero_point(a->node->in[index]);
  const tw_value x = stored(a, index);
  return zero ? tw_whole_arithmetic(a, TW_WHOLE_SUB, x, tw_whole_number(TWITE_I32, zero)) : x;
}

static tw_value rescaled(tw_assembly *a, tw_value x, tw_rescaling how) {
  return TW_STAGE(a, a->isa->quantized->rescale, (tw_constants){.rescaling = how}, TWITE_I32, x);
}

static tw_value rescaled_input(tw_assembly *a, int index, int left, tw_factor factor) {
  const tw_rescaling how = {.before = tw_zero_point(a->node->in[index]),
                            .left = left,
                            .factor = factor,
                            .range = ANY_STEPS};
  return rescaled(a, stored(a, index), how);
}

static tw_rescaling to_output(const tw_assembly *a, tw_factor factor, tw_range clamp) {
  const tw_tensor *out = a->node->out[0];
  return (tw_rescaling){
      .after = tw_zero_point(out), .factor = factor, .range = tw_quantized_range(out, clamp)};
}

// For scales too far apart, and functions with no integer rule: as tw_real_at and tw_set_real.
static tw_value real_input(tw_assembly *a, int index) {
  const tw_tensor *in = a->node->in[index];
  const tw_constants k = {.scale = tw_scale(in), .zero = tw_zero_point(in), .type = in->type};
  return TW_STAGE(a, a->isa->convert->dequantize, k, TWITE_F32, tw_operand_value(a, index));
}

static tw_value real_output(tw_assembly *a, tw_value x, tw_value scale, tw_value zero,
                            tw_real_loop rounding) {
  x = tw_real_function(a, rounding, tw_real_arithmetic(a, TW_REAL_DIV, x, scale), 0, 0);
  x = tw_real_function(a, TW_REAL_ZERO_FOR_NAN, x, 0, 0);
  return tw_real_arithmetic(a, TW_REAL_ADD, x, zero); // The cast of this saturates.
}

static tw_value in_output_steps(tw_assembly *a, tw_value x, tw_real_loop rounding) {
  const tw_tensor *out = a->node->out[0];
  return real_output(a, x, tw_real_number(x.type, tw_scale(out)),
                     tw_real_number(x.type, tw_zero_point(out)), rounding);
}

static tw_value by_doubles(tw_assembly *a) {
  tw_value x = tw_cast_value(a, real_input(a, 0), TWITE_F64);
  x = a->node->in_count == 1
          ? tw_function_of(a, x)
          : tw_arithmetic_of(a, x, tw_cast_value(a, real_input(a, 1), TWITE_F64));
  return tw_cast_value(a, in_output_steps(a, x, TW_REAL_ROUND_AWAY), TWITE_F32);
}

static tw_value quantized(tw_assembly *a) {
  const tw_tensor *in = a->node->in[0], *out = a->node->out[0];
  if (!tw_is_float(in)) {
    if (tw_type_size(in->type) > 2 || tw_type_size(out->type) > 2) return tw_give_up(a);
    tw_rescaling how = to_output(a, tw_requantize_factor(a->node), TW_NO_CLAMP);
    how.before = tw_zero_point(in);
    return rescaled(a, stored(a, 0), how);
  }
  const tw_constants k = {.scale = tw_scale(out),
                          .zero = tw_zero_point(out),
                          .type = out->type,
                          .to_even = ((const tw_quantize_attrs *)a->node->attrs)->ties_to_even};
  const tw_value x = tw_cast_value(a, tw_operand_value(a, 0), TWITE_F32);
  const tw_real_loop rounding = k.to_even ? TW_REAL_ROUND : TW_REAL_ROUND_AWAY;
  if (out->type == TWITE_I32 && (out->quant.count > 1 || k.zero)) return tw_give_up(a);
  if (out->quant.count > 1)
    return real_output(a, x, tw_operand_value(a, 1),
                       tw_cast_value(a, tw_operand_value(a, 2), TWITE_F32), rounding);
  if (!tw_type_in(out->type, TW_QUANTIZABLE)) return in_output_steps(a, x, rounding);
  a->is_direct = in->type == TWITE_F32;
  return TW_STAGE(a, a->isa->convert->quantize_loop, k, out->type, x);
}

static tw_value dequantized(tw_assembly *a) {
  const tw_tensor *in = a->node->in[0], *out = a->node->out[0];
  const bool by_channel = in->quant.count > 1;
  if (!by_channel && out->type != TWITE_F64 && tw_type_in(in->type, TW_QUANTIZABLE)) {
    a->is_direct = out->type == TWITE_F32;
    return real_input(a, 0);
  }
  const twite_type whole = in->type == TWITE_I32 ? TWITE_I64 : TWITE_I32;
  const twite_type real = in->type == TWITE_I32 || out->type == TWITE_F64 ? TWITE_F64 : TWITE_F32;
  tw_value x = tw_cast_value(a, tw_operand_value(a, 0), whole);
  x = tw_whole_arithmetic(a, TW_WHOLE_SUB, x,
                          by_channel ? tw_cast_value(a, tw_operand_value(a, 2), whole)
                                     : tw_whole_number(whole, tw_zero_point(in)));
  x = tw_cast_value(a, x, real);
  return tw_real_arithmetic(a, TW_REAL_MUL, x,
                            by_channel ? tw_cast_value(a, tw_operand_value(a, 1), real)
                                       : tw_real_number(real, tw_scale(in)));
}

static tw_value sigmoid(tw_assembly *a) {
  tw_sigmoid_curve curve;
  tw_make_sigmoid_curve(a->node, a->node->op == &tw_op_tanh, &curve);
  if (curve.multiplier > UINT16_MAX) return tw_give_up(a);
  tw_sigmoid_curve *table = tw_new_table(a, sizeof curve);
  if (table) *table = curve;
  return TW_STAGE(a, a->isa->pieces->sigmoid, (tw_constants){.table = table}, TWITE_I16,
                  tw_operand_value(a, 0));
}

static tw_value bent(tw_assembly *a, float slope, tw_range clamp) {
  const double in = tw_scale(a->node->in[0]), out = tw_scale(a->node->out[0]);
  const tw_value x = steps(a, 0);
  const tw_value above = rescaled(a, x, to_output(a, tw_factor_of(in / out), clamp));
  if (slope == 1) return above;
  const tw_value below = rescaled(a, x, to_output(a, tw_factor_of(in * slope / out), clamp));
  return tw_select_value(a, tw_compare_values(a, &tw_op_less, x, tw_whole_number(x.type, 0)), below,
                         above);
}

// On bytes these have become tables (passes/tabulate.c).
static tw_value function(tw_assembly *a) {
  const tw_node *node = a->node;
  const tw_op *op = node->op;
  if (node->in[0]->type != TWITE_I16) return tw_give_up(a);
  if (op == &tw_op_clamp) return bent(a, 1, *(const tw_range *)node->attrs);
  if (op == &tw_op_leaky_relu)
    return bent(a, ((const tw_slope_attrs *)node->attrs)->alpha, TW_NO_CLAMP);
  if (op == &tw_op_abs)
    return rescaled(a, tw_function_of(a, steps(a, 0)),
                    to_output(a, tw_requantize_factor(node), TW_NO_CLAMP));
  if (op == &tw_op_sqrt) {
    const tw_value x = tw_real_function(a, TW_REAL_CLAMP, real_input(a, 0), 0, INFINITY);
    return in_output_steps(a, tw_function_of(a, x), TW_REAL_TRUNCATE);
  }
  a->cost = 24;
  if (tw_is_q15_sigmoid(node)) return sigmoid(a);
  tw_sampled_fn *sample = tw_samples_of(node);
  if (!sample) return by_doubles(a);
  tw_curve *curve = tw_new_table(a, sizeof *curve);
  if (curve) tw_sample_curve(node, sample, curve);
  return TW_STAGE(a, a->isa->pieces->curve, (tw_constants){.table = curve}, TWITE_I16,
                  tw_operand_value(a, 0));
}

// In 256ths, where that cannot saturate.
static tw_value comparison(tw_assembly *a) {
  tw_value x[2];
  for (int i = 0; i < 2; i++) {
    const tw_tensor *in = a->node->in[i];
    const tw_factor factor = tw_factor_of(tw_scale(in));
    if (ldexp((double)reach(in), 8 + factor.shift) > 0x1p30) return tw_give_up(a);
    x[i] = rescaled_input(a, i, 8, factor);
  }
  return tw_compare_values(a, a->node->op, x[0], x[1]);
}

// The factors get as many bits as the largest sum leaves room for. Rounding them moves a sum least
// if the offset is exact for the middle of the operands' range. The exact rule's three inner
// roundings come to under three of its own units, each of which weighs the output's factor.
static tw_quick_sum quick_sum(const tw_binary_params *p, bool subtracts, twite_type type) {
  const double unit = ldexp(p->out_factor.multiplier, p->out_factor.shift - 31);
  const double gain = ldexp(unit, p->left_shift - 31);
  double a = ldexp(p->a_factor.multiplier, p->a_factor.shift) * gain;
  double b = ldexp(p->b_factor.multiplier, p->b_factor.shift) * gain;
  if (fmax(a, b) >= 4 || unit > 0x1p-15) return (tw_quick_sum){0};
  const int bits = 30 - ilogb(255 * (a + b) + 130);
  a = ldexp(a, bits);
  b = ldexp(subtracts ? -b : b, bits);
  const double middle = type == TWITE_U8 ? 127.5 : -0.5, a_error = a - round(a),
               b_error = b - round(b);
  const double doubt = ceil(127.5 * (fabs(a_error) + fabs(b_error)) + ldexp(3 * unit, bits)) + 1;
  const double offset = ldexp(p->out_zero - (type == TWITE_U8 ? 128 : 0) + 0.5, bits) + doubt -
                        a * p->a_zero - b * p->b_zero + middle * (a_error + b_error);
  return (tw_quick_sum){.serves = true,
                        .bits = bits,
                        .doubt = (int32_t)doubt,
                        .a_factor = (uint32_t)llround(a),
                        .b_factor = (uint32_t)llround(b),
                        .offset = (uint32_t)llround(offset)};
}

// Sums and products of bytes are common enough to have routines of their own.
static tw_value byte_arithmetic(tw_assembly *a, const tw_binary_params *p) {
  const twite_type type = a->node->out[0]->type;
  const bool multiplies = a->node->op == &tw_op_mul, subtracts = a->node->op == &tw_op_sub;
  tw_byte_arithmetic *how = tw_new_table(a, sizeof *how);
  if (how) *how = (tw_byte_arithmetic){.subtracts = subtracts, .params = *p};
  if (how && !multiplies) how->quick = quick_sum(p, subtracts, type);
  a->run = (multiplies ? a->isa->quantized->multiply : a->isa->quantized->sum)[type == TWITE_I8];
  return TW_STAGE(a, NULL, (tw_constants){.table = how}, type, tw_operand_value(a, 0));
}

static tw_value arithmetic(tw_assembly *a) {
  const tw_node *node = a->node;
  const tw_op *op = node->op;
  tw_binary_params p;
  if (!tw_integer_rule(node, &p)) return by_doubles(a);
  const bool adds = op == &tw_op_add || op == &tw_op_sub;
  if ((adds || op == &tw_op_mul) && tw_type_in(node->in[0]->type, TW_BYTES))
    return byte_arithmetic(a, &p);
  tw_rescaling last = {.after = p.out_zero, .factor = p.out_factor, .range = p.range};
  const int64_t a_reach = reach(node->in[0]), b_reach = reach(node->in[1]);
  if (adds || op == &tw_op_squared_difference) {
    // Each factor is at most a half, so this bounds the difference.
    if (!adds && ((a_reach + b_reach) << p.left_shift) / 2 + 2 > 46340) return tw_give_up(a);
    tw_value x = rescaled_input(a, 0, p.left_shift, p.a_factor);
    x = tw_whole_arithmetic(a, op == &tw_op_add ? TW_WHOLE_ADD : TW_WHOLE_SUB, x,
                            rescaled_input(a, 1, p.left_shift, p.b_factor));
    return rescaled(a, adds ? x : tw_whole_arithmetic(a, TW_WHOLE_MUL, x, x), last);
  }
  const tw_value x = steps(a, 0), y = steps(a, 1);
  if (op == &tw_op_div)
    return TW_STAGE(a, a->isa->quantized->divide, (tw_constants){.rescaling = last}, TWITE_I32, x,
                    y);
  if (a_reach * b_reach << p.left_shift > INT32_MAX) return tw_give_up(a);
  last.left = p.left_shift;
  const tw_value product = rescaled(a, tw_whole_arithmetic(a, TW_WHOLE_MUL, x, y), last);
  if (op == &tw_op_mul) return product;
  last.factor = p.a_factor;
  const tw_value above = rescaled(a, x, last);
  return tw_select_value(a, tw_compare_values(a, &tw_op_less, x, tw_whole_number(x.type, 0)),
                         product, above);
}

void tw_assemble_quantized(tw_assembly *a) {
  const tw_node *node = a->node;
  const tw_value result = node->op == &tw_op_quantize     ? quantized(a)
                          : node->op == &tw_op_dequantize ? dequantized(a)
                          : tw_is_comparison(node->op)    ? comparison(a)
                          : node->in_count == 1           ? function(a)
                                                          : arithmetic(a);
  (void)tw_cast_value(a, result, node->out[0]->type);
}
