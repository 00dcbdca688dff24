#include "ops/verify.h"

#include "base/arith.h"
#include "ops/control/custom.h"
#include "ops/work.h"

#include <string.h>

static twite_status quant_check(const tw_tensor *tensor, twite_error *error) {
  const tw_quant *quant = &tensor->quant;
  if (quant->count && !tw_type_in(tensor->type, TW_INTEGERS | TW_NIBBLES))
    return tw_fail(error, TWITE_INVALID, "%s cannot be quantised", twite_type_name(tensor->type));
  if (!quant->count || quant->stored) return TWITE_OK;
  const int64_t lowest = tw_type_min(tensor->type), highest = tw_type_max(tensor->type);
  for (size_t i = 0; i < quant->count; i++) {
    const float scale = quant->scales[i];
    // A dead channel of weights has a scale of 0, and a block may keep its sign in its scale.
    const bool allowed = scale > 0 || (scale == 0 && tw_is_constant(tensor)) || quant->block;
    if (!isfinite(scale) || !allowed)
      return tw_fail(error, TWITE_INVALID, "a scale of %g is not valid", (double)scale);
    const int32_t zero = quant->zero_points[i];
    if (zero < lowest || zero > highest)
      return tw_fail(error, TWITE_INVALID, "the zero point %d is outside %s", zero,
                     twite_type_name(tensor->type));
  }
  return TWITE_OK;
}

twite_status tw_tensor_check_shape(const tw_tensor *tensor, twite_error *error) {
  const tw_shape *shape = &tensor->shape;
  const tw_quant *quant = &tensor->quant;
  TW_TRY(tw_shape_check(shape, error));
  if (quant->count <= 1 && !quant->block) return TWITE_OK;
  const bool fits = quant->block ? shape->rank > 0 &&
                                       (size_t)shape->dims[shape->rank - 1] % quant->block == 0 &&
                                       tw_count(shape) / quant->block == quant->count
                                 : quant->axis >= 0 && quant->axis < shape->rank &&
                                       (size_t)shape->dims[quant->axis] == quant->count;
  if (fits) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "%zu scales along axis %d do not fit the shape %s",
                 quant->count, quant->axis, tw_shape_text(shape).text);
}

twite_status tw_tensor_check(const tw_tensor *tensor, twite_error *error) {
  twite_status status = quant_check(tensor, error);
  if (!status)
    status = tw_is_constant(tensor) ? tw_tensor_check_shape(tensor, error)
                                    : tw_shape_check(&tensor->shape, error);
  if (status) tw_error_prefix(error, "tensor \"%.200s\"", tensor->name);
  return status;
}

static twite_status arity_check(const tw_node *node, twite_error *error) {
  const tw_op *op = node->op;
  if (node->in_count < op->inputs || node->in_count > tw_max(op->inputs, op->max_inputs))
    return tw_fail(error, TWITE_INVALID, "it cannot have %zu inputs", node->in_count);
  if (node->out_count < op->outputs || node->out_count > tw_max(op->outputs, op->max_outputs))
    return tw_fail(error, TWITE_INVALID, "it cannot have %zu outputs", node->out_count);
  const bool needs_all = op->max_inputs == TW_MANY && !tw_has(node, TW_OP_ANY_INPUTS);
  for (size_t i = 0; i < (needs_all ? node->in_count : op->inputs); i++)
    if (!node->in[i]) return tw_fail(error, TWITE_INVALID, "input %zu is missing", i);
  return TWITE_OK;
}

// `uses` marks the tensors that have a value so far; tw_graph_link sets it properly afterwards.
static twite_status order_check(const tw_node *node, twite_error *error) {
  for (size_t i = 0; i < node->in_count; i++) {
    tw_tensor *in = node->in[i];
    if (!in || in->uses) continue;
    if (tw_elements(in))
      return tw_fail(error, TWITE_INVALID, "it reads \"%.200s\" before any node writes it",
                     in->name);
    // An empty constant has no bytes, so only this tells it from a computed tensor. Any address
    // will do for its data.
    in->timing = TW_CONSTANT;
    in->data = in;
    in->uses = 1;
    TW_TRY(tw_tensor_check_shape(in, error));
  }
  for (size_t i = 0; i < node->out_count; i++) {
    if (node->out[i]->uses)
      return tw_fail(error, TWITE_INVALID, "it writes \"%.200s\", which already has a value",
                     node->out[i]->name);
    node->out[i]->uses = 1;
  }
  return TWITE_OK;
}

static twite_status operand_check(const tw_node *node, const tw_tensor *tensor, bool is_first,
                                  twite_error *error) {
  if (!tensor) return TWITE_OK;
  if (tensor->type == TW_NO_TYPE || (is_first && !tw_type_in(tensor->type, node->op->types)))
    return tw_fail(error, TWITE_UNSUPPORTED, "\"%.200s\" is %s", tensor->name,
                   twite_type_name(tensor->type));
  if ((tensor->quant.count > 1 || tensor->quant.block) && !tw_has(node, TW_OP_PER_CHANNEL))
    return tw_fail(error, TWITE_UNSUPPORTED, "\"%.200s\" has a scale for each %s", tensor->name,
                   tensor->quant.block ? "block" : "channel");
  return TWITE_OK;
}

twite_status tw_node_check(const tw_node *node, tw_heap *heap, twite_error *error) {
  if (node->op == &tw_op_opaque)
    return tw_fail(error, TWITE_UNSUPPORTED, "%s", ((const tw_opaque_attrs *)node->attrs)->reason);
  TW_TRY(arity_check(node, error));
  for (size_t i = 0; i < node->in_count; i++) {
    TW_TRY(operand_check(node, node->in[i], i == 0, error));
    if (node->in[i] && !tw_input_in(i, node->op->weight_inputs))
      TW_TRY(tw_tensor_settle(node->in[i], heap, error));
  }
  for (size_t i = 0; i < node->out_count; i++)
    TW_TRY(operand_check(node, node->out[i], i == 0 && node->in_count == 0, error));
  return node->op->check ? node->op->check(node, error) : TWITE_OK;
}

static twite_status refuse(tw_module *module, const tw_node *node, const char *reason,
                           twite_error *error) {
  for (size_t i = 0; i < module->refusal_count; i++) {
    if (strcmp(module->refusals[i].first->origin, node->origin) != 0) continue;
    module->refusals[i].nodes++;
    return TWITE_OK;
  }
  if (module->refusal_count == TW_MAX_KINDS) return TWITE_OK;
  tw_region *region = &module->region;
  tw_refusal *kinds =
      tw_region_grow(region, module->refusals, module->refusal_count, sizeof *kinds);
  const char *kept = tw_region_text(region, reason, strlen(reason));
  if (!kinds || !kept) return tw_no_memory(error);
  module->refusals = kinds;
  kinds[module->refusal_count++] = (tw_refusal){node, kept, 1};
  return TWITE_OK;
}

// The names come first and the details after, so that a long list loses only details.
static twite_status report(const tw_module *module, twite_error *error) {
  tw_error_set(error, TWITE_UNSUPPORTED, "%zu operator%s not supported:", module->refusal_count,
               module->refusal_count == 1 ? " is" : "s are");
  for (size_t i = 0; i < module->refusal_count; i++) {
    const tw_refusal *kind = &module->refusals[i];
    tw_error_append(error, "%s %.80s (%zu node%s", i ? "," : "", kind->first->origin, kind->nodes,
                    kind->nodes == 1 ? "" : "s");
    if (module->refusal_count <= 8)
      tw_error_append(error, ", %s\"%.80s\"", kind->nodes == 1 ? "" : "first ",
                      tw_node_name(kind->first));
    tw_error_append(error, ")");
  }
  for (size_t i = 0; i < module->refusal_count; i++) {
    const tw_refusal *kind = &module->refusals[i];
    bool is_news = kind->reason[0];
    for (size_t j = 0; j < i && is_news; j++)
      is_news = strcmp(module->refusals[j].reason, kind->reason) != 0;
    if (is_news) tw_error_append(error, ". %.80s: %s", kind->first->origin, kind->reason);
  }
  return TWITE_UNSUPPORTED;
}

static twite_status graph_check(tw_graph *graph, twite_error *error) {
  tw_region *region = &graph->module->region;
  for (size_t t = 0; t < graph->tensor_count; t++) {
    tw_tensor *tensor = graph->tensors[t];
    if (!tw_is_constant(tensor)) TW_TRY(tw_settle_blocks(tensor, error)); // Nothing packs it.
    TW_TRY(tw_tensor_check(tensor, error));
    tensor->uses = tw_is_constant(tensor);
    // Each session copies a tensor that is not constant, and frees what its copy owns.
    if (!tw_is_constant(tensor)) tw_buffer_free(&tensor->owned, region->heap);
  }
  for (size_t i = 0; i < graph->input_count; i++)
    if (graph->inputs[i]->uses++)
      return tw_fail(error, TWITE_INVALID, "input \"%.200s\" is listed twice, or is a constant",
                     graph->inputs[i]->name);
  for (size_t n = 0; n < graph->node_count; n++) {
    const tw_node *node = graph->nodes[n];
    TW_TRY(tw_at_node(node, order_check(node, error), error));
    const twite_status status = tw_node_check(node, region->heap, error);
    if (status == TWITE_UNSUPPORTED)
      TW_TRY(refuse(graph->module, node, error->message, error));
    else
      TW_TRY(tw_at_node(node, status, error));
  }
  for (size_t i = 0; i < graph->output_count; i++)
    if (!graph->outputs[i]->uses && !graph->module->lacks_nodes)
      return tw_fail(error, TWITE_INVALID, "no node writes the output \"%.200s\"",
                     graph->outputs[i]->name);
  tw_graph_link(graph);
  return TWITE_OK;
}

// The API cannot show the strings of a container.
static twite_status ends_check(tw_tensor *const *ends, size_t count, bool is_shown,
                               twite_error *error) {
  for (size_t i = 0; i < count; i++)
    if (ends[i]->type == TW_NO_TYPE || (is_shown && ends[i]->container.type == TWITE_STRING))
      return tw_fail(error, TWITE_UNSUPPORTED, "\"%.200s\" has a type that is not supported",
                     ends[i]->name);
  return TWITE_OK;
}

twite_status tw_verify(tw_module *module, twite_error *error) {
  twite_error own; // The reasons for refusing are needed even if the caller wants none.
  if (!error) error = &own;
  TW_TRY(tw_check_proportions(module, error));
  for (size_t g = 0; g < module->graph_count; g++) TW_TRY(graph_check(module->graphs[g], error));
  if (module->refusal_count) return report(module, error);
  for (size_t g = 0; g < module->graph_count; g++) {
    const tw_graph *graph = module->graphs[g];
    TW_TRY(ends_check(graph->inputs, graph->input_count, g == 0, error));
    TW_TRY(ends_check(graph->outputs, graph->output_count, g == 0, error));
  }
  return TWITE_OK;
}

twite_status tw_node_resize(const tw_node *node, twite_error *error) {
  twite_status status = node->op->shape ? node->op->shape(node, error) : TWITE_OK;
  for (size_t i = 0; i < node->out_count && !status; i++)
    status = tw_tensor_check_shape(node->out[i], error);
  // What a failed rule left behind must not be mistaken for a shape.
  for (size_t i = 0; i < node->out_count && status; i++) node->out[i]->shape = (tw_shape){0};
  return tw_at_node(node, status, error);
}

bool tw_node_has_work(const tw_node *node) {
  for (size_t i = 0; i < node->out_count; i++)
    if (tw_elements(node->out[i])) return true;
  return node->out_count == 0;
}

twite_status tw_node_evaluate(const tw_node *node, tw_heap *heap, twite_error *error) {
  TW_TRY(tw_node_resize(node, error));
  for (size_t i = 0; i < node->out_count; i++) TW_TRY(tw_tensor_own(node->out[i], heap, error));
  if (!tw_node_has_work(node)) return TWITE_OK;
  if (tw_has(node, TW_OP_VIEW)) {
    memcpy(node->out[0]->data, node->in[0]->data, tw_bytes(node->out[0]));
    return TWITE_OK;
  }
  tw_buffer scratch = {0};
  if (node->op->scratch) TW_TRY(tw_buffer_reserve(&scratch, heap, node->op->scratch(node), error));
  tw_node call = *node;
  call.scratch = scratch.bytes;
  const twite_status status = node->op->reference(&call, error);
  tw_buffer_free(&scratch, heap);
  return tw_at_node(node, status, error);
}
