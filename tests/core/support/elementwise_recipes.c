// Graphs for the pointwise operators, on every type. All their results are exact, or rounded once.
#include "recipes.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/convert.h"
#include "ops/elementwise/unary.h"
#include "ops/move/generate.h"
#include "ops/quantized.h"
#include "ops/sequence/signal.h"

// Rows that are short, that end inside a vector, or that take several blocks and threads.
static tw_shape any_shape(builder *b) {
  switch (between(b, 0, 7)) {
  case 0: return (tw_shape){0};
  case 1: return SHAPE(between(b, 0, 3), between(b, 500, one_in(b, 8) ? 20000 : 1500));
  case 2: return SHAPE(between(b, 100, 700), between(b, 1, 7));
  default: return SHAPE(between(b, 1, 3), between(b, 1, 3), between(b, 1, 9), between(b, 1, 140));
  }
}

static tw_shape part_of(builder *b, tw_shape shape) {
  for (int axis = 0; axis < shape.rank; axis++)
    if (one_in(b, 4)) shape.dims[axis] = 1;
  return one_in(b, 8) ? (tw_shape){0} : shape;
}

static twite_type type_among(builder *b, tw_types types) {
  for (;;) {
    const twite_type type = (twite_type)between(b, 1, 31);
    if (tw_type_in(type, types & TW_ORDINARY)) return type;
  }
}

static tw_tensor *plain(builder *b, twite_type type) {
  return tw_graph_add_tensor(b->graph, "value", type);
}

static int64_t hard_integer(builder *b) {
  const uint64_t power = (uint64_t)1 << between(b, 0, 63);
  const uint64_t size = one_in(b, 2)   ? (uint64_t)between(b, 0, 9)
                        : one_in(b, 2) ? power + (uint64_t)between(b, -1, 1)
                                       : (uint64_t)between(b, 0, INT64_MAX - 1) % power;
  return (int64_t)(one_in(b, 3) ? 0 - size : size);
}

static double hard_real(builder *b) {
  if (one_in(b, 10)) return ONE_OF(b, double, NAN, INFINITY, -INFINITY, -0.0, 1e-40, -3e-6, 65520);
  return one_in(b, 3) ? uniform(b, -300, 300) : (double)hard_integer(b) / (one_in(b, 2) ? 1 : 2);
}

static tw_tensor *hard_constant(builder *b, twite_type type, tw_shape shape, bool may_be_zero) {
  tw_tensor *tensor = add_random(b, type, shape, 2);
  tensor->quant = (tw_quant){0};
  for (size_t i = 0; type != TWITE_C64 && i < tw_elements(tensor); i++) {
    if (tw_is_float(tensor))
      tw_set_float(tensor, i, hard_real(b));
    else if (type == TWITE_BOOL)
      ((uint8_t *)tensor->data)[i] = ONE_OF(b, uint8_t, 0, 0, 0, 1, 2, 128);
    else
      tw_set_int(tensor, i, hard_integer(b));
    if (!may_be_zero && tw_int_at(tensor, i) == 0) tw_set_int(tensor, i, -1);
  }
  return tensor;
}

// Values at the ends of the type and at ties. An input chooses among them, so they are not folded.
static tw_tensor *hard_values(builder *b, twite_type type, tw_shape shape, bool may_be_zero) {
  tw_tensor *choice = add_input(b, TWITE_BOOL, part_of(b, shape));
  tw_tensor *yes = hard_constant(b, type, shape, may_be_zero);
  tw_tensor *no = hard_constant(b, type, part_of(b, shape), may_be_zero);
  tw_tensor *x =
      add_node(b, (tw_node){&tw_op_select, TW_IN(choice, yes, no), TW_OUT(plain(b, type))});
  if (!one_in(b, 3)) add_output(b, x); // Or what reads it may be its epilogue.
  return x;
}

void make_any_cast(builder *b) {
  const twite_type from = type_among(b, TW_ORDINARY), to = type_among(b, ~((tw_types)1 << from));
  tw_tensor *x = hard_values(b, from, any_shape(b), true);
  add_output(b, add_node(b, (tw_node){&tw_op_cast, TW_IN(x), TW_OUT(plain(b, to))}));
}

void make_any_binary(builder *b) {
  const tw_op *op =
      ONE_OF(b, const tw_op *, &tw_op_add, &tw_op_sub, &tw_op_mul, &tw_op_div, &tw_op_floor_div,
             &tw_op_floor_mod, &tw_op_remainder, &tw_op_maximum, &tw_op_minimum,
             &tw_op_squared_difference, &tw_op_prelu, &tw_op_pow, &tw_op_and, &tw_op_or, &tw_op_xor,
             &tw_op_shift_left, &tw_op_shift_right, &tw_op_equal, &tw_op_not_equal, &tw_op_less,
             &tw_op_less_equal, &tw_op_greater, &tw_op_greater_equal);
  const tw_types inexact = op == &tw_op_pow                  ? TW_FLOATS
                           : op == &tw_op_squared_difference ? TW_TYPE(F16) | TW_TYPE(BF16)
                                                             : 0;
  const twite_type type = type_among(b, op->types & ~inexact);
  const bool divides =
      !tw_type_in(type, TW_FLOATS) && (op == &tw_op_div || op == &tw_op_floor_div ||
                                       op == &tw_op_floor_mod || op == &tw_op_remainder);
  const tw_shape shape = any_shape(b), other = part_of(b, shape);
  tw_tensor *x = hard_values(b, type, part_of(b, shape), true);
  tw_tensor *y = (one_in(b, 3) ? hard_constant : hard_values)(b, type, other, !divides);
  const bool clamps = op->flags & TW_OP_CLAMPS && tw_type_in(type, TW_NUMBERS & ~TW_TYPE(U64));
  const tw_range clamp = clamps ? some_clamp(b) : TW_NO_CLAMP;
  tw_tensor *out = plain(b, op->result_type ? op->result_type : type);
  add_output(b, add_node(b, (tw_node){op, TW_IN(x, y), TW_OUT(out), .clamp = clamp}));
}

void make_any_unary(builder *b) {
  const tw_op *op =
      ONE_OF(b, const tw_op *, &tw_op_clamp, &tw_op_square, &tw_op_neg, &tw_op_abs, &tw_op_sign,
             &tw_op_floor, &tw_op_ceil, &tw_op_round, &tw_op_not, &tw_op_fake_quant, &tw_op_pow);
  const bool rounds = op == &tw_op_floor || op == &tw_op_ceil || op == &tw_op_round;
  const twite_type type = type_among(b, rounds             ? TW_FLOATS
                                        : op == &tw_op_pow ? TW_INTEGERS | TW_TYPE(F32)
                                                           : op->types);
  tw_tensor *x = hard_values(b, type, any_shape(b), true), *out = plain(b, type);
  // It serves as a clamp's range too.
  const tw_fake_quant_attrs attrs = {{uniform(b, -9, 0), uniform(b, 1, 300)}, 8, one_in(b, 2)};
  if (op != &tw_op_pow) {
    add_output(b, add_node(b, (tw_node){op, &attrs, TW_IN(x), TW_OUT(out)}));
    return;
  }
  tw_tensor *power = hard_constant(b, type, (tw_shape){0}, true);
  tw_set_float(power, 0, ONE_OF(b, double, 0.5, 2, 3));
  add_output(b, add_node(b, (tw_node){op, TW_IN(x, power), TW_OUT(out)}));
}

void make_select_rows(builder *b) {
  const twite_type type = type_among(b, TW_ORDINARY);
  const tw_shape shape = SHAPE(between(b, 1, 40), between(b, 1, 300));
  tw_tensor *rows = add_input(b, TWITE_BOOL, SHAPE(shape.dims[0]));
  tw_tensor *yes = hard_constant(b, type, shape, true), *no = hard_constant(b, type, shape, true);
  add_output(
      b, add_node(b, (tw_node){&tw_op_select_rows, TW_IN(rows, yes, no), TW_OUT(plain(b, type))}));
}

static tw_tensor *scaled_input(builder *b, twite_type type, tw_shape shape) {
  tw_tensor *x = add_input(b, type, shape);
  x->quant = add_value(b, type, ONE_OF(b, float, 0.3F, 2, 2, 9, 400))->quant;
  return x;
}

void make_scaled_binary(builder *b) {
  const tw_op *op = ONE_OF(b, const tw_op *, &tw_op_add, &tw_op_sub, &tw_op_mul, &tw_op_div,
                           &tw_op_div, &tw_op_squared_difference, &tw_op_prelu, &tw_op_pow,
                           &tw_op_maximum, &tw_op_equal, &tw_op_less, &tw_op_greater_equal);
  const twite_type type = type_among(b, TW_QUANTIZABLE);
  const bool mixes = type == TWITE_I16 && one_in(b, 3);
  const tw_shape shape = any_shape(b);
  tw_tensor *x = scaled_input(b, type, part_of(b, shape));
  tw_tensor *y = scaled_input(b, mixes && op == &tw_op_prelu ? TWITE_I8 : type, part_of(b, shape));
  const twite_type result = op->result_type             ? op->result_type
                            : mixes && op == &tw_op_mul ? TWITE_I8
                                                        : type;
  tw_tensor *out = add_value(b, result, ONE_OF(b, float, 1e-7F, 0.01F, 3, 3, 3, 50, 1e5F));
  const tw_range clamp = op->flags & TW_OP_CLAMPS ? some_clamp(b) : TW_NO_CLAMP;
  add_output(b, add_node(b, (tw_node){op, TW_IN(x, y), TW_OUT(out), .clamp = clamp}));
}

void make_int16_unary(builder *b) {
  static const float q15 = 0x1p-15F;
  const tw_op *op = ONE_OF(b, const tw_op *, &tw_op_clamp, &tw_op_leaky_relu, &tw_op_elu,
                           &tw_op_logistic, &tw_op_tanh, &tw_op_hard_swish, &tw_op_exp, &tw_op_log,
                           &tw_op_sqrt, &tw_op_rsqrt, &tw_op_sin, &tw_op_square, &tw_op_neg,
                           &tw_op_abs, &tw_op_sign, &tw_op_floor, &tw_op_ceil, &tw_op_round);
  tw_tensor *x = scaled_input(b, TWITE_I16, any_shape(b)), *out = add_result(b, TWITE_I16);
  if (one_in(b, 2)) out->quant.scales = &q15;
  const tw_range attrs = {uniform(b, -2, 0.5F), 1}; // Its first number serves as a slope too.
  add_output(b, add_node(b, (tw_node){op, &attrs, TW_IN(x), TW_OUT(out)}));
}

// One scale, or one for each channel or block.
static void give_scales(builder *b, tw_tensor *tensor, const tw_shape *shape, bool may_vary) {
  const int axis = (int)between(b, 0, 2);
  const size_t block = may_vary && one_in(b, 4) ? (size_t)shape->dims[2] : 0;
  const size_t count = block                      ? tw_count(shape) / block
                       : may_vary && one_in(b, 2) ? (size_t)shape->dims[axis]
                                                  : 1;
  float *scales = TW_NEW(&b->graph->module->region, float, count);
  int32_t *zeros = TW_NEW(&b->graph->module->region, int32_t, count);
  for (size_t i = 0; i < count; i++) {
    scales[i] = one_in(b, 2) ? 1 : uniform(b, 0.01F, 2);
    zeros[i] = tensor->type == TWITE_I32 ? 0 : (int32_t)between(b, 0, 127);
  }
  tensor->quant = (tw_quant){
      .count = count, .scales = scales, .zero_points = zeros, .axis = axis, .block = block};
}

void make_any_quantize(builder *b) {
  const tw_shape shape = SHAPE(between(b, 1, 5), between(b, 1, 30), between(b, 1, 150));
  const bool requantizes = one_in(b, 4);
  tw_tensor *x = requantizes ? scaled_input(b, type_among(b, TW_QUANTIZABLE), shape)
                             : hard_values(b, type_among(b, TW_FLOATS), shape, true);
  tw_tensor *stored =
      plain(b, type_among(b, TW_QUANTIZABLE | (requantizes ? 0 : TW_TYPE(U16) | TW_TYPE(I32))));
  give_scales(b, stored, &shape, !requantizes && stored->type != TWITE_I32);
  add_node(
      b, (tw_node){&tw_op_quantize, &(tw_quantize_attrs){one_in(b, 2)}, TW_IN(x), TW_OUT(stored)});
  add_output(b, stored);
  tw_tensor *out = plain(b, type_among(b, TW_FLOATS));
  add_output(b, add_node(b, (tw_node){&tw_op_dequantize, TW_IN(stored), TW_OUT(out)}));
}

// The roots make half the values NaN.
void make_quantize_to_fit(builder *b) {
  tw_tensor *x = add_input(b, TWITE_F32, SHAPE(between(b, 0, one_in(b, 6) ? 200000 : 300)));
  if (one_in(b, 3)) x = add_binary(b, &tw_op_sub, add_unary(b, &tw_op_sqrt, x), x);
  tw_tensor *out[] = {plain(b, TWITE_U8), plain(b, TWITE_F32), plain(b, TWITE_U8)};
  add_node(b, (tw_node){&tw_op_quantize_to_fit, TW_IN(x), TW_OUT(out[0], out[1], out[2])});
  for (size_t i = 0; i < TW_LENGTH(out); i++) add_output(b, out[i]);
}

// The limit follows from an input, or the whole would be folded.
void make_range(builder *b) {
  const twite_type type = one_in(b, 2) ? TWITE_I32 : TWITE_I64;
  tw_tensor *numbers[3];
  for (size_t i = 0; i < 3; i++) numbers[i] = hard_constant(b, type, (tw_shape){0}, true);
  const int64_t start = between(b, -1000000000, 1000000000),
                step = ONE_OF(b, int64_t, 1, -1, 7, -300);
  tw_set_int(numbers[0], 0, start);
  tw_set_int(numbers[1], 0, start + step * between(b, 3, one_in(b, 4) ? 200000 : 100));
  tw_set_int(numbers[2], 0, step);
  tw_tensor *limit =
      add_node(b, (tw_node){&tw_op_add, TW_IN(numbers[1], add_input(b, type, (tw_shape){0})),
                            TW_OUT(plain(b, type))});
  tw_tensor *out = plain(b, type);
  out->shape = SHAPE(1);
  const tw_node range = {&tw_op_range, TW_IN(numbers[0], limit, numbers[2]), TW_OUT(out)};
  assert_ok(tw_graph_add_node(b->graph, &range, &error));
  add_output(b, out);
}

// The runs of nodes that have one routine, and some that are nearly such a run.
void make_joint(builder *b) {
  static const tw_op *const runs[][2] = {{&tw_op_mul, &tw_op_add},
                                         {&tw_op_sub, &tw_op_mul},
                                         {&tw_op_maximum, &tw_op_minimum},
                                         {&tw_op_div, &tw_op_add}};
  const tw_op *const *ops = runs[between(b, 0, 3)];
  const tw_shape shape = any_shape(b);
  tw_tensor *x = hard_values(b, TWITE_F32, shape, true);
  add_output(b, x); // So that the run begins a step.
  x = add_binary(b, ops[0], x, hard_constant(b, TWITE_F32, part_of(b, shape), true));
  if (ops[0] == &tw_op_div) x = add_unary(b, &tw_op_round, x);
  tw_tensor *third = one_in(b, 8) ? x : add_input(b, TWITE_F32, part_of(b, shape));
  if (!one_in(b, 5))
    x = one_in(b, 2) ? add_binary(b, ops[1], x, third) : add_binary(b, ops[1], third, x);
  if (one_in(b, 6)) x = add_unary(b, &tw_op_neg, x);
  if (!one_in(b, 3))
    x = add_node(b,
                 (tw_node){&tw_op_cast, TW_IN(x), TW_OUT(plain(b, type_among(b, TW_QUANTIZABLE)))});
  add_output(b, x);
}

// With few boundaries and with many, some of which are equal.
void make_bucketize(builder *b) {
  tw_tensor *x =
      hard_values(b, type_among(b, TW_TYPE(F32) | TW_TYPE(F16) | TW_INDICES), any_shape(b), true);
  tw_tensor *boundaries =
      add_random(b, TWITE_F32, SHAPE(between(b, 0, one_in(b, 2) ? 20 : 400)), 1);
  for (size_t i = 0; i < tw_elements(boundaries); i++)
    tw_set_float(boundaries, i, i ? tw_float_at(boundaries, i - 1) + (double)between(b, 0, 2) : -9);
  add_output(b, add_node(b, (tw_node){&tw_op_bucketize, TW_IN(x, boundaries),
                                      TW_OUT(plain(b, TWITE_I32))}));
}

void make_complex_part(builder *b) {
  const tw_op *op = one_in(b, 2) ? &tw_op_real : &tw_op_imaginary;
  tw_tensor *x = add_input(b, TWITE_C64, any_shape(b));
  add_output(b, add_node(b, (tw_node){op, TW_IN(x), TW_OUT(plain(b, TWITE_F32))}));
}
