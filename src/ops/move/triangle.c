#include "ops/move/triangle.h"

#include "ops/check.h"
#include "ops/move/move.h"

#include <string.h>

static twite_status triangle_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[1], TW_INDICES, error));
  return tw_check_keeps_type(node, error);
}

static twite_status triangle_shape(const tw_node *node, twite_error *error) {
  const tw_shape *shape = &node->in[0]->shape;
  if (shape->rank < 2)
    return tw_fail(error, TWITE_INVALID, "%s has no diagonal", tw_shape_text(shape).text);
  TW_TRY(tw_need_count(node->in[1], 1, error));
  return tw_shape_of_input(node, error);
}

tw_kept_columns tw_triangle_row(const tw_node *node, int64_t diagonal, size_t row) {
  const int64_t columns = node->in[0]->shape.dims[node->in[0]->shape.rank - 1];
  const int64_t edge = tw_clamp(diagonal, INT64_MIN / 2, INT64_MAX / 2) + (int64_t)row;
  if (((const tw_triangle_attrs *)node->attrs)->upper)
    return (tw_kept_columns){(size_t)tw_clamp(edge, 0, columns), (size_t)columns};
  return (tw_kept_columns){0, (size_t)tw_clamp(edge + 1, 0, columns)};
}

static twite_status triangle_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *in = node->in[0], *out = node->out[0];
  const int64_t *dims = in->shape.dims + in->shape.rank - 2;
  memset(out->data, 0, tw_bytes(out));
  for (size_t row = 0, rows = tw_count_before(&in->shape, in->shape.rank - 1); row < rows; row++) {
    const tw_kept_columns kept =
        tw_triangle_row(node, tw_int_at(node->in[1], 0), row % (size_t)dims[0]);
    const size_t at = row * (size_t)dims[1] + kept.first;
    tw_copy_elements(out, at, in, at, kept.end - kept.first);
  }
  return TWITE_OK;
}

TW_FIELDS(triangle_fields, TW_FIELD(tw_triangle_attrs, upper));

const tw_op tw_op_triangle = {.name = "Triangle",
                              .attrs_size = sizeof(tw_triangle_attrs),
                              .inputs = 2,
                              .outputs = 1,
                              .flags = TW_OP_STEADY,
                              .types = TW_MOVABLE | TW_SUB_BYTE,
                              .check = triangle_check,
                              .shape = triangle_shape,
                              .reference = triangle_reference,
                              .fields = triangle_fields};
