// Operators whose every output element depends on the inputs' elements at its place.
#include "writer.h"

// The layout that a computed operand of the output's rank already has.
static layout common_layout(const writer *w) {
  layout order = AS_IS;
  for (size_t i = 0; i < w->op->input_count; i++) {
    const twite_value *value = in(w, i);
    if (!value->data && value->free_rank && !w->is_fixed) return AS_IS;
    if (value->rank == out(w)->rank && layout_of(w, value)) order = CHANNELS_FIRST;
  }
  return order;
}

static term operand(writer *w, size_t index, layout order) {
  return order ? broadcast(w, in(w, index), order, out(w)->rank) : real(w, in(w, index), order);
}

static term gelu(writer *w, term x) {
  term curve;
  if (attribute(w, "approximate")) {
    const term cubic = NODE("Mul", NODE("Mul", NODE("Mul", x, x), x), LIKE(x, 0.044715));
    curve = NODE("Tanh", NODE("Mul", NODE("Add", x, cubic), LIKE(x, 0.7978845608028654)));
  } else {
    curve = NODE("Erf", NODE("Div", x, LIKE(x, sqrt(2))));
  }
  return NODE("Mul", NODE("Mul", x, NODE("Add", curve, LIKE(x, 1))), LIKE(x, 0.5));
}

static term unary_of(writer *w, term x) {
  if (is(w, "Clamp") || is(w, "Quantize") || is(w, "Dequantize")) return x;
  if (is(w, "Logistic")) return NODE("Sigmoid", x);
  if (is(w, "Silu")) return NODE("Mul", x, NODE("Sigmoid", x));
  if (is(w, "Square")) return NODE("Mul", x, x);
  if (is(w, "Rsqrt")) return NODE("Reciprocal", NODE("Sqrt", x));
  if (is(w, "Expm1")) return NODE("Sub", NODE("Exp", x), LIKE(x, 1));
  if (is(w, "Log1p")) return NODE("Log", NODE("Add", x, LIKE(x, 1)));
  if (is(w, "Gelu")) return gelu(w, x);
  if (is(w, "Not") && x.type != TWITE_BOOL) return NODE("BitwiseNot", x);
  const term y = NODE(w->op->op, x);
  if (is(w, "LeakyRelu") || is(w, "Elu")) set_float(w, "alpha", real_attribute(w, "alpha"));
  return y;
}

static void unary(writer *w) {
  const layout order = common_layout(w);
  if (is(w, "Dequantize") && !is_scaled(in(w, 0)) && !is_float(in(w, 0)->type))
    refuse(w, "it dequantises %s", in(w, 0)->type_name);
  give(w, 0, unary_of(w, real(w, in(w, 0), order)), order);
}

static void convert(writer *w) {
  const layout order = common_layout(w);
  const twite_type to = out(w)->type;
  term x = stored(w, in(w, 0), order);
  // Twite saturates where ONNX promises nothing, and narrow integers are often overrun.
  const bool is_signed = to == TWITE_I8 || to == TWITE_I16;
  const double span = to == TWITE_I8 || to == TWITE_U8 ? 256 : 65536,
               low = is_signed ? -span / 2 : 0;
  if (is_float(x.type) && (is_signed || to == TWITE_U8 || to == TWITE_U16)) {
    x = cast(w, x, x.type == TWITE_F64 ? x.type : TWITE_F32);
    x = NODE("Clip", x, LIKE(x, low), LIKE(x, low + span - 1));
  }
  give_stored(w, 0, x, order);
}

static void quantize_to_fit(writer *w) {
  const term results[] = {new_term(w, TWITE_U8), new_term(w, TWITE_F32), new_term(w, TWITE_U8)};
  begin_node(w, "DynamicQuantizeLinear", TERMS(cast(w, real(w, in(w, 0), AS_IS), TWITE_F32)),
             results, LENGTH(results));
  for (size_t i = 0; i < LENGTH(results); i++) give_stored(w, i, results[i], AS_IS);
}

static term remainder_of(writer *w, term a, term b) {
  const term rest = NODE("Mod", a, b);
  set_int(w, "fmod", 1);
  return rest;
}

static term choice(writer *w, term condition, term a, term b) {
  if (a.type != TWITE_BOOL) return typed_node(w, a.type, "Where", TERMS(condition, a, b));
  return NODE("Or", NODE("And", condition, a), NODE("And", NODE("Not", condition), b));
}

static term floor_mod(writer *w, term a, term b) {
  if (!is_float(a.type)) return NODE("Mod", a, b);
  const term rest = remainder_of(w, a, b);
  const term opposed = TEST("Less", NODE("Mul", NODE("Sign", rest), NODE("Sign", b)), LIKE(a, 0));
  return choice(w, opposed, NODE("Add", rest, b), rest);
}

static term floor_div(writer *w, term a, term b) {
  const term quotient = NODE("Div", a, b);
  if (is_float(a.type)) return NODE("Floor", quotient);
  const term is_floor = TEST("Equal", floor_mod(w, a, b), NODE("Sub", a, NODE("Mul", quotient, b)));
  return NODE("Sub", quotient, cast(w, NODE("Not", is_floor), a.type));
}

static term arc_tangent(writer *w, term y, term x) {
  const term zero = LIKE(x, 0), pi = LIKE(x, 3.141592653589793);
  const term angle = choice(w, TEST("Equal", y, zero), zero, NODE("Atan", NODE("Div", y, x)));
  const term turn = choice(w, TEST("Less", y, zero), NODE("Neg", pi), pi);
  return choice(w, TEST("Less", x, zero), NODE("Add", angle, turn), angle);
}

static term comparison(writer *w, term a, term b) {
  if (is(w, "Equal")) return TEST("Equal", a, b);
  if (is(w, "NotEqual")) return NODE("Not", TEST("Equal", a, b));
  return TEST(is(w, "LessEqual")      ? "LessOrEqual"
              : is(w, "GreaterEqual") ? "GreaterOrEqual"
                                      : w->op->op,
              a, b);
}

static term binary_of(writer *w, term a, term b) {
  if (is(w, "Mul") && a.type == TWITE_BOOL) return NODE("And", a, b);
  if (twite_listed("Add Sub Mul Div Pow", w->op->op)) return NODE(w->op->op, a, b);
  if (is(w, "Maximum") || is(w, "Minimum")) return NODE(is(w, "Maximum") ? "Max" : "Min", a, b);
  if (is(w, "Remainder")) return remainder_of(w, a, b);
  if (is(w, "FloorMod")) return floor_mod(w, a, b);
  if (is(w, "Atan2")) return arc_tangent(w, a, b);
  if (is(w, "FloorDiv")) return floor_div(w, a, b);
  if (is(w, "SquaredDifference")) {
    const term difference = NODE("Sub", a, b);
    return NODE("Mul", difference, difference);
  }
  if (!twite_listed("And Or Xor", w->op->op)) return comparison(w, a, b);
  if (a.type == TWITE_BOOL) return NODE(w->op->op, a, b);
  return NODE(is(w, "And") ? "BitwiseAnd" : is(w, "Or") ? "BitwiseOr" : "BitwiseXor", a, b);
}

static void binary(writer *w) {
  const layout order = common_layout(w);
  const term a = operand(w, 0, order), b = operand(w, 1, order);
  if (a.type != b.type && !is(w, "Pow")) refuse(w, "its operands differ in type");
  give(w, 0, binary_of(w, a, b), order);
}

static void extreme(writer *w) {
  const twite_value *a = in(w, 0), *b = in(w, 1);
  if (is_scaled(a) != is_scaled(b) ||
      (is_scaled(a) && (*a->scales != *b->scales || *a->zero_points != *b->zero_points)))
    refuse(w, "its operands differ in scale");
  binary(w);
}

static void prelu(writer *w) {
  const layout order = common_layout(w);
  const twite_value *data = in(w, 0);
  const term x = operand(w, 0, order);
  // ONNX's slope cannot stretch the data. Some engines take a 1-D one to run along axis 1.
  if (in(w, 1)->data && !data->free_rank && data->rank == out(w)->rank &&
      data->elements == out(w)->elements && is_float(x.type))
    give(w, 0, NODE("PRelu", x, broadcast(w, in(w, 1), order, data->rank)), order);
  else
    give(w, 0, choice(w, TEST("Less", x, LIKE(x, 0)), NODE("Mul", x, operand(w, 1, order)), x),
         order);
}

static void choose(writer *w) {
  term condition = real(w, in(w, 0), AS_IS);
  for (size_t axis = in(w, 0)->rank; is(w, "SelectRows") && axis < rank_of(w, out(w)); axis++)
    condition = NODE("Unsqueeze", condition, number(-1));
  const term a = real(w, in(w, 1), AS_IS), b = real(w, in(w, 2), AS_IS);
  give(w, 0, choice(w, condition, a, b), AS_IS);
}

const mapping pointwise_mappings[] = {
    {"Clamp Quantize Dequantize Logistic Tanh HardSwish Silu Softplus Erf Exp Expm1 Log Log1p Sqrt "
     "Rsqrt Square Neg Abs Sign Floor Ceil Round Not Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh "
     "Acosh Atanh LeakyRelu Elu Gelu",
     unary, "alpha approximate"},
    {"Cast Identity", convert},
    {"QuantizeToFit", quantize_to_fit},
    {"Add Sub Mul Div Pow FloorDiv FloorMod Remainder SquaredDifference Atan2 And Or Xor Equal "
     "NotEqual Less LessEqual Greater GreaterEqual",
     binary},
    {"Maximum Minimum", extreme, .keeps_scale = true},
    {"Prelu", prelu},
    {"Select SelectRows", choose},
    {0},
};
