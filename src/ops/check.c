#include "ops/check.h"

twite_status tw_need_type(const tw_tensor *tensor, tw_types types, twite_error *error) {
  if (!tensor || tw_type_in(tensor->type, types)) return TWITE_OK;
  return tw_fail(error, TWITE_UNSUPPORTED, "\"%.200s\" cannot be %s", tensor->name,
                 twite_type_name(tensor->type));
}

twite_status tw_need_same_type(const tw_tensor *a, const tw_tensor *b, twite_error *error) {
  if (!a || !b || a->type == b->type) return TWITE_OK;
  return tw_fail(error, TWITE_UNSUPPORTED, "\"%.200s\" is %s but \"%.200s\" is %s", a->name,
                 twite_type_name(a->type), b->name, twite_type_name(b->type));
}

twite_status tw_need_quantized(const tw_tensor *tensor, twite_error *error) {
  if (!tensor || (tensor->quant.count == 1 && !tensor->quant.block)) return TWITE_OK;
  return tw_fail(error, TWITE_UNSUPPORTED, "\"%.200s\" is %s with %zu scales%s, and needs one",
                 tensor->name, twite_type_name(tensor->type), tensor->quant.count,
                 tensor->quant.block ? " for blocks" : "");
}

twite_status tw_need_rank(const tw_tensor *tensor, int rank, twite_error *error) {
  if (!tensor || tensor->shape.rank == rank) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "\"%.200s\" is %s, and needs rank %d", tensor->name,
                 tw_shape_text(&tensor->shape).text, rank);
}

twite_status tw_need_count(const tw_tensor *tensor, size_t count, twite_error *error) {
  if (!tensor || tw_elements(tensor) == count) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "\"%.200s\" is %s, and needs %zu elements", tensor->name,
                 tw_shape_text(&tensor->shape).text, count);
}

twite_status tw_read_list(const tw_tensor *tensor, tw_shape *list, twite_error *error) {
  TW_TRY(tw_rank_check(tw_elements(tensor), error));
  list->rank = (int)tw_elements(tensor);
  for (int i = 0; i < list->rank; i++) list->dims[i] = tw_int_at(tensor, (size_t)i);
  return TWITE_OK;
}

twite_status tw_check_keeps_type(const tw_node *node, twite_error *error) {
  for (size_t i = 0; i < node->out_count; i++)
    TW_TRY(tw_need_same_type(node->in[0], node->out[i], error));
  return TWITE_OK;
}

twite_status tw_shape_of_input(const tw_node *node, twite_error *error) {
  (void)error;
  node->out[0]->shape = node->in[0]->shape;
  return TWITE_OK;
}

twite_status tw_shape_of_scalar(const tw_node *node, twite_error *error) {
  (void)error;
  node->out[0]->shape = (tw_shape){0};
  return TWITE_OK;
}

twite_status tw_shape_of_broadcast(const tw_node *node, twite_error *error) {
  tw_shape shape = {0};
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i]) TW_TRY(tw_broadcast(&shape, &node->in[i]->shape, &shape, error));
  node->out[0]->shape = shape;
  return TWITE_OK;
}

twite_status tw_shape_of_first_broadcast(const tw_node *node, twite_error *error) {
  TW_TRY(tw_shape_of_broadcast(node, error));
  if (tw_shape_equal(&node->in[0]->shape, &node->out[0]->shape)) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "an operand is larger than the data, %s",
                 tw_shape_text(&node->in[0]->shape).text);
}

int tw_known_rank(const tw_tensor *tensor) {
  return tensor && !tensor->free_rank ? tensor->shape.rank : TW_UNKNOWN;
}

int64_t tw_known_extent(const tw_tensor *tensor, int axis) {
  const bool is_known =
      axis >= 0 && axis < tw_known_rank(tensor) && !(tensor->free_dims >> axis & 1);
  return is_known ? tensor->shape.dims[axis] : TW_UNKNOWN;
}

int tw_known_length(const tw_tensor *list) {
  const bool is_known =
      tw_known_rank(list) >= 0 && !list->free_dims && tw_elements(list) <= TWITE_MAX_RANK;
  return is_known ? (int)tw_elements(list) : TW_UNKNOWN;
}

int tw_rank_one_higher(const tw_node *node) { return tw_known_rank(node->in[0]) + 1; }

int tw_result_rank(const tw_node *node) {
  if (node->op->rank) return node->op->rank(node);
  if (tw_has(node, TW_OP_EFFECTS) || !node->in_count) return TW_UNKNOWN;
  int rank = tw_known_rank(node->in[0]);
  for (size_t i = 1; tw_has(node, TW_OP_POINTWISE) && i < node->in_count; i++)
    if (node->in[i]) rank = tw_higher_rank(rank, tw_known_rank(node->in[i]));
  return rank;
}
