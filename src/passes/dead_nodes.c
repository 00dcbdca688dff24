#include "passes/passes.h"

twite_status tw_remove_dead_nodes(tw_graph *graph, twite_error *error) {
  (void)error;
  for (size_t n = graph->node_count; n-- > 0;) {
    tw_node *node = graph->nodes[n];
    bool is_needed = tw_has(node, TW_OP_EFFECTS);
    for (size_t i = 0; i < node->out_count; i++) is_needed |= node->out[i]->uses > 0;
    if (is_needed) continue;
    for (size_t i = 0; i < node->in_count; i++)
      if (node->in[i]) node->in[i]->uses--;
    node->op = NULL;
  }
  return TWITE_OK;
}
