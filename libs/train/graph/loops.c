// Writes out the turns of each loop whose count follows from constants and shapes, as those of
// Keras's recurrent layers do. Their weights and gradients then need nothing special.
#include "train/graph/loops.h"

#include "train/graph/sizes.h"

#include "ops/control/control.h"
#include "ops/move/reshape.h"
#include "ops/verify.h"

enum { MOST_TURNS = 4096, MOST_NODES = 1 << 16, FEW_ELEMENTS = 64 };

typedef struct unrolling {
  tw_graph *graph;
  tw_region scratch;
  tw_tensor ***copies; // By graph and then tensor: what stands for it in the turn being written.
  // By tensor: its shape for these inputs, and its values if it is a counter; null if unknown.
  tw_tensor **known;
  size_t known_count;
  twite_error *error;
} unrolling;

static twite_status add_node(unrolling *u, const tw_node *node, int depth);

// ---- What is known before a run

static tw_tensor *known_of(const unrolling *u, tw_tensor *tensor) {
  return tw_is_constant(tensor)        ? tensor
         : tensor->id < u->known_count ? u->known[tensor->id]
                                       : NULL;
}

static tw_tensor *blank_like(unrolling *u, const tw_tensor *tensor) {
  tw_tensor *blank = tw_region_copy(&u->scratch, tensor, sizeof *tensor);
  if (blank) blank->free_dims = blank->free_rank = 0;
  return blank;
}

static twite_status remember(unrolling *u, const tw_tensor *tensor, tw_tensor *known) {
  for (; known && u->known_count <= tensor->id; u->known[u->known_count++] = NULL) {
    u->known = tw_region_grow(&u->scratch, (void *)u->known, u->known_count, sizeof(tw_tensor *));
    if (!u->known) return tw_no_memory(u->error);
  }
  if (!known) return tw_no_memory(u->error);
  u->known[tensor->id] = known;
  return TWITE_OK;
}

static bool is_counter(const tw_tensor *tensor) {
  return tw_type_in(tensor->type, TW_INDICES | TW_TYPE(BOOL)) &&
         tw_elements(tensor) <= FEW_ELEMENTS;
}

static void evaluate_counter(unrolling *u, const tw_node *node) {
  tw_heap *heap = u->scratch.heap;
  if (tw_has(node, TW_OP_EFFECTS) || node->out_count != 1 || !is_counter(node->out[0])) return;
  for (size_t i = 0; i < node->in_count && !tw_has(node, TW_OP_READS_SHAPES); i++) {
    tw_tensor *in = node->in[i];
    if (in && (!in->data || !is_counter(in) || tw_tensor_settle(in, heap, NULL))) return;
  }
  tw_tensor *out = node->out[0];
  out->data = tw_node_evaluate(node, heap, NULL)
                  ? NULL
                  : tw_region_copy(&u->scratch, out->data, tw_bytes(out));
  void *values = out->data;
  tw_buffer_free(&out->owned, heap);
  out->data = values;
}

// A node that cannot be sized is no error here: a loop that depends on it stays one.
static twite_status foresee(unrolling *u, const tw_node *original) {
  tw_node node = *original;
  node.in = TW_NEW(&u->scratch, tw_tensor *, node.in_count + node.out_count);
  if (!node.in) return tw_no_memory(u->error);
  node.out = node.in + node.in_count;
  for (size_t i = 0; i < node.in_count; i++)
    if (original->in[i] && !(node.in[i] = known_of(u, original->in[i]))) return TWITE_OK;
  for (size_t i = 0; i < node.out_count; i++)
    if (!(node.out[i] = blank_like(u, original->out[i]))) return tw_no_memory(u->error);
  if (tr_needs_run(&node) || tw_node_resize(&node, NULL)) return TWITE_OK;
  evaluate_counter(u, &node);
  for (size_t i = 0; i < node.out_count; i++) TW_TRY(remember(u, original->out[i], node.out[i]));
  return TWITE_OK;
}

// ---- Writing out

// A constant is copied once, so that all turns share it.
static tw_tensor *copy_of(const unrolling *u, tw_tensor **copies, const tw_tensor *tensor) {
  if (!tensor || copies[tensor->id]) return tensor ? copies[tensor->id] : NULL;
  tw_tensor *copy = copies[tensor->id] = tw_graph_add_like(u->graph, tensor);
  if (!copy) return NULL;
  const uint32_t id = copy->id;
  *copy = *tensor;
  copy->id = id;
  copy->owned = (tw_buffer){0};
  return copy;
}

// Adds a subgraph's nodes, and gives its outputs.
static twite_status call(unrolling *u, const tw_graph *callee, tw_tensor *const *inputs,
                         tw_tensor ***outputs, int depth) {
  tw_tensor ***copies = &u->copies[callee->index];
  if (!*copies) *copies = TW_NEW(&u->scratch, tw_tensor *, callee->tensor_count);
  *outputs = TW_NEW(&u->scratch, tw_tensor *, callee->output_count);
  if (!*copies || !*outputs) return tw_no_memory(u->error);
  for (size_t i = 0; i < callee->input_count; i++) (*copies)[callee->inputs[i]->id] = inputs[i];
  for (size_t n = 0; n < callee->node_count; n++) {
    const tw_node *old = callee->nodes[n];
    tw_node node = *old;
    node.in = TW_NEW(&u->scratch, tw_tensor *, old->in_count + old->out_count);
    if (!node.in) return tw_no_memory(u->error);
    node.out = node.in + old->in_count;
    for (size_t i = 0; i < old->in_count; i++) node.in[i] = copy_of(u, *copies, old->in[i]);
    for (size_t i = 0; i < old->out_count; i++)
      node.out[i] = (*copies)[old->out[i]->id] = tw_graph_add_like(u->graph, old->out[i]);
    if (u->graph->module->region.exhausted) return tw_no_memory(u->error);
    TW_TRY(add_node(u, &node, depth + 1));
  }
  for (size_t i = 0; i < callee->output_count; i++)
    (*outputs)[i] = copy_of(u, *copies, callee->outputs[i]);
  return u->graph->module->region.exhausted ? tw_no_memory(u->error) : TWITE_OK;
}

// `*values` is null if the loop has to stay one.
static twite_status take_turns(unrolling *u, const tw_node *loop, tw_tensor ***values, int depth) {
  *values = loop->in;
  for (size_t turn = 0; turn <= MOST_TURNS && u->graph->module->nodes_added < MOST_NODES; turn++) {
    tw_tensor **goes_on;
    TW_TRY(call(u, tw_callee(loop, 0), *values, &goes_on, depth));
    const tw_tensor *test = known_of(u, goes_on[0]);
    if (!test || !test->data || tw_elements(test) != 1) break;
    if (!tw_int_at(test, 0)) return TWITE_OK;
    TW_TRY(call(u, tw_callee(loop, 1), *values, values, depth));
  }
  *values = NULL;
  return TWITE_OK;
}

static twite_status add_node(unrolling *u, const tw_node *node, int depth) {
  tw_graph *graph = u->graph;
  const size_t start = graph->node_count;
  tw_tensor **values = NULL;
  if (node->op == &tw_op_while && depth < TW_MAX_NESTING)
    TW_TRY(take_turns(u, node, &values, depth));
  if (!values) {
    graph->node_count = start;
    TW_TRY(foresee(u, node));
    return tw_graph_add_node(graph, node, u->error);
  }
  for (size_t i = 0; i < node->out_count; i++)
    TW_TRY(add_node(u, &(tw_node){&tw_op_identity, TW_IN(values[i]), TW_OUT(node->out[i])}, depth));
  return TWITE_OK;
}

// A batch that the file fixes is run in chunks of that size, unless its examples are independent.
static twite_status foresee_inputs(unrolling *u, const tw_shape *shapes) {
  for (size_t i = 0; i < u->graph->input_count; i++) {
    const tw_tensor *input = u->graph->inputs[i];
    tw_tensor *known = blank_like(u, input);
    TW_TRY(remember(u, input, known));
    if (shapes) known->shape = shapes[i];
    if (!input->free_rank && !(input->free_dims & 1)) known->shape.dims[0] = input->shape.dims[0];
  }
  return TWITE_OK;
}

twite_status tr_unroll_loops(tw_graph *graph, const tw_shape *shapes, twite_error *error) {
  if (graph->module->graph_count == 1) return TWITE_OK;
  unrolling u = {graph, {.heap = graph->module->region.heap}, .error = error};
  u.copies = TW_NEW(&u.scratch, tw_tensor **, graph->module->graph_count);
  if (!u.copies) return tw_no_memory(error);
  tw_node *const *nodes = graph->nodes;
  const size_t count = graph->node_count;
  graph->nodes = NULL;
  graph->node_count = 0;
  twite_status status = foresee_inputs(&u, shapes);
  for (size_t n = 0; n < count && !status; n++) status = add_node(&u, nodes[n], 0);
  tw_region_free(&u.scratch);
  tw_graph_link(graph);
  return status;
}

static void mark_called(const tw_graph *graph, bool *is_called) {
  if (is_called[graph->index]) return;
  is_called[graph->index] = true;
  for (size_t n = 0; n < graph->node_count; n++)
    for (size_t i = 0;
         i < 2 && (graph->nodes[n]->op == &tw_op_if || graph->nodes[n]->op == &tw_op_while); i++)
      mark_called(tw_callee(graph->nodes[n], i), is_called);
}

twite_status tr_empty_other_graphs(const tw_graph *graph, twite_error *error) {
  tw_module *module = graph->module;
  bool *is_called = TW_NEW(&module->region, bool, module->graph_count);
  if (!is_called) return tw_no_memory(error);
  mark_called(graph, is_called);
  for (size_t i = 0; i < module->initializer_count; i++)
    mark_called(module->initializers[i], is_called);
  for (size_t g = 0; g < module->graph_count; g++) {
    if (is_called[g]) continue;
    module->graphs[g]->node_count = module->graphs[g]->output_count = 0;
    tw_graph_link(module->graphs[g]);
  }
  return TWITE_OK;
}
