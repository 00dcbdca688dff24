#include "formats/onnx/control.h"

#include "formats/containers.h"

#include "ops/control/control.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/move/gather.h"

typedef struct list {
  tw_tensor **items;
  size_t count;
} list;

static tw_tensor *no_memory(tw_builder *op) {
  return tw_build_fail(op, TWITE_NO_MEMORY, "out of memory");
}

static tw_tensor *push(tw_builder *op, list *to, tw_tensor *item) {
  tw_tensor **items =
      tw_region_grow(&op->graph->module->region, to->items, to->count, sizeof(tw_tensor *));
  if (!items || !item) return no_memory(op);
  to->items = items;
  return items[to->count++] = item;
}

static void set_ends(tw_graph *graph, list inputs, list outputs) {
  graph->inputs = inputs.items;
  graph->input_count = inputs.count;
  graph->outputs = outputs.items;
  graph->output_count = outputs.count;
}

tw_onnx_value *tw_onnx_call(tw_builder *op, tw_onnx_scope *scope, const tw_onnx_value *inputs,
                            size_t count, size_t results) {
  tw_onnx_value *outputs = NULL;
  const size_t given = tw_pb_count(scope->message, TW_ONNX_OUTPUTS);
  if (given != results)
    tw_build_fail(op, TWITE_INVALID, "its subgraph has %zu outputs, not %zu", given, results);
  if (!op->status) op->status = tw_onnx_read_subgraph(scope, inputs, count, &outputs);
  if (scope->reader->work.refused) op->node->is_moot = true;
  return op->status || op->node->is_moot ? NULL : outputs;
}

// Keeps of `known` only what is also true of `other`. Gives whether that changed it.
static bool widen(tw_builder *op, tw_tensor *known, const tw_tensor *other) {
  const bool holds_more = tw_widen_container(op, &known->container, other->container);
  if (known->free_rank) return holds_more;
  known->free_rank = other->free_rank || known->shape.rank != other->shape.rank;
  const uint8_t was_free = known->free_dims;
  if (other->free_dims || !tw_shape_equal(&known->shape, &other->shape)) tw_build_loosen(known);
  return holds_more || known->free_rank || known->free_dims != was_free;
}

// A node whose outputs are already described.
static void add_call(tw_builder *op, const tw_op *call, const tw_graph *first,
                     const tw_graph *second, list in, list out) {
  if (op->status) return;
  const tw_node node = {.op = call,
                        .attrs = &(tw_call_attrs){.graphs = {first, second}},
                        .in = in.items,
                        .out = out.items,
                        .in_count = in.count,
                        .out_count = out.count,
                        .origin = op->node->label.kind};
  tw_build_try(op, tw_graph_add_node(op->graph, &node, op->error));
}

static tw_tensor *result_like(tw_builder *op, const tw_tensor *like) {
  tw_tensor *result = tw_graph_add_like(op->graph, like);
  if (result) result->name = op->node->label.name;
  return result;
}

void tw_onnx_add_branches(tw_builder *op, tw_tensor *condition, const tw_onnx_scope branches[2],
                          tw_onnx_value *const results[2]) {
  list in = {0}, out = {0}, inputs[2] = {0}, outputs[2] = {0};
  push(op, &in, condition);
  for (size_t b = 0; b < 2; b++) {
    for (size_t i = 0; i < branches[b].capture_count; i++) {
      const tw_onnx_capture capture = branches[b].captures[i];
      push(op, &in, capture.outer);
      push(op, &inputs[b], capture.inner);
      push(op, &inputs[!b], tw_graph_add_like(branches[!b].graph, capture.outer));
    }
    for (size_t i = 0; i < op->out_count; i++) push(op, &outputs[b], results[b][i].tensor);
  }
  for (size_t b = 0; b < 2; b++) set_ends(branches[b].graph, inputs[b], outputs[b]);
  for (size_t i = 0; i < op->out_count; i++) {
    results[0][i].tensor = push(op, &out, result_like(op, results[0][i].tensor));
    widen(op, results[0][i].tensor, results[1][i].tensor);
  }
  add_call(op, &tw_op_if, branches[0].graph, branches[1].graph, in, out);
}

// ---- Loops

// A loop's values are these, then the carried ones, then two for each stacked output (all its
// elements so far, and the shape of one step's), then the captured ones.
enum { TURN = TW_ONNX_TURN, GOES_ON = TW_ONNX_GOES_ON, CARRIED = TW_ONNX_CARRIED };

// A loop's body as it is being built.
typedef struct body {
  tw_onnx_scope scope;
  tw_builder op;
  list inputs;
  tw_onnx_value *next;
} body;

// Starts by assuming that each value keeps its first shape. Where the body shows otherwise, it is
// read again with less assumed.
static bool read_body(tw_builder *op, const tw_onnx_loop *l, list starts, body *b) {
  tw_onnx_reader *reader = op->scope->reader;
  const bool was_rereading = reader->is_rereading;
  tw_onnx_value *now = tw_build_allocate(op, starts.count, sizeof *now);
  list assumed = starts;
  for (bool again = true; again && !op->status; assumed = b->inputs) {
    tw_graph *graph = tw_module_add_graph(reader->module);
    if (!graph) return !no_memory(op);
    *b = (body){tw_onnx_inner_scope(op, op->scope->message, graph), *op};
    b->op.scope = &b->scope;
    b->op.graph = graph;
    for (size_t i = 0; i < starts.count; i++) {
      now[i].tensor = push(&b->op, &b->inputs, tw_graph_add_like(graph, assumed.items[i]));
      now[i].file_type = i < CARRIED ? now[i].tensor->type : l->starts[i - CARRIED].file_type;
    }
    b->next = b->op.status ? NULL : l->turn(&b->op, l, now);
    if (!tw_build_try(op, b->op.status) || !b->next) break;
    again = false;
    for (size_t i = 0; i < l->carried; i++)
      again |= widen(op, now[CARRIED + i].tensor, b->next[1 + i].tensor);
    if (again) graph->node_count = 0;
    reader->is_rereading = true;
  }
  reader->is_rereading = was_rereading;
  return !op->status && b->next;
}

static tw_tensor *add_varying(body *b, const tw_tensor *start) {
  tw_tensor *input = push(&b->op, &b->inputs, tw_graph_add_like(b->op.graph, start));
  tw_build_loosen(input);
  return input;
}

// If there is no turn, the stack's shape is as near as can be known.
static void add_stack(tw_builder *op, body *b, tw_tensor *step, list *in, list *outputs) {
  if (step->container.kind) tw_build_fail(op, TWITE_INVALID, "only tensors can be stacked");
  tw_tensor *empty = push(op, in, tw_build_constant(op, step->type, &(tw_shape){1, {0}}, NULL));
  tw_tensor *shape = push(op, in, tw_build_vector(op, step->shape.dims, (size_t)step->shape.rank));
  tw_tensor *elements = tw_build_reshape(&b->op, step, TW_INTS(&b->op, -1));
  push(op, outputs, TW_JOIN(&b->op, 0, add_varying(b, empty), elements));
  tw_tensor *held = add_varying(b, shape);
  if (!step->free_rank) held->free_dims = 0;
  push(op, outputs, tw_build_shape(&b->op, step));
}

tw_tensor *tw_onnx_captured(tw_builder *op, tw_tensor *outer) {
  tw_tensor *inner = outer;
  if (!op->status) tw_build_try(op, tw_onnx_capture_tensor(op->scope, outer, &inner));
  return inner;
}

// The graph that tells whether to go on, which the body has worked out.
static tw_graph *add_test(tw_builder *op, list values) {
  tw_graph *graph = tw_module_add_graph(op->graph->module);
  if (!graph) no_memory(op);
  list inputs = {0}, outputs = {0};
  for (size_t i = 0; i < values.count && !op->status; i++)
    push(op, &inputs, tw_graph_add_like(graph, values.items[i]));
  if (!graph || op->status || inputs.count <= GOES_ON) return NULL;
  push(op, &outputs, inputs.items[GOES_ON]);
  set_ends(graph, inputs, outputs);
  return graph;
}

static tw_tensor *goes_on(tw_builder *op, tw_tensor *turn, tw_tensor *limit, tw_tensor *condition) {
  tw_tensor *wanted =
      condition ? tw_build_as_scalar(op, condition) : tw_build_scalar(op, TWITE_BOOL, 1);
  return limit ? TW_DO(op, and, wanted, TW_DO(op, less, turn, tw_build_as_scalar(op, limit)))
               : wanted;
}

tw_onnx_value *tw_onnx_add_loop(tw_builder *op, const tw_onnx_loop *l) {
  list in = {0}, out = {0}, outputs = {0};
  tw_tensor *zero = push(op, &in, tw_build_scalar(op, TWITE_I64, 0));
  push(op, &in, goes_on(op, zero, l->limit, l->condition));
  for (size_t i = 0; i < l->carried; i++) push(op, &in, l->starts[i].tensor);
  body b = {0};
  if (!read_body(op, l, in, &b) || !b.inputs.items) return NULL;
  tw_onnx_value *results = b.next + 1;
  tw_tensor *turn = push(op, &outputs, tw_build_by(&b.op, &tw_op_add, b.inputs.items[TURN], 1));
  tw_tensor *limit = l->limit ? tw_onnx_captured(&b.op, l->limit) : NULL;
  push(op, &outputs, goes_on(&b.op, turn, limit, b.next[0].tensor));
  for (size_t i = 0; i < l->carried; i++) push(op, &outputs, results[i].tensor);
  for (size_t i = 0; i < l->stacked; i++)
    add_stack(op, &b, results[l->carried + i].tensor, &in, &outputs);
  for (size_t i = 0; i < b.scope.capture_count; i++) {
    push(op, &in, b.scope.captures[i].outer);
    push(op, &outputs, push(op, &b.inputs, b.scope.captures[i].inner));
  }
  if (!tw_build_try(op, b.op.status)) return NULL;
  set_ends(b.op.graph, b.inputs, outputs);
  for (size_t i = 0; i < in.count; i++) push(op, &out, result_like(op, b.inputs.items[i]));
  add_call(op, &tw_op_while, add_test(op, b.inputs), b.op.graph, in, out);
  if (op->status || !out.items) return NULL;
  for (size_t i = 0; i < l->carried; i++) results[i].tensor = out.items[CARRIED + i];
  for (size_t i = 0; i < l->stacked; i++) {
    tw_tensor **stack = out.items + CARRIED + l->carried + 2 * i;
    tw_tensor *shape = TW_JOIN(op, 0, tw_build_unsqueeze(op, out.items[TURN], 0), stack[1]);
    results[l->carried + i].tensor = tw_build_reshape_exactly(op, stack[0], shape);
  }
  return results;
}

tw_onnx_value tw_onnx_step_of(tw_builder *op, tw_onnx_value sequence, tw_tensor *index,
                              int32_t axis) {
  sequence.tensor = TW_DO_WITH(op, gather, (&(tw_gather_attrs){axis, .wraps = true}),
                               tw_onnx_captured(op, sequence.tensor), index);
  return sequence;
}
