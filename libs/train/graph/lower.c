#include "train/graph/tape.h"

#include "train/graph/sizes.h"

#include "ops/move/reshape.h"
#include "ops/reduce/norm.h"
#include "ops/reduce/reduce.h"
#include "ops/sequence/attention.h"
#include "ops/sequence/recurrent.h"
#include "ops/sequence/rotary.h"
#include "ops/spatial/pool.h"

#include <float.h>

static tw_tensor *sum_squares(tw_builder *op, tw_tensor *x, unsigned axes) {
  return tr_reduce(op, &tw_op_reduce_sum, APPLY(square, x), axes);
}

static void lower_l2_norm(tw_builder *op, const tw_node *node, tw_tensor **results) {
  const tw_norm_attrs *attrs = node->attrs;
  tw_tensor *x = node->in[0], *squares = sum_squares(op, x, tr_axes_from(attrs->axis, x));
  const float least = fmaxf(attrs->epsilon * attrs->epsilon, FLT_MIN);
  results[0] = DIV(x, APPLY(sqrt, tr_clamp(op, squares, least, INFINITY)));
}

static void lower_lp_norm(tw_builder *op, const tw_node *node, tw_tensor **results) {
  const tw_lp_norm_attrs *attrs = node->attrs;
  tw_tensor *x = node->in[0];
  const unsigned axis = 1U << tr_axis(attrs->axis, x);
  tw_tensor *sum = attrs->p == 2 ? sum_squares(op, x, axis)
                                 : tr_reduce(op, &tw_op_reduce_sum, APPLY(abs, x), axis);
  sum = SELECT(APPLY(equal, sum, NUMBER(0)), NUMBER(1), sum);
  results[0] = DIV(x, attrs->p == 2 ? APPLY(sqrt, sum) : sum);
}

static void lower_local_norm(tw_builder *op, const tw_node *node, tw_tensor **results) {
  const tw_local_norm_attrs *attrs = node->attrs;
  tw_tensor *x = node->in[0];
  const int64_t depth = x->shape.dims[x->shape.rank - 1];
  tw_tensor *window = tw_build_constant(op, TWITE_F32, TR_SHAPE(depth, depth), NULL);
  for (int64_t from = 0; from < depth && !op->status; from++)
    for (int64_t to = 0; to < depth; to++)
      if (from >= to - attrs->before && from <= to + attrs->after)
        ((float *)window->data)[from * depth + to] = attrs->alpha;
  tw_tensor *size = ADD(tr_matmul(op, APPLY(square, x), false, window, false), NUMBER(attrs->bias));
  results[0] = MUL(x, APPLY(pow, size, NUMBER(-attrs->beta)));
}

static void lower_l2_pool(tw_builder *op, const tw_node *node, tw_tensor **results) {
  tw_tensor *mean = TW_DO_WITH(op, average_pool, node->attrs, APPLY(square, node->in[0]));
  results[0] = APPLY(sqrt, tr_clamp(op, mean, FLT_MIN, INFINITY));
  if (tw_is_clamped(node)) results[0] = tr_clamp(op, results[0], node->clamp.low, node->clamp.high);
}

static void lower_rotary(tw_builder *op, const tw_node *node, tw_tensor **results) {
  tw_tensor *x = node->in[0], *halves[2];
  const int64_t gap = ((const tw_rotary_attrs *)node->attrs)->interleaved
                          ? 1
                          : x->shape.dims[x->shape.rank - 1] / 2;
  tw_tensor *pairs =
      tr_reshape(op, x, TR_SHAPE(gap ? (int64_t)tw_elements(x) / gap / 2 : 0, 2, gap));
  tr_split(op, pairs, 1, false, NULL, halves, 2);
  tw_tensor *across = tr_reshape(op, TW_JOIN(op, 1, APPLY(neg, halves[1]), halves[0]), &x->shape);
  results[0] = ADD(MUL(x, node->in[2]), MUL(across, node->in[1]));
}

static const struct {
  const tw_op *op;
  tr_lowering *lower;
} lowerings[] = {
    {&tw_op_attention, tr_lower_attention}, {&tw_op_gru, tr_lower_recurrent},
    {&tw_op_l2_norm, lower_l2_norm},        {&tw_op_l2_pool, lower_l2_pool},
    {&tw_op_local_norm, lower_local_norm},  {&tw_op_lp_norm, lower_lp_norm},
    {&tw_op_lstm, tr_lower_recurrent},      {&tw_op_rnn, tr_lower_recurrent},
    {&tw_op_rotary, lower_rotary},
};

// A Reshape, which fails a run in which the shapes are not those that the graph was made for.
static void hand_over(tw_builder *op, tw_tensor *result, tw_tensor *out) {
  tw_tensor *shape = tw_build_vector(op, out->shape.dims, (size_t)out->shape.rank);
  const tw_node node = {&tw_op_reshape, TW_IN(result, shape), TW_OUT(out),
                        .origin = op->label->kind};
  if (!op->status) op->status = tw_graph_add_node(op->graph, &node, op->error);
}

static void visit(tw_builder *op, const tw_node *node, bool learns) {
  tw_tensor **results = tw_build_allocate(op, node->out_count + 1, sizeof(tw_tensor *));
  if (!results) return;
  const bool is_wanted =
      learns && node->out_count && tr_wants(op, node->out[0]) && node->out[0]->type == TWITE_F32;
  for (size_t i = 0; is_wanted && i < TW_LENGTH(lowerings); i++)
    if (lowerings[i].op == node->op) lowerings[i].lower(op, node, results);
  if (!results[0]) {
    tw_node same = *node;
    if (tr_needs_run(node)) {
      for (size_t i = 0; i < node->out_count; i++)
        results[i] = tw_graph_add_like(op->graph, node->out[i]);
      same.out = results;
    }
    if (!op->status) op->status = tw_graph_add_node(op->graph, &same, op->error);
  }
  for (size_t i = 0; i < node->out_count && results[0]; i++)
    hand_over(op, results[i], node->out[i]);
}

void tr_lower(tr_tape *tape, bool learns) {
  tw_graph *graph = tape->op.graph;
  if (!tr_mark_path(tape)) return;
  tw_node *const *nodes = graph->nodes;
  const size_t count = graph->node_count;
  graph->nodes = NULL;
  graph->node_count = 0;
  const tw_label label = tape->label;
  for (size_t n = 0; n < count && !tape->op.status; n++) {
    tr_label_as(tape, nodes[n]);
    visit(&tape->op, nodes[n], learns);
  }
  tape->label = label;
  tw_graph_link(graph);
}
