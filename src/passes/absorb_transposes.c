// Matrix products and attention read their operands in several orders, and so take the place of the
// transposes round them.
#include "passes/rewrite.h"

#include "ops/linear/matmul.h"
#include "ops/sequence/attention.h"

static bool swaps_last_axes(const tw_tensor *tensor) {
  tw_order order;
  if (!tw_order_of(tensor->producer, &order) || order.rank < 2) return false;
  for (int axis = 0; axis < order.rank - 2; axis++)
    if (order.axes[axis] != axis) return false;
  return order.axes[order.rank - 1] == order.rank - 2;
}

static twite_status into_matmul(tw_graph *graph, tw_node *node, twite_error *error) {
  tw_matmul_attrs attrs = *(const tw_matmul_attrs *)node->attrs;
  if (node->in[TW_DATA]->type != TWITE_F32 || node->in[TW_WEIGHTS]->type != TWITE_F32)
    return TWITE_OK;
  for (size_t i = attrs.rows == TW_MATMUL_BATCHED ? TW_DATA : TW_WEIGHTS; i <= TW_WEIGHTS; i++) {
    if (!swaps_last_axes(node->in[i])) continue;
    bool *flag = i == TW_DATA ? &attrs.transpose_data : &attrs.transpose_weights;
    // Reading the data transposed costs a copy, which the other readers' transpose would repeat.
    if (i == TW_DATA && !*flag && node->in[i]->uses > 1) continue;
    *flag = !*flag;
    tw_set_input(node, i, node->in[i]->producer->in[0]);
    TW_TRY(tw_set_attrs(graph, node, &attrs, error));
    TW_TRY(tw_at_node(node, node->op->check(node, error), error));
  }
  return TWITE_OK;
}

// The order that an operand has before `transpose`, given that which it has after, if there is one.
static bool order_before(const tw_node *transpose, bool is_key, tw_head_order *order) {
  tw_order moved;
  if (!tw_order_of(transpose, &moved) || moved.rank != 4) return false;
  tw_order stored = {4};
  for (int role = 0; role < 4; role++) stored.axes[role] = moved.axes[tw_head_axis(*order, role)];
  for (tw_head_order o = TW_HEADS_FIRST; o <= (is_key ? TW_TOKENS_LAST : TW_TOKENS_FIRST); o++) {
    int role = 0;
    while (role < 4 && stored.axes[role] == tw_head_axis(o, role)) role++;
    if (role < 4) continue;
    *order = o;
    return true;
  }
  return false;
}

static twite_status into_attention(tw_graph *graph, tw_node *node, twite_error *error) {
  tw_attention_attrs attrs = *(const tw_attention_attrs *)node->attrs;
  for (size_t i = 0; i < TW_MASK; i++)
    for (int step = 0; step < 2; step++)
      if (order_before(node->in[i]->producer, i == TW_KEY, &attrs.order[i]))
        tw_set_input(node, i, node->in[i]->producer->in[0]);
  return tw_set_attrs(graph, node, &attrs, error);
}

static twite_status after_attention(tw_graph *graph, tw_node *transpose, twite_error *error) {
  tw_node *node = tw_sole_source(transpose->in[0], &tw_op_attention);
  if (!node || node->out[0] != transpose->in[0]) return TWITE_OK;
  tw_attention_attrs attrs = *(const tw_attention_attrs *)node->attrs;
  // Between the output's two orders, a transpose is its own inverse.
  if (!order_before(transpose, false, &attrs.out_order)) return TWITE_OK;
  tw_absorb(node, transpose);
  return tw_set_attrs(graph, node, &attrs, error);
}

twite_status tw_absorb_transposes(tw_graph *graph, twite_error *error) {
  for (size_t n = 0; n < graph->node_count; n++) {
    tw_node *node = graph->nodes[n];
    tw_order order;
    if (node->op == &tw_op_matmul) TW_TRY(into_matmul(graph, node, error));
    if (node->op == &tw_op_attention) TW_TRY(into_attention(graph, node, error));
    if (tw_order_of(node, &order)) TW_TRY(after_attention(graph, node, error));
  }
  return TWITE_OK;
}
