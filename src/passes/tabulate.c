// A pointwise node whose 8-bit inputs all follow from one tensor becomes a table on that tensor, so
// a whole chain of them leaves one lookup. The reference kernels fill the table, which makes it
// exact.
#include "passes/rewrite.h"

#include "ops/elementwise/lookup.h"

enum { ENTRIES = 256, MAX_INPUTS = 2 };

// The table that gives `tensor` from its root, or null if it is its own root.
static const tw_node *table_of(const tw_tensor *tensor) {
  return tensor->producer && tensor->producer->op == &tw_op_lookup ? tensor->producer : NULL;
}

static tw_tensor *root_of(tw_tensor *tensor) {
  return table_of(tensor) ? table_of(tensor)->in[0] : tensor;
}

// Null unless every input is a single constant or a function of the same tensor.
static tw_tensor *common_root(const tw_node *node) {
  if (!tw_has(node, TW_OP_POINTWISE) || node->op->scratch || node->in_count > MAX_INPUTS ||
      !tw_type_in(node->out[0]->type, TW_BYTES) || node->out[0]->quant.count > 1)
    return NULL;
  tw_tensor *root = NULL;
  int constant_rank = 0;
  for (size_t i = 0; i < node->in_count; i++) {
    tw_tensor *in = node->in[i];
    if (!in || !tw_type_in(in->type, TW_BYTES) || in->quant.count > 1) return NULL;
    if (tw_is_constant(in) ? tw_elements(in) != 1 : root && root != root_of(in)) return NULL;
    if (tw_is_constant(in))
      constant_rank = in->shape.rank;
    else
      root = root_of(in);
  }
  // A constant of a higher rank would add axes. Resizing changes no rank that the file records.
  return root && constant_rank <= root->shape.rank ? root : NULL;
}

static bool fill_table(const tw_node *node, uint8_t table[ENTRIES]) {
  uint8_t every_byte[ENTRIES];
  for (size_t i = 0; i < ENTRIES; i++) every_byte[i] = (uint8_t)i;
  tw_tensor tensors[MAX_INPUTS + 1], *list[MAX_INPUTS + 1];
  for (size_t i = 0; i <= node->in_count; i++) {
    const bool is_output = i == node->in_count;
    const tw_tensor *real = is_output ? node->out[0] : node->in[i];
    tensors[i] = *real;
    list[i] = &tensors[i];
    tensors[i].shape = tw_is_constant(real) ? (tw_shape){0} : (tw_shape){1, {ENTRIES}};
    if (tw_is_constant(real)) continue;
    tensors[i].data = is_output ? table : table_of(real) ? table_of(real)->in[1]->data : every_byte;
  }
  tw_node trial = *node;
  trial.in = list;
  trial.out = list + node->in_count;
  return node->op->reference(&trial, NULL) == TWITE_OK; // A division may fail for some byte.
}

twite_status tw_tabulate_bytes(tw_graph *graph, twite_error *error) {
  for (size_t n = 0; n < graph->node_count; n++) {
    tw_node *node = graph->nodes[n];
    tw_tensor *root = node->partition ? NULL : common_root(node);
    uint8_t table[ENTRIES];
    if (!root || !fill_table(node, table)) continue;
    tw_tensor *constant =
        tw_graph_add_constant(graph, node->out[0]->type, &(tw_shape){1, {ENTRIES}}, table);
    if (!constant) return tw_no_memory(error);
    node->clamp = TW_NO_CLAMP;
    TW_TRY(tw_replace(graph, node, (tw_node){&tw_op_lookup, TW_IN(root, constant)}, error));
  }
  return TWITE_OK;
}
