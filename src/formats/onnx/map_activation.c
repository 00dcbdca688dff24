// Activations, the softmax family, and the losses.
#include "formats/onnx/mapping.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/unary.h"
#include "ops/move/gather.h"
#include "ops/move/generate.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/reduce/top_k.h"

static tw_tensor *clamp(tw_builder *op, tw_tensor *x, float low, float high) {
  return TW_DO_WITH(op, clamp, (&(tw_range){low, high}), x);
}

static tw_tensor *build_relu(tw_builder *op) { return clamp(op, op->in[0], 0, INFINITY); }

// NaN unless the bound is omitted, or is a constant that a float32 holds.
static float constant_bound(const tw_tensor *bound, float omitted) {
  if (!bound) return omitted;
  const bool is_plain = tw_is_constant(bound) && tw_type_in(bound->type, TW_FLOATS);
  const double value = is_plain && tw_elements(bound) == 1 ? tw_float_at(bound, 0) : NAN;
  return (float)value == value ? (float)value : NAN;
}

static tw_tensor *build_clip(tw_builder *op) {
  tw_tensor *x = op->in[0], *low = tw_onnx_operand(op, 1, "min", TW_ONNX_FLOAT);
  tw_tensor *high = tw_onnx_operand(op, 2, "max", TW_ONNX_FLOAT);
  const tw_range range = {constant_bound(low, -INFINITY), constant_bound(high, INFINITY)};
  if (tw_type_in(x->type, TW_FLOATS) && range.low < range.high)
    return clamp(op, x, range.low, range.high);
  if (low) x = TW_DO(op, maximum, x, tw_build_cast(op, low, x->type));
  return high ? TW_DO(op, minimum, x, tw_build_cast(op, high, x->type)) : x;
}

static tw_tensor *build_leaky_relu(tw_builder *op) {
  return TW_DO_WITH(op, leaky_relu, &(tw_slope_attrs){tw_onnx_float(op, "alpha", 0.01F)},
                    op->in[0]);
}

static tw_tensor *elu(tw_builder *op, tw_tensor *x, float alpha) {
  return TW_DO_WITH(op, elu, &(tw_slope_attrs){alpha}, x);
}

static tw_tensor *build_elu(tw_builder *op) {
  return elu(op, op->in[0], tw_onnx_float(op, "alpha", 1));
}

static tw_tensor *build_selu(tw_builder *op) {
  return tw_build_by(
      op, &tw_op_mul,
      elu(op, op->in[0], tw_onnx_float(op, "alpha", op->opset < 6 ? 1.6732F : 1.6732632F)),
      tw_onnx_float(op, "gamma", op->opset < 6 ? 1.0507F : 1.050701F));
}

static tw_tensor *build_celu(tw_builder *op) {
  const float alpha = tw_onnx_float(op, "alpha", 1);
  tw_tensor *x = op->in[0], *bent = TW_DO(op, expm1, tw_build_by(op, &tw_op_div, x, alpha));
  bent = tw_build_by(op, &tw_op_mul, bent, alpha);
  return TW_DO(op, select, tw_build_by(op, &tw_op_greater, x, 0), x, bent);
}

static tw_tensor *build_thresholded_relu(tw_builder *op) {
  tw_tensor *x = op->in[0];
  return TW_DO(op, select, tw_build_by(op, &tw_op_greater, x, tw_onnx_float(op, "alpha", 1)), x,
               tw_build_scalar(op, x->type, 0));
}

static tw_tensor *build_shrink(tw_builder *op) {
  const double bias = tw_onnx_float(op, "bias", 0), limit = tw_onnx_float(op, "lambd", 0.5F);
  const twite_type type = op->in[0]->type;
  tw_tensor *x = tw_build_cast(op, op->in[0], type == TWITE_F32 ? type : TWITE_F64);
  tw_tensor *y = tw_build_scalar(op, x->type, 0);
  y = TW_DO(op, select, tw_build_by(op, &tw_op_greater, x, limit),
            tw_build_by(op, &tw_op_sub, x, bias), y);
  y = TW_DO(op, select, tw_build_by(op, &tw_op_less, x, -limit),
            tw_build_by(op, &tw_op_add, x, bias), y);
  return tw_build_cast(op, y, type);
}

static tw_tensor *build_hard_sigmoid(tw_builder *op) {
  tw_tensor *scaled = tw_build_by(op, &tw_op_mul, op->in[0], tw_onnx_float(op, "alpha", 0.2F));
  return clamp(op, tw_build_by(op, &tw_op_add, scaled, tw_onnx_float(op, "beta", 0.5F)), 0, 1);
}

static tw_tensor *build_softsign(tw_builder *op) {
  return TW_DO(op, div, op->in[0], tw_build_by(op, &tw_op_add, TW_DO(op, abs, op->in[0]), 1));
}

static tw_tensor *build_mish(tw_builder *op) {
  return TW_DO(op, mul, op->in[0], TW_DO(op, tanh, TW_DO(op, softplus, op->in[0])));
}

// The gated forms have a second input.
static tw_tensor *gated(tw_builder *op, tw_tensor *gate) {
  return op->row->inputs == 2 ? TW_DO(op, mul, gate, op->in[1]) : gate;
}

static tw_tensor *build_gelu(tw_builder *op) {
  const tw_gelu_attrs attrs = {tw_onnx_choice(op, "approximate", "none tanh")};
  return gated(op, TW_DO_WITH(op, gelu, &attrs, op->in[0]));
}

static tw_tensor *build_swish(tw_builder *op) {
  const float alpha = tw_onnx_float(op, "alpha", 1);
  tw_tensor *x = op->in[0];
  if (alpha == 1) return gated(op, TW_DO(op, silu, x));
  return gated(op, TW_DO(op, mul, x, TW_DO(op, logistic, tw_build_by(op, &tw_op_mul, x, alpha))));
}

static tw_tensor *along(tw_builder *op, const tw_op *how, tw_tensor *x, int32_t axis) {
  if (how != &tw_op_one_hot)
    return tw_build_apply(op, TW_NO_TYPE, (tw_node){how, &(tw_softmax_attrs){axis, 1}, TW_IN(x)});
  tw_tensor *best = TW_DO_AS(op, TWITE_I64, arg_max, NULL, x, TW_INTS(op, axis));
  return TW_DO_AS(op, x->type, one_hot, &(tw_one_hot_attrs){axis}, best,
                  tw_build_extent(op, x, axis), tw_build_scalar(op, x->type, 1),
                  tw_build_scalar(op, x->type, 0));
}

// Before opset 13 all the axes from `axis` on count as one.
static tw_tensor *build_softmax(tw_builder *op) {
  tw_tensor *x = op->in[0];
  const int32_t axis = tw_onnx_i32(op, "axis", op->opset < 13 ? 1 : -1);
  if (op->opset >= 13 || axis == -1 || (!x->free_rank && axis == x->shape.rank - 1))
    return along(op, op->row->op, x, axis);
  tw_tensor *rows = along(op, op->row->op, tw_build_flatten(op, x, axis), -1);
  return tw_build_reshape_exactly(op, rows, tw_build_shape(op, x));
}

static tw_tensor *loss_of(tw_builder *op, tw_tensor *log_odds) {
  enum { MEAN, SUM, NONE };
  const int reduction = tw_onnx_choice(op, "reduction", "mean sum none");
  tw_tensor *labels = tw_build_cast(op, op->in[1], TWITE_I64),
            *zero = tw_build_scalar(op, log_odds->type, 0);
  tw_tensor *ignored = tw_onnx_attribute(op, "ignore_index", TW_ONNX_INT);
  tw_tensor *counts =
      ignored ? TW_DO(op, not_equal, labels, ignored) : TW_DO(op, equal, labels, labels);
  labels = TW_DO(op, select, counts, labels, tw_build_scalar(op, TWITE_I64, 0));
  tw_tensor *weights =
      op->in[2] ? TW_DO(op, gather, op->in[2], labels) : tw_build_scalar(op, zero->type, 1);
  const tw_gather_attrs last = {.axis = -1, .batch_axes = tw_build_rank(op, labels)};
  tw_tensor *picked =
      TW_DO_WITH(op, gather, &last, tw_build_move_axis(op, log_odds, 1, -1), labels);
  tw_tensor *losses =
      TW_DO(op, select, counts, TW_DO(op, neg, TW_DO(op, mul, picked, weights)), zero);
  if (reduction == NONE) return losses;
  tw_tensor *total = TW_DO(op, reduce_sum, losses);
  if (reduction == SUM) return total;
  return TW_DO(op, div, total, TW_DO(op, reduce_sum, TW_DO(op, select, counts, weights, zero)));
}

static tw_tensor *build_likelihood_loss(tw_builder *op) { return loss_of(op, op->in[0]); }

static tw_tensor *build_entropy_loss(tw_builder *op) {
  op->out[1] = along(op, &tw_op_log_softmax, op->in[0], 1);
  return loss_of(op, op->out[1]);
}

const tw_onnx_row tw_onnx_activation[] = {
    {"", "Relu", 1, &tw_op_clamp, build_relu},
    {"", "Clip", 1, &tw_op_clamp, build_clip, .optional = 2},
    {"", "LeakyRelu", 1, &tw_op_leaky_relu, build_leaky_relu},
    {"", "PRelu", 7, &tw_op_prelu},
    {"", "Elu", 1, &tw_op_elu, build_elu},
    {"", "Selu", 1, &tw_op_elu, build_selu},
    {"", "Celu", 12, &tw_op_expm1, build_celu},
    {"", "ThresholdedRelu", 1, &tw_op_greater, build_thresholded_relu},
    {"", "Shrink", 9, &tw_op_greater, build_shrink},
    {"", "Sigmoid", 1, &tw_op_logistic},
    {"", "HardSigmoid", 1, &tw_op_clamp, build_hard_sigmoid},
    {"", "HardSwish", 14, &tw_op_hard_swish},
    {"", "Tanh", 1, &tw_op_tanh},
    {"", "Softplus", 1, &tw_op_softplus},
    {"", "Softsign", 1, &tw_op_abs, build_softsign},
    {"", "Mish", 18, &tw_op_softplus, build_mish},
    {"", "Gelu", 20, &tw_op_gelu, build_gelu},
    {"", "GeGLU", 29, &tw_op_gelu, build_gelu, 2},
    {"", "Swish", 24, &tw_op_silu, build_swish},
    {"", "SwiGLU", 28, &tw_op_silu, build_swish, 2},
    {"", "Softmax", 1, &tw_op_softmax, build_softmax},
    {"", "LogSoftmax", 1, &tw_op_log_softmax, build_softmax},
    {"", "Hardmax", 1, &tw_op_one_hot, build_softmax},
    {"", "NegativeLogLikelihoodLoss", 12, &tw_op_neg, build_likelihood_loss, 2, .optional = 1},
    {"", "SoftmaxCrossEntropyLoss", 12, &tw_op_log_softmax, build_entropy_loss, 2, .optional = 1},
    {0},
};
