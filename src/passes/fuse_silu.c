// x × logistic(x) on floats becomes one node.
#include "passes/passes.h"

#include "ops/binary.h"
#include "ops/unary.h"

twite_status tw_fuse_silu(tw_graph *graph, twite_error *error) {
  (void)error;
  for (size_t n = 0; n < graph->node_count; n++) {
    tw_node *mul = graph->nodes[n];
    if (mul->op != &tw_op_mul || mul->out[0]->type != TWITE_F32 || tw_is_clamped(mul)) continue;
    for (size_t side = 0; side < 2 && mul->op == &tw_op_mul; side++) {
      const tw_node *logistic = tw_sole_source(mul->in[side], &tw_op_logistic);
      if (!logistic || logistic->in[0] != mul->in[1 - side]) continue;
      mul->op = &tw_op_silu;
      mul->in[0] = logistic->in[0];
      mul->in_count = 1;
    }
  }
  return TWITE_OK;
}
