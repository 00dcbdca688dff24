// Attention as two products and a softmax.
#include "train/graph/tape.h"

#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/sequence/attention.h"

// [batch, heads, tokens, size], with a copy of a head for each that it serves.
static tw_tensor *heads_first(tw_builder *op, tw_tensor *x, tw_head_order order, size_t heads) {
  int64_t axes[4];
  for (int role = 0; role < 4; role++) axes[role] = tw_head_axis(order, role);
  x = tr_transpose(op, x, axes);
  const int64_t *d = x->shape.dims, all = (int64_t)heads;
  if (op->status || d[1] == all || d[1] == 1) return x;
  tw_tensor *apart = tr_reshape(op, x, TR_SHAPE(d[0], d[1], 1, d[2], d[3]));
  return tr_reshape(op, tr_broadcast(op, apart, TR_SHAPE(d[0], d[1], all / d[1], d[2], d[3])),
                    TR_SHAPE(d[0], all, d[2], d[3]));
}

// Which keys each query may read, or null for all.
static tw_tensor *visible_keys(tw_builder *op, const tw_node *node, const tw_attention *a) {
  if (!((const tw_attention_attrs *)node->attrs)->causal && !node->in[TW_LENGTHS]) return NULL;
  const size_t batch = node->in[TW_PAST] || node->in[TW_LENGTHS] ? a->batch : 1;
  tw_tensor *visible = tw_build_constant(
      op, TWITE_BOOL, TR_SHAPE((int64_t)batch, 1, (int64_t)a->queries, (int64_t)a->keys), NULL);
  for (size_t row = 0; row < batch * a->queries && !op->status; row++) {
    const tw_keys span = tw_attention_span(node, a, row / a->queries, row % a->queries);
    for (size_t key = span.first; key < span.end; key++)
      ((bool *)visible->data)[row * a->keys + key] = true;
  }
  return visible;
}

static tw_tensor *masked(tw_builder *op, const tw_node *node, tw_tensor *scores) {
  tw_tensor *mask = node->in[TW_MASK], *kept = node->in[TW_KEPT];
  if (!mask) return scores;
  if (mask->type == TWITE_BOOL) return SELECT(mask, scores, NUMBER(-INFINITY));
  return kept ? SELECT(kept, ADD(scores, mask), mask) : ADD(scores, mask);
}

// A query that sees no key has weights of zero, and no gradient.
static tw_tensor *normalised(tw_builder *op, tw_tensor *scores, bool may_be_blind) {
  const tw_softmax_attrs softmax = {.axis = -1, .beta = 1};
  if (!may_be_blind) return TW_DO_WITH(op, softmax, &softmax, scores);
  tw_tensor *is_blind =
      APPLY(equal, tr_reduce(op, &tw_op_reduce_max, scores, 1U << 3), NUMBER(-INFINITY));
  return SELECT(is_blind, NUMBER(0),
                TW_DO_WITH(op, softmax, &softmax, SELECT(is_blind, NUMBER(0), scores)));
}

void tr_lower_attention(tw_builder *op, const tw_node *node, tw_tensor **results) {
  for (size_t i = TW_PAST; i < TW_ATTENTION_INPUTS; i++)
    if (node->in[i] && i != TW_KEPT && (i == TW_SINKS || !tw_is_constant(node->in[i]))) return;
  const tw_attention_attrs *attrs = node->attrs;
  const tw_attention a = tw_attention_of(node);
  tw_tensor *in[TW_MASK], *stages[TW_NORMALISED + 1];
  for (size_t i = 0; i < TW_MASK; i++)
    in[i] = heads_first(op, node->in[i], attrs->order[i], a.heads);
  tw_tensor *scores = stages[TW_SCALED] =
      tr_matmul(op, tr_times(op, in[TW_QUERY], a.scale), false, in[TW_KEY], true);
  if (attrs->soft_cap != 0)
    scores = tr_times(op, APPLY(tanh, tr_times(op, scores, 1 / attrs->soft_cap)), attrs->soft_cap);
  stages[TW_CAPPED] = scores;
  scores = masked(op, node, scores);
  tw_tensor *visible = visible_keys(op, node, &a);
  stages[TW_MASKED] = visible ? SELECT(visible, scores, NUMBER(-INFINITY)) : scores;
  const bool hides_keys = node->in[TW_MASK] || node->in[TW_PAST] || node->in[TW_LENGTHS];
  stages[TW_NORMALISED] =
      normalised(op, stages[TW_MASKED], hides_keys && (!attrs->is_bare || attrs->hides_nan));
  int64_t order[4];
  for (int role = 0; role < 4; role++) order[tw_head_axis(attrs->out_order, role)] = role;
  results[0] =
      tr_transpose(op, tr_matmul(op, stages[TW_NORMALISED], false, in[TW_VALUE], false), order);
  if (node->out_count > 1)
    results[1] = tr_broadcast(op, stages[attrs->shown], &node->out[1]->shape);
}
