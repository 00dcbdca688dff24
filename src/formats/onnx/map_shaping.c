// Operators that measure a tensor, or give it on under another shape.
#include "formats/onnx/scope.h"

#include "ops/generate.h"
#include "ops/reduce.h"
#include "ops/reshape.h"

static tw_tensor *build_identity(tw_builder *op) { return op->in[0]; }

static tw_tensor *build_dropout(tw_builder *op) {
  const tw_tensor *trains = op->in[2];
  if (trains && (!tw_is_constant(trains) || tw_elements(trains) != 1 || tw_int_at(trains, 0)))
    return tw_build_fail(op, TWITE_UNSUPPORTED, "it may be in training mode");
  if (tw_onnx_wants(op, 1))
    op->out[1] =
        tw_build_expand(op, tw_build_scalar(op, op->opset < 10 ? op->in[0]->type : TWITE_BOOL, 1),
                        tw_build_shape(op, op->in[0]));
  return op->in[0];
}

// A plain tensor stands for an optional value that is there.
static tw_tensor *build_has_element(tw_builder *op) {
  return tw_build_scalar(op, TWITE_BOOL, op->in[0] != NULL);
}

static tw_tensor *build_shape(tw_builder *op) {
  const int64_t start = tw_onnx_int(op, "start", 0), end = tw_onnx_int(op, "end", INT64_MAX);
  tw_tensor *shape = tw_build_shape(op, op->in[0]);
  return start == 0 && end == INT64_MAX ? shape : tw_build_slice(op, shape, 0, start, end);
}

static tw_tensor *build_size(tw_builder *op) {
  return TW_DO(op, reduce_prod, tw_build_shape(op, op->in[0]));
}

static tw_tensor *build_reshape(tw_builder *op) {
  const tw_reshape_attrs attrs = {.zero_copies = !tw_onnx_int(op, "allowzero", 0)};
  return TW_DO_WITH(op, reshape, &attrs, op->in[0], tw_onnx_operand(op, 1, "shape"));
}

static tw_tensor *build_flatten(tw_builder *op) {
  return tw_build_flatten(op, op->in[0], tw_onnx_int(op, "axis", 1));
}

static tw_tensor *build_squeeze(tw_builder *op) {
  tw_tensor *axes = tw_onnx_operand(op, 1, "axes");
  const bool is_empty = axes && tw_build_is_fixed(axes) && tw_elements(axes) == 0;
  return TW_DO(op, squeeze, op->in[0], is_empty ? NULL : axes);
}

static tw_tensor *build_unsqueeze(tw_builder *op) {
  return TW_DO(op, unsqueeze, op->in[0], tw_onnx_operand(op, 1, "axes"));
}

const tw_onnx_row tw_onnx_shaping[] = {
    {"", "Identity", 1, &tw_op_identity, build_identity},
    {"", "Dropout", 7, &tw_op_identity, build_dropout},
    {"", "OptionalGetElement", 18, &tw_op_identity, build_identity},
    {"", "OptionalHasElement", 18, &tw_op_identity, build_has_element, TW_ONNX_NO_INPUTS},
    {"", "Shape", 1, &tw_op_shape, build_shape},
    {"", "Size", 1, &tw_op_shape, build_size},
    {"", "Reshape", 1, &tw_op_reshape, build_reshape},
    {"", "Flatten", 1, &tw_op_reshape, build_flatten},
    {"", "Squeeze", 1, &tw_op_squeeze, build_squeeze},
    {"", "Unsqueeze", 1, &tw_op_unsqueeze, build_unsqueeze},
    {0},
};
