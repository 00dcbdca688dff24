#include "cpu/elementwise/plain_stages.h"

#include "ops/elementwise/compare.h"
#include "ops/elementwise/convert.h"
#include "ops/elementwise/unary.h"
#include "ops/quantized.h"
#include "ops/sequence/signal.h"

typedef struct operator_loops {
  const tw_op *op;
  uint8_t real, whole; // A tw_real_loop and a tw_whole_loop.
  uint8_t cost;        // The cycles for 16 floats, beyond those of loading and storing them.
} operator_loops;

static const operator_loops *loops_of(const tw_op *op) {
  static const operator_loops all[] = {
      {&tw_op_add, TW_REAL_ADD, TW_WHOLE_ADD},
      {&tw_op_sub, TW_REAL_SUB, TW_WHOLE_SUB},
      {&tw_op_mul, TW_REAL_MUL, TW_WHOLE_MUL},
      {&tw_op_div, TW_REAL_DIV, TW_WHOLE_DIV},
      {&tw_op_floor_div, TW_REAL_DIV, TW_WHOLE_FLOOR_DIV},
      {&tw_op_floor_mod, TW_REAL_FLOOR_MOD, TW_WHOLE_FLOOR_MOD, 16},
      {&tw_op_remainder, TW_REAL_REMAINDER, TW_WHOLE_REMAINDER, 16},
      {&tw_op_maximum, TW_REAL_MAX, TW_WHOLE_MAX},
      {&tw_op_minimum, TW_REAL_MIN, TW_WHOLE_MIN},
      {&tw_op_squared_difference, TW_REAL_SQUARED_DIFFERENCE},
      {&tw_op_prelu, TW_REAL_PRELU},
      {&tw_op_pow, TW_REAL_POW, TW_WHOLE_POW, 48},
      {&tw_op_atan2, TW_REAL_ATAN2, .cost = 16},
      {&tw_op_and, .whole = TW_WHOLE_AND},
      {&tw_op_or, .whole = TW_WHOLE_OR},
      {&tw_op_xor, .whole = TW_WHOLE_XOR},
      {&tw_op_shift_left, .whole = TW_WHOLE_SHIFT_LEFT},
      {&tw_op_shift_right, .whole = TW_WHOLE_SHIFT_RIGHT},
      {&tw_op_clamp, TW_REAL_CLAMP},
      {&tw_op_leaky_relu, TW_REAL_LEAKY},
      {&tw_op_logistic, TW_REAL_LOGISTIC},
      {&tw_op_silu, TW_REAL_SILU},
      {&tw_op_tanh, TW_REAL_TANH},
      {&tw_op_hard_swish, TW_REAL_HARD_SWISH},
      {&tw_op_gelu, TW_REAL_GELU, .cost = 8},
      {&tw_op_exp, TW_REAL_EXP},
      {&tw_op_log, TW_REAL_LOG},
      {&tw_op_sqrt, TW_REAL_SQRT},
      {&tw_op_rsqrt, TW_REAL_RSQRT},
      {&tw_op_square, TW_REAL_SQUARE},
      {&tw_op_neg, TW_REAL_NEG},
      {&tw_op_abs, TW_REAL_ABS},
      {&tw_op_erf, TW_REAL_ERF, .cost = 8},
      {&tw_op_sin, TW_REAL_SIN, .cost = 4},
      {&tw_op_cos, TW_REAL_COS, .cost = 4},
      {&tw_op_elu, TW_REAL_ELU, .cost = 4},
      {&tw_op_softplus, TW_REAL_SOFTPLUS, .cost = 8},
      {&tw_op_expm1, TW_REAL_EXPM1, .cost = 4},
      {&tw_op_log1p, TW_REAL_LOG1P, .cost = 16},
      {&tw_op_tan, TW_REAL_TAN, .cost = 16},
      {&tw_op_asin, TW_REAL_ASIN, .cost = 16},
      {&tw_op_acos, TW_REAL_ACOS, .cost = 16},
      {&tw_op_atan, TW_REAL_ATAN, .cost = 8},
      {&tw_op_sinh, TW_REAL_SINH, .cost = 16},
      {&tw_op_cosh, TW_REAL_COSH, .cost = 16},
      {&tw_op_asinh, TW_REAL_ASINH, .cost = 32},
      {&tw_op_acosh, TW_REAL_ACOSH, .cost = 32},
      {&tw_op_atanh, TW_REAL_ATANH, .cost = 32},
      {&tw_op_sign, TW_REAL_SIGN},
      {&tw_op_floor, TW_REAL_FLOOR},
      {&tw_op_ceil, TW_REAL_CEIL},
      {&tw_op_round, TW_REAL_ROUND},
      {&tw_op_fake_quant},
      {&tw_op_not},
      {&tw_op_real},
      {&tw_op_imaginary},
      {&tw_op_bucketize, .cost = 32},
  };
  for (size_t i = 0; i < TW_LENGTH(all); i++)
    if (all[i].op == op) return &all[i];
  return NULL;
}

// The 16-bit floats are computed as float32, and a bool as 0 or 1.
static tw_value computable(tw_assembly *a, tw_value x) {
  if (x.type == TWITE_BOOL) return tw_cast_value(a, x, TWITE_U8);
  return x.type == TWITE_F16 || x.type == TWITE_BF16 ? tw_cast_value(a, x, TWITE_F32) : x;
}

static tw_value clamped(tw_assembly *a, tw_value x, tw_range clamp) {
  if (clamp.low == -INFINITY && clamp.high == INFINITY) return x;
  if (tw_type_in(x.type, TW_FLOATS))
    return tw_real_function(a, TW_REAL_CLAMP, x, clamp.low, clamp.high);
  const int64_t least = tw_type_min(x.type), most = tw_type_max(x.type);
  const int64_t low = tw_clamp_whole(least, clamp), high = tw_clamp_whole(most, clamp);
  // The reference compares in doubles, and wraps a bound that is outside the type.
  if (x.type == TWITE_U64 || !(clamp.low <= clamp.high) || low > most || high < least ||
      (low > least && fabsf(clamp.low) > 0x1p52F) || (high < most && fabsf(clamp.high) > 0x1p52F))
    return tw_give_up(a);
  return tw_hold_whole(a, x, low, high);
}

static tw_value fake_quantized(tw_assembly *a, tw_value given) {
  tw_range range;
  const float scale = tw_fake_quant_scale(a->node->attrs, &range);
  const tw_value low = tw_real_number(TWITE_F32, range.low);
  tw_value x = clamped(a, tw_cast_value(a, given, TWITE_F32), range);
  x = tw_real_arithmetic(a, TW_REAL_SUB, x, low);
  x = tw_real_arithmetic(a, TW_REAL_MUL, x, tw_real_number(TWITE_F32, 1 / scale));
  x = tw_real_function(a, TW_REAL_ROUND_AWAY, x, 0, 0);
  x = tw_real_arithmetic(a, TW_REAL_MUL, x, tw_real_number(TWITE_F32, scale));
  return tw_real_arithmetic(a, TW_REAL_ADD, x, low);
}

static tw_value real_function(tw_assembly *a, tw_value x) {
  const tw_op *op = a->node->op;
  const void *attrs = a->node->attrs;
  if (op == &tw_op_fake_quant) return fake_quantized(a, x);
  tw_real_loop loop = loops_of(op)->real;
  tw_range numbers = {0};
  if (op == &tw_op_clamp) numbers = *(const tw_range *)attrs;
  if (op == &tw_op_leaky_relu || op == &tw_op_elu)
    numbers.low = ((const tw_slope_attrs *)attrs)->alpha;
  if (op == &tw_op_gelu && ((const tw_gelu_attrs *)attrs)->approximate) loop = TW_REAL_GELU_BY_TANH;
  a->is_direct = a->node->in[0]->type == TWITE_F32 && loop <= TW_REAL_COS;
  return tw_real_function(a, loop, x, numbers.low, numbers.high);
}

tw_value tw_function_of(tw_assembly *a, tw_value x) {
  const tw_op *op = a->node->op;
  if (!loops_of(op)) return tw_give_up(a);
  if (tw_type_in(x.type, TW_FLOATS)) return real_function(a, computable(a, x));
  const tw_value zero = tw_whole_number(x.type, 0);
  if (op == &tw_op_not) return tw_compare_values(a, &tw_op_equal, x, zero);
  if (op == &tw_op_clamp) return clamped(a, x, *(const tw_range *)a->node->attrs);
  if (op == &tw_op_square) return tw_whole_arithmetic(a, TW_WHOLE_MUL, x, x);
  if (op == &tw_op_sign) return tw_hold_whole(a, x, -1, 1);
  if (op == &tw_op_neg) return tw_whole_arithmetic(a, TW_WHOLE_SUB, zero, x);
  if (op != &tw_op_abs) return tw_give_up(a);
  return tw_type_min(x.type) == 0 ? x : tw_whole_arithmetic(a, TW_WHOLE_ABS, x, x);
}

// NaN unless the node raises to one constant power that has no scale.
static double constant_power(const tw_node *node) {
  const tw_tensor *power = node->in[1];
  const bool is_number = tw_is_constant(power) && tw_elements(power) == 1 && !tw_is_scaled(power);
  return node->op == &tw_op_pow && is_number ? tw_float_at(power, 0) : NAN;
}

static tw_value real_arithmetic(tw_assembly *a, tw_value x, tw_value y) {
  const tw_op *op = a->node->op;
  const double power = constant_power(a->node);
  const tw_real_loop short_cut = power == 2     ? TW_REAL_SQUARE
                                 : power == 3   ? TW_REAL_CUBE
                                 : power == 0.5 ? TW_REAL_HALF_POWER
                                                : TW_NO_REAL_LOOP;
  if (short_cut) return tw_real_function(a, short_cut, computable(a, x), 0, 0);
  // In float32 a quotient could round up to a whole number.
  const twite_type type = x.type == TWITE_F64 || op == &tw_op_floor_div ? TWITE_F64 : TWITE_F32;
  x = tw_cast_value(a, x, type);
  x = tw_real_arithmetic(a, loops_of(op)->real, x, tw_cast_value(a, y, type));
  return op == &tw_op_floor_div ? tw_real_function(a, TW_REAL_FLOOR, x, 0, 0) : x;
}

static tw_value logic(tw_assembly *a, tw_value x, tw_value y) {
  const tw_op *op = a->node->op;
  const struct tw_integers_routines *loops = a->isa->integers;
  const bool needs_both = op == &tw_op_and || op == &tw_op_minimum || op == &tw_op_mul;
  const bool needs_one = op == &tw_op_or || op == &tw_op_maximum;
  return TW_STAGE(a,
                  needs_both  ? loops->both
                  : needs_one ? loops->either
                              : loops->differ,
                  (tw_constants){.negates = op == &tw_op_equal}, TWITE_BOOL, x, y);
}

static tw_value whole_arithmetic(tw_assembly *a, tw_value x, tw_value y) {
  const tw_op *op = a->node->op;
  const twite_type type = x.type;
  const double power = constant_power(a->node);
  if (power == 2 || power == 3) {
    const tw_value square = tw_whole_arithmetic(a, TW_WHOLE_MUL, x, x);
    return power == 2 ? square : tw_whole_arithmetic(a, TW_WHOLE_MUL, square, x);
  }
  if (op == &tw_op_squared_difference) {
    x = tw_whole_arithmetic(a, TW_WHOLE_SUB, x, y);
    return tw_whole_arithmetic(a, TW_WHOLE_MUL, x, x);
  }
  if (op == &tw_op_prelu) {
    const tw_value is_negative = tw_compare_values(a, &tw_op_less, x, tw_whole_number(type, 0));
    return tw_select_value(a, is_negative, tw_whole_arithmetic(a, TW_WHOLE_MUL, x, y), x);
  }
  const tw_whole_loop loop = loops_of(op)->whole;
  if (op == &tw_op_shift_right) // The reference takes a u64's count as signed.
    y = tw_as(tw_hold_whole(a, tw_as(y, type == TWITE_U64 ? TWITE_I64 : type), 0,
                            (int64_t)tw_type_bits(type) - 1),
              type);
  twite_type wide = type;
  if (loop >= TW_WHOLE_DIV && type != TWITE_U64) wide = TWITE_I64;
  if (loop >= TW_WHOLE_SHIFT_LEFT && tw_type_size(wide) < 4) wide = TWITE_I32;
  x = tw_cast_value(a, x, wide);
  return tw_cast_value(a, tw_whole_arithmetic(a, loop, x, tw_cast_value(a, y, wide)), type);
}

tw_value tw_arithmetic_of(tw_assembly *a, tw_value x, tw_value y) {
  const tw_node *node = a->node;
  if (!loops_of(node->op)) return tw_give_up(a);
  if (x.type == TWITE_BOOL) return tw_is_clamped(node) ? tw_give_up(a) : logic(a, x, y);
  if (x.type == TWITE_C64)
    return TW_STAGE(a, a->isa->floats->multiply_complex, TW_NO_CONSTANTS, x.type, x, y);
  const tw_range clamp = tw_has(node, TW_OP_CLAMPS) ? node->clamp : TW_NO_CLAMP;
  const tw_real_loop loop = loops_of(node->op)->real;
  if (node->in[0]->type == TWITE_F32 && loop <= TW_REAL_PRELU && node->op != &tw_op_floor_div) {
    a->run = a->isa->floats->arithmetic[loop - TW_REAL_ADD];
    return TW_STAGE(a, NULL, ((tw_constants){.first = clamp.low, .second = clamp.high}), x.type, x,
                    y);
  }
  return clamped(a, (tw_type_in(x.type, TW_FLOATS) ? real_arithmetic : whole_arithmetic)(a, x, y),
                 clamp);
}

// Boundaries that are out of order are left to the reference, which fails the run.
static tw_value bucket(tw_assembly *a, tw_value x) {
  const tw_tensor *given = a->node->in[1];
  const size_t count = tw_elements(given);
  if (!tw_is_constant(given) || given->type != TWITE_F32 || x.type == TWITE_F64 ||
      count > INT32_MAX)
    return tw_give_up(a);
  tw_boundaries *boundaries = tw_new_table(a, sizeof *boundaries + count * sizeof(float));
  if (boundaries) boundaries->count = (int32_t)count;
  for (size_t i = 0; i < count; i++) {
    if (i > 0 && !(tw_float_at(given, i - 1) <= tw_float_at(given, i))) return tw_give_up(a);
    if (boundaries) boundaries->values[i] = (float)tw_float_at(given, i);
  }
  return TW_STAGE(a, a->isa->pieces->bucket, (tw_constants){.table = boundaries}, TWITE_I32,
                  tw_cast_value(a, x, TWITE_F32));
}

// A cast gives the real part, which is the low half.
static tw_value imaginary_part(tw_assembly *a, tw_value x) {
  const tw_value bits = tw_as(x, TWITE_U64), half = tw_whole_number(TWITE_U64, 32);
  return tw_as(tw_whole_arithmetic(a, TW_WHOLE_SHIFT_RIGHT, bits, half), x.type);
}

static tw_value value_of_node(tw_assembly *a) {
  const tw_op *op = a->node->op;
  const tw_value x = tw_operand_value(a, 0), y = tw_operand_value(a, 1);
  if (op == &tw_op_cast || op == &tw_op_real) return x;
  if (op == &tw_op_imaginary) return imaginary_part(a, x);
  if (op == &tw_op_bucketize) return bucket(a, x);
  if (op == &tw_op_select || op == &tw_op_select_rows)
    return tw_select_value(a, x, y, tw_operand_value(a, 2));
  if (!tw_is_comparison(op))
    return op->inputs == 1 ? tw_function_of(a, x) : tw_arithmetic_of(a, x, y);
  if (x.type == TWITE_BOOL && (op == &tw_op_equal || op == &tw_op_not_equal)) return logic(a, x, y);
  const tw_value first = computable(a, x);
  return tw_compare_values(a, op, first, computable(a, y));
}

bool tw_is_arithmetic(const tw_op *op) { return loops_of(op) || tw_is_comparison(op); }

void tw_assemble_plain(tw_assembly *a) {
  const operator_loops *loops = loops_of(a->node->op);
  a->cost = loops ? loops->cost : 0;
  const tw_value result = tw_cast_value(a, value_of_node(a), a->node->out[0]->type);
  if (a->stage_count == 0) tw_whole_arithmetic(a, TW_WHOLE_OR, result, result); // A copy.
}
