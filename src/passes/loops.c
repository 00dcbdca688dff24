// Rewrites of the subgraphs that a single If or While calls, so that a turn costs only what it
// changes.
#include "passes/rewrite.h"

#include "ops/control/control.h"
#include "ops/move/concat.h"
#include "ops/move/gather.h"
#include "ops/move/items.h"
#include "ops/move/reshape.h"

enum { TEST, BODY };

static bool is_call(const tw_node *node) {
  return node->op == &tw_op_if || node->op == &tw_op_while;
}

void tw_count_callers(tw_module *module) {
  for (size_t g = 0; g < module->graph_count; g++) module->graphs[g]->callers = 0;
  for (size_t s = 0; s < module->signature_count; s++) module->signatures[s].graph->callers++;
  for (size_t i = 0; i < module->initializer_count; i++) module->initializers[i]->callers++;
  for (size_t g = 0; g < module->graph_count; g++)
    for (size_t n = 0; n < module->graphs[g]->node_count; n++)
      for (size_t which = 0; which < 2 && is_call(module->graphs[g]->nodes[n]); which++)
        tw_callee(module->graphs[g]->nodes[n], which)->callers++;
}

static void set_output(tw_graph *graph, size_t index, tw_tensor *tensor) {
  graph->outputs[index]->uses--;
  graph->outputs[index] = tensor;
  tensor->uses++;
}

// ---- Constants

// Whether the body gives the value back as it came. Then it is made to do so directly.
static bool is_carried_unchanged(tw_graph *body, size_t index) {
  enum { MOST_IDENTITIES = 8 };
  tw_tensor *result = body->outputs[index];
  for (int i = 0; i < MOST_IDENTITIES && tw_source_of(result, &tw_op_identity); i++)
    result = result->producer->in[0];
  if (result != body->inputs[index]) return false;
  set_output(body, index, result);
  return true;
}

// The subgraph's input becomes the constant, and a new input that nothing reads takes its place.
static twite_status make_constant(tw_graph *graph, size_t index, const tw_tensor *value,
                                  bool is_output_too, twite_error *error) {
  tw_tensor *inner = graph->inputs[index];
  if (inner->uses == (uint32_t)is_output_too) return TWITE_OK;
  tw_tensor *unread = tw_graph_add_like(graph, inner);
  if (!unread) return tw_no_memory(error);
  TW_TRY(tw_share_constant(graph, inner, value, error));
  graph->inputs[index] = unread;
  if (is_output_too) set_output(graph, index, unread);
  return TWITE_OK;
}

static bool suits(const tw_tensor *value, const tw_tensor *inner) {
  return tw_quant_equal(&value->quant, &inner->quant) &&
         (inner->free_rank || inner->shape.rank == value->shape.rank);
}

// Moves the node's input `from`, and all that stands for it, to the place `to`.
static void move_value(tw_node *node, size_t from, size_t to) {
  const size_t skipped = node->op == &tw_op_if;
  node->in[to] = node->in[from];
  for (size_t which = 0; which < 2; which++)
    tw_callee(node, which)->inputs[to - skipped] = tw_callee(node, which)->inputs[from - skipped];
  if (skipped) return;
  node->out[to] = node->out[from];
  tw_callee(node, BODY)->outputs[to] = tw_callee(node, BODY)->outputs[from];
}

// A constant that the node only hands on is dropped from its lists, so that a weight takes no
// memory once it is packed. The first input stays, as a node needs one.
static twite_status pass_constants(tw_node *node, tw_heap *heap, twite_error *error) {
  const bool loops = node->op == &tw_op_while;
  tw_graph *first = tw_callee(node, 0), *second = tw_callee(node, 1);
  size_t kept = 0;
  for (size_t i = 0; i < node->in_count; i++) {
    tw_tensor *value = node->in[i];
    const size_t index = i - !loops;
    const bool stays_same = loops ? is_carried_unchanged(second, i) : i > 0;
    const bool passes = stays_same && tw_is_constant(value) && suits(value, first->inputs[index]) &&
                        suits(value, second->inputs[index]);
    if (passes) TW_TRY(make_constant(first, index, value, false, error));
    if (passes) TW_TRY(make_constant(second, index, value, loops, error));
    if (passes && i > 0 && !(loops && node->out[i]->uses)) {
      if (--value->uses == 0) tw_buffer_free(&value->owned, heap);
    } else if (kept++ != i) {
      move_value(node, i, kept - 1);
    }
  }
  node->in_count = kept;
  first->input_count = second->input_count = kept - !loops;
  if (loops) node->out_count = second->output_count = kept;
  tw_graph_link(first);
  tw_graph_link(second);
  return TWITE_OK;
}

twite_status tw_pass_constants_to_callees(tw_graph *graph, twite_error *error) {
  for (size_t n = 0; n < graph->node_count; n++)
    if (is_call(graph->nodes[n]) && tw_owns_callees(graph->nodes[n]))
      TW_TRY(pass_constants(graph->nodes[n], graph->module->region.heap, error));
  return TWITE_OK;
}

// ---- Values that grow, or change in part

// The piece that a node adds to the end of its first input, or null if it does something else. That
// input has so many `other_readers`, which are done with it by the end of the turn.
static tw_tensor *appended_by(const tw_node *node, uint32_t other_readers) {
  if (node->op != &tw_op_concat || node->in_count != 2 || node->in[0]->uses != other_readers + 1 ||
      node->out[0]->uses != 1)
    return NULL;
  const tw_concat_attrs *attrs = node->attrs;
  return attrs->axis == 0 && !attrs->new_axis && !tw_concat_rescales(node, 0) &&
                 !tw_concat_rescales(node, 1)
             ? node->in[1]
             : NULL;
}

// For each tensor, counts the readers that are done with it before it is updated: they give no view
// of it, and are never moved. The count is left as it is by the node that updates it.
static void count_early_readers(const tw_graph *body, uint32_t *counts, bool *is_updated) {
  for (size_t n = 0; n < body->node_count; n++) {
    const tw_node *node = body->nodes[n];
    if (!node->in_count || !node->in[0] || node->partition) continue;
    const uint32_t id = node->in[0]->id;
    is_updated[id] |= tw_has(node, TW_OP_UPDATES);
    counts[id] += tw_has(node, TW_OP_READS_SHAPES) || node->op == &tw_op_take_item ||
                  node->op == &tw_op_count_items || (node->op == &tw_op_gather && !is_updated[id]);
  }
}

static twite_status choose_carrying(tw_graph *graph, tw_node *node, tw_region *scratch,
                                    twite_error *error) {
  tw_graph *body = tw_callee(node, BODY);
  tw_carrying *ways = TW_NEW(&graph->module->region, tw_carrying, node->in_count);
  uint32_t *early_readers = TW_NEW(scratch, uint32_t, body->tensor_count);
  bool *is_updated = TW_NEW(scratch, bool, body->tensor_count);
  if (!ways || !early_readers || !is_updated) return tw_no_memory(error);
  count_early_readers(body, early_readers, is_updated);
  for (size_t i = 0; i < node->in_count; i++) {
    const tw_tensor *value = body->inputs[i];
    tw_node *last = body->outputs[i]->producer;
    if (!last || !last->op || !last->in_count || last->in[0] != value || last->partition) continue;
    if (tw_has(last, TW_OP_UPDATES) && value->uses == early_readers[value->id] + 1) {
      ways[i] = TW_CARRY_UPDATED;
    } else if (appended_by(last, value->container.kind ? early_readers[value->id] : 0) &&
               !tw_callee(node, TEST)->inputs[i]->uses) {
      ways[i] = TW_CARRY_APPENDED;
      set_output(body, i, last->in[1]);
      last->op = NULL;
    }
  }
  tw_graph_link(body);
  tw_call_attrs attrs = *(const tw_call_attrs *)node->attrs;
  attrs.carrying = ways;
  return tw_set_attrs(graph, node, &attrs, error);
}

twite_status tw_carry_in_place(tw_graph *graph, twite_error *error) {
  tw_region scratch = {.heap = graph->module->region.heap};
  twite_status status = TWITE_OK;
  for (size_t n = 0; n < graph->node_count && !status; n++)
    if (graph->nodes[n]->op == &tw_op_while && tw_owns_callees(graph->nodes[n]))
      status = choose_carrying(graph, graph->nodes[n], &scratch, error);
  tw_region_free(&scratch);
  return status;
}
