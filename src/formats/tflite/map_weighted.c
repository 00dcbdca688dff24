// Convolutions and matrix products.
#include "formats/tflite/scope.h"

#include "ops/elementwise/convert.h"
#include "ops/linear/matmul.h"
#include "ops/spatial/conv.h"

static const tw_filter_axes OHWI = {.out = 0, .in = 3, .spatial = 1};

static bool is_dynamic_range(const tw_tensor *data, const tw_tensor *weights) {
  return data->type == TWITE_F32 && tw_is_quantized(weights);
}

// Early converters labelled the signed weights of dynamic-range operators uint8.
static void relabel_old_weights(const tw_tflite_op *op, const tw_tensor *data, tw_tensor *weights) {
  if (!op->scope->reader->is_circle && is_dynamic_range(data, weights) &&
      weights->type == TWITE_U8 && tw_is_constant(weights) && tw_zero_point(weights) == 0 &&
      !weights->quant.block)
    weights->type = TWITE_I8;
}

// LiteRT's kernels quantise float data to meet signed weights. Circle's unsigned weights have no
// such kernel to agree with, so they meet the data as it is.
static tw_product_attrs product_of(const tw_tflite_op *op, const tw_tensor *data,
                                   tw_tensor *weights, bool asymmetric) {
  relabel_old_weights(op, data, weights);
  tw_product_attrs attrs = {.rows = asymmetric ? TW_ROWS_ASYMMETRIC : TW_ROWS_SYMMETRIC};
  if (weights->quant.block ? op->scope->reader->is_circle
                           : tw_type_in(weights->type, TW_TYPE(U8) | TW_TYPE(U4)))
    attrs.rows = TW_ROWS_FLOAT;
  // The kernels for uint8 predate those with a scale for each channel, and compute it their way.
  attrs.narrow_scales = data->type == TWITE_U8 && weights->quant.count == 1;
  return attrs;
}

static bool asks_for_int32_sums(const tw_tflite_op *op, size_t slot) {
  enum { UNSET = 0, INT32 = 2, INT64 = 4 };
  const uint8_t type = tw_fb_u8(op->options, slot, UNSET);
  if (type != UNSET && type != INT32 && type != INT64)
    tw_tflite_refuse_choice(op, "quantized_bias_type", type);
  return type == INT32;
}

static bool has_int32_bias(const tw_tensor *bias) { return bias && bias->type == TWITE_I32; }

static bool scales_differ(const tw_quant *quant) {
  for (size_t i = 1; i < quant->count; i++)
    if (quant->scales[i] != quant->scales[0]) return true;
  return false;
}

// The recorded extent of a rank-4 tensor's last axis, or 0 if it is not to be relied on.
static int64_t channels_of(const tw_tensor *tensor) {
  return tensor->shape.rank == 4 && !(tensor->free_dims & 8) ? tensor->shape.dims[3] : 0;
}

static twite_status build_conv(tw_tflite_op *op) {
  enum { ACTIVATION = 3, DILATION_W, DILATION_H, BIAS_TYPE };
  TW_TRY(tw_tflite_need(op, 2, 1));
  const int64_t all = channels_of(op->in[0]), each = channels_of(op->in[1]);
  tw_conv_attrs attrs = {.window = tw_tflite_window(op), .filter = OHWI};
  attrs.groups = all && each && all % each == 0 ? (int32_t)(all / each) : 1;
  attrs.window.dilation[0] = tw_fb_i32(op->options, DILATION_H, 1);
  attrs.window.dilation[1] = tw_fb_i32(op->options, DILATION_W, 1);
  attrs.product =
      product_of(op, op->in[0], op->in[1], attrs.groups > 1 || scales_differ(&op->in[1]->quant));
  attrs.product.narrow_sums = asks_for_int32_sums(op, BIAS_TYPE);
  return tw_tflite_add_activated(op, (tw_node){.attrs = &attrs}, ACTIVATION);
}

static twite_status build_depthwise(tw_tflite_op *op) {
  enum { MULTIPLIER = 3, ACTIVATION, DILATION_W, DILATION_H };
  TW_TRY(tw_tflite_need(op, 2, 1));
  // The option is unreliable, so it counts only where the shapes do not tell.
  const int32_t multiplier = tw_fb_i32(op->options, MULTIPLIER, 0);
  const int64_t groups = channels_of(op->in[0])
                             ? channels_of(op->in[0])
                             : channels_of(op->in[1]) / (multiplier > 0 ? multiplier : 1);
  tw_conv_attrs attrs = {.product = product_of(op, op->in[0], op->in[1], true),
                         .window = tw_tflite_window(op),
                         .filter = {.out = 3, .in = 0, .spatial = 1},
                         .groups = (int32_t)groups};
  attrs.window.dilation[0] = tw_fb_i32(op->options, DILATION_H, 1);
  attrs.window.dilation[1] = tw_fb_i32(op->options, DILATION_W, 1);
  return tw_tflite_add_activated(op, (tw_node){.attrs = &attrs}, ACTIVATION);
}

// A transposed convolution's inputs are output shape, filter, data and bias.
static twite_status add_transposed(const tw_tflite_op *op, const tw_conv_attrs *attrs,
                                   size_t activation) {
  const tw_node node = {.attrs = attrs,
                        TW_IN(op->in[2], op->in[1], tw_tflite_input(op, 3), op->in[0])};
  return tw_tflite_add_activated(op, node, activation);
}

static twite_status build_transpose_conv(tw_tflite_op *op) {
  enum { ACTIVATION = 3, BIAS_TYPE };
  TW_TRY(tw_tflite_need(op, 3, 1));
  tw_conv_attrs attrs = {.product = product_of(op, op->in[2], op->in[1], true),
                         .window = tw_tflite_window(op),
                         .filter = OHWI,
                         .groups = 1};
  attrs.product.narrow_sums = asks_for_int32_sums(op, BIAS_TYPE);
  return add_transposed(op, &attrs, ACTIVATION);
}

static twite_status build_conv_3d(tw_tflite_op *op) {
  enum { STRIDE_D = 1, STRIDE_W, STRIDE_H, ACTIVATION, DILATION_D, DILATION_W, DILATION_H };
  const tw_fb_table options = op->options;
  tw_conv_attrs attrs = {
      .window = {.rank = 3,
                 .same = tw_tflite_pads_same(op),
                 .stride = {tw_fb_i32(options, STRIDE_D, 0), tw_fb_i32(options, STRIDE_H, 0),
                            tw_fb_i32(options, STRIDE_W, 0)},
                 .dilation = {tw_fb_i32(options, DILATION_D, 1), tw_fb_i32(options, DILATION_H, 1),
                              tw_fb_i32(options, DILATION_W, 1)}},
      .filter = {.out = 4, .in = 3, .spatial = 0},
      .groups = 1};
  if (op->row->op == &tw_op_conv)
    return tw_tflite_add_activated(op, (tw_node){.attrs = &attrs}, ACTIVATION);
  TW_TRY(tw_tflite_need(op, 3, 1));
  attrs.filter = (tw_filter_axes){.out = 3, .in = 4, .spatial = 0};
  return add_transposed(op, &attrs, ACTIVATION);
}

static tw_tensor *add_float_like(const tw_tflite_op *op, const tw_tensor *model) {
  tw_tensor *tensor = tw_graph_add_like(op->graph, model);
  if (!tensor) return NULL;
  tensor->type = TWITE_F32;
  tensor->quant = (tw_quant){0};
  return tensor;
}

static twite_status dequantize(const tw_tflite_op *op, tw_tensor **tensor) {
  tw_tensor *stored = *tensor;
  if (!stored || stored->type == TWITE_F32) return TWITE_OK;
  *tensor = add_float_like(op, stored);
  return tw_tflite_add(op, (tw_node){.op = &tw_op_dequantize, TW_IN(stored), TW_OUT(*tensor)});
}

static twite_status add_matmul(const tw_tflite_op *op, tw_matmul_attrs *attrs, tw_tensor *bias,
                               size_t activation) {
  tw_tensor *data = op->in[0], *weights = op->in[1];
  if (!tw_is_quantized(data) || !(weights->quant.block || tw_tflite_has_block_shape(op, 1)))
    return tw_tflite_add_activated(op, (tw_node){.attrs = attrs, TW_IN(data, weights, bias)},
                                   activation);
  // Blocks with different scales cannot share an integer sum, so they are added as real numbers.
  TW_TRY(dequantize(op, &data));
  TW_TRY(dequantize(op, &bias));
  attrs->product = (tw_product_attrs){.rows = TW_ROWS_FLOAT};
  tw_tensor *sums = add_float_like(op, op->out[0]);
  TW_TRY(tw_tflite_add_activated(
      op, (tw_node){.attrs = attrs, TW_IN(data, weights, bias), TW_OUT(sums)}, activation));
  return tw_tflite_add(op, (tw_node){.op = &tw_op_quantize, TW_IN(sums)});
}

static twite_status build_fully_connected(tw_tflite_op *op) {
  enum { ACTIVATION, WEIGHTS_FORMAT, KEEP_DIMS, ASYMMETRIC, BIAS_TYPE, QUANT_SPEC };
  if (tw_fb_u8(op->options, WEIGHTS_FORMAT, 0))
    return tw_fail(op->error, TWITE_UNSUPPORTED,
                   "its weights_format is shuffled for one CPU's kernel");
  if (!op->scope->reader->is_circle && tw_fb_list(op->options, QUANT_SPEC, 1).count)
    return tw_fail(op->error, TWITE_UNSUPPORTED, "it has a quant_spec");
  TW_TRY(tw_tflite_need(op, 2, 1));
  const tw_tensor *weights = op->in[1];
  // LiteRT's kernel for the older form of blocks does not look at the option.
  const bool asymmetric = tw_fb_u8(op->options, ASYMMETRIC, 0) ||
                          (weights->quant.block && !tw_tflite_has_block_shape(op, 1));
  tw_matmul_attrs attrs = {product_of(op, op->in[0], op->in[1], asymmetric),
                           tw_fb_u8(op->options, KEEP_DIMS, 0) ? TW_MATMUL_BATCHED
                                                               : TW_MATMUL_FLATTENED,
                           .transpose_weights = true};
  attrs.product.narrow_scales = weights->quant.count == 1;
  tw_tensor *bias = tw_tflite_input(op, 2);
  attrs.product.narrow_sums = asks_for_int32_sums(op, BIAS_TYPE) || has_int32_bias(bias);
  return add_matmul(op, &attrs, bias, ACTIVATION);
}

static twite_status build_batch_matmul(tw_tflite_op *op) {
  enum { TRANSPOSE_DATA, TRANSPOSE_WEIGHTS, ASYMMETRIC };
  TW_TRY(tw_tflite_need(op, 2, 1));
  tw_matmul_attrs attrs = {
      .product = product_of(op, op->in[0], op->in[1], tw_fb_u8(op->options, ASYMMETRIC, 0)),
      .rows = TW_MATMUL_BATCHED,
      .transpose_data = tw_fb_u8(op->options, TRANSPOSE_DATA, 0),
      .transpose_weights = tw_fb_u8(op->options, TRANSPOSE_WEIGHTS, 0)};
  attrs.product.narrow_scales = true;
  return add_matmul(op, &attrs, NULL, TW_TFLITE_NO_SLOT);
}

const tw_tflite_row tw_tflite_weighted[] = {
    {3, "CONV_2D", 1, &tw_op_conv, build_conv, .more_inputs = 1},
    {4, "DEPTHWISE_CONV_2D", 2, &tw_op_conv, build_depthwise, .more_inputs = 1},
    {9, "FULLY_CONNECTED", 8, &tw_op_matmul, build_fully_connected},
    {67, "TRANSPOSE_CONV", 49, &tw_op_conv_transpose, build_transpose_conv},
    {126, "BATCH_MATMUL", 101, &tw_op_matmul, build_batch_matmul},
    {132, "CONV_3D", 106, &tw_op_conv, build_conv_3d, .more_inputs = 1},
    {141, "CONV_3D_TRANSPOSE", 106, &tw_op_conv_transpose, build_conv_3d},
    {0},
};
