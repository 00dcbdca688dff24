// Convolutions, matrix products and pools, in NNRt's layouts: NHWC data and [out, h, w, in]
// filters.
#include "operators.h"

#include <stdlib.h>

static int64_t whole(const twite_operation *op, const char *name, size_t index) {
  return (int64_t)twite_number(op, name, index);
}

static int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

static size_t spatial_rank(const twite_operation *op) {
  const twite_attribute *stride = twite_find_attribute(op, "stride");
  return stride ? stride->count : 0;
}

// Along the height and the width. Data with one spatial axis has a height of 1.
typedef struct window {
  nnrt_shape in, out;
  int64_t size[2], stride[2], dilation[2], pads[4]; // Top, bottom, left, right.
} window;

static nnrt_shape as_image(nnrt_builder *b, const twite_value *value) {
  const int64_t *dims = value->dims;
  if (value->rank != spatial_rank(b->op) + 2) nnrt_refuse(b, "its recorded rank does not fit");
  return value->rank == 3 ? SHAPE(dims[0], 1, dims[1], dims[2])
                          : SHAPE(dims[0], dims[1], dims[2], dims[3]);
}

// How far the windows reach past the data, or for a transposed convolution past the result.
static int64_t overhang(const window *w, size_t axis, bool is_transposed) {
  const nnrt_shape *placed = is_transposed ? &w->in : &w->out,
                   *covered = is_transposed ? &w->out : &w->in;
  return (placed->dims[axis + 1] - 1) * w->stride[axis] + (w->size[axis] - 1) * w->dilation[axis] +
         1 - covered->dims[axis + 1];
}

static window window_of(nnrt_builder *b, const int64_t *sizes, bool is_transposed) {
  const twite_operation *op = b->op;
  window w = {as_image(b, op->inputs[0]), as_image(b, op->outputs[0]), {1, 1}, {1, 1}, {1, 1}};
  for (size_t i = 0, axis = 2 - spatial_rank(op); axis < 2; i++, axis++) {
    w.size[axis] = sizes ? sizes[i] : whole(op, "size", i);
    w.stride[axis] = whole(op, "stride", i);
    w.dilation[axis] = w.size[axis] > 1 ? whole(op, "dilation", i) : 1;
    const int64_t total = overhang(&w, axis, is_transposed);
    // `offset` comes only with real shapes. Until then this estimate serves to ask the device.
    const int64_t before =
        b->is_probe ? whole(op, "same", 0) ? larger(total, 0) / 2 : whole(op, "before", i)
                    : whole(op, "offset", i);
    w.pads[2 * axis] = before;
    w.pads[2 * axis + 1] = is_transposed ? total - before : larger(total - before, 0);
    if (before < 0) nnrt_refuse(b, "its window starts inside the data");
  }
  return w;
}

static bool is_padded(const window *w) {
  return w->pads[0] || w->pads[1] || w->pads[2] || w->pads[3];
}

static nnrt_tensor pad_first(nnrt_builder *b, nnrt_tensor x, window *w) {
  if (!is_padded(w)) return x;
  const int64_t amounts[8] = {0, 0, w->pads[0], w->pads[1], w->pads[2], w->pads[3]};
  memset(w->pads, 0, sizeof w->pads);
  return nnrt_pad(b, x, amounts, 0);
}

// ---- Weights

// A constant as [out, taps, in], from the file's axes for those. With one tap it is a matrix.
static nnrt_tensor add_weights(nnrt_builder *b, const twite_value *weights, size_t out_axis,
                               size_t in_axis, size_t last_tap_axis, nnrt_shape shape) {
  size_t steps[TWITE_MAX_RANK];
  for (size_t axis = weights->rank, step = 1; axis-- > 0; step *= (size_t)weights->dims[axis])
    steps[axis] = step;
  const size_t outs = (size_t)weights->dims[out_axis], ins = (size_t)weights->dims[in_axis];
  const size_t taps = weights->elements / outs / ins, size = weights->bytes / weights->elements;
  if (weights->scale_count > 1 && weights->scale_axis != out_axis)
    nnrt_refuse(b, "its scales do not run along its output channels");
  unsigned char *data = nnrt_allocate(b, weights->bytes, 1), *to = data;
  const unsigned char *from = weights->data;
  for (size_t o = 0; data && o < outs; o++)
    for (size_t t = 0; t < taps; t++)
      for (size_t i = 0; i < ins; i++, to += size)
        memcpy(to,
               from + (o * steps[out_axis] + t * steps[last_tap_axis] + i * steps[in_axis]) * size,
               size);
  const nnrt_tensor result = nnrt_add_tensor(b, weights, shape, data);
  free(data);
  return result;
}

// NNRt always wants one. An integer bias has no scales of its own, but the data's times the
// weights'.
static nnrt_tensor add_bias(nnrt_builder *b, int64_t channels) {
  const twite_value *data = b->op->inputs[0], *bias = twite_operand(b->op, 2);
  const twite_value plain = {.type = data->type == TWITE_F32 ? TWITE_F32 : TWITE_I32};
  if (bias && bias->elements != (size_t)channels)
    nnrt_refuse(b, "its bias is not one for each channel");
  void *zeros = bias ? NULL : nnrt_allocate(b, (size_t)channels, 4);
  nnrt_tensor result = nnrt_add_tensor(b, &plain, SHAPE(channels), bias ? bias->data : zeros);
  free(zeros);
  result.like = NULL;
  return result;
}

static const char *weights_objection(const twite_operation *op) {
  const twite_value *weights = op->inputs[1], *bias = twite_operand(op, 2);
  const bool is_float = op->inputs[0]->type == TWITE_F32;
  if (weights->kind != TWITE_CONSTANT || (bias && bias->kind != TWITE_CONSTANT))
    return "its weights are not constant";
  if (!weights->elements) return "its weights are empty";
  return bias && bias->type != (is_float ? TWITE_F32 : TWITE_I32) ? "its bias has another type"
                                                                  : NULL;
}

// ---- Convolutions

static const char *window_objection(const twite_operation *op) {
  return spatial_rank(op) == 1 || spatial_rank(op) == 2 ? NULL
                                                        : "NNRt has two spatial axes at most";
}

static const char *conv_objection(const twite_operation *op) {
  return window_objection(op) ? window_objection(op) : weights_objection(op);
}

static nnrt_tensor add_filter(nnrt_builder *b, const window *w) {
  const twite_value *filter = b->op->inputs[1];
  const size_t out = (size_t)whole(b->op, "filter_out", 0),
               in = (size_t)whole(b->op, "filter_in", 0);
  const size_t last_tap = (size_t)whole(b->op, "filter_spatial", 0) + spatial_rank(b->op) - 1;
  return add_weights(b, filter, out, in, last_tap,
                     SHAPE(filter->dims[out], w->size[0], w->size[1], filter->dims[in]));
}

static const int64_t *filter_sizes(const twite_operation *op) {
  return op->inputs[1]->dims + whole(op, "filter_spatial", 0);
}

static bool outreaches(const window *w) {
  return w->dilation[0] > w->in.dims[1] || w->dilation[1] > w->in.dims[2];
}

static void write_conv(nnrt_builder *b, const nnrt_operator *row) {
  enum { VALID = 1 };
  window w = window_of(b, filter_sizes(b->op), false);
  const nnrt_tensor filter = add_filter(b, &w), bias = add_bias(b, filter.shape.dims[0]);
  const int64_t groups = w.in.dims[3] / filter.shape.dims[3];
  const bool is_depthwise = groups > 1 && filter.shape.dims[3] == 1;
  const bool is_grouped = groups > 1 && !is_depthwise;
  nnrt_tensor x = nnrt_operand(b, b->op->inputs[0], w.in);
  // A dilation may not exceed the data, and with a list of padding a group has one output.
  if (is_grouped || outreaches(&w)) x = pad_first(b, x, &w);
  nnrt_set(b, is_depthwise ? OH_NN_DEPTHWISE_CONV2D_NATIVE_STRIDES : OH_NN_CONV2D_STRIDES,
           OH_NN_INT64, 2, w.stride);
  nnrt_set(b, is_depthwise ? OH_NN_DEPTHWISE_CONV2D_NATIVE_DILATION : OH_NN_CONV2D_DILATION,
           OH_NN_INT64, 2, w.dilation);
  if (is_grouped)
    nnrt_set(b, OH_NN_CONV2D_PAD_MODE, OH_NN_INT8, 1, &(int8_t){VALID});
  else
    nnrt_set(b, is_depthwise ? OH_NN_DEPTHWISE_CONV2D_NATIVE_PAD : OH_NN_CONV2D_PAD, OH_NN_INT64, 4,
             w.pads);
  if (!is_depthwise) SET_INTS(b, OH_NN_CONV2D_GROUP, groups);
  nnrt_fuse(b, is_depthwise ? OH_NN_DEPTHWISE_CONV2D_NATIVE_ACTIVATION_TYPE : row->role);
  nnrt_set_output(b, 0,
                  EMIT(b, is_depthwise ? OH_NN_OPS_DEPTHWISE_CONV2D_NATIVE : row->type, w.out, x,
                       filter, bias));
}

static const char *transposed_objection(const twite_operation *op) {
  return whole(op, "groups", 0) > 1 ? "only one group is written" : conv_objection(op);
}

static void write_transposed(nnrt_builder *b, const nnrt_operator *row) {
  window w = window_of(b, filter_sizes(b->op), true);
  const nnrt_tensor filter = add_filter(b, &w), bias = add_bias(b, filter.shape.dims[0]);
  const nnrt_tensor x = nnrt_operand(b, b->op->inputs[0], w.in);
  int64_t added[2];
  for (size_t axis = 0; axis < 2; axis++) {
    added[axis] = larger(-w.pads[2 * axis + 1], 0);
    w.pads[2 * axis + 1] += added[axis];
    if (added[axis] >= w.stride[axis] || outreaches(&w))
      nnrt_refuse(b, "its output padding or its dilation is over NNRt's limit");
  }
  nnrt_set(b, OH_NN_CONV2D_TRANSPOSE_STRIDES, OH_NN_INT64, 2, w.stride);
  nnrt_set(b, OH_NN_CONV2D_TRANSPOSE_DILATION, OH_NN_INT64, 2, w.dilation);
  nnrt_set(b, OH_NN_CONV2D_TRANSPOSE_PAD, OH_NN_INT64, 4, w.pads);
  nnrt_set(b, OH_NN_CONV2D_TRANSPOSE_OUTPUT_PADDINGS, OH_NN_INT64, 2, added);
  nnrt_fuse(b, row->role);
  nnrt_set_output(b, 0, EMIT(b, row->type, w.out, x, filter, bias));
}

// ---- Matrix products

static bool is_dense_layer(const twite_operation *op) {
  const twite_value *weights = op->inputs[1], *bias = twite_operand(op, 2);
  return weights->rank == 2 && !whole(op, "transpose_data", 0) && !weights_objection(op) &&
         (!bias || bias->elements == (size_t)weights->dims[!whole(op, "transpose_weights", 0)]);
}

static const char *product_objection(const twite_operation *op) {
  if (is_dense_layer(op)) return NULL;
  if (op->outputs[0]->type != TWITE_F32) return "only a quantised dense layer is written";
  return op->inputs[0]->rank < 2 || op->inputs[1]->rank < 2 ? "an operand is not a matrix" : NULL;
}

static void write_dense_layer(nnrt_builder *b) {
  const twite_value *data = b->op->inputs[0], *weights = b->op->inputs[1];
  const size_t out_axis = !whole(b->op, "transpose_weights", 0);
  const int64_t outs = weights->dims[out_axis], depth = weights->dims[!out_axis];
  const int64_t rows = (int64_t)data->elements / depth;
  const nnrt_tensor x = nnrt_operand(b, data, nnrt_widened(b, SHAPE(rows, depth), 0));
  const nnrt_tensor matrix = add_weights(b, weights, out_axis, !out_axis, 0, SHAPE(outs, depth));
  const nnrt_tensor bias = add_bias(b, outs);
  SET_BOOL(b, OH_NN_FULL_CONNECTION_HAS_BIAS, true);
  nnrt_fuse(b, OH_NN_FULL_CONNECTION_ACTIVATIONTYPE);
  nnrt_set_output(b, 0, EMIT(b, OH_NN_OPS_FULL_CONNECTION, SHAPE(rows, outs), x, matrix, bias));
}

static void write_product(nnrt_builder *b, const nnrt_operator *row) {
  const twite_operation *op = b->op;
  if (is_dense_layer(op)) {
    write_dense_layer(b);
    return;
  }
  const nnrt_shape shape = nnrt_wide_result(b);
  const twite_value *data = op->inputs[0], *weights = op->inputs[1];
  const bool flips = whole(op, "transpose_weights", 0);
  const int64_t depth = larger(weights->dims[flips], 1);
  const nnrt_shape rows =
      whole(op, "flatten", 0) ? SHAPE((int64_t)data->elements / depth, depth) : nnrt_shape_of(data);
  const nnrt_tensor x = nnrt_operand(b, data, nnrt_widened(b, rows, shape.rank));
  const nnrt_tensor y = nnrt_wide_operand(b, 1, shape.rank);
  SET_BOOL(b, OH_NN_MATMUL_TRANSPOSE_A, whole(op, "transpose_data", 0));
  SET_BOOL(b, OH_NN_MATMUL_TRANSPOSE_B, flips);
  nnrt_tensor result = EMIT(b, row->type, shape, x, y);
  if (twite_operand(op, 2))
    result = EMIT(b, OH_NN_OPS_ADD, shape, result, nnrt_wide_operand(b, 2, shape.rank));
  nnrt_set_output(b, 0, result);
}

// ---- Pools

static const char *pool_objection(const twite_operation *op) {
  for (size_t i = 0; i < spatial_rank(op); i++)
    if (whole(op, "dilation", i) > 1) return "NNRt's pools have no dilation";
  return window_objection(op);
}

// How many taps the window at this place averages over.
static int64_t taps_counted(const twite_operation *op, const window *w, size_t axis,
                            int64_t place) {
  const bool counts_padding = whole(op, "count_padding", 0), is_added = axis + spatial_rank(op) < 2;
  const int64_t start = place * w->stride[axis] - w->pads[2 * axis];
  const int64_t after = is_added || !counts_padding ? 0
                        : whole(op, "same", 0)      ? w->pads[2 * axis + 1]
                                               : whole(op, "after", axis + spatial_rank(op) - 2);
  const int64_t past = larger(start + w->size[axis] - w->in.dims[axis + 1] - after, 0);
  return larger(w->size[axis] - past - (counts_padding ? 0 : larger(-start, 0)), 1);
}

// NNRt documents a pool's padding as the nearest values, which suits a maximum but not a mean. So
// zeros are added first, and each mean is then corrected for the taps that should not count.
static nnrt_tensor corrected(nnrt_builder *b, nnrt_tensor means, const window *w) {
  const int64_t height = w->out.dims[1], width = w->out.dims[2];
  float *factors = nnrt_allocate(b, (size_t)(height * width), sizeof *factors);
  for (int64_t i = 0; factors && i < height * width; i++)
    factors[i] = (float)(w->size[0] * w->size[1]) / (float)(taps_counted(b->op, w, 0, i / width) *
                                                            taps_counted(b->op, w, 1, i % width));
  const nnrt_tensor map = nnrt_add_floats(b, SHAPE(1, height, width, 1), factors);
  free(factors);
  return EMIT(b, OH_NN_OPS_MUL, w->out, means, map);
}

static void write_pool(nnrt_builder *b, const nnrt_operator *row) {
  const window whole_window = window_of(b, NULL, false);
  window w = whole_window;
  const bool is_mean = row->type == OH_NN_OPS_AVG_POOL, corrects = is_mean && is_padded(&w);
  if (corrects && b->op->inputs[0]->type != TWITE_F32)
    nnrt_refuse(b, "a quantised mean may not be padded");
  nnrt_tensor x = nnrt_operand(b, b->op->inputs[0], w.in);
  if (corrects) x = pad_first(b, x, &w);
  nnrt_set(b, is_mean ? OH_NN_AVG_POOL_KERNEL_SIZE : OH_NN_MAX_POOL_KERNEL_SIZE, OH_NN_INT64, 2,
           w.size);
  nnrt_set(b, is_mean ? OH_NN_AVG_POOL_STRIDE : OH_NN_MAX_POOL_STRIDE, OH_NN_INT64, 2, w.stride);
  nnrt_set(b, is_mean ? OH_NN_AVG_POOL_PAD : OH_NN_MAX_POOL_PAD, OH_NN_INT64, 4, w.pads);
  if (!corrects) nnrt_fuse(b, row->role);
  const nnrt_tensor result = EMIT(b, row->type, w.out, x);
  nnrt_set_output(b, 0, corrects ? corrected(b, result, &whole_window) : result);
}

#define WINDOW "stride dilation before after same odd_first "
#define FILTER WINDOW "groups filter_out filter_in filter_spatial"
#define POOL WINDOW "size round_up count_padding column_major"

const nnrt_operator nnrt_layers[] = {
    {"Conv", write_conv, OH_NN_OPS_CONV2D, OH_NN_CONV2D_ACTIVATION_TYPE, FILTER, 2, conv_objection},
    {"ConvTranspose", write_transposed, OH_NN_OPS_CONV2D_TRANSPOSE,
     OH_NN_CONV2D_TRANSPOSE_ACTIVATION_TYPE, FILTER " output_padding crops_to_fit output_size", 2,
     transposed_objection},
    {"MatMul", write_product, OH_NN_OPS_MATMUL,
     .attributes = "flatten transpose_data transpose_weights", 2, product_objection},
    {"AveragePool", write_pool, OH_NN_OPS_AVG_POOL, OH_NN_AVG_POOL_ACTIVATION_TYPE, POOL, 0,
     pool_objection, true},
    {"MaxPool", write_pool, OH_NN_OPS_MAX_POOL, OH_NN_MAX_POOL_ACTIVATION_TYPE, POOL, 0,
     pool_objection, true},
    {0},
};
