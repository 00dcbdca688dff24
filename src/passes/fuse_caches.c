// Attention over a cache, as exporters write it out.
//
// They repeat each head of keys and values for the queries that share it, by Unsqueeze, Expand and
// Reshape; attention can share heads itself. And they join the past and the new tokens by a Concat,
// which as an Append can be done in place.
#include "passes/rewrite.h"

#include "ops/move/concat.h"
#include "ops/move/generate.h"
#include "ops/move/rearrange.h"
#include "ops/move/reshape.h"
#include "ops/sequence/append.h"
#include "ops/sequence/shared_heads.h"

enum { RANK = 4, HEADS = 1, TOKENS = 2 };

static tw_tensor *whole_numbers(tw_sweep *s, const tw_op *op, tw_tensor *of) {
  tw_tensor *result = tw_sweep_need(s, tw_graph_add_tensor(s->graph, of->name, TWITE_I32));
  if (result) result->free_rank = true;
  return tw_sweep_add(s, (tw_node){op, TW_IN(of), TW_OUT(result)});
}

static void skip_repeats(tw_sweep *s, size_t operand) {
  tw_node *attention = s->node;
  const tw_node *reshape = tw_source_of(attention->in[operand], &tw_op_reshape);
  const tw_node *expand = reshape ? tw_source_of(reshape->in[0], &tw_op_broadcast_to) : NULL;
  const tw_node *view = expand ? expand->in[0]->producer : NULL;
  const tw_head_order *orders = ((const tw_attention_attrs *)attention->attrs)->order;
  if (!view || !tw_has(view, TW_OP_VIEW) || tw_known_rank(view->in[0]) != RANK) return;
  const tw_shared_heads_attrs attrs = {tw_head_axis(orders[operand], HEADS),
                                       tw_head_axis(orders[TW_QUERY], HEADS)};
  tw_tensor *const stages[] = {view->in[0], view->out[0], expand->out[0], reshape->out[0]};
  const tw_shape *shapes[TW_LENGTH(stages)];
  for (size_t i = 0; i < TW_LENGTH(stages); i++) shapes[i] = &stages[i]->shape;
  // The recorded shapes only suggest it, so each session checks its own.
  if (!tw_repeats_heads(shapes, attrs.axis) || view->partition || expand->partition ||
      reshape->partition || tw_known_rank(attention->in[TW_QUERY]) != RANK)
    return;
  if (attention->in[TW_QUERY]->shape.dims[attrs.query_axis] != shapes[3]->dims[attrs.axis]) return;
  tw_tensor *in[1 + TW_LENGTH(stages)] = {attention->in[TW_QUERY]};
  for (size_t i = 0; i < TW_LENGTH(stages); i++)
    in[1 + i] = whole_numbers(s, &tw_op_shape, stages[i]);
  tw_tensor *query =
      tw_sweep_add(s, (tw_node){&tw_op_shared_heads, &attrs, .in = in, .in_count = TW_LENGTH(in)});
  if (!query) return;
  tw_set_input(attention, TW_QUERY, query);
  tw_set_input(attention, operand, view->in[0]);
}

static void make_append(tw_sweep *s, const tw_tensor *joined) {
  tw_node *concat = tw_source_of(joined, &tw_op_concat);
  if (!concat || concat->in_count != 2 || concat->partition || concat->in[0]->producer ||
      tw_is_constant(concat->in[0]) || tw_known_rank(joined) != RANK)
    return;
  const tw_concat_attrs *given = concat->attrs;
  if (given->new_axis || (given->axis != TOKENS && given->axis != TOKENS - RANK)) return;
  tw_order order;
  const bool is_turned = tw_order_of(concat->in[1]->producer, &order) &&
                         tw_order_equal(&order, &(tw_order){RANK, {0, 2, 1, 3}}) &&
                         !concat->in[1]->producer->partition;
  const tw_append_attrs attrs = {is_turned ? TW_TOKENS_FIRST : TW_HEADS_FIRST};
  tw_tensor *fresh = is_turned ? concat->in[1]->producer->in[0] : concat->in[1];
  tw_sweep_try(s,
               tw_replace(s->graph, concat,
                          (tw_node){&tw_op_append, &attrs, TW_IN(concat->in[0], fresh)}, s->error));
}

// The layers of a model have one mask, so its last measure is kept as the sweep's context.
static void end_with_mask(tw_sweep *s) {
  tw_tensor *mask = s->node->in[TW_MASK], *length = s->context;
  if (!((const tw_attention_attrs *)s->node->attrs)->may_end_with_mask || !mask ||
      mask->type != TWITE_F32 || s->node->in[TW_LENGTHS])
    return;
  if (!length || length->producer->in[0] != mask)
    length = whole_numbers(s, &tw_op_mask_length, mask);
  tw_set_input(s->node, TW_LENGTHS, s->context = length);
}

static void visit(tw_sweep *s) {
  if (s->node->op != &tw_op_attention || s->node->partition) return;
  for (size_t operand = TW_KEY; operand <= TW_VALUE && !s->status; operand++) {
    skip_repeats(s, operand);
    make_append(s, s->node->in[operand]);
  }
  if (!s->status) end_with_mask(s);
}

twite_status tw_fuse_caches(tw_graph *graph, twite_error *error) {
  return tw_sweep_graph(graph, visit, NULL, error);
}
