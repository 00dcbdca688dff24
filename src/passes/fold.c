// One sweep in running order. A node of constants is run and removed. Any other gets its shapes
// from the declared inputs where that is possible, as a guide for choosing kernels; shape
// arithmetic is evaluated on the way for that purpose, and forgotten afterwards. What the
// module cannot afford is left to the session.
#include "passes/passes.h"

#include "base/arith.h"
#include "ops/elementwise/convert.h"
#include "ops/verify.h"
#include "ops/work.h"

enum { SMALL_BYTES = 64 << 10, GROWTH = 8, SMALL_LIST = 64 };

static bool is_known(const tw_tensor *tensor) { return !tensor || tensor->data; }

static bool all_inputs(const tw_node *node, uint32_t which, bool (*test)(const tw_tensor *)) {
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i] && tw_input_in(i, which) && !test(node->in[i])) return false;
  return true;
}

static size_t total_bytes(tw_tensor *const *tensors, size_t count) {
  size_t bytes = 0;
  for (size_t i = 0; i < count; i++)
    if (tensors[i]) bytes = tw_size_add(bytes, tw_bytes(tensors[i]));
  return bytes;
}

// A reshaped or widened constant stays the same bytes, so that weights are read only once.
static bool fold_as_view(const tw_node *node) {
  if (node->op != &tw_op_cast && !tw_has(node, TW_OP_VIEW)) return false;
  tw_tensor *in = node->in[0], *out = node->out[0];
  const bool widens = node->op == &tw_op_cast && out->type == TWITE_F32 &&
                      tw_type_in(in->type, TW_TYPE(F16) | TW_TYPE(BF16));
  if (!(widens || tw_has(node, TW_OP_VIEW)) || (in->owned.bytes && in->uses > 1)) return false;
  out->data = in->data;
  out->stored = widens ? tw_stored_type(in) : in->stored;
  out->owned = in->owned;
  in->owned = (tw_buffer){0};
  return true;
}

static twite_status evaluate(const tw_node *node, tw_module *module, twite_error *error) {
  tw_heap *heap = module->region.heap;
  if (!tw_afford(module, tw_node_work(node))) return TWITE_LIMIT;
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i]) TW_TRY(tw_tensor_settle(node->in[i], heap, error));
  return tw_node_evaluate(node, heap, error);
}

static twite_status fold(tw_node *node, tw_module *module, twite_error *error) {
  tw_heap *heap = module->region.heap;
  if (!fold_as_view(node)) {
    const size_t limit = tw_size_mul(total_bytes(node->in, node->in_count), GROWTH);
    if (total_bytes(node->out, node->out_count) > tw_max(limit, SMALL_BYTES)) return TWITE_OK;
    TW_TRY(evaluate(node, module, error));
  }
  for (size_t i = 0; i < node->out_count; i++) node->out[i]->timing = TW_CONSTANT;
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i] && --node->in[i]->uses == 0) tw_buffer_free(&node->in[i]->owned, heap);
  node->op = NULL;
  return TWITE_OK;
}

static void forget(tw_tensor *tensor, tw_heap *heap) {
  tw_buffer_free(&tensor->owned, heap);
  tensor->data = NULL;
}

static bool has_rank(const tw_tensor *tensor) {
  return !tensor->free_rank || tw_is_constant(tensor);
}

// A failure may be the declared shapes' fault, or lie in a branch that never runs. If it is real,
// the session will meet it again. Passes trust a recorded rank, so no guess may overturn one.
static bool infer_shapes(const tw_node *node, tw_shape *recorded) {
  for (size_t i = 0; i < node->out_count; i++) recorded[i] = node->out[i]->shape;
  bool holds = tw_node_resize(node, NULL) == TWITE_OK;
  const bool is_guess = !all_inputs(node, TW_ALL_INPUTS, has_rank);
  for (size_t i = 0; is_guess && i < node->out_count; i++)
    holds &= node->out[i]->free_rank || node->out[i]->shape.rank == recorded[i].rank;
  for (size_t i = 0; !holds && i < node->out_count; i++) node->out[i]->shape = recorded[i];
  return holds;
}

static twite_status visit(tw_node *node, tw_buffer *saved, tw_module *module, twite_error *error) {
  tw_heap *heap = module->region.heap;
  // Inputs may have become constants since the verifier saw them.
  TW_TRY(tw_at_node(node, tw_node_check(node, heap, error), error));
  if (tw_has(node, TW_OP_EFFECTS) || !all_inputs(node, node->op->shape_inputs, is_known) ||
      !(tw_shape_rule_work(node) < SMALL_LIST || tw_afford(module, 2 * tw_shape_rule_work(node))))
    return TWITE_OK;
  TW_TRY(tw_buffer_reserve(saved, heap, (node->out_count + 1) * sizeof(tw_shape), error));
  if (!infer_shapes(node, (void *)saved->bytes)) return TWITE_OK;
  twite_status status = TWITE_OK;
  if (all_inputs(node, TW_ALL_INPUTS, tw_is_constant))
    status = fold(node, module, error);
  else if (tw_has(node, TW_OP_READS_SHAPES) || all_inputs(node, TW_ALL_INPUTS, is_known))
    status = total_bytes(node->out, node->out_count) <= SMALL_BYTES ? evaluate(node, module, error)
                                                                    : TWITE_OK;
  for (size_t i = 0; status && i < node->out_count; i++) forget(node->out[i], heap);
  return status == TWITE_NO_MEMORY ? status : TWITE_OK;
}

twite_status tw_fold_constants(tw_graph *graph, twite_error *error) {
  tw_heap *heap = graph->module->region.heap;
  tw_buffer saved = {0};
  twite_status status = TWITE_OK;
  for (size_t n = 0; n < graph->node_count && !status; n++)
    status = visit(graph->nodes[n], &saved, graph->module, error);
  tw_buffer_free(&saved, heap);
  for (size_t t = 0; t < graph->tensor_count; t++)
    if (!tw_is_constant(graph->tensors[t])) forget(graph->tensors[t], heap);
  return status;
}
