#include "train/graph/sizes.h"

#include "ops/control/control.h"
#include "ops/move/reshape.h"
#include "ops/sequence/recurrent.h"
#include "passes/rewrite.h"

static bool is_zeros(const tw_tensor *tensor) {
  if (!tensor || !tw_is_constant(tensor) || tensor->type != TWITE_F32) return false;
  for (size_t i = 0, count = tw_elements(tensor); i < count; i++)
    if (tw_float_at(tensor, i) != 0) return false;
  return true;
}

// A state that is left out is zeros, for a batch of any size.
static void drop_zero_states(tw_node *node) {
  if (!node->op || node->op->shape != tw_op_lstm.shape || node->op == &tw_op_svdf) return;
  for (size_t slot = TW_CELL_STATE; slot < node->out_count; slot++)
    if (is_zeros(node->in[slot]) && (node->in[slot]->shape.rank == 2 || !node->out[slot]->uses))
      tw_set_input(node, slot, NULL);
}

// `values` has what each variable holds so far, or null for its zeros.
static twite_status resolve(tw_graph *graph, tw_node *node, tw_tensor **values,
                            twite_error *error) {
  const size_t index = (size_t)tw_int_at(node->in[0], 0);
  if (node->op == &tw_op_assign_variable) {
    values[index] = node->in[1];
    node->op = NULL;
    return TWITE_OK;
  }
  tw_tensor *value = node->out[0];
  if (values[index])
    return tw_replace(graph, node, (tw_node){&tw_op_identity, TW_IN(values[index])}, error);
  value->shape = graph->module->variables[index].like.shape;
  TW_TRY(tw_tensor_own(value, graph->module->region.heap, error));
  tw_fill_zeros(value);
  value->timing = TW_CONSTANT;
  node->op = NULL;
  return TWITE_OK;
}

static bool uses_variable(const tw_node *node) {
  return node->op == &tw_op_read_variable || node->op == &tw_op_assign_variable;
}

// Whether each variable starts as zeros, and only this graph uses it, by a constant number.
static bool has_plain_variables(const tw_graph *graph) {
  const tw_module *module = graph->module;
  for (size_t g = 0; g < module->graph_count; g++)
    for (size_t n = 0; n < module->graphs[g]->node_count; n++) {
      const tw_node *node = module->graphs[g]->nodes[n];
      if (!uses_variable(node)) continue;
      const tw_tensor *handle = node->in[0];
      if (module->graphs[g] != graph || !tw_is_constant(handle) || tw_elements(handle) != 1 ||
          (uint64_t)tw_int_at(handle, 0) >= module->variable_count)
        return false;
      const tw_variable *variable = &module->variables[tw_int_at(handle, 0)];
      if (!variable->starts_as_zero || variable->needs_seed) return false;
    }
  return true;
}

twite_status tr_drop_state(tw_graph *graph, twite_error *error) {
  tw_module *module = graph->module;
  tw_tensor **values = TW_NEW(&module->region, tw_tensor *, module->variable_count);
  if (!values) return tw_no_memory(error);
  if (has_plain_variables(graph)) {
    for (size_t n = 0; n < graph->node_count; n++)
      if (uses_variable(graph->nodes[n])) TW_TRY(resolve(graph, graph->nodes[n], values, error));
    module->variable_count = 0;
    tw_graph_link(graph);
  }
  for (size_t n = 0; n < graph->node_count; n++) drop_zero_states(graph->nodes[n]);
  TW_TRY(tw_remove_dead_nodes(graph, error));
  tw_graph_link(graph);
  return TWITE_OK;
}
