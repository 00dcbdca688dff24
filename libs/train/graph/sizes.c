#include "train/graph/sizes.h"

#include "ops/verify.h"

static bool has_values(const tw_node *node, uint32_t inputs) {
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i] && tw_input_in(i, inputs) && !node->in[i]->data) return false;
  return true;
}

bool tr_needs_run(const tw_node *node) {
  return tw_has(node, TW_OP_SIZES_ITSELF) || !has_values(node, node->op->shape_inputs);
}

twite_status tr_size_node(const tw_node *node, tw_heap *heap, twite_error *error) {
  enum { FEW = 1 << 14 };
  TW_TRY(tw_node_resize(node, error));
  const bool measures = tw_has(node, TW_OP_READS_SHAPES);
  if (tw_has(node, TW_OP_EFFECTS) || !(measures || has_values(node, TW_ALL_INPUTS)))
    return TWITE_OK;
  for (size_t i = 0; i < node->out_count; i++)
    if (tw_elements(node->out[i]) > FEW) return TWITE_OK;
  for (size_t i = 0; i < node->in_count && !measures; i++)
    if (node->in[i]) TW_TRY(tw_tensor_settle(node->in[i], heap, error));
  return tw_node_evaluate(node, heap, error);
}

void tr_forget_hints(const tw_graph *graph) {
  for (size_t t = 0; t < graph->tensor_count; t++) {
    tw_tensor *tensor = graph->tensors[t];
    if (tw_is_constant(tensor)) continue;
    tw_buffer_free(&tensor->owned, graph->module->region.heap);
    tensor->data = NULL;
  }
}

void tr_fix_hints(tw_graph *graph) {
  for (size_t t = 0; t < graph->tensor_count; t++) {
    tw_tensor *tensor = graph->tensors[t];
    tensor->free_dims = 0;
    tensor->free_rank = false;
    if (!tensor->data || tw_is_constant(tensor)) continue;
    tensor->timing = TW_CONSTANT;
    tensor->producer->op = NULL;
  }
  tw_graph_link(graph);
}
