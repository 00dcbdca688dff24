// Normalisations.
#include "formats/onnx/networks.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/move/reshape.h"
#include "ops/reduce/norm.h"
#include "ops/reduce/reduce.h"

tw_tensor *tw_onnx_along(tw_builder *op, tw_tensor *list, int axis, int rank) {
  const int64_t dims[TWITE_MAX_RANK] = {-1, 1, 1, 1, 1, 1, 1, 1};
  if (axis >= rank) return tw_build_fail(op, TWITE_INVALID, "rank %d has no axis %d", rank, axis);
  return tw_build_reshape(op, list, tw_build_vector(op, dims, (size_t)(rank - axis)));
}

static tw_tensor *mean_of(tw_builder *op, tw_tensor *x, tw_tensor *axes, bool keep_dims) {
  return tw_build_reduce(op, &tw_op_reduce_mean, x, axes, keep_dims);
}

static tw_tensor *root_of_sum(tw_builder *op, tw_tensor *variance, float epsilon) {
  return TW_DO(op, sqrt, tw_build_by(op, &tw_op_add, variance, epsilon));
}

static tw_tensor *moved_towards(tw_builder *op, tw_tensor *old, tw_tensor *now, float momentum) {
  return TW_DO(op, add, tw_build_by(op, &tw_op_mul, old, momentum),
               tw_build_by(op, &tw_op_mul, tw_build_cast(op, now, old->type), 1 - momentum));
}

static tw_tensor *batch_norm(tw_builder *op) {
  tw_tensor *x = op->in[0], *mean = op->in[3], *variance = op->in[4];
  const int rank = tw_build_rank(op, x), axis = rank > 1;
  const bool trains = tw_onnx_flag(op, "training_mode", false);
  const float momentum = tw_onnx_float(op, "momentum", 0.9F);
  if (trains) {
    tw_tensor *axes = tw_build_vector(op, (int64_t[]){0, 2, 3, 4, 5, 6, 7}, (size_t)(rank - axis));
    mean = mean_of(op, x, axes, false);
    variance = mean_of(op, TW_DO(op, squared_difference, x, tw_onnx_along(op, mean, axis, rank)),
                       axes, false);
    op->out[1] = moved_towards(op, op->in[3], mean, momentum);
    op->out[2] = moved_towards(op, op->in[4], variance, momentum);
  }
  tw_tensor *size =
      root_of_sum(op, tw_build_cast(op, variance, x->type), tw_onnx_float(op, "epsilon", 1e-5F));
  tw_tensor *gain = TW_DO(op, div, tw_build_cast(op, op->in[1], x->type), size);
  tw_tensor *offset = TW_DO(op, sub, tw_build_cast(op, op->in[2], x->type),
                            TW_DO(op, mul, tw_build_cast(op, mean, x->type), gain));
  if (tw_onnx_flag(op, "spatial", true)) {
    gain = tw_onnx_along(op, gain, axis, rank);
    offset = tw_onnx_along(op, offset, axis, rank);
  }
  return TW_DO(op, add, TW_DO(op, mul, x, gain), offset);
}

static tw_tensor *instance_norm(tw_builder *op) {
  const tw_norm_attrs attrs = {2, tw_onnx_float(op, "epsilon", 1e-5F)};
  const int rank = tw_build_rank(op, op->in[0]);
  return TW_DO_WITH(op, layer_norm, &attrs, op->in[0], tw_onnx_along(op, op->in[1], 1, rank),
                    tw_onnx_along(op, op->in[2], 1, rank));
}

tw_tensor *tw_onnx_group_norm(tw_builder *op, tw_tensor *x, const char *groups_name,
                              tw_tensor *gain, tw_tensor *offset) {
  const tw_norm_attrs attrs = {2, tw_onnx_float(op, "epsilon", 1e-5F)};
  const int64_t groups = tw_onnx_i32(op, groups_name, 0);
  if (groups < 1) return tw_build_fail(op, TWITE_INVALID, "%s must be positive", groups_name);
  tw_tensor *each = TW_INTS(op, groups, -1, 1);
  tw_tensor *width = tw_build_by(op, &tw_op_floor_div, tw_build_extent(op, x, 1), (double)groups);
  tw_tensor *grouped =
      tw_build_reshape(op, x, TW_JOIN(op, 0, TW_INTS(op, 0, groups), width, TW_INTS(op, -1)));
  tw_tensor *y = TW_DO_WITH(op, layer_norm, &attrs, grouped, tw_build_reshape(op, gain, each),
                            tw_build_reshape(op, offset, each));
  return TW_DO(op, reshape, y, tw_build_shape(op, x));
}

// Before opset 21 there is a gain and an offset for each group, and not for each channel.
static tw_tensor *group_norm(tw_builder *op) {
  return tw_onnx_group_norm(op, op->in[0], "num_groups", op->in[1], op->in[2]);
}

tw_tensor *tw_onnx_normalise(tw_builder *op, tw_tensor *x, tw_tensor *gain, tw_tensor *offset,
                             float epsilon, size_t mean_output, size_t inverse_output) {
  const tw_norm_attrs attrs = {*op->row->domain ? -1 : tw_onnx_i32(op, "axis", -1),
                               tw_onnx_float(op, "epsilon", epsilon)};
  if ((mean_output && tw_onnx_wants(op, mean_output)) ||
      (inverse_output && tw_onnx_wants(op, inverse_output))) {
    const int rank = tw_build_rank(op, x), count = rank - tw_build_axis(op, attrs.axis, rank);
    tw_tensor *axes =
        tw_build_vector(op, (int64_t[]){-1, -2, -3, -4, -5, -6, -7, -8}, (size_t)count);
    tw_tensor *mean = mean_of(op, x, axes, true);
    if (op->row->op == &tw_op_rms_norm) // It takes the mean to be 0, and gives it so.
      mean = tw_build_expand(op, tw_build_scalar(op, x->type, 0), tw_build_shape(op, mean));
    tw_tensor *squares = TW_DO(op, squared_difference, x, mean);
    tw_tensor *inverse = TW_DO(
        op, rsqrt, tw_build_by(op, &tw_op_add, mean_of(op, squares, axes, true), attrs.epsilon));
    if (mean_output) op->out[mean_output] = tw_build_cast(op, mean, TWITE_F32);
    op->out[inverse_output] = tw_build_cast(op, inverse, TWITE_F32);
  }
  return tw_build_apply(op, x->type, (tw_node){op->row->op, &attrs, TW_IN(x, gain, offset)});
}

static tw_tensor *layer_norm(tw_builder *op) {
  return tw_onnx_normalise(op, op->in[0], op->in[1], op->in[2], 1e-5F, 1, 2);
}

// The row's variant is the output that holds the inverse size, if there is one.
static tw_tensor *rms_norm(tw_builder *op) {
  tw_tensor *y =
      tw_onnx_normalise(op, op->in[0], op->in[1], NULL, 1e-5F, 0, (size_t)op->row->variant);
  return tw_build_cast(op, y, op->in[1]->type);
}

static tw_tensor *lp_norm(tw_builder *op) {
  const tw_lp_norm_attrs attrs = {tw_onnx_i32(op, "axis", -1), tw_onnx_i32(op, "p", 2)};
  return TW_DO_WITH(op, lp_norm, &attrs, op->in[0]);
}

static tw_tensor *mean_variance_norm(tw_builder *op) {
  const tw_onnx_list given = tw_onnx_ints(op, "axes");
  tw_tensor *axes = given.count               ? tw_build_vector(op, given.ints, given.count)
                    : tw_onnx_has(op, "axes") ? NULL
                                              : TW_INTS(op, 0, 2, 3);
  tw_tensor *centred = TW_DO(op, sub, op->in[0], mean_of(op, op->in[0], axes, true));
  tw_tensor *size = TW_DO(op, sqrt, mean_of(op, TW_DO(op, square, centred), axes, true));
  return TW_DO(op, div, centred,
               tw_build_by(op, &tw_op_add, size, tw_onnx_float(op, "epsilon", 1e-9F)));
}

static tw_tensor *local_norm(tw_builder *op) {
  const int32_t size = tw_onnx_i32(op, "size", 0);
  if (size < 1) return tw_build_fail(op, TWITE_INVALID, "size must be positive");
  const tw_local_norm_attrs attrs = {.before = (size - 1) / 2,
                                     .after = size / 2,
                                     .bias = tw_onnx_float(op, "bias", 1),
                                     .alpha = tw_onnx_float(op, "alpha", 1e-4F) / (float)size,
                                     .beta = tw_onnx_float(op, "beta", 0.75F)};
  const int rank = tw_build_rank(op, op->in[0]);
  tw_tensor *y = TW_DO_WITH(op, local_norm, &attrs, tw_build_channels_last(op, op->in[0], rank));
  return tw_build_channels_first(op, y, rank);
}

const tw_onnx_row tw_onnx_norm[] = {
    {"", "BatchNormalization", 1, &tw_op_mul, batch_norm, 5},
    {"", "GroupNormalization", 18, &tw_op_layer_norm, group_norm, 3},
    {"", "InstanceNormalization", 1, &tw_op_layer_norm, instance_norm, 3},
    // ONNX Runtime's optimiser wrote these two into the default domain before ONNX had them.
    {"", "LayerNormalization", 1, &tw_op_layer_norm, layer_norm, 2, .optional = 1},
    {"", "SimplifiedLayerNormalization", 1, &tw_op_rms_norm, rms_norm, 2, 1},
    {"", "LpNormalization", 1, &tw_op_lp_norm, lp_norm},
    {"", "LRN", 1, &tw_op_local_norm, local_norm},
    {"", "MeanVarianceNormalization", 9, &tw_op_reduce_mean, mean_variance_norm},
    {"", "RMSNormalization", 23, &tw_op_rms_norm, rms_norm, 2},
    {0},
};
