// The gradients of reductions, softmax and norms.
#include "train/gradients/rules.h"

#include "ops/move/elements.h"
#include "ops/reduce/norm.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/reduce/top_k.h"

#define SUM(x) tr_reduce(op, &tw_op_reduce_sum, x, axes)
#define MEAN(x) tr_reduce(op, &tw_op_reduce_mean, x, axes)

// The product of all the others, which no zero may be divided out of.
static tw_tensor *product_of_others(tw_builder *op, tw_tensor *x, unsigned axes) {
  tw_tensor *is_zero = APPLY(equal, x, NUMBER(0)), *zeros = tw_build_cast(op, is_zero, TWITE_F32);
  tw_tensor *factors = SELECT(is_zero, NUMBER(1), x);
  return SELECT(APPLY(equal, SUM(zeros), zeros),
                DIV(tr_reduce(op, &tw_op_reduce_prod, factors, axes), factors), NUMBER(0));
}

static void reduce_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  tw_tensor *x = node->in[0];
  const unsigned axes = tw_reduced_axes(node);
  if (!tw_elements(x)) return;
  tw_shape kept = x->shape;
  for (int axis = 0; axis < kept.rank; axis++)
    if (axes >> axis & 1) kept.dims[axis] = 1;
  dy = tr_reshape(op, dy, &kept);
  if (node->op == &tw_op_reduce_mean) {
    dy = tr_times(op, dy, (double)tw_count(&kept) / (double)tw_elements(x));
  } else if (node->op == &tw_op_reduce_prod) {
    dy = MUL(product_of_others(op, x, axes), dy);
  } else if (node->op != &tw_op_reduce_sum) { // Equal winners share it.
    tw_tensor *wins = APPLY(equal, x, tr_reshape(op, node->out[0], &kept));
    wins = tw_build_cast(op, wins, TWITE_F32);
    dy = MUL(wins, DIV(dy, SUM(wins)));
  }
  tr_give(op, x, tr_broadcast(op, dy, &x->shape));
}

static void cumsum_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  tw_cumsum_attrs attrs = *(const tw_cumsum_attrs *)node->attrs;
  attrs.reverse = !attrs.reverse;
  tr_give(op, node->in[0], TW_DO_WITH(op, cumsum, &attrs, dy, node->in[1]));
}

static void top_k_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  const tw_elements_attrs attrs = {((const tw_top_k_attrs *)node->attrs)->axis};
  tr_give(op, node->in[0],
          TW_DO_WITH(op, scatter_elements, &attrs, tr_zeros(op, &node->in[0]->shape), node->out[1],
                     dy));
}

static void softmax_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  const tw_softmax_attrs *attrs = node->attrs;
  tw_tensor *y = node->out[0];
  const unsigned axes = 1U << tr_axis(attrs->axis, y);
  tw_tensor *dx = node->op == &tw_op_softmax ? MUL(SUB(dy, SUM(MUL(dy, y))), y)
                                             : SUB(dy, MUL(APPLY(exp, y), SUM(dy)));
  tr_give(op, node->in[0], tr_times(op, dx, attrs->beta));
}

static void norm_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  const tw_norm_attrs *attrs = node->attrs;
  tw_tensor *x = node->in[0], *gain = node->in[1];
  const unsigned axes = node->op == &tw_op_instance_norm ? tr_axes_from(1, x) & ~tr_axes_from(-1, x)
                                                         : tr_axes_from(attrs->axis, x);
  const bool centres = node->op != &tw_op_rms_norm;
  tw_tensor *centred = centres ? SUB(x, MEAN(x)) : x;
  tw_tensor *inverse = APPLY(rsqrt, ADD(MEAN(APPLY(square, centred)), NUMBER(attrs->epsilon)));
  tw_tensor *normal = MUL(centred, inverse);
  GIVE(node->in[2], dy);
  GIVE(gain, MUL(dy, normal));
  if (!tr_wants(op, x)) return;
  if (gain) dy = MUL(dy, gain);
  tw_tensor *along = MEAN(MUL(dy, normal)), *mean = centres ? MEAN(dy) : NULL;
  tw_tensor *across = SUB(dy, MUL(normal, along));
  tr_give(op, x, MUL(mean ? SUB(across, mean) : across, inverse));
}

const tr_gradient_rule tr_reduce_rules[] = {
    {&tw_op_reduce_sum, reduce_rule},
    {&tw_op_reduce_mean, reduce_rule},
    {&tw_op_reduce_prod, reduce_rule},
    {&tw_op_reduce_max, reduce_rule},
    {&tw_op_reduce_min, reduce_rule},
    {&tw_op_cumsum, cumsum_rule},
    {&tw_op_top_k, top_k_rule},
    {&tw_op_softmax, softmax_rule},
    {&tw_op_log_softmax, softmax_rule},
    {&tw_op_layer_norm, norm_rule},
    {&tw_op_rms_norm, norm_rule},
    {&tw_op_instance_norm, norm_rule},
    {0},
};
