// Operators that measure a tensor, or give it on under another shape.
#include "formats/onnx/scope.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/move/generate.h"
#include "ops/move/reshape.h"
#include "ops/reduce/reduce.h"

static tw_tensor *build_identity(tw_builder *op) { return op->in[0]; }

static tw_tensor *build_dropout(tw_builder *op) {
  const tw_tensor *trains = op->in[2];
  if (trains && (!tw_is_constant(trains) || tw_elements(trains) != 1 || tw_int_at(trains, 0)))
    return tw_build_fail(op, TWITE_UNSUPPORTED, "its training_mode may be set");
  if (tw_onnx_wants(op, 1))
    op->out[1] =
        tw_build_expand(op, tw_build_scalar(op, op->opset < 10 ? op->in[0]->type : TWITE_BOOL, 1),
                        tw_build_shape(op, op->in[0]));
  return op->in[0];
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
  const tw_reshape_attrs attrs = {.zero_copies = !tw_onnx_flag(op, "allowzero", false)};
  return TW_DO_WITH(op, reshape, &attrs, op->in[0], tw_onnx_operand(op, 1, "shape", TW_ONNX_INTS));
}

static tw_tensor *build_flatten(tw_builder *op) {
  return tw_build_flatten(op, op->in[0], tw_onnx_int(op, "axis", 1));
}

// An empty list means every axis of extent 1, and only a run may tell whether it is empty.
static tw_tensor *build_squeeze(tw_builder *op) {
  tw_tensor *x = op->in[0], *axes = tw_onnx_operand(op, 1, "axes", TW_ONNX_INTS);
  if (!axes || tw_build_is_fixed(axes))
    return TW_DO(op, squeeze, x, axes && tw_elements(axes) ? axes : NULL);
  axes = tw_build_reshape(op, axes, TW_INTS(op, -1));
  tw_tensor *goes = TW_DO(op, and, tw_build_by(op, &tw_op_equal, tw_build_shape(op, axes), 0),
                          tw_build_by(op, &tw_op_equal, tw_build_shape(op, x), 1));
  tw_tensor *ones =
      tw_build_reshape(op, TW_DO_AS(op, TWITE_I64, non_zero, NULL, goes), TW_INTS(op, -1));
  return TW_DO(op, squeeze, x, TW_JOIN(op, 0, axes, ones));
}

static tw_tensor *build_unsqueeze(tw_builder *op) {
  return TW_DO(op, unsqueeze, op->in[0], tw_onnx_operand(op, 1, "axes", TW_ONNX_INTS));
}

const tw_onnx_row tw_onnx_shaping[] = {
    {"", "Identity", 1, &tw_op_identity, build_identity, .containers = TW_INPUT(0)},
    {"", "Dropout", 1, &tw_op_identity, build_dropout, .optional = 2},
    {"", "MemcpyFromHost", 1, &tw_op_identity, build_identity},
    {"", "MemcpyToHost", 1, &tw_op_identity, build_identity},
    {"", "Shape", 1, &tw_op_shape, build_shape},
    {"", "Size", 1, &tw_op_shape, build_size},
    {"", "Reshape", 1, &tw_op_reshape, build_reshape, .optional = 1},
    {"", "Flatten", 1, &tw_op_reshape, build_flatten},
    {"", "Squeeze", 1, &tw_op_squeeze, build_squeeze, .optional = 1},
    {"", "Unsqueeze", 1, &tw_op_unsqueeze, build_unsqueeze, .optional = 1},
    {0},
};
