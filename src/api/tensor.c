// Tensors, and the nodes that a program's own operators see.
#include "ops/control/custom.h"

const char *twite_tensor_name(const twite_tensor *tensor) { return tensor->name; }
twite_type twite_tensor_type(const twite_tensor *tensor) { return tensor->type; }
size_t twite_tensor_rank(const twite_tensor *tensor) { return (size_t)tensor->shape.rank; }
const int64_t *twite_tensor_dims(const twite_tensor *tensor) { return tensor->shape.dims; }
size_t twite_tensor_bytes(const twite_tensor *tensor) { return tw_bytes(tensor); }
const void *twite_tensor_data(const twite_tensor *tensor) { return tensor->data; }

bool twite_tensor_dim_is_free(const twite_tensor *tensor, size_t axis) {
  return axis < (size_t)tensor->shape.rank && tensor->free_dims >> axis & 1;
}

size_t twite_tensor_quantization(const twite_tensor *tensor, const float **scales,
                                 const int32_t **zero_points, size_t *axis) {
  const tw_quant *quant = &tensor->quant;
  if (scales) *scales = quant->scales;
  if (zero_points) *zero_points = quant->zero_points;
  if (axis) *axis = quant->count > 1 ? (size_t)quant->axis : 0;
  return quant->count;
}

static const tw_node *inner(const twite_node *node) { return (const tw_node *)node; }

size_t twite_node_input_count(const twite_node *node) { return inner(node)->in_count; }
size_t twite_node_output_count(const twite_node *node) { return inner(node)->out_count; }

const twite_tensor *twite_node_input(const twite_node *node, size_t index) {
  return index < inner(node)->in_count ? inner(node)->in[index] : NULL;
}

const twite_tensor *twite_node_output(const twite_node *node, size_t index) {
  return index < inner(node)->out_count ? inner(node)->out[index] : NULL;
}

void *twite_node_output_data(twite_node *node, size_t index) {
  return index < inner(node)->out_count ? inner(node)->out[index]->data : NULL;
}

const void *twite_node_options(const twite_node *node, size_t *size) {
  const tw_custom_attrs *attrs = inner(node)->attrs;
  *size = attrs->options_size;
  return attrs->options;
}

twite_status twite_node_set_output_dims(twite_node *node, size_t index, const int64_t *dims,
                                        size_t rank, twite_error *error) {
  if (index >= inner(node)->out_count)
    return tw_fail(error, TWITE_INVALID, "the node has no output %zu", index);
  return tw_shape_from(dims, rank, &inner(node)->out[index]->shape, error);
}
