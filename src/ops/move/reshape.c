#include "ops/move/reshape.h"

#include "ops/check.h"

#include <string.h>

static twite_status view_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_check_keeps_type(node, error));
  return tw_need_type(node->in[1], TW_INDICES, error);
}

static twite_status reshape_shape(const tw_node *node, twite_error *error) {
  const tw_reshape_attrs *attrs = node->attrs;
  const tw_shape *in = &node->in[0]->shape;
  tw_shape target;
  TW_TRY(tw_read_list(node->in[1], &target, error));
  tw_shape out = target;
  int inferred = -1;
  for (int axis = 0; axis < out.rank; axis++) {
    if (out.dims[axis] == 0 && attrs->zero_copies && axis < in->rank) {
      out.dims[axis] = in->dims[axis];
    } else if (out.dims[axis] == -1 && inferred < 0) {
      out.dims[axis] = 1;
      inferred = axis;
    }
  }
  TW_TRY(tw_shape_check(&out, error));
  if (inferred >= 0) {
    // Beside an empty axis any extent would do: take the one that the other axes leave.
    int64_t have = 1, placed = 1;
    for (int axis = 0; axis < in->rank; axis++)
      if (in->dims[axis] || tw_count(&out)) have *= in->dims[axis];
    for (int axis = 0; axis < out.rank; axis++)
      if (out.dims[axis]) placed *= out.dims[axis];
    out.dims[inferred] = have / placed;
  }
  node->out[0]->shape = out;
  if (tw_count(&out) == tw_count(in)) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "%s cannot be reshaped to %s%s", tw_shape_text(in).text,
                 tw_shape_text(&target).text,
                 tw_is_constant(node->in[1])
                     ? ", a constant of the model; for other sizes, export it with free dimensions"
                     : "");
}

static twite_status read_axes(const tw_tensor *list, int rank, unsigned *axes, twite_error *error) {
  *axes = 0;
  for (size_t i = 0; i < tw_elements(list); i++) {
    int axis;
    TW_TRY(tw_axis(tw_int_at(list, i), rank, &axis, error));
    *axes |= 1U << axis;
  }
  return TWITE_OK;
}

static twite_status squeeze_shape(const tw_node *node, twite_error *error) {
  const tw_shape *in = &node->in[0]->shape;
  unsigned axes = 0;
  if (node->in[1]) TW_TRY(read_axes(node->in[1], in->rank, &axes, error));
  tw_shape out = {0};
  for (int axis = 0; axis < in->rank; axis++) {
    const bool goes = node->in[1] ? axes >> axis & 1 : in->dims[axis] == 1;
    if (goes && in->dims[axis] != 1)
      return tw_fail(error, TWITE_INVALID, "axis %d of %s cannot be squeezed", axis,
                     tw_shape_text(in).text);
    if (!goes) out.dims[out.rank++] = in->dims[axis];
  }
  node->out[0]->shape = out;
  return TWITE_OK;
}

static twite_status unsqueeze_shape(const tw_node *node, twite_error *error) {
  const tw_shape *in = &node->in[0]->shape;
  TW_TRY(tw_rank_check((size_t)in->rank + tw_elements(node->in[1]), error));
  tw_shape out = {.rank = in->rank + (int)tw_elements(node->in[1])};
  unsigned axes;
  TW_TRY(read_axes(node->in[1], out.rank, &axes, error));
  if (__builtin_popcount(axes) != out.rank - in->rank)
    return tw_fail(error, TWITE_INVALID, "an axis is listed twice");
  for (int axis = 0, from = 0; axis < out.rank; axis++)
    out.dims[axis] = axes >> axis & 1 ? 1 : in->dims[from++];
  node->out[0]->shape = out;
  return TWITE_OK;
}

static twite_status bitcast_check(const tw_node *node, twite_error *error) {
  return tw_need_type(node->out[0], tw_op_bitcast.types, error);
}

static twite_status bitcast_shape(const tw_node *node, twite_error *error) {
  const size_t from = tw_type_size(node->in[0]->type), to = tw_type_size(node->out[0]->type);
  tw_shape out = node->in[0]->shape;
  if (from > to) {
    TW_TRY(tw_rank_check((size_t)out.rank + 1, error));
    out.dims[out.rank++] = (int64_t)(from / to);
  } else if (from < to && (out.rank == 0 || out.dims[--out.rank] != (int64_t)(to / from))) {
    return tw_fail(error, TWITE_INVALID, "the last axis of %s must be %zu",
                   tw_shape_text(&node->in[0]->shape).text, to / from);
  }
  node->out[0]->shape = out;
  return TWITE_OK;
}

static twite_status bitcast_reference(const tw_node *node, twite_error *error) {
  (void)error;
  memcpy(node->out[0]->data, node->in[0]->data, tw_bytes(node->out[0]));
  return TWITE_OK;
}

static int reshape_rank(const tw_node *node) { return tw_known_length(node->in[1]); }

static int64_t reshape_extent(const tw_node *node, int axis) {
  const tw_tensor *shape = node->in[1];
  if (axis >= tw_known_length(shape) || !tw_is_constant(shape)) return TW_UNKNOWN;
  const int64_t given = tw_int_at(shape, (size_t)axis);
  return given > 0 ? given : TW_UNKNOWN;
}

static int squeeze_rank(const tw_node *node) {
  const int dropped = tw_known_length(node->in[1]);
  return dropped < 0 ? TW_UNKNOWN : tw_known_rank(node->in[0]) - dropped;
}

static int unsqueeze_rank(const tw_node *node) {
  return tw_known_rank(node->in[0]) + tw_known_length(node->in[1]);
}

static int64_t unsqueeze_extent(const tw_node *node, int axis) {
  const tw_tensor *axes = node->in[1];
  for (int i = 0, added = 0; tw_is_constant(axes) && i < tw_known_length(axes); i++)
    if (!tw_axis(tw_int_at(axes, (size_t)i), node->out[0]->shape.rank, &added, NULL) &&
        added == axis)
      return 1;
  return TW_UNKNOWN;
}

TW_FIELDS(reshape_fields, TW_FIELD(tw_reshape_attrs, zero_copies));

#define VIEW_ROW                                                                                   \
  .outputs = 1, .flags = TW_OP_VIEW | TW_OP_STEADY | TW_OP_PER_CHANNEL,                            \
  .types = TW_MOVABLE | TW_SUB_BYTE, .shape_inputs = TW_INPUT(1), .weight_inputs = TW_INPUT(0)

const tw_op tw_op_identity = {.name = "Identity",
                              VIEW_ROW,
                              .inputs = 1,
                              .check = tw_check_keeps_type,
                              .shape = tw_shape_of_input,
                              .fields = tw_no_fields};
const tw_op tw_op_reshape = {.name = "Reshape",
                             VIEW_ROW,
                             .attrs_size = sizeof(tw_reshape_attrs),
                             .inputs = 2,
                             .check = view_check,
                             .shape = reshape_shape,
                             .fields = reshape_fields,
                             .rank = reshape_rank,
                             .extent = reshape_extent};
const tw_op tw_op_squeeze = {.name = "Squeeze",
                             VIEW_ROW,
                             .inputs = 1,
                             .max_inputs = 2,
                             .check = view_check,
                             .shape = squeeze_shape,
                             .fields = tw_no_fields,
                             .rank = squeeze_rank};
const tw_op tw_op_unsqueeze = {.name = "Unsqueeze",
                               VIEW_ROW,
                               .inputs = 2,
                               .check = view_check,
                               .shape = unsqueeze_shape,
                               .fields = tw_no_fields,
                               .rank = unsqueeze_rank,
                               .extent = unsqueeze_extent};
// A copy, since the input may not be aligned for the output's type.
const tw_op tw_op_bitcast = {.name = "Bitcast",
                             .inputs = 1,
                             .outputs = 1,
                             .types = TW_NUMBERS | TW_FLOAT8S | TW_TYPE(C64),
                             .check = bitcast_check,
                             .shape = bitcast_shape,
                             .reference = bitcast_reference,
                             .fields = tw_no_fields};
