#include "passes/rewrite.h"

#include "ops/elementwise/binary.h"
#include "ops/move/rearrange.h"

#include <string.h>

bool tw_is_number(const tw_tensor *tensor, const tw_tensor *beside, double *value) {
  if (!tw_is_constant(tensor) || tensor->type != TWITE_F32 || tw_elements(tensor) != 1 ||
      (tensor->shape.rank > 0 && tensor->shape.rank > tw_known_rank(beside)))
    return false;
  *value = tw_float_at(tensor, 0);
  return isfinite(*value);
}

tw_tensor *tw_beside_number(const tw_node *node, double *value) {
  if (!node) return NULL;
  if (tw_is_number(node->in[1], node->in[0], value)) return node->in[0];
  const bool commutes = tw_has(node, TW_OP_COMMUTES);
  return commutes && tw_is_number(node->in[0], node->in[1], value) ? node->in[1] : NULL;
}

tw_tensor *tw_unscaled(tw_tensor *tensor, double *factor) {
  enum { MAX_STEPS = 4 };
  for (int step = 0; step < MAX_STEPS && tensor->uses == 1; step++) {
    const tw_node *div = tw_source_of(tensor, &tw_op_div);
    double number;
    tw_tensor *rest = tw_beside_number(div ? div : tw_source_of(tensor, &tw_op_mul), &number);
    if (!rest || number == 0) break;
    *factor *= div ? 1 / number : number;
    tensor = rest;
  }
  return tensor;
}

float tw_affine_amount(const tw_affine_step *step, size_t channel) {
  const float value = step->values[step->channels > 1 ? channel : 0];
  return step->op == &tw_op_div ? 1 / value : step->op == &tw_op_sub ? -value : value;
}

bool tw_affine_step_of(const tw_node *node, tw_affine_step *step) {
  const tw_op *op = node->op;
  const bool commutes = op == &tw_op_add || op == &tw_op_mul;
  if (!commutes && op != &tw_op_sub && op != &tw_op_div) return false;
  const size_t side = commutes && tw_is_constant(node->in[0]);
  const tw_tensor *constant = node->in[1 - side];
  if (!tw_is_constant(constant) || constant->type != TWITE_F32) return false;
  *step = (tw_affine_step){.op = op,
                           .data = node->in[side],
                           .values = constant->data,
                           .channels = tw_elements(constant),
                           .scales = op == &tw_op_mul || op == &tw_op_div};
  const int rank = constant->shape.rank;
  return step->channels > 0 && (rank <= 1 || rank <= tw_known_rank(step->data)) &&
         (rank == 0 || (size_t)constant->shape.dims[rank - 1] == step->channels);
}

bool tw_constant_axes(const tw_tensor *list, int rank, unsigned *axes) {
  if (!list || !tw_is_constant(list) || tw_elements(list) > TWITE_MAX_RANK) return false;
  *axes = 0;
  for (size_t i = 0; i < tw_elements(list); i++) {
    int axis;
    if (tw_axis(tw_int_at(list, i), rank, &axis, NULL)) return false;
    *axes |= 1U << axis;
  }
  return true;
}

bool tw_order_of(const tw_node *node, tw_order *order) {
  if (!node || node->op != &tw_op_transpose || node->in[0]->quant.count > 1 ||
      !tw_quant_equal(&node->in[0]->quant, &node->out[0]->quant))
    return false;
  const tw_tensor *list = node->in[1];
  const int rank = list ? (int)tw_min(tw_elements(list), TWITE_MAX_RANK) : tw_known_rank(*node->in);
  unsigned axes;
  if (rank < 0 || (list && (!tw_constant_axes(list, rank, &axes) || axes != (1U << rank) - 1)))
    return false;
  *order = (tw_order){rank};
  for (int i = 0; i < rank; i++)
    order->axes[i] = ((list ? (int)tw_int_at(list, (size_t)i) : -1 - i) + rank) % rank;
  return true;
}

bool tw_order_equal(const tw_order *a, const tw_order *b) {
  return a->rank == b->rank && memcmp(a->axes, b->axes, (size_t)a->rank * sizeof *a->axes) == 0;
}

void tw_set_input(tw_node *node, size_t index, tw_tensor *tensor) {
  if (node->in[index]) node->in[index]->uses--;
  node->in[index] = tensor;
  if (tensor) tensor->uses++;
}

twite_status tw_set_attrs(tw_graph *graph, tw_node *node, const void *attrs, twite_error *error) {
  tw_region *region = &graph->module->region;
  const size_t size = node->op->attrs_size;
  node->attrs = attrs ? tw_region_copy(region, attrs, size) : tw_region_array(region, 1, size);
  return node->attrs ? TWITE_OK : tw_no_memory(error);
}

twite_status tw_replace(tw_graph *graph, tw_node *node, tw_node with, twite_error *error) {
  const size_t count = tw_max(with.in_count, with.op->max_inputs);
  tw_tensor **in = TW_NEW(&graph->module->region, tw_tensor *, count);
  if (!in) return tw_no_memory(error);
  for (size_t i = 0; i < node->in_count; i++) tw_set_input(node, i, NULL);
  node->op = with.op;
  node->in = in;
  node->in_count = count;
  for (size_t i = 0; i < with.in_count; i++) tw_set_input(node, i, with.in[i]);
  return tw_set_attrs(graph, node, with.attrs, error);
}

twite_status tw_share_constant(tw_graph *graph, tw_tensor *tensor, const tw_tensor *value,
                               twite_error *error) {
  tensor->shape = value->shape;
  tensor->free_dims = 0;
  tensor->free_rank = false;
  tensor->timing = TW_CONSTANT;
  tensor->stored = value->stored;
  tensor->data = value->data;
  if (!value->owned.bytes) return TWITE_OK;
  // The other graph frees its own buffers when it likes.
  TW_TRY(
      tw_buffer_reserve(&tensor->owned, graph->module->region.heap, tw_stored_bytes(value), error));
  tensor->data = memcpy(tensor->owned.bytes, value->data, tw_stored_bytes(value));
  return TWITE_OK;
}

void tw_absorb(tw_node *source, tw_node *reader) {
  for (size_t i = 0; i < reader->in_count; i++) tw_set_input(reader, i, NULL);
  source->clamp = reader->clamp;
  source->out[0] = reader->out[0];
  source->out[0]->producer = source;
  reader->op = NULL;
}

bool tw_sweep_try(tw_sweep *sweep, twite_status status) {
  if (!sweep->status) sweep->status = status;
  return !sweep->status;
}

tw_tensor *tw_sweep_need(tw_sweep *sweep, tw_tensor *tensor) {
  if (!tensor && !sweep->status) sweep->status = tw_no_memory(sweep->error);
  return sweep->status ? NULL : tensor;
}

void tw_sweep_past(tw_sweep *sweep) {
  if (sweep->is_past || sweep->status) return;
  sweep->is_past = true;
  tw_graph *graph = sweep->graph;
  tw_node **nodes =
      tw_region_grow(&graph->module->region, graph->nodes, graph->node_count, sizeof(tw_node *));
  if (!nodes) {
    sweep->status = tw_no_memory(sweep->error);
    return;
  }
  graph->nodes = nodes;
  nodes[graph->node_count++] = sweep->node;
}

twite_status tw_sweep_graph(tw_graph *graph, void (*visit)(tw_sweep *), void *context,
                            twite_error *error) {
  tw_node *const *nodes = graph->nodes;
  const size_t count = graph->node_count;
  graph->nodes = NULL;
  graph->node_count = 0;
  tw_sweep sweep = {graph, error, .context = context};
  for (size_t n = 0; n < count && !sweep.status; n++) {
    sweep.node = nodes[n];
    sweep.is_past = false;
    visit(&sweep);
    tw_sweep_past(&sweep);
  }
  return sweep.status;
}

tw_tensor *tw_sweep_add(tw_sweep *sweep, tw_node node) {
  tw_graph *graph = sweep->graph;
  tw_tensor *out = node.out ? node.out[0] : tw_graph_add_like(graph, node.in[0]);
  node.out = &out;
  node.out_count = 1;
  if (!tw_sweep_need(sweep, out) ||
      !tw_sweep_try(sweep, tw_graph_add_node(graph, &node, sweep->error)))
    return NULL;
  for (size_t i = 0; i < node.in_count; i++)
    if (node.in[i]) node.in[i]->uses++;
  out->producer = graph->nodes[graph->node_count - 1];
  return out;
}

tw_tensor *tw_sweep_ints(tw_sweep *sweep, const int *values, int count) {
  int64_t wide[TWITE_MAX_RANK];
  for (int i = 0; i < count; i++) wide[i] = values[i];
  return tw_sweep_need(sweep, tw_graph_add_ints(sweep->graph, wide, (size_t)count));
}
