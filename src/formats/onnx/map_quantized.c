// Quantisation. In the file an integer tensor has no scale of its own, so a canonical operator
// that needs one gets a view that carries it. Scales that are not constant become arithmetic.
#include "formats/onnx/networks.h"

#include "ops/check.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/convert.h"
#include "ops/elementwise/unary.h"
#include "ops/linear/matmul.h"
#include "ops/move/gather.h"
#include "ops/move/reshape.h"
#include "ops/reduce/reduce.h"

#include <float.h>

tw_tensor *tw_onnx_alias(tw_builder *op, tw_tensor *constant) {
  // A buffer that a tensor owns goes when its last reader does, so it cannot be shared.
  if (constant->owned.bytes) {
    tw_build_try(op, tw_tensor_settle(constant, op->graph->module->region.heap, op->error));
    tw_tensor *copy = tw_build_constant(op, constant->type, &constant->shape, constant->data);
    copy->quant = constant->quant;
    return copy;
  }
  tw_tensor *alias = tw_graph_add_like(op->graph, constant);
  if (!alias) return tw_build_fail(op, TWITE_NO_MEMORY, "out of memory");
  tw_onnx_view_constant(alias, constant);
  return alias;
}

// Has no scales unless both are constant and sound. One of the two may serve all channels.
static tw_quant constant_quant(tw_builder *op, const tw_tensor *scale, const tw_tensor *zero,
                               twite_type type, bool any_sign) {
  const tw_quant none = {0};
  if (op->status || (scale && (!tw_is_constant(scale) || scale->shape.rank > 1))) return none;
  if (zero && (!tw_is_constant(zero) || zero->shape.rank > 1 || zero->type != type)) return none;
  const size_t scales = scale ? tw_elements(scale) : 1, zeros = zero ? tw_elements(zero) : 1;
  const size_t count = tw_max(scales, zeros);
  if ((scales != 1 && scales != count) || (zeros != 1 && zeros != count)) return none;
  float *factors = TW_NEW(&op->graph->module->region, float, count);
  int32_t *points = TW_NEW(&op->graph->module->region, int32_t, count);
  if (!factors || !points) {
    tw_build_fail(op, TWITE_NO_MEMORY, "out of memory");
    return none;
  }
  for (size_t i = 0; i < count; i++) {
    const double factor = scale ? tw_float_at(scale, i % scales) : 1;
    if (!(fabs(factor) <= FLT_MAX && (any_sign || factor >= FLT_MIN))) return none;
    factors[i] = (float)factor;
    points[i] = zero ? (int32_t)tw_int_at(zero, i % zeros) : 0;
  }
  return (tw_quant){.count = count, .scales = factors, .zero_points = points};
}

static tw_tensor *result_like(tw_builder *op, const tw_tensor *x, twite_type type, tw_quant quant) {
  tw_tensor *result = tw_build_result(op, type, x->free_rank ? -1 : x->shape.rank);
  result->quant = quant;
  return result;
}

static tw_tensor *relabelled(tw_builder *op, tw_tensor *x, tw_quant quant) {
  if (!tw_is_constant(x))
    return tw_build_add(
        op, (tw_node){&tw_op_identity, TW_IN(x), TW_OUT(result_like(op, x, x->type, quant))});
  tw_tensor *alias = tw_onnx_alias(op, x);
  alias->quant = quant;
  return alias;
}

static tw_tensor *bare(tw_builder *op, tw_tensor *x) { return relabelled(op, x, (tw_quant){0}); }

tw_tensor *tw_onnx_with_scales(tw_builder *op, tw_tensor *x, tw_tensor *scale, tw_tensor *zero,
                               int64_t axis) {
  const bool is_fixed = tw_is_constant(x);
  if (!tw_type_in(x->type, TW_QUANTIZABLE | (is_fixed ? TW_NIBBLES | TW_TYPE(I32) : 0)))
    return NULL;
  tw_quant quant = constant_quant(op, scale, zero, x->type, false);
  if (quant.count == 0 || (quant.count > 1 && !is_fixed)) return NULL;
  if (quant.count > 1) {
    quant.axis = tw_build_axis(op, axis, x->shape.rank);
    if (x->shape.dims[quant.axis] != (int64_t)quant.count) return NULL;
  }
  return relabelled(op, x, quant);
}

// Whether the node is a QuantizeLinear or a DequantizeLinear, and does not merely contain one.
static bool is_conversion(const tw_builder *op) {
  return op->row->op == &tw_op_quantize || op->row->op == &tw_op_dequantize;
}

static int32_t block_size(tw_builder *op) {
  const int32_t size = is_conversion(op) ? tw_onnx_i32(op, "block_size", 0) : 0;
  if (size < 0) tw_build_fail(op, TWITE_INVALID, "its block_size is negative");
  return size;
}

// Scales or zero points as `type`, in a shape that broadcasts to `x`.
static tw_tensor *spread(tw_builder *op, tw_tensor *values, twite_type type, tw_tensor *x,
                         int64_t axis) {
  values = tw_build_cast(op, values, type);
  const int32_t block = block_size(op);
  if (tw_build_rank(op, values) == 0) return values;
  if (tw_is_constant(values) && tw_elements(values) == 1)
    return tw_build_reshape(op, values, tw_build_vector(op, NULL, 0));
  if (is_conversion(op) && !block && values->shape.rank > 1) return values;
  const int rank = tw_build_rank(op, x);
  if (block > 0) {
    tw_tensor *places = tw_build_iota(op, tw_build_extent(op, x, axis));
    return TW_DO_WITH(op, gather, &(tw_gather_attrs){tw_build_axis(op, axis, rank)}, values,
                      tw_build_by(op, &tw_op_floor_div, places, block));
  }
  if (values->shape.rank > 1) return values;
  if (axis < -rank || axis >= rank)
    return tw_build_reshape(op, values, tw_build_vector(op, NULL, 0));
  return tw_onnx_along(op, values, tw_build_axis(op, axis, rank), rank);
}

static tw_tensor *less_zero(tw_builder *op, tw_tensor *x, tw_tensor *zero, int64_t axis,
                            twite_type type) {
  tw_tensor *wide = tw_build_cast(op, x, type);
  return zero ? TW_DO(op, sub, wide, spread(op, zero, type, x, axis)) : wide;
}

// The cast saturates.
static tw_tensor *from_steps(tw_builder *op, tw_tensor *steps, tw_tensor *zero, int64_t axis,
                             twite_type type) {
  const bool is_real = tw_type_in(type, TW_MINIFLOATS);
  if (!is_real) steps = TW_DO(op, round, steps);
  if (zero) steps = TW_DO(op, add, steps, spread(op, zero, TWITE_F32, steps, axis));
  return is_real ? tw_onnx_to_minifloat(op, steps, type) : tw_build_cast(op, steps, type);
}

tw_tensor *tw_onnx_quantize(tw_builder *op, tw_tensor *x, tw_tensor *scale, tw_tensor *zero,
                            twite_type type) {
  if (zero) type = zero->type;
  if (!scale) return tw_build_fail(op, TWITE_INVALID, "the output's scale is missing");
  if (!tw_type_in(type, TW_INTEGERS | TW_NARROW_INTEGERS | TW_MINIFLOATS))
    return tw_build_fail(op, TWITE_UNSUPPORTED, "it cannot give %s", twite_type_name(type));
  const int64_t axis = is_conversion(op) ? tw_onnx_int(op, "axis", 1) : 1;
  const bool has_blocks = block_size(op) > 0;
  x = tw_build_cast(op, x, TWITE_F32);
  const tw_quant quant = constant_quant(op, scale, zero, type, false);
  if (!has_blocks && quant.count == 1 && tw_type_in(type, TW_QUANTIZABLE))
    return bare(op, tw_build_add(op, (tw_node){&tw_op_quantize, &(tw_quantize_attrs){true},
                                               TW_IN(x), TW_OUT(result_like(op, x, type, quant))}));
  return from_steps(op, TW_DO(op, div, x, spread(op, scale, TWITE_F32, x, axis)), zero, axis, type);
}

static tw_tensor *as_list(tw_builder *op, tw_tensor *matrix, bool by_columns) {
  const tw_shape shape = {1, {(int64_t)tw_elements(matrix)}};
  const size_t rows = (size_t)matrix->shape.dims[0], columns = (size_t)matrix->shape.dims[1];
  tw_tensor *list =
      by_columns ? tw_build_constant(op, matrix->type, &shape, NULL) : tw_onnx_alias(op, matrix);
  for (size_t i = 0; by_columns && !op->status && i < rows * columns; i++)
    tw_set_float(list, i, tw_float_at(matrix, i % rows * columns + i / rows));
  if (!op->status) list->shape = shape;
  return list;
}

// A constant matrix in whole blocks carries their scales, along its rows; null for anything else.
static tw_tensor *dequantize_blocks(tw_builder *op, tw_tensor *x, tw_tensor *scale, tw_tensor *zero,
                                    int64_t given_axis, int32_t block) {
  if (!tw_is_constant(x) || x->shape.rank != 2 || !tw_type_in(x->type, TW_BYTES | TW_NIBBLES))
    return NULL;
  const int axis = tw_build_axis(op, given_axis, 2);
  tw_shape blocks = x->shape;
  blocks.dims[axis] /= block;
  if (x->shape.dims[axis] % block || !tw_is_constant(scale) ||
      !tw_shape_equal(&scale->shape, &blocks) ||
      (zero && !(tw_is_constant(zero) && tw_shape_equal(&zero->shape, &blocks))))
    return NULL;
  tw_quant quant = constant_quant(op, as_list(op, scale, !axis),
                                  zero ? as_list(op, zero, !axis) : NULL, x->type, true);
  tw_tensor *rows = quant.count ? as_list(op, x, !axis) : NULL;
  if (!rows || op->status) return NULL;
  quant.block = (size_t)block;
  rows->quant = quant;
  rows->shape = (tw_shape){2, {x->shape.dims[!axis], x->shape.dims[axis]}};
  return tw_build_move_axis(op, TW_DO_AS(op, TWITE_F32, dequantize, NULL, rows), 1, axis);
}

tw_tensor *tw_onnx_dequantize(tw_builder *op, tw_tensor *x, tw_tensor *scale, tw_tensor *zero,
                              int64_t axis) {
  if (!x || !scale) return tw_build_fail(op, TWITE_INVALID, "an operand or its scale is missing");
  const int32_t block = block_size(op);
  tw_tensor *real = block > 1 ? dequantize_blocks(op, x, scale, zero, axis, block) : NULL;
  if (real) return real;
  tw_tensor *scaled = block > 1 ? NULL : tw_onnx_with_scales(op, x, scale, zero, axis);
  if (scaled) return TW_DO_AS(op, TWITE_F32, dequantize, NULL, scaled);
  return TW_DO(op, mul, less_zero(op, x, zero, axis, TWITE_F32),
               spread(op, scale, TWITE_F32, x, axis));
}

static tw_tensor *quantize_linear(tw_builder *op) {
  const twite_type type =
      tw_onnx_int(op, "output_dtype", 0) ? tw_onnx_type(op, "output_dtype", TWITE_U8) : TWITE_U8;
  if (op->in[2] && tw_onnx_int(op, "output_dtype", 0) && op->in[2]->type != type)
    return tw_build_fail(op, TWITE_INVALID, "its output_dtype is not its zero point's type");
  // The division is in float32, which stands for the file's own narrower type too.
  const int64_t precision = tw_onnx_int(op, "precision", 0);
  const twite_type asked = tw_onnx_type_of(precision);
  if (precision && asked != TWITE_F32 && asked != tw_onnx_file_type(op, 1))
    return tw_build_fail(op, TWITE_UNSUPPORTED,
                         "its precision is neither float nor its scale's type");
  return tw_onnx_quantize(op, op->in[0], op->in[1], op->in[2], type);
}

static tw_tensor *dequantize_linear(tw_builder *op) {
  tw_tensor *y =
      tw_onnx_dequantize(op, op->in[0], op->in[1], op->in[2], tw_onnx_int(op, "axis", 1));
  if (!tw_onnx_int(op, "output_dtype", 0)) return y;
  return tw_build_cast(op, y, tw_onnx_type(op, "output_dtype", TWITE_F32));
}

void tw_onnx_quantize_to_fit(tw_builder *op, tw_tensor *x, tw_tensor *out[3]) {
  out[0] = result_like(op, x, TWITE_U8, (tw_quant){0});
  out[1] = tw_build_result(op, TWITE_F32, 0);
  out[2] = tw_build_result(op, TWITE_U8, 0);
  tw_build_add(op, (tw_node){&tw_op_quantize_to_fit, TW_IN(x), .out = out, .out_count = 3});
  if (!op->status && !tw_is_constant(out[0])) // For sums_of. A constant's node is gone.
    out[0]->producer = op->graph->nodes[op->graph->node_count - 1];
}

static tw_tensor *dynamic_quantize(tw_builder *op) {
  tw_onnx_quantize_to_fit(op, op->in[0], op->out);
  return op->out[0];
}

// ---- Integer products

typedef struct operand {
  tw_tensor *values, *scale, *zero;
} operand;

static bool is_conv(const tw_builder *op) { return op->row->op == &tw_op_conv; }
static int weight_axis(const tw_builder *op) { return is_conv(op) ? 0 : -1; }

static tw_tensor *multiply(tw_builder *op, tw_tensor *x, tw_tensor *w, tw_tensor *bias,
                           const tw_tensor *like) {
  if (is_conv(op)) return tw_onnx_convolve(op, x, w, bias, like);
  tw_tensor *y = tw_build_result(op, like->type, -1);
  y->quant = like->quant;
  return tw_build_add(op, (tw_node){&tw_op_matmul, &(tw_matmul_attrs){{.float_rescale = true}},
                                    TW_IN(x, w), TW_OUT(y)});
}

// Null unless an integer operator can take the operands as they are.
static tw_tensor *multiply_directly(tw_builder *op, operand x, operand w, tw_tensor *bias,
                                    const tw_tensor *like) {
  tw_tensor *data = tw_onnx_with_scales(op, x.values, x.scale, x.zero, -2);
  if (!data || data->quant.count != 1) return NULL;
  tw_tensor *weights = tw_onnx_with_scales(op, w.values, w.scale, w.zero, weight_axis(op));
  return weights ? multiply(op, data, weights, bias, like) : NULL;
}

// An operand that holds its own zero points. A matrix needs only one line of it.
static operand zeros_of(tw_builder *op, operand of, bool is_data) {
  tw_tensor *shape;
  if (is_conv(op))
    shape = tw_build_shape(op, of.values);
  else if (is_data)
    shape = TW_JOIN(op, 0, TW_INTS(op, 1), tw_build_extent(op, of.values, -1));
  else
    shape = TW_JOIN(op, 0, tw_build_extent(op, of.values, -2), TW_INTS(op, 1));
  tw_tensor *zeros = spread(op, of.zero, of.zero->type, of.values, is_data ? -2 : weight_axis(op));
  return (operand){tw_build_expand(op, zeros, shape)};
}

// The sum of the weights that each output's window lays on the image, and not on its padding. That
// is a convolution of ones with a single channel, which floats hold exactly. Null if they may not.
static tw_tensor *weights_on_image(tw_builder *op, tw_tensor *image, operand w) {
  if (!is_conv(op) || !tw_is_constant(w.values) ||
      tw_count_after(&w.values->shape, 0) > (1 << 24) / UINT8_MAX)
    return NULL;
  tw_tensor *centred = less_zero(op, w.values, w.zero, 0, TWITE_F32);
  tw_tensor *filter = tw_build_reduce(op, &tw_op_reduce_sum, centred, TW_INTS(op, 1), true);
  tw_tensor *extents = tw_build_slice(op, tw_build_shape(op, image), 0, 2, INT64_MAX);
  tw_tensor *shape = TW_JOIN(op, 0, TW_INTS(op, 1, tw_onnx_int(op, "group", 1)), extents);
  tw_tensor *ones = tw_build_expand(op, tw_build_scalar(op, TWITE_F32, 1), shape);
  return tw_build_cast(op, multiply(op, ones, filter, NULL, ones), TWITE_I32);
}

static bool has_late_zero(operand of) {
  return of.zero && !tw_is_constant(of.zero) && of.zero->type == of.values->type &&
         tw_type_in(of.zero->type, TW_BYTES) && tw_known_rank(of.zero) >= 0;
}

// Whether passes/fuse_dynamic_range.c will look for it.
static bool is_dynamic_range(operand x, operand w) {
  const tw_node *source = x.values->producer;
  return source && source->op == &tw_op_quantize_to_fit && tw_is_constant(w.values) &&
         !has_late_zero(w);
}

// Where a zero point is computed, (x − zero) × w is x × w − zero × w. What is left is done in
// doubles, which hold the sums exactly.
static tw_tensor *sums_of(tw_builder *op, operand x, operand w, tw_tensor *bias) {
  x.scale = w.scale = NULL;
  tw_tensor *sums = multiply_directly(op, x, w, bias, &(tw_tensor){.type = TWITE_I32});
  if (sums) return sums;
  if (tw_known_rank(x.values) >= 2 && tw_known_rank(w.values) >= 2 && !is_dynamic_range(x, w)) {
    if (has_late_zero(x)) {
      sums = sums_of(op, (operand){x.values}, w, bias);
      tw_tensor *totals = weights_on_image(op, x.values, w);
      return TW_DO(op, sub, sums,
                   totals ? TW_DO(op, mul, totals, spread(op, x.zero, TWITE_I32, totals, -2))
                          : sums_of(op, zeros_of(op, x, true), w, NULL));
    }
    if (has_late_zero(w)) {
      sums = sums_of(op, x, (operand){w.values}, bias);
      return TW_DO(op, sub, sums, sums_of(op, x, zeros_of(op, w, false), NULL));
    }
  }
  tw_tensor *data = less_zero(op, x.values, x.zero, -2, TWITE_F64);
  tw_tensor *weights = tw_onnx_with_scales(op, w.values, NULL, w.zero, weight_axis(op));
  weights = weights ? TW_DO_AS(op, TWITE_F64, dequantize, NULL, weights)
                    : less_zero(op, w.values, w.zero, weight_axis(op), TWITE_F64);
  if (bias) bias = tw_build_cast(op, bias, TWITE_F64);
  return tw_build_cast(op, multiply(op, data, weights, bias, data), TWITE_I32);
}

tw_tensor *tw_onnx_integer_product(tw_builder *op, tw_tensor *a, tw_tensor *b, tw_tensor *a_zero,
                                   tw_tensor *b_zero) {
  return sums_of(op, (operand){a, NULL, a_zero}, (operand){b, NULL, b_zero}, NULL);
}

tw_tensor *tw_onnx_real_product(tw_builder *op, tw_tensor *const a[3], tw_tensor *const b[3]) {
  tw_tensor *sums =
      tw_build_cast(op, tw_onnx_integer_product(op, a[0], b[0], a[2], b[2]), TWITE_F32);
  tw_tensor *y = TW_DO(op, mul, sums, TW_DO(op, mul, a[1], b[1]));
  // Scales in the form of a matrix must not add an axis to the product of a vector.
  return y->shape.rank > sums->shape.rank ? TW_DO(op, reshape, y, tw_build_shape(op, sums)) : y;
}

static tw_tensor *integer_product(tw_builder *op) {
  return tw_onnx_integer_product(op, op->in[0], op->in[1], op->in[2], op->in[3]);
}

static tw_tensor *linear_product(tw_builder *op) {
  tw_tensor *const *in = op->in, *bias = is_conv(op) ? in[8] : NULL;
  const operand x = {in[0], in[1], in[2]}, w = {in[3], in[4], in[5]};
  const tw_tensor like = {.type = in[7]->type,
                          .quant = constant_quant(op, in[6], in[7], in[7]->type, false)};
  tw_tensor *y = like.quant.count == 1 ? multiply_directly(op, x, w, bias, &like) : NULL;
  if (y) return bare(op, y);
  tw_tensor *sums = tw_build_cast(op, sums_of(op, x, w, bias), TWITE_F32);
  tw_tensor *both = TW_DO(op, mul, spread(op, x.scale, TWITE_F32, sums, -2),
                          spread(op, w.scale, TWITE_F32, sums, is_conv(op) ? 1 : -1));
  tw_tensor *factor = TW_DO(op, div, both, spread(op, in[6], TWITE_F32, sums, -2));
  return from_steps(op, TW_DO(op, mul, sums, factor), in[7], -2, like.type);
}

// Only the data may be channels-last, and not the filter.
static tw_tensor *linear_conv_in_any_layout(tw_builder *op) {
  if (!tw_onnx_flag(op, "channels_last", false)) return linear_product(op);
  const int rank = tw_build_rank(op, op->in[3]);
  op->in[0] = tw_build_channels_first(op, op->in[0], rank);
  return tw_build_channels_last(op, linear_product(op), rank);
}

const tw_onnx_row tw_onnx_quantized[] = {
    {"", "ConvInteger", 10, &tw_op_conv, integer_product, 2, .optional = 2},
    {"", "DequantizeLinear", 10, &tw_op_dequantize, dequantize_linear, 2, .optional = 1},
    {"", "DynamicQuantizeLinear", 11, &tw_op_quantize_to_fit, dynamic_quantize},
    {"", "MatMulInteger", 10, &tw_op_matmul, integer_product, 2, .optional = 2},
    {"", "QLinearConv", 10, &tw_op_conv, linear_product, 8, .optional = 1},
    {"", "QLinearMatMul", 10, &tw_op_matmul, linear_product, 8},
    {"", "QuantizeLinear", 10, &tw_op_quantize, quantize_linear, 2, .optional = 1},
    {TW_MICROSOFT, "DequantizeLinear", 1, &tw_op_dequantize, dequantize_linear, 2, .optional = 1},
    {TW_MICROSOFT, "QLinearConv", 1, &tw_op_conv, linear_conv_in_any_layout, 8, .optional = 1},
    {TW_MICROSOFT, "QuantizeLinear", 1, &tw_op_quantize, quantize_linear, 2, .optional = 1},
    {0},
};
