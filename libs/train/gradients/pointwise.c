// The gradients of activations and arithmetic.
#include "train/gradients/rules.h"

#include "ops/elementwise/convert.h"

tw_tensor *tr_slope(tw_builder *op, tr_curve curve, tw_range clamp, tw_tensor *dy, tw_tensor *at) {
  const tr_slope_attrs attrs = {curve, clamp};
  return tw_build_apply(op, TWITE_F32, (tw_node){&tr_op_slope, &attrs, TW_IN(dy, at)});
}

#define ONE NUMBER(1)
#define ZERO NUMBER(0)
#define IS_POSITIVE(x) APPLY(greater, x, ZERO)
#define BY_SLOPE(curve, at) tr_slope(op, curve, TW_NO_CLAMP, dy, at)
#define ALPHA ((const tw_slope_attrs *)node->attrs)->alpha

static tw_tensor *through_fake_quant(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  tw_range range;
  (void)tw_fake_quant_scale(node->attrs, &range);
  range = (tw_range){nextafterf(range.low, -INFINITY), nextafterf(range.high, INFINITY)};
  return tr_slope(op, TR_CLAMP, range, dy, node->in[0]);
}

// X(operator, the gradient of its input x, given its result y)
// clang-format off
#define UNARY(X) \
  X(abs, MUL(dy, APPLY(sign, x))) \
  X(acos, APPLY(neg, MUL(dy, APPLY(rsqrt, SUB(ONE, APPLY(square, x)))))) \
  X(acosh, MUL(dy, APPLY(rsqrt, SUB(APPLY(square, x), ONE)))) \
  X(asin, MUL(dy, APPLY(rsqrt, SUB(ONE, APPLY(square, x))))) \
  X(asinh, MUL(dy, APPLY(rsqrt, ADD(APPLY(square, x), ONE)))) \
  X(atan, DIV(dy, ADD(APPLY(square, x), ONE))) \
  X(atanh, DIV(dy, SUB(ONE, APPLY(square, x)))) \
  X(cast, dy) \
  X(clamp, tr_slope(op, TR_CLAMP, *(const tw_range *)node->attrs, dy, y)) \
  X(cos, APPLY(neg, MUL(dy, APPLY(sin, x)))) \
  X(cosh, MUL(dy, APPLY(sinh, x))) \
  X(elu, SELECT(IS_POSITIVE(x), dy, MUL(dy, ADD(y, NUMBER(ALPHA))))) \
  X(erf, MUL(dy, tr_times(op, APPLY(exp, APPLY(neg, APPLY(square, x))), M_2_SQRTPI))) \
  X(exp, MUL(dy, y)) \
  X(expm1, MUL(dy, APPLY(exp, x))) \
  X(fake_quant, through_fake_quant(op, node, dy)) \
  X(gelu, BY_SLOPE(((const tw_gelu_attrs *)node->attrs)->approximate ? TR_GELU_BY_TANH : TR_GELU, x)) \
  X(hard_swish, BY_SLOPE(TR_HARD_SWISH, x)) \
  X(leaky_relu, SELECT(IS_POSITIVE(ALPHA > 0 ? y : x), dy, tr_times(op, dy, ALPHA))) \
  X(log, DIV(dy, x)) \
  X(log1p, DIV(dy, ADD(x, ONE))) \
  X(logistic, BY_SLOPE(TR_LOGISTIC, y)) \
  X(neg, APPLY(neg, dy)) \
  X(rsqrt, MUL(dy, tr_times(op, MUL(APPLY(square, y), y), -0.5))) \
  X(silu, BY_SLOPE(TR_SILU, x)) \
  X(sin, MUL(dy, APPLY(cos, x))) \
  X(sinh, MUL(dy, APPLY(cosh, x))) \
  X(softplus, MUL(dy, APPLY(logistic, x))) \
  X(sqrt, DIV(tr_times(op, dy, 0.5), y)) \
  X(square, MUL(tr_times(op, dy, 2), x)) \
  X(tan, MUL(dy, ADD(APPLY(square, y), ONE))) \
  X(tanh, BY_SLOPE(TR_TANH, y))

// A tie is shared equally.
#define SHARE_OF(winner) \
  SELECT(APPLY(equal, a, b), tr_times(op, dy, 0.5), SELECT(APPLY(equal, winner, y), dy, ZERO))
#define SQUARES ADD(APPLY(square, a), APPLY(square, b))

// X(operator, the gradients of its inputs a and b)
#define BINARY(X) \
  X(add, dy, dy) \
  X(atan2, DIV(MUL(dy, b), SQUARES), APPLY(neg, DIV(MUL(dy, a), SQUARES))) \
  X(div, DIV(dy, b), APPLY(neg, MUL(DIV(dy, b), DIV(a, b)))) \
  X(floor_mod, dy, APPLY(neg, MUL(dy, APPLY(floor_div, a, b)))) \
  X(maximum, SHARE_OF(a), SHARE_OF(b)) \
  X(minimum, SHARE_OF(a), SHARE_OF(b)) \
  X(mul, MUL(dy, tr_recall(op, b)), MUL(dy, tr_recall(op, a))) \
  X(pow, SELECT(APPLY(equal, b, ZERO), ZERO, MUL(MUL(dy, b), APPLY(pow, a, SUB(b, ONE)))), \
    SELECT(APPLY(equal, a, ZERO), ZERO, MUL(MUL(dy, y), APPLY(log, a)))) \
  X(prelu, SELECT(IS_POSITIVE(a), dy, MUL(dy, b)), MUL(dy, tr_clamp(op, a, -INFINITY, 0))) \
  X(remainder, dy, MUL(dy, APPLY(round, DIV(SUB(y, a), b)))) \
  X(squared_difference, MUL(tr_times(op, dy, 2), SUB(a, b)), MUL(tr_times(op, dy, 2), SUB(b, a))) \
  X(sub, dy, APPLY(neg, dy))
// clang-format on

#define UNARY_RULE(name, gradient)                                                                 \
  static void name##_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {                    \
    tw_tensor *x = node->in[0], *y = node->out[0];                                                 \
    (void)y;                                                                                       \
    GIVE(x, gradient);                                                                             \
  }
UNARY(UNARY_RULE)

#define BINARY_RULE(name, of_a, of_b)                                                              \
  static void name##_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {                    \
    tw_tensor *a = node->in[0], *y = node->out[0];                                                 \
    tw_tensor *b = tw_build_cast(op, node->in[1], TWITE_F32); /* A power may be whole. */          \
    (void)y, (void)b;                                                                              \
    GIVE(node->in[1], of_b);                                                                       \
    GIVE(a, of_a);                                                                                 \
  }
BINARY(BINARY_RULE)

static void select_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  const tw_shape shape = tw_condition_shape(node);
  tw_tensor *condition = tr_reshape(op, node->in[0], &shape);
  GIVE(node->in[1], SELECT(condition, dy, ZERO));
  GIVE(node->in[2], SELECT(condition, ZERO, dy));
}

static void cell_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  tw_tensor *of_memory = tr_gradient_of(op, node->out[1]);
  const tw_shape *shape = &node->out[0]->shape;
  tw_tensor *in[] = {node->in[0], node->in[1], dy ? dy : tr_zeros(op, shape),
                     of_memory ? of_memory : tr_zeros(op, shape)};
  tw_tensor *out[] = {tw_build_result(op, TWITE_F32, 2), tw_build_result(op, TWITE_F32, 2)};
  tw_build_add(
      op, (tw_node){&tr_op_cell_gradient, .in = in, .in_count = 4, .out = out, .out_count = 2});
  for (size_t i = 0; i < 2; i++) GIVE(node->in[i], out[i]);
}

// For functions that are flat between their steps.
static void flat_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  (void)op, (void)node, (void)dy;
}

#define ROW(name, ...) {&tw_op_##name, name##_rule},
const tr_gradient_rule tr_pointwise_rules[] = {
    {&tr_op_cell, cell_rule},  {&tw_op_select, select_rule}, {&tw_op_select_rows, select_rule},
    {&tw_op_ceil, flat_rule},  {&tw_op_floor, flat_rule},    {&tw_op_floor_div, flat_rule},
    {&tw_op_round, flat_rule}, {&tw_op_sign, flat_rule},     UNARY(ROW) BINARY(ROW){0}};
