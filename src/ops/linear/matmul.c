#include "ops/linear/matmul.h"

#include "ops/check.h"

static tw_matrices matrices_of(const tw_shape *shape, bool depth_last) {
  if (shape->rank == 1)
    return (tw_matrices){.lines = 1, .depth = (size_t)shape->dims[0], .depth_stride = 1};
  const size_t outer = (size_t)shape->dims[shape->rank - 2];
  const size_t inner = (size_t)shape->dims[shape->rank - 1];
  tw_shape batch = *shape;
  batch.rank -= 2;
  return depth_last ? (tw_matrices){.batch = batch,
                                    .lines = outer,
                                    .depth = inner,
                                    .line_stride = inner,
                                    .depth_stride = 1}
                    : (tw_matrices){.batch = batch,
                                    .lines = inner,
                                    .depth = outer,
                                    .line_stride = 1,
                                    .depth_stride = inner};
}

tw_matrices tw_matmul_weights(const tw_node *node) {
  const tw_matmul_attrs *attrs = node->attrs;
  return matrices_of(&node->in[TW_WEIGHTS]->shape, attrs->transpose_weights);
}

tw_matrices tw_matmul_data(const tw_node *node) {
  const tw_matmul_attrs *attrs = node->attrs;
  const tw_tensor *data = node->in[TW_DATA];
  if (attrs->rows == TW_MATMUL_BATCHED) return matrices_of(&data->shape, !attrs->transpose_data);
  const size_t depth = tw_matmul_weights(node).depth;
  return (tw_matrices){.batch = {0},
                       .lines = tw_elements(data) / depth,
                       .depth = depth,
                       .line_stride = depth,
                       .depth_stride = 1};
}

tw_matmul_batches tw_matmul_batches_of(const tw_node *node) {
  const tw_matrices data = tw_matmul_data(node), weights = tw_matmul_weights(node);
  tw_matmul_batches batches = {0};
  (void)tw_broadcast(&data.batch, &weights.batch, &batches.shape, NULL);
  tw_broadcast_strides(&data.batch, batches.shape.rank, batches.data_strides);
  tw_broadcast_strides(&weights.batch, batches.shape.rank, batches.weight_strides);
  return batches;
}

size_t tw_matmul_source(const tw_shape *batches, const int64_t *strides, size_t batch) {
  size_t source = 0;
  for (int axis = batches->rank - 1; axis >= 0; axis--) {
    source += batch % (size_t)batches->dims[axis] * (size_t)strides[axis];
    batch /= (size_t)batches->dims[axis];
  }
  return source;
}

static twite_status weights_fit(const tw_node *node, twite_error *error) {
  const tw_matmul_attrs *attrs = node->attrs;
  const tw_tensor *weights = node->in[TW_WEIGHTS];
  if (attrs->rows == TW_MATMUL_FLATTENED) TW_TRY(tw_need_rank(weights, 2, error));
  if (weights->shape.rank == 0) return tw_fail(error, TWITE_INVALID, "the weights are a scalar");
  const int axis = weights->shape.rank - (attrs->transpose_weights ? 2 : 1);
  return tw_product_fits(node, axis, tw_matmul_weights(node).lines, error);
}

static twite_status matmul_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_product_check(node, error));
  // Constant weights are packed before any shape rule has run.
  return tw_product_is_fixed(node) ? weights_fit(node, error) : TWITE_OK;
}

static twite_status matmul_shape(const tw_node *node, twite_error *error) {
  const tw_matmul_attrs *attrs = node->attrs;
  const tw_shape *a = &node->in[TW_DATA]->shape, *b = &node->in[TW_WEIGHTS]->shape;
  TW_TRY(weights_fit(node, error));
  const tw_matrices weights = tw_matmul_weights(node);
  const bool flattened = attrs->rows == TW_MATMUL_FLATTENED;
  const bool fits = flattened ? weights.depth > 0 && tw_count(a) % weights.depth == 0
                              : a->rank > 0 && tw_matmul_data(node).depth == weights.depth;
  if (!fits)
    return tw_fail(error, TWITE_INVALID, "the input is %s, but the weights, %s, take rows of %zu",
                   tw_shape_text(a).text, tw_shape_text(b).text, weights.depth);
  const tw_matrices data = tw_matmul_data(node);
  tw_shape *out = &node->out[0]->shape;
  TW_TRY(tw_broadcast(&data.batch, &weights.batch, out, error));
  if (flattened || a->rank > 1) out->dims[out->rank++] = (int64_t)data.lines;
  if (b->rank > 1) out->dims[out->rank++] = (int64_t)weights.lines;
  return TWITE_OK;
}

// Integers without scales wrap, like their sums and products elsewhere.
static void multiply_whole(const tw_node *node, tw_line x, tw_line w, size_t depth, size_t column,
                           size_t out_index) {
  uint64_t sum = node->in[TW_BIAS] ? (uint64_t)tw_int_at(node->in[TW_BIAS], column) : 0;
  for (size_t k = 0; k < depth; k++)
    sum += (uint64_t)tw_int_at(node->in[TW_DATA], x.first + k * x.stride) *
           (uint64_t)tw_int_at(node->in[TW_WEIGHTS], w.first + k * w.stride);
  tw_set_int(node->out[0], out_index, (int64_t)sum);
  tw_set_int(node->out[0], out_index,
             tw_clamp_whole(tw_int_at(node->out[0], out_index), node->clamp));
}

static twite_status matmul_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_matrices data = tw_matmul_data(node), weights = tw_matmul_weights(node);
  const tw_matmul_batches batches = tw_matmul_batches_of(node);
  tw_product product = tw_product_begin(node);
  const bool is_whole = product.scheme == TW_PLAIN && !tw_is_float(node->in[TW_DATA]);
  size_t out_index = 0;
  for (size_t batch = 0; batch < tw_count(&batches.shape); batch++) {
    const size_t a = tw_matmul_source(&batches.shape, batches.data_strides, batch);
    const size_t b = tw_matmul_source(&batches.shape, batches.weight_strides, batch);
    for (size_t row = 0; row < data.lines; row++) {
      const tw_line x = {a * data.lines * data.depth + row * data.line_stride, data.depth_stride};
      tw_product_row(&product, x, data.depth);
      for (size_t column = 0; column < weights.lines; column++) {
        const tw_line w = {b * weights.lines * weights.depth + column * weights.line_stride,
                           weights.depth_stride};
        if (is_whole)
          multiply_whole(node, x, w, data.depth, column, out_index++);
        else
          tw_product_store(&product, tw_product_sum(&product, x, w, data.depth, column), column,
                           out_index++);
      }
    }
  }
  return TWITE_OK;
}

static uint64_t matmul_multiplies(const tw_node *node) {
  return (uint64_t)tw_elements(node->out[0]) * tw_matmul_weights(node).depth;
}

static int matmul_rank(const tw_node *node) {
  if (((const tw_matmul_attrs *)node->attrs)->rows == TW_MATMUL_FLATTENED) return 2;
  const int data = tw_known_rank(node->in[TW_DATA]), weights = tw_known_rank(node->in[TW_WEIGHTS]);
  return tw_higher_rank(data, weights) - (data == 1 || weights == 1);
}

TW_FIELDS(matmul_fields, TW_ARRAY(tw_matmul_attrs, "flatten", rows, 1),
          TW_FIELD(tw_matmul_attrs, transpose_data), TW_FIELD(tw_matmul_attrs, transpose_weights));

const tw_op tw_op_matmul = {.name = "MatMul",
                            .attrs_size = sizeof(tw_matmul_attrs),
                            .inputs = 2,
                            .max_inputs = 3,
                            .outputs = 1,
                            .flags = TW_OP_PRODUCT | TW_OP_CLAMPS | TW_OP_PER_CHANNEL,
                            .types = TW_NUMBERS & ~TW_TYPE(U16),
                            .weight_inputs = TW_INPUT(TW_WEIGHTS),
                            .check = matmul_check,
                            .shape = matmul_shape,
                            .reference = matmul_reference,
                            .multiplies = matmul_multiplies,
                            .fields = matmul_fields,
                            .rank = matmul_rank};
