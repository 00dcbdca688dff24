// Element-wise arithmetic, comparisons, logic and changes of type.
#include "formats/onnx/scope.h"

#include "graph/minifloat.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/convert.h"
#include "ops/elementwise/unary.h"
#include "ops/move/reshape.h"

#define UNSIGNED (TW_TYPE(U8) | TW_TYPE(U16) | TW_TYPE(U32) | TW_TYPE(U64))

static tw_tensor *build_abs(tw_builder *op) {
  return tw_type_in(op->in[0]->type, UNSIGNED) ? op->in[0] : TW_DO(op, abs, op->in[0]);
}

static tw_tensor *build_sign(tw_builder *op) {
  tw_tensor *x = op->in[0];
  return tw_type_in(x->type, UNSIGNED) ? tw_build_by(op, &tw_op_minimum, x, 1) : TW_DO(op, sign, x);
}

static tw_tensor *build_reciprocal(tw_builder *op) {
  return TW_DO(op, div, tw_build_scalar(op, op->in[0]->type, 1), op->in[0]);
}

// The exponent has a type of its own.
static tw_tensor *build_pow(tw_builder *op) {
  tw_tensor *x = op->in[0], *y = op->in[1];
  const bool needs_reals = !tw_type_in(x->type, TW_FLOATS) && tw_type_in(y->type, TW_FLOATS);
  const twite_type type = needs_reals ? TWITE_F64 : x->type;
  op->node->float_type = tw_onnx_file_type(op, 0);
  tw_tensor *base = tw_build_cast(op, x, type);
  return tw_build_cast(op, TW_DO(op, pow, base, tw_build_cast(op, y, type)), x->type);
}

static tw_tensor *build_mod(tw_builder *op) {
  return tw_onnx_flag(op, "fmod", false) ? TW_DO(op, remainder, op->in[0], op->in[1])
                                         : TW_DO(op, floor_mod, op->in[0], op->in[1]);
}

static tw_tensor *build_variadic(tw_builder *op) {
  tw_tensor *total = op->in[0];
  for (size_t i = 1; i < op->in_count; i++)
    total = tw_build_apply(op, TW_NO_TYPE, (tw_node){op->row->op, TW_IN(total, op->in[i])});
  return total;
}

static tw_tensor *build_mean(tw_builder *op) {
  return tw_build_by(op, &tw_op_div, build_variadic(op), (double)op->in_count);
}

// A shift that is negative or too long leaves only the sign.
static tw_tensor *build_shift(tw_builder *op) {
  tw_tensor *x = op->in[0], *by = op->in[1];
  if (tw_onnx_choice(op, "direction", "LEFT RIGHT") == 0) return TW_DO(op, shift_left, x, by);
  const double bits = (double)tw_type_bits(x->type);
  tw_tensor *fits = tw_build_by(op, &tw_op_less, by, bits);
  if (!tw_type_in(x->type, UNSIGNED))
    fits = TW_DO(op, and, fits, tw_build_by(op, &tw_op_greater_equal, by, 0));
  tw_tensor *sign = tw_type_in(x->type, UNSIGNED)
                        ? tw_build_scalar(op, x->type, 0)
                        : tw_build_by(op, &tw_op_shift_right, x, bits - 1);
  return TW_DO(op, select, fits, TW_DO(op, shift_right, x, by), sign);
}

static tw_tensor *build_complement(tw_builder *op) {
  return tw_build_by(op, &tw_op_xor, op->in[0], -1);
}

static tw_tensor *build_is_nan(tw_builder *op) {
  return TW_DO(op, not_equal, op->in[0], op->in[0]);
}

// Nothing equals NaN, so that stands for a sign that is not sought.
static tw_tensor *build_is_inf(tw_builder *op) {
  const double high = tw_onnx_flag(op, "detect_positive", true) ? INFINITY : NAN;
  const double low = tw_onnx_flag(op, "detect_negative", true) ? -INFINITY : NAN;
  tw_tensor *is_high = tw_build_by(op, &tw_op_equal, op->in[0], high);
  return TW_DO(op, or, is_high, tw_build_by(op, &tw_op_equal, op->in[0], low));
}

tw_tensor *tw_onnx_to_minifloat(tw_builder *op, tw_tensor *x, twite_type type) {
  const bool is_power = type == TWITE_F8_E8M0;
  if (!tw_type_in(x->type, TW_FLOATS) || is_power) x = tw_build_cast(op, x, TWITE_F64);
  if (tw_onnx_flag(op, "saturate", true)) {
    const double most = tw_minifloat_max(type);
    x = tw_build_by(op, &tw_op_minimum, x, most);
    x = tw_build_by(op, &tw_op_maximum, x, is_power ? 1 / most : -most);
  }
  if (is_power) { // The cast rounds down, so a factor makes it round in the other ways.
    static const double factors[] = {2 - 0x1p-52, 1, 4.0 / 3};
    const int mode = tw_onnx_choice(op, "round_mode", "up down nearest");
    x = tw_build_by(op, &tw_op_mul, x, factors[mode]);
  }
  return tw_build_cast(op, x, type);
}

static tw_tensor *cast_to(tw_builder *op, twite_type type) {
  if (!type) return tw_build_fail(op, TWITE_INVALID, "it names no type");
  op->node->float_type = type;
  tw_tensor *x = op->in[0];
  if (tw_type_in(type, TW_MINIFLOATS) && type != x->type) return tw_onnx_to_minifloat(op, x, type);
  if (tw_type_in(type, TW_NARROW_INTEGERS) && tw_type_in(x->type, TW_FLOATS)) {
    // ONNX leaves a value out of range undefined, and its reference gives 0.
    tw_tensor *above = tw_build_by(op, &tw_op_greater, x, (double)tw_type_min(type) - 1);
    tw_tensor *below = tw_build_by(op, &tw_op_less, x, (double)tw_type_max(type) + 1);
    x = TW_DO(op, select, TW_DO(op, and, above, below), x, tw_build_scalar(op, x->type, 0));
  }
  return type == tw_onnx_file_type(op, 0) ? x : tw_build_cast(op, x, type);
}

static tw_tensor *build_cast(tw_builder *op) {
  return cast_to(op, tw_onnx_type(op, "to", TW_NO_TYPE));
}

static tw_tensor *build_cast_like(tw_builder *op) { return cast_to(op, tw_onnx_file_type(op, 1)); }

static tw_tensor *build_bitcast(tw_builder *op) {
  const twite_type from = tw_onnx_file_type(op, 0), to = tw_onnx_type(op, "to", from);
  if (tw_type_bits(from) != tw_type_bits(to))
    return tw_build_fail(op, TWITE_INVALID, "%s and %s differ in size", twite_type_name(from),
                         twite_type_name(to));
  if (tw_type_bits(from) <= 8 && !tw_type_in(from, TW_MINIFLOATS) && !tw_type_in(to, TW_MINIFLOATS))
    return cast_to(op, to); // Integers wrap.
  return TW_DO_AS(op, to, bitcast, NULL, tw_build_cast(op, op->in[0], from));
}

const tw_onnx_row tw_onnx_pointwise[] = {
    {"", "Add", 7, &tw_op_add},
    {"", "Sub", 7, &tw_op_sub},
    {"", "Mul", 7, &tw_op_mul},
    {"", "Div", 7, &tw_op_div},
    {"", "Pow", 7, &tw_op_pow, build_pow, 2},
    {"", "Mod", 10, &tw_op_floor_mod, build_mod, 2},
    {"", "Sum", 1, &tw_op_add, build_variadic, .optional = TW_ONNX_MANY},
    {"", "Min", 1, &tw_op_minimum, build_variadic, .optional = TW_ONNX_MANY},
    {"", "Max", 1, &tw_op_maximum, build_variadic, .optional = TW_ONNX_MANY},
    {"", "Mean", 1, &tw_op_add, build_mean, .optional = TW_ONNX_MANY},
    {"", "Abs", 1, &tw_op_abs, build_abs},
    {"", "Sign", 9, &tw_op_sign, build_sign},
    {"", "Neg", 1, &tw_op_neg},
    {"", "Reciprocal", 1, &tw_op_div, build_reciprocal},
    {"", "Floor", 1, &tw_op_floor},
    {"", "Ceil", 1, &tw_op_ceil},
    {"", "Round", 11, &tw_op_round},
    {"", "Sqrt", 1, &tw_op_sqrt},
    {"", "Exp", 1, &tw_op_exp},
    {"", "Expm1", 29, &tw_op_expm1},
    {"", "Log", 1, &tw_op_log},
    {"", "Log1p", 29, &tw_op_log1p},
    {"", "Erf", 9, &tw_op_erf},
    {"", "Sin", 7, &tw_op_sin},
    {"", "Cos", 7, &tw_op_cos},
    {"", "Tan", 7, &tw_op_tan},
    {"", "Asin", 7, &tw_op_asin},
    {"", "Acos", 7, &tw_op_acos},
    {"", "Atan", 7, &tw_op_atan},
    {"", "Sinh", 9, &tw_op_sinh},
    {"", "Cosh", 9, &tw_op_cosh},
    {"", "Asinh", 9, &tw_op_asinh},
    {"", "Acosh", 9, &tw_op_acosh},
    {"", "Atanh", 9, &tw_op_atanh},
    {"", "Equal", 7, &tw_op_equal},
    {"", "Less", 7, &tw_op_less},
    {"", "LessOrEqual", 12, &tw_op_less_equal},
    {"", "Greater", 7, &tw_op_greater},
    {"", "GreaterOrEqual", 12, &tw_op_greater_equal},
    {"", "IsNaN", 9, &tw_op_not_equal, build_is_nan},
    {"", "IsInf", 10, &tw_op_equal, build_is_inf},
    {"", "Where", 9, &tw_op_select},
    {"", "Not", 1, &tw_op_not},
    {"", "And", 7, &tw_op_and},
    {"", "Or", 7, &tw_op_or},
    {"", "Xor", 7, &tw_op_xor},
    {"", "BitwiseNot", 18, &tw_op_xor, build_complement},
    {"", "BitwiseAnd", 18, &tw_op_and},
    {"", "BitwiseOr", 18, &tw_op_or},
    {"", "BitwiseXor", 18, &tw_op_xor},
    {"", "BitShift", 11, &tw_op_shift_left, build_shift, 2},
    {"", "Cast", 6, &tw_op_cast, build_cast},
    {"", "CastLike", 15, &tw_op_cast, build_cast_like, 2},
    {"", "BitCast", 26, &tw_op_bitcast, build_bitcast},
    {0},
};
