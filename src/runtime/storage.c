// Chooses each tensor's storage class, and above all which values can stay in their variables.
//
// Reading a variable gives a view of it, if nothing writes the variable while that view is needed.
// If the value is then updated or appended to, and assigned back, all that happens in place.
#include "runtime/model.h"

#include "ops/control/control.h"
#include "ops/move/concat.h"
#include "ops/move/move.h"

#define NEVER SIZE_MAX

// Places are indices among the graph's nodes.
typedef struct life {
  size_t last_reader;
  size_t last_view; // The last place at which a view of it, or the caller, needs its bytes.
} life;

typedef struct variable_use {
  size_t next_read, next_write;
  size_t write_after; // The write that follows `next_write`.
} variable_use;

typedef struct analysis {
  const tw_graph *graph;
  life *lives;             // By tensor.
  variable_use *variables; // As seen from the node that is being visited.
  size_t next_unknown;     // The next node that may read or write any variable.
} analysis;

static size_t end_of(const analysis *a, const tw_tensor *tensor) {
  return tw_max(a->lives[tensor->id].last_reader, a->lives[tensor->id].last_view);
}

static bool may_give_views(const tw_node *node) {
  return !tw_has(node, TW_OP_UPDATES) && (tw_has(node, TW_OP_VIEW) || tw_mover_of(node) ||
                                          node->op == &tw_op_split || node->op == &tw_op_while);
}

static void note_reads(const analysis *a, size_t place) {
  const tw_node *node = a->graph->nodes[place];
  size_t views_end = 0;
  for (size_t i = 0; i < node->out_count && may_give_views(node); i++)
    views_end = tw_max(views_end, end_of(a, node->out[i]));
  for (size_t i = 0; i < node->in_count; i++) {
    life *own = node->in[i] ? &a->lives[node->in[i]->id] : NULL;
    if (!own) continue;
    if (own->last_reader == place)
      own->last_view = tw_max(own->last_view, place); // It has two roles here.
    own->last_reader = tw_max(own->last_reader, place);
    own->last_view = tw_max(own->last_view, views_end);
  }
}

// The variable that a node reads or assigns, or NEVER if only a run can tell.
static size_t variable_of(const tw_module *module, const tw_node *node) {
  const tw_tensor *handle = node->in[0];
  if (!tw_is_constant(handle) || tw_elements(handle) != 1) return NEVER;
  return (uint64_t)tw_int_at(handle, 0) < module->variable_count ? (size_t)tw_int_at(handle, 0)
                                                                 : NEVER;
}

// The node that can make its result in the memory of `value`, which nothing else needs by then.
static const tw_node *updater_of(const analysis *a, const tw_tensor *value) {
  const life *own = &a->lives[value->id];
  const tw_node *node = a->graph->nodes[own->last_reader];
  const bool updates = tw_has(node, TW_OP_UPDATES) || node->op == &tw_op_concat;
  return updates && node->in[0] == value && own->last_view < own->last_reader && !node->partition
             ? node
             : NULL;
}

static void keep_in_variable(tw_tensor *tensor, size_t variable) {
  tensor->storage = TW_IN_VARIABLE;
  tensor->slot = (uint32_t)variable;
}

static void visit_read(const analysis *a, tw_tensor *value, size_t variable) {
  variable_use *use = &a->variables[variable];
  const size_t write = use->next_write;
  if (end_of(a, value) >= tw_min(write, a->next_unknown)) return;
  keep_in_variable(value, variable);
  if (write >= tw_min(use->next_read, a->next_unknown) ||
      a->graph->nodes[write]->op != &tw_op_assign_variable)
    return;
  const tw_tensor *assigned = a->graph->nodes[write]->in[1], *updated = value;
  while (updated != assigned && updater_of(a, updated)) updated = updater_of(a, updated)->out[0];
  if (updated != assigned || end_of(a, assigned) >= tw_min(use->write_after, a->next_unknown))
    return;
  for (updated = value; updated != assigned; updated = updater_of(a, updated)->out[0])
    keep_in_variable(updater_of(a, updated)->out[0], variable);
  use->next_write = a->lives[value->id].last_reader;
}

static void find_values_in_variables(analysis *a) {
  const tw_graph *graph = a->graph;
  for (size_t i = 0; i < graph->output_count; i++)
    a->lives[graph->outputs[i]->id].last_view = NEVER;
  for (size_t n = graph->node_count; n-- > 0;) {
    const tw_node *node = graph->nodes[n];
    note_reads(a, n);
    const bool reads = node->op == &tw_op_read_variable;
    if (!reads && node->op != &tw_op_assign_variable) {
      if (tw_has(node, TW_OP_SIZES_ITSELF)) a->next_unknown = n;
      continue;
    }
    const size_t variable = variable_of(graph->module, node);
    if (variable == NEVER) {
      a->next_unknown = n;
    } else if (reads) {
      visit_read(a, node->out[0], variable);
      a->variables[variable].next_read = n;
    } else {
      a->variables[variable].write_after = a->variables[variable].next_write;
      a->variables[variable].next_write = n;
    }
  }
}

twite_status tw_choose_storage(tw_graph *graph, bool in_place, twite_error *error) {
  for (size_t t = 0; t < graph->tensor_count; t++)
    if (tw_is_constant(graph->tensors[t])) graph->tensors[t]->storage = TW_IN_MODEL;
  for (size_t i = 0; i < graph->input_count; i++) graph->inputs[i]->storage = TW_IN_SESSION;
  size_t reads = 0;
  for (size_t n = 0; n < graph->node_count; n++)
    reads += graph->nodes[n]->op == &tw_op_read_variable;
  if (!reads || !in_place) return TWITE_OK;
  const size_t count = graph->module->variable_count;
  tw_region region = {.heap = graph->module->region.heap};
  analysis a = {.graph = graph,
                .lives = TW_NEW(&region, life, graph->tensor_count),
                .variables = TW_NEW(&region, variable_use, count),
                .next_unknown = NEVER};
  const bool has_memory = !region.exhausted;
  for (size_t v = 0; has_memory && v < count; v++)
    a.variables[v] = (variable_use){NEVER, NEVER, NEVER};
  if (has_memory) find_values_in_variables(&a);
  tw_region_free(&region);
  return has_memory ? TWITE_OK : tw_no_memory(error);
}
