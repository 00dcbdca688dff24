// x × logistic(x) on floats becomes one node.
#include "passes/rewrite.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"

twite_status tw_fuse_silu(tw_graph *graph, twite_error *error) {

  for (size_t n = 0; n < graph->node_count; n++) {
    tw_node *mul = graph->nodes[n];
    if (mul->op != &tw_op_mul || mul->out[0]->type != TWITE_F32 || tw_is_clamped(mul)) continue;
    for (size_t side = 0; side < 2 && mul->op == &tw_op_mul; side++) {
      const tw_node *logistic = tw_sole_source(mul->in[side], &tw_op_logistic);
      if (logistic && logistic->in[0] == mul->in[1 - side])
        TW_TRY(tw_replace(graph, mul, (tw_node){&tw_op_silu, TW_IN(logistic->in[0])}, error));
    }
  }
  return TWITE_OK;
}
