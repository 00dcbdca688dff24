// Unique's shape rule has to count the distinct values with no memory to do it in, which is
// quadratic. So it becomes a Distinct, whose shapes are its input's, and a Slice.
#include "passes/rewrite.h"

#include "ops/move/generate.h"
#include "ops/move/slice.h"

static void visit(tw_sweep *sweep) {
  tw_node *node = sweep->node;
  if (node->op != &tw_op_unique || node->partition) return;
  tw_graph *graph = sweep->graph;
  tw_tensor *padded = tw_graph_add_like(graph, node->in[0]);
  tw_tensor *count =
      tw_sweep_need(sweep, tw_graph_add_tensor(graph, node->out[0]->name, TWITE_I64));
  tw_tensor *zero = tw_sweep_ints(sweep, (int[]){0}, 1);
  if (!count || !zero) return;
  count->shape = (tw_shape){1, {1}};
  const tw_node distinct = {.op = &tw_op_distinct,
                            TW_IN(node->in[0]),
                            TW_OUT(padded, node->out[1], count),
                            .origin = node->origin};
  if (!tw_sweep_try(sweep, tw_graph_add_node(graph, &distinct, sweep->error))) return;
  node->out_count = 1;
  tw_sweep_try(sweep, tw_replace(graph, node, (tw_node){&tw_op_slice, TW_IN(padded, zero, count)},
                                 sweep->error));
}

twite_status tw_split_unique(tw_graph *graph, twite_error *error) {
  return tw_sweep_graph(graph, visit, NULL, error);
}
