// Transposes sink through the nodes that can work in any order of axes, until they meet and cancel.
//
// Such a node is made to read what its operands were before they were transposed, and a new
// transpose after it gives its old result. Transposes that lose their readers die afterwards.
#include "passes/reorder.h"

#include "ops/move/gather.h"
#include "ops/move/generate.h"
#include "ops/move/rearrange.h"
#include "ops/move/reshape.h"

// How a tensor is read: in its own order, or through a transpose.
enum { PLAIN = 1, TURNED = 2, PLAIN_AT_ONCE = 4 };

typedef struct notes {
  uint8_t *reads; // By id, for the tensors that were there at first.
  size_t count;
} notes;

static unsigned reads_of(const notes *n, const tw_tensor *t) {
  return t->id < n->count ? n->reads[t->id] : 0;
}

// Looks ahead through the nodes that transposes can pass.
static void note_reads(const tw_graph *graph, uint8_t *reads) {
  for (size_t i = 0; i < graph->output_count; i++)
    reads[graph->outputs[i]->id] = PLAIN | PLAIN_AT_ONCE;
  for (size_t n = graph->node_count; n-- > 0;) {
    const tw_node *node = graph->nodes[n];
    if (node->op == &tw_op_shape) continue;
    const size_t operands = tw_reorder_operands(node);
    tw_order order;
    unsigned later = 0;
    for (size_t i = 0; i < node->out_count; i++) later |= reads[node->out[i]->id];
    for (size_t i = 0; i < node->in_count; i++) {
      const unsigned own = tw_order_of(node, &order) ? TURNED : PLAIN | PLAIN_AT_ONCE;
      if (node->in[i]) reads[node->in[i]->id] |= i < operands ? later & (PLAIN | TURNED) : own;
    }
  }
}

static tw_order inverse_of(const tw_order *order) {
  tw_order inverse = {order->rank};
  for (int axis = 0; axis < order->rank; axis++) inverse.axes[order->axes[axis]] = axis;
  return inverse;
}

static bool is_identity(const tw_order *order) {
  int axis = 0;
  while (axis < order->rank && order->axes[axis] == axis) axis++;
  return axis == order->rank;
}

static tw_tensor *add_turned_like(tw_sweep *s, const tw_tensor *like, const tw_order *order) {
  tw_tensor *tensor = tw_sweep_need(s, tw_graph_add_like(s->graph, like));
  if (!tensor) return NULL;
  const bool is_hinted = like->shape.rank == order->rank;
  tensor->shape.rank = order->rank;
  tensor->free_rank = false;
  tensor->free_dims = like->free_dims || !is_hinted ? UINT8_MAX : 0;
  for (int axis = 0; axis < order->rank; axis++)
    tensor->shape.dims[axis] = is_hinted ? like->shape.dims[order->axes[axis]] : 1;
  return tensor;
}

// If `*tensor` is itself a transpose, goes behind it and makes one order of the two.
static void merge(tw_tensor **tensor, tw_order *order) {
  tw_order first;
  if (!tw_order_of((*tensor)->producer, &first) || first.rank != order->rank) return;
  for (int axis = 0; axis < order->rank; axis++) order->axes[axis] = first.axes[order->axes[axis]];
  *tensor = (*tensor)->producer->in[0];
}

// An operand in the given order, with the leading axes that broadcasting would lend it.
static tw_tensor *turn(tw_sweep *s, tw_tensor *tensor, tw_order order) {
  if (tw_is_constant(tensor) && tw_elements(tensor) == 1 && tw_has(s->node, TW_OP_POINTWISE))
    return tensor;
  merge(&tensor, &order);
  if (is_identity(&order)) return tensor;
  const int missing = tensor->free_rank ? 0 : order.rank - tensor->shape.rank;
  if (missing > 0) {
    const tw_shape narrow = tensor->shape;
    tw_tensor *axes = tw_sweep_ints(s, (const int[]){0, 1, 2, 3, 4, 5, 6, 7}, missing);
    tensor = tw_sweep_add(s, (tw_node){&tw_op_unsqueeze, TW_IN(tensor, axes)});
    if (!tensor) return NULL;
    tensor->shape.rank = order.rank;
    for (int axis = 0; axis < order.rank; axis++)
      tensor->shape.dims[axis] = axis < missing ? 1 : narrow.dims[axis - missing];
  }
  return tw_sweep_add(s, (tw_node){&tw_op_transpose,
                                   TW_IN(tensor, tw_sweep_ints(s, order.axes, order.rank)),
                                   TW_OUT(add_turned_like(s, tensor, &order))});
}

static bool comes_through(const tw_tensor *tensor, const tw_order *order) {
  tw_order own;
  return tw_order_of(tensor->producer, &own) && tw_order_equal(&own, order);
}

// The order of the largest operand that is a transpose.
static bool choose_order(const tw_node *node, size_t operands, tw_order *order) {
  const tw_tensor *largest = NULL;
  for (size_t i = 0; i < operands; i++) {
    tw_order own;
    if (!tw_order_of(node->in[i]->producer, &own)) continue;
    if (largest && tw_bytes(node->in[i]) <= tw_bytes(largest)) continue;
    largest = node->in[i];
    *order = own;
  }
  for (size_t i = 0; largest && i < operands; i++) {
    const int rank = tw_known_rank(node->in[i]);
    if (comes_through(node->in[i], order)) continue;
    if (rank < 0 || rank > order->rank || (rank < order->rank && !tw_has(node, TW_OP_POINTWISE)))
      return false;
  }
  return largest != NULL;
}

// Whether sinking leaves no more bytes to transpose, by the shapes that the file suggests.
static bool pays(const notes *n, const tw_node *node, size_t operands, const tw_order *order) {
  double saved = 0;
  for (size_t i = 0; i < operands; i++) {
    const tw_tensor *in = node->in[i];
    if (comes_through(in, order))
      saved += reads_of(n, in) & PLAIN_AT_ONCE ? 0 : (double)tw_bytes(in);
    else if (!tw_is_constant(in) && (tw_elements(in) > 1 || in->free_dims))
      saved -= (double)tw_bytes(in) + 1; // One more transpose must gain something.
  }
  for (size_t i = 0; i < node->out_count; i++) {
    const unsigned reads = reads_of(n, node->out[i]);
    saved += (double)tw_bytes(node->out[i]) * (!!(reads & TURNED) - !!(reads & PLAIN));
  }
  return saved >= 0;
}

static void sink(tw_sweep *s, size_t operands) {
  tw_node *node = s->node;
  tw_order order, after;
  if (!choose_order(node, operands, &order) || !pays(s->context, node, operands, &order) ||
      !tw_reorder(s, &order, &after))
    return;
  for (size_t i = 0; i < operands; i++)
    tw_set_input(node, i, turn(s, node->in[i], inverse_of(&order)));
  if (is_identity(&after)) return;
  tw_sweep_past(s);
  const tw_order back = inverse_of(&after);
  tw_tensor *axes = tw_sweep_ints(s, after.axes, after.rank);
  for (size_t i = 0; i < node->out_count; i++) {
    tw_tensor *old = node->out[i], *turned = add_turned_like(s, old, &back);
    if (!turned) return;
    node->out[i] = turned;
    turned->producer = node;
    tw_sweep_add(s, (tw_node){&tw_op_transpose, TW_IN(turned, axes), TW_OUT(old)});
  }
}

static void simplify_transpose(tw_sweep *s, tw_order order) {
  tw_tensor *in = s->node->in[0];
  merge(&in, &order);
  const bool goes = is_identity(&order);
  if (!goes && in == s->node->in[0]) return;
  tw_tensor *inputs[] = {in, goes ? NULL : tw_sweep_ints(s, order.axes, order.rank)};
  const tw_node with = {goes ? &tw_op_identity : &tw_op_transpose, .in = inputs,
                        .in_count = goes ? 1 : 2};
  if (!s->status) tw_sweep_try(s, tw_replace(s->graph, s->node, with, s->error));
}

// A transpose need not run for its shape to be known.
static void reorder_shape(tw_sweep *s, const tw_order *order) {
  tw_node *node = s->node;
  tw_tensor *before = tw_sweep_add(s, (tw_node){&tw_op_shape, TW_IN(node->in[0]->producer->in[0]),
                                                TW_OUT(tw_graph_add_like(s->graph, *node->out))});
  const tw_node with = {&tw_op_gather, TW_IN(before, tw_sweep_ints(s, order->axes, order->rank))};
  if (!s->status) tw_sweep_try(s, tw_replace(s->graph, node, with, s->error));
}

static void visit(tw_sweep *s) {
  tw_node *node = s->node;
  tw_skip_identity_inputs(node);
  tw_order order;
  if (tw_order_of(node, &order))
    simplify_transpose(s, order);
  else if (node->op == &tw_op_shape && tw_order_of(node->in[0]->producer, &order))
    reorder_shape(s, &order);
  else
    sink(s, tw_reorder_operands(node));
}

twite_status tw_sink_transposes(tw_graph *graph, twite_error *error) {
  tw_region scratch = {.heap = graph->module->region.heap};
  notes n = {TW_NEW(&scratch, uint8_t, graph->tensor_count), graph->tensor_count};
  if (!n.reads) return tw_no_memory(error);
  note_reads(graph, n.reads);
  const twite_status status = tw_sweep_graph(graph, visit, &n, error);
  tw_region_free(&scratch);
  return status;
}
