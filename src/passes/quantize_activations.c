// At the caller's wish, float data is rounded to 8 bits where it meets weights in blocks.
#include "passes/rewrite.h"

#include "ops/linear/matmul.h"

twite_status tw_quantize_activations(tw_module *module, twite_error *error) {
  for (size_t g = 0; g < module->graph_count; g++) {
    tw_graph *graph = module->graphs[g];
    for (size_t n = 0; n < graph->node_count; n++) {
      tw_node *node = graph->nodes[n];
      if (node->op != &tw_op_matmul || tw_product_scheme(node) != TW_WEIGHTS_ONLY) continue;
      tw_matmul_attrs attrs = *(const tw_matmul_attrs *)node->attrs;
      const tw_tensor *weights = node->in[TW_WEIGHTS];
      if (!attrs.transpose_weights || !tw_product_unit(weights) || weights->type == TWITE_I16)
        continue;
      attrs.product.rows = TW_ROWS_IN_BLOCKS;
      TW_TRY(tw_set_attrs(graph, node, &attrs, error));
    }
  }
  return TWITE_OK;
}
