// Each operator's gradient, in ordinary operators wherever those are fast enough.
#pragma once

#include "train/graph/tape.h"
#include "train/kernels/operators.h"

// Gives a gradient to each input that wants one. `dy` is that of the first output, from before the
// node's clamp. It is null only if the node has other outputs.
typedef void tr_rule_fn(tw_builder *op, const tw_node *node, tw_tensor *dy);

typedef struct tr_gradient_rule {
  const tw_op *op; // Null ends a list.
  tr_rule_fn *add;
} tr_gradient_rule;

extern const tr_gradient_rule tr_pointwise_rules[], tr_product_rules[], tr_spatial_rules[],
    tr_reduce_rules[], tr_move_rules[];
// For any operator each of whose results is one of its inputs' elements, or zero.
tr_rule_fn tr_selection_rule;

// Adds to a tensor's gradient. What is given may be broadcast from the tensor's shape.
void tr_give(tw_builder *op, const tw_tensor *to, tw_tensor *gradient);
// The same, but the gradient's expression is not even built unless the tensor wants it.
#define GIVE(to, gradient) (tr_wants(op, to) ? tr_give(op, to, gradient) : (void)0)
// A weight's gradient is large, so it is best computed just before it is used. These two put that
// off. This gives a matrix aᵀ × b. For one that many nodes read, all those become one long product.
void tr_owe_product(tw_builder *op, const tw_tensor *to, tw_tensor *a, tw_tensor *b);
// This has `rule` give it later. It may read `dy`, and the node's data.
void tr_owe(tw_builder *op, const tw_tensor *to, tr_rule_fn *rule, const tw_node *node,
            tw_tensor *dy);
// A forward tensor's values. If it is cheap to make from others that must be kept, it is made
// again.
tw_tensor *tr_recall(tw_builder *op, tw_tensor *tensor);
// All that a tensor has been given, or null.
tw_tensor *tr_gradient_of(tw_builder *op, const tw_tensor *tensor);
// Fails the building: this node has no gradient.
void tr_refuse(tw_builder *op, const tw_node *node);

tw_tensor *tr_slope(tw_builder *op, tr_curve curve, tw_range clamp, tw_tensor *dy, tw_tensor *at);
tw_tensor *tr_outer_product(tw_builder *op, tw_tensor *a, tw_tensor *b); // aᵀ × b
// One of the operators with tr_window_attrs.
#define TR_WINDOWS(name, attrs, ...)                                                               \
  tw_build_apply(op, TWITE_F32, (tw_node){&tr_op_##name, attrs, TW_IN(__VA_ARGS__)})
