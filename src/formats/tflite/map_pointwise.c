// Operators that work element by element.
#include "formats/tflite/mapping.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/convert.h"
#include "ops/elementwise/unary.h"

static twite_status add_clamp(const tw_tflite_op *op, float low, float high) {
  return tw_tflite_add(op, (tw_node){.attrs = &(tw_range){low, high}});
}

static twite_status build_relu(tw_tflite_op *op) { return add_clamp(op, 0, INFINITY); }
static twite_status build_relu6(tw_tflite_op *op) { return add_clamp(op, 0, 6); }
static twite_status build_relu_n1_to_1(tw_tflite_op *op) { return add_clamp(op, -1, 1); }
static twite_status build_relu_0_to_1(tw_tflite_op *op) { return add_clamp(op, 0, 1); }

static twite_status build_leaky_relu(tw_tflite_op *op) {
  return tw_tflite_add(op, (tw_node){.attrs = &(tw_slope_attrs){tw_fb_f32(op->options, 0, 0)}});
}

static twite_status build_elu(tw_tflite_op *op) {
  return tw_tflite_add(op, (tw_node){.attrs = &(tw_slope_attrs){1}});
}

static twite_status build_gelu(tw_tflite_op *op) {
  return tw_tflite_add(op, (tw_node){.attrs = &(tw_gelu_attrs){tw_fb_u8(op->options, 0, 0)}});
}

static twite_status build_fake_quant(tw_tflite_op *op) {
  const tw_fb_table options = op->options;
  const tw_fake_quant_attrs attrs = {{tw_fb_f32(options, 0, 0), tw_fb_f32(options, 1, 0)},
                                     tw_fb_i32(options, 2, 0),
                                     tw_fb_u8(options, 3, 0)};
  if (attrs.bits < 2 || attrs.bits > 16 || !(attrs.range.low < attrs.range.high))
    return tw_fail(op->error, TWITE_INVALID, "%d bits cannot span %g to %g", attrs.bits,
                   attrs.range.low, attrs.range.high);
  return tw_tflite_add(op, (tw_node){.attrs = &attrs});
}

static twite_status build_activated(tw_tflite_op *op) {
  return tw_tflite_add_activated(op, (tw_node){0}, 0);
}

static twite_status build_add(tw_tflite_op *op) {
  const tw_add_attrs attrs = {.by_shifts = op->options.position && tw_fb_u8(op->options, 1, 1)};
  return tw_tflite_add_activated(op, (tw_node){.attrs = &attrs}, 0);
}

static twite_status build_add_n(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, tw_max(op->in_count, 2), 1));
  tw_tensor *sum = op->in[0];
  for (size_t i = 1; i < op->in_count; i++) {
    tw_tensor *next = i + 1 < op->in_count ? tw_graph_add_like(op->graph, op->out[0]) : op->out[0];
    TW_TRY(tw_tflite_add(op, (tw_node){TW_IN(sum, op->in[i]), TW_OUT(next)}));
    sum = next;
  }
  return TWITE_OK;
}

static twite_status build_dequantize(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 1, 1));
  const bool widens = tw_type_in(op->in[0]->type, TW_FLOATS);
  return tw_tflite_add(op, (tw_node){.op = widens ? &tw_op_cast : &tw_op_dequantize});
}

static twite_status build_bucketize(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 1, 1));
  const tw_fb_vector list = tw_fb_list(op->options, 0, sizeof(float));
  const tw_shape shape = {1, {(int64_t)list.count}};
  TW_TRY(tw_shape_check(&shape, op->error));
  tw_tensor *boundaries = tw_graph_add_constant(op->graph, TWITE_F32, &shape, list.items);
  return tw_tflite_add(op, (tw_node){TW_IN(op->in[0], boundaries)});
}

const tw_tflite_row tw_tflite_pointwise[] = {
    {0, "ADD", 11, &tw_op_add, build_add},
    {6, "DEQUANTIZE", 0, &tw_op_dequantize, build_dequantize},
    {8, "FLOOR", 0, &tw_op_floor},
    {14, "LOGISTIC", 0, &tw_op_logistic},
    {18, "MUL", 21, &tw_op_mul, build_activated},
    {19, "RELU", 0, &tw_op_clamp, build_relu},
    {20, "RELU_N1_TO_1", 0, &tw_op_clamp, build_relu_n1_to_1},
    {21, "RELU6", 0, &tw_op_clamp, build_relu6},
    {28, "TANH", 0, &tw_op_tanh},
    {41, "SUB", 28, &tw_op_sub, build_add},
    {42, "DIV", 29, &tw_op_div, build_activated},
    {47, "EXP", 0, &tw_op_exp},
    {53, "CAST", 0, &tw_op_cast},
    {54, "PRELU", 0, &tw_op_prelu},
    {55, "MAXIMUM", 0, &tw_op_maximum},
    {57, "MINIMUM", 0, &tw_op_minimum},
    {58, "LESS", 0, &tw_op_less},
    {59, "NEG", 0, &tw_op_neg},
    {61, "GREATER", 0, &tw_op_greater},
    {62, "GREATER_EQUAL", 0, &tw_op_greater_equal},
    {63, "LESS_EQUAL", 0, &tw_op_less_equal},
    {64, "SELECT", 0, &tw_op_select_rows},
    {66, "SIN", 0, &tw_op_sin},
    {71, "EQUAL", 0, &tw_op_equal},
    {72, "NOT_EQUAL", 0, &tw_op_not_equal},
    {73, "LOG", 0, &tw_op_log},
    {75, "SQRT", 0, &tw_op_sqrt},
    {76, "RSQRT", 0, &tw_op_rsqrt},
    {78, "POW", 0, &tw_op_pow},
    {80, "FAKE_QUANT", 58, &tw_op_fake_quant, build_fake_quant},
    {84, "LOGICAL_OR", 0, &tw_op_or},
    {86, "LOGICAL_AND", 0, &tw_op_and},
    {87, "LOGICAL_NOT", 0, &tw_op_not},
    {90, "FLOOR_DIV", 0, &tw_op_floor_div},
    {92, "SQUARE", 0, &tw_op_square},
    {95, "FLOOR_MOD", 0, &tw_op_floor_mod},
    {98, "LEAKY_RELU", 75, &tw_op_leaky_relu, build_leaky_relu},
    {99, "SQUARED_DIFFERENCE", 0, &tw_op_squared_difference},
    {101, "ABS", 0, &tw_op_abs},
    {104, "CEIL", 0, &tw_op_ceil},
    {106, "ADD_N", 0, &tw_op_add, build_add_n},
    {108, "COS", 0, &tw_op_cos},
    {111, "ELU", 0, &tw_op_elu, build_elu},
    {114, "QUANTIZE", 0, &tw_op_quantize},
    {116, "ROUND", 0, &tw_op_round},
    {117, "HARD_SWISH", 0, &tw_op_hard_swish},
    {123, "SELECT_V2", 0, &tw_op_select},
    {147, "BUCKETIZE", 115, &tw_op_bucketize, build_bucketize},
    {150, "GELU", 116, &tw_op_gelu, build_gelu},
    {152, "RELU_0_TO_1", 0, &tw_op_clamp, build_relu_0_to_1},
    {156, "ATAN2", 0, &tw_op_atan2},
    {158, "SIGN", 0, &tw_op_sign},
    {160, "BITWISE_XOR", 0, &tw_op_xor},
    {161, "RIGHT_SHIFT", 0, &tw_op_shift_right},
    {163, "STABLEHLO_ADD", 0, &tw_op_add},
    {165, "STABLEHLO_MULTIPLY", 0, &tw_op_mul},
    {166, "STABLEHLO_MAXIMUM", 0, &tw_op_maximum},
    {176, "STABLEHLO_AND", 0, &tw_op_and},
    {181, "STABLEHLO_MINIMUM", 0, &tw_op_minimum},
    {207, "STABLEHLO_SHIFT_LEFT", 0, &tw_op_shift_left},
    {0},
};
