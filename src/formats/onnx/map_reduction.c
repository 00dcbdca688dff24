// Reductions, running totals and rankings.
#include "formats/onnx/scope.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/unary.h"
#include "ops/move/generate.h"
#include "ops/move/rearrange.h"
#include "ops/move/reshape.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/top_k.h"

enum { PLAIN, L1, L2, SUM_SQUARE, LOG_SUM };

// To ONNX an empty list means every axis, unless the node says otherwise.
static tw_tensor *axes_of(tw_builder *op) {
  tw_tensor *axes = tw_onnx_operand(op, 1, "axes", TW_ONNX_INTS);
  if (tw_onnx_flag(op, "noop_with_empty_axes", false))
    return axes ? axes : tw_build_vector(op, NULL, 0);
  if (!axes || tw_build_is_fixed(axes)) return axes && tw_elements(axes) ? axes : NULL;
  tw_tensor *is_empty = tw_build_by(op, &tw_op_equal, tw_build_shape(op, axes), 0);
  tw_tensor *rank = TW_DO_AS(op, TWITE_I64, rank, NULL, op->in[0]);
  return TW_JOIN(op, 0, axes, tw_build_iota(op, TW_DO(op, select, is_empty, rank, TW_INTS(op, 0))));
}

static tw_tensor *as_real(tw_builder *op, tw_tensor *x) {
  return tw_type_in(x->type, TW_FLOATS) ? x : tw_build_cast(op, x, TWITE_F64);
}

static tw_tensor *build_reduce(tw_builder *op) {
  const int form = op->row->variant;
  tw_tensor *x = form == L2 || form == LOG_SUM ? as_real(op, op->in[0]) : op->in[0];
  if (form == L1 && (tw_type_in(x->type, TW_FLOATS) || tw_type_min(x->type))) x = TW_DO(op, abs, x);
  if (form == L2 || form == SUM_SQUARE) x = TW_DO(op, mul, x, x);
  const tw_op *how = op->row->op;
  const tw_reduce_attrs attrs = {tw_onnx_flag(op, "keepdims", true),
                                 how == &tw_op_reduce_max || how == &tw_op_reduce_min};
  x = tw_build_apply(op, TW_NO_TYPE, (tw_node){how, &attrs, TW_IN(x, axes_of(op))});
  if (form == L2) x = TW_DO(op, sqrt, x);
  return tw_build_cast(op, form == LOG_SUM ? TW_DO(op, log, x) : x, op->in[0]->type);
}

// The largest value, if it is finite, is taken out so that no exponential overflows.
static tw_tensor *build_log_sum_exp(tw_builder *op) {
  const bool keep_dims = tw_onnx_flag(op, "keepdims", true);
  tw_tensor *x = as_real(op, op->in[0]), *axes = axes_of(op);
  tw_tensor *top = tw_build_reduce(op, &tw_op_reduce_max, x, axes, true);
  top = TW_DO(op, select, tw_build_by(op, &tw_op_less, TW_DO(op, abs, top), INFINITY), top,
              tw_build_scalar(op, x->type, 0));
  tw_tensor *terms = TW_DO(op, exp, TW_DO(op, sub, x, top));
  tw_tensor *sum = tw_build_reduce(op, &tw_op_reduce_sum, terms, axes, true);
  tw_tensor *y = TW_DO(op, add, TW_DO(op, log, sum), top);
  if (!keep_dims) y = tw_build_reduce(op, &tw_op_reduce_sum, y, axes, false);
  return tw_build_cast(op, y, op->in[0]->type);
}

static tw_tensor *build_running(tw_builder *op) {
  const tw_cumsum_attrs attrs = {tw_onnx_flag(op, "exclusive", false),
                                 tw_onnx_flag(op, "reverse", false)};
  tw_tensor *axis = op->in[1] ? op->in[1] : TW_INTS(op, tw_onnx_int(op, "axis", 0));
  return tw_build_apply(op, TW_NO_TYPE, (tw_node){op->row->op, &attrs, TW_IN(op->in[0], axis)});
}

static tw_tensor *build_arg(tw_builder *op) {
  const tw_arg_attrs attrs = {tw_onnx_flag(op, "keepdims", true)};
  const bool last_wins = tw_onnx_flag(op, "select_last_index", false);
  const int64_t axis = tw_onnx_int(op, "axis", 0);
  tw_tensor *axes = TW_INTS(op, axis);
  tw_tensor *x = last_wins ? TW_DO(op, reverse, op->in[0], axes) : op->in[0];
  tw_tensor *best = tw_build_apply(op, TWITE_I64, (tw_node){op->row->op, &attrs, TW_IN(x, axes)});
  if (!last_wins) return best;
  tw_tensor *length = TW_DO(op, squeeze, tw_build_extent(op, x, axis));
  return TW_DO(op, sub, tw_build_by(op, &tw_op_sub, length, 1), best);
}

static tw_tensor *build_top_k(tw_builder *op) {
  const tw_top_k_attrs attrs = {tw_onnx_i32(op, "axis", -1), !tw_onnx_flag(op, "largest", true)};
  tw_tensor *values = tw_build_result(op, op->in[0]->type, -1),
            *k = tw_onnx_operand(op, 1, "k", TW_ONNX_INT);
  op->out[1] = tw_build_result(op, TWITE_I64, -1);
  return tw_build_add(
      op, (tw_node){&tw_op_top_k, &attrs, TW_IN(op->in[0], k), TW_OUT(values, op->out[1])});
}

const tw_onnx_row tw_onnx_reduction[] = {
    {"", "ReduceSum", 1, &tw_op_reduce_sum, build_reduce, .optional = 1},
    {"", "ReduceMean", 1, &tw_op_reduce_mean, build_reduce, .optional = 1},
    {"", "ReduceProd", 1, &tw_op_reduce_prod, build_reduce, .optional = 1},
    {"", "ReduceMax", 1, &tw_op_reduce_max, build_reduce, .optional = 1},
    {"", "ReduceMin", 1, &tw_op_reduce_min, build_reduce, .optional = 1},
    {"", "ReduceL1", 1, &tw_op_reduce_sum, build_reduce, 1, L1, .optional = 1},
    {"", "ReduceL2", 1, &tw_op_reduce_sum, build_reduce, 1, L2, .optional = 1},
    {"", "ReduceSumSquare", 1, &tw_op_reduce_sum, build_reduce, 1, SUM_SQUARE, .optional = 1},
    {"", "ReduceLogSum", 1, &tw_op_reduce_sum, build_reduce, 1, LOG_SUM, .optional = 1},
    {"", "ReduceLogSumExp", 1, &tw_op_reduce_sum, build_log_sum_exp, .optional = 1},
    {"", "CumSum", 11, &tw_op_cumsum, build_running, 2},
    {"", "CumProd", 26, &tw_op_cumprod, build_running, 2},
    {"", "LogCumSumExp", 29, &tw_op_cumlogsumexp, build_running},
    {"", "ArgMax", 1, &tw_op_arg_max, build_arg},
    {"", "ArgMin", 1, &tw_op_arg_min, build_arg},
    {"", "TopK", 1, &tw_op_top_k, build_top_k, .optional = 1},
    {0},
};
