// Keeps only the last row of an output, which is the last index of its second-to-last axis. The
// slice goes above all the nodes that compute each row from that row alone, and that nothing else
// needs.
#include "passes/rewrite.h"

#include "base/arith.h"
#include "ops/control/control.h"
#include "ops/linear/matmul.h"
#include "ops/move/slice.h"
#include "ops/reduce/norm.h"

#include <string.h>

typedef struct note {
  uint32_t last_row_uses; // Those of the tensor's uses that need no other row.
  bool is_cut;            // Its node now makes only that row.
  tw_tensor *row;         // Otherwise the slice, once there is one.
} note;

typedef struct cutting {
  tw_region region;
  bool **wanted; // For each graph, null or a flag for each of its outputs.
  note *notes;   // For each tensor of the current graph.
  bool hoists;
} cutting;

static bool want(cutting *c, const tw_graph *graph, size_t output) {
  if (!c->wanted[graph->index])
    c->wanted[graph->index] = TW_NEW(&c->region, bool, graph->output_count);
  if (c->wanted[graph->index]) c->wanted[graph->index][output] = true;
  return c->wanted[graph->index];
}

// Operands broadcast, so one with a single row is its own last row.
static bool has_rows(const tw_node *node, size_t input) {
  return tw_known_rank(node->in[input]) >= 2 && (node->op != &tw_op_matmul || input == TW_DATA);
}

static bool works_by_rows(const tw_node *node) {
  const int rank = tw_known_rank(node->out[0]);
  if (node->out_count != 1 || rank < 2 || node->out[0]->quant.count > 1) return false;
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i] &&
        (tw_known_rank(node->in[i]) < 0 || (has_rows(node, i) && node->in[i]->quant.count > 1)))
      return false;
  if (node->op == &tw_op_layer_norm || node->op == &tw_op_rms_norm) {
    const int axis = ((const tw_norm_attrs *)node->attrs)->axis;
    return axis == -1 || axis == rank - 1;
  }
  if (node->op != &tw_op_matmul) return tw_has(node, TW_OP_POINTWISE);
  const tw_matmul_attrs *attrs = node->attrs;
  return attrs->rows == TW_MATMUL_BATCHED && !attrs->transpose_data &&
         attrs->product.rows != TW_ROWS_TOGETHER && has_rows(node, TW_DATA) &&
         tw_known_rank(node->in[TW_WEIGHTS]) >= 2;
}

static bool can_cut(const cutting *c, const tw_tensor *tensor) {
  return tensor->uses && tensor->uses == c->notes[tensor->id].last_row_uses;
}

// Graphs are taken in order, so only a later one can still be cut.
static bool has_own_branches(const tw_graph *graph, const tw_node *node) {
  return node->op == &tw_op_if && tw_owns_callees(node) &&
         tw_callee(node, 0)->index > graph->index && tw_callee(node, 1)->index > graph->index;
}

static bool find_cuts(cutting *c, const tw_graph *graph) {
  for (size_t n = graph->node_count; n-- > 0;) {
    const tw_node *node = graph->nodes[n];
    for (size_t i = 0; has_own_branches(graph, node) && i < node->out_count; i++) {
      if (!can_cut(c, node->out[i])) continue;
      if (!want(c, tw_callee(node, 0), i) || !want(c, tw_callee(node, 1), i)) return false;
      c->notes[node->out[i]->id].is_cut = true;
    }
    if (!node->out_count || !can_cut(c, node->out[0]) || !works_by_rows(node)) continue;
    c->notes[node->out[0]->id].is_cut = true;
    for (size_t i = 0; i < node->in_count; i++)
      if (has_rows(node, i)) c->notes[node->in[i]->id].last_row_uses++;
  }
  return true;
}

static void shorten(tw_tensor *tensor) {
  tw_shape *shape = &tensor->shape;
  if (shape->rank >= 2 && shape->dims[shape->rank - 2] > 1) shape->dims[shape->rank - 2] = 1;
}

static tw_tensor *last_row(tw_sweep *sweep, tw_tensor *tensor) {
  note *its = &((cutting *)sweep->context)->notes[tensor->id];
  if (its->is_cut) return tensor;
  if (its->row) return its->row;
  tw_tensor *start = tw_sweep_ints(sweep, (int[]){-1}, 1);
  tw_tensor *axis = tw_sweep_ints(sweep, (int[]){-2}, 1);
  if (sweep->status) return tensor;
  its->row = tw_sweep_add(sweep, (tw_node){&tw_op_slice, &(tw_slice_attrs){.open_ends = 1},
                                           TW_IN(tensor, start, start, NULL, axis)});
  if (!its->row) return tensor;
  shorten(its->row);
  return its->row;
}

static void visit(tw_sweep *sweep) {
  const cutting *c = sweep->context;
  tw_node *node = sweep->node;
  for (size_t out = 0; out < node->out_count; out++) {
    if (!c->notes[node->out[out]->id].is_cut) continue;
    shorten(node->out[out]);
    for (size_t i = 0; node->op != &tw_op_if && i < node->in_count; i++)
      if (has_rows(node, i)) tw_set_input(node, i, last_row(sweep, node->in[i]));
  }
}

static twite_status cut_graph(cutting *c, tw_graph *graph, twite_error *error) {
  const bool *wanted = c->wanted[graph->index];
  c->notes = TW_NEW(&c->region, note, graph->tensor_count);
  if (!c->notes) return tw_no_memory(error);
  for (size_t i = 0; i < graph->output_count; i++)
    c->notes[graph->outputs[i]->id].last_row_uses += wanted[i];
  if (c->hoists && !find_cuts(c, graph)) return tw_no_memory(error);
  tw_sweep end = {graph, error, tw_sweep_graph(graph, visit, c, error), .context = c};
  for (size_t i = 0; i < graph->output_count && !end.status; i++)
    if (wanted[i]) graph->outputs[i] = last_row(&end, graph->outputs[i]);
  if (!end.status) tw_graph_link(graph);
  return end.status;
}

static twite_status find_outputs(cutting *c, tw_module *module, const char *name,
                                 twite_error *error) {
  bool is_found = false;
  for (size_t s = 0; s < module->signature_count; s++) {
    const tw_signature *signature = &module->signatures[s];
    const tw_graph *graph = signature->graph;
    for (size_t i = 0; i < graph->output_count; i++) {
      const tw_tensor *output = graph->outputs[i];
      const char *shown = signature->output_names[i] ? signature->output_names[i] : output->name;
      if (strcmp(shown, name) != 0) continue;
      if (graph->callers > 1 || output->quant.count > 1)
        return tw_fail(error, TWITE_UNSUPPORTED,
                       "output \"%.200s\" has several scales, or a graph that is shared", name);
      if (!output->free_rank && output->shape.rank < 2)
        return tw_fail(error, TWITE_INVALID, "output \"%.200s\" has no rows: it is %s", name,
                       tw_shape_text(&output->shape).text);
      if (!want(c, graph, i)) return tw_no_memory(error);
      if (signature->declared_outputs) shorten(&signature->declared_outputs[i]);
      is_found = true;
    }
  }
  return is_found ? TWITE_OK : tw_fail(error, TWITE_INVALID, "no output is named \"%.200s\"", name);
}

twite_status tw_keep_last_row(tw_module *module, const char *name, bool hoists,
                              twite_error *error) {
  cutting c = {.region.heap = module->region.heap, .hoists = hoists};
  c.wanted = TW_NEW(&c.region, bool *, module->graph_count);
  tw_count_callers(module);
  twite_status status = c.wanted ? find_outputs(&c, module, name, error) : tw_no_memory(error);
  for (size_t g = 0; !status && g < module->graph_count; g++)
    if (c.wanted[g]) status = cut_graph(&c, module->graphs[g], error);
  tw_region_free(&c.region);
  return status;
}
