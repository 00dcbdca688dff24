#include "ops/classical/distances.h"

#include "ops/check.h"

static twite_status distances_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_same_type(node->in[0], node->in[1], error));
  return tw_check_keeps_type(node, error);
}

static twite_status distances_shape(const tw_node *node, twite_error *error) {
  const tw_shape *data = &node->in[0]->shape, *points = &node->in[1]->shape;
  if (data->rank != 2 || points->rank != 2 || data->dims[1] != points->dims[0])
    return tw_fail(error, TWITE_INVALID, "rows of %s cannot be compared with columns of %s",
                   tw_shape_text(data).text, tw_shape_text(points).text);
  node->out[0]->shape = (tw_shape){2, {data->dims[0], points->dims[1]}};
  return TWITE_OK;
}

static twite_status distances_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *data = node->in[0], *points = node->in[1];
  const size_t depth = (size_t)points->shape.dims[0], count = (size_t)points->shape.dims[1];
  for (size_t i = 0, total = tw_elements(node->out[0]); i < total; i++) {
    double sum = 0;
    for (size_t k = 0; k < depth; k++) {
      const double gap =
          tw_float_at(data, i / count * depth + k) - tw_float_at(points, k * count + i % count);
      sum += gap * gap;
    }
    tw_set_float(node->out[0], i, sum);
  }
  return TWITE_OK;
}

static uint64_t distances_multiplies(const tw_node *node) {
  return (uint64_t)tw_elements(node->out[0]) * (uint64_t)node->in[1]->shape.dims[0];
}

const tw_op tw_op_distances = {.name = "Distances",
                               .inputs = 2,
                               .outputs = 1,
                               .types = TW_TYPE(F32) | TW_TYPE(F64),
                               .check = distances_check,
                               .shape = distances_shape,
                               .reference = distances_reference,
                               .multiplies = distances_multiplies};
