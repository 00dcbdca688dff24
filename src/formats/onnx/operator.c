// An ONNX node: finds what it means, gathers its values, and has it built or refused.
#include "formats/onnx/scope.h"

#include <stdio.h>
#include <string.h>

enum { NODE_KIND = 4, NODE_DOMAIN = 7, NODE_OVERLOAD };
enum {
  FUNCTION_INPUTS = 4,
  FUNCTION_OUTPUTS,
  FUNCTION_ATTRIBUTES,
  FUNCTION_NODES,
  FUNCTION_OPSETS = 9,
  FUNCTION_DEFAULTS = 11,
};

const tw_onnx_row *const tw_onnx_families[] = {tw_onnx_pointwise,
                                               tw_onnx_shaping,
                                               tw_onnx_movement,
                                               tw_onnx_generate,
                                               tw_onnx_activation,
                                               tw_onnx_algebra,
                                               tw_onnx_reduction,
                                               tw_onnx_indexing,
                                               tw_onnx_control,
                                               tw_onnx_containers,
                                               tw_onnx_retired,
                                               tw_onnx_multi_head,
                                               tw_onnx_diffusion,
                                               tw_onnx_mixing,
                                               tw_onnx_conv,
                                               tw_onnx_norm,
                                               tw_onnx_resize,
                                               tw_onnx_recurrent,
                                               tw_onnx_signal,
                                               tw_onnx_quantized,
                                               tw_onnx_attention,
                                               tw_onnx_group_query,
                                               tw_onnx_blocks,
                                               tw_onnx_microsoft,
                                               tw_onnx_ngrams,
#ifndef TW_WITHOUT_CLASSICAL
                                               tw_onnx_features,
                                               tw_onnx_linear_models,
                                               tw_onnx_trees,
#endif
                                               NULL};

static const tw_onnx_row *find_row(tw_pb domain, tw_pb name, int opset) {
  const tw_onnx_row *found = NULL;
  if (name.size == 0 || (domain.size == 0 && opset > TW_ONNX_NEWEST_OPSET)) return NULL;
  const char initial = (char)name.bytes[0]; // Spares most rows a call.
  for (const tw_onnx_row *const *family = tw_onnx_families; *family; family++)
    for (const tw_onnx_row *row = *family; row->name; row++)
      if (row->name[0] == initial && tw_pb_is(name, row->name) && tw_pb_is(domain, row->domain) &&
          row->since <= opset && (!found || row->since > found->since))
        found = row;
  return found;
}

static twite_status read_operands(tw_builder *op) {
  tw_onnx_node *node = op->node;
  op->in_count = tw_pb_count(node->message, TW_ONNX_NODE_INPUTS);
  op->out_count = tw_pb_count(node->message, TW_ONNX_NODE_OUTPUTS);
  op->in = tw_build_allocate(op, tw_max(op->in_count, TW_BUILD_OPERANDS), sizeof(tw_tensor *));
  op->out = tw_build_allocate(op, tw_max(op->out_count, TW_BUILD_OPERANDS), sizeof(tw_tensor *));
  node->input_types = tw_build_allocate(op, op->in_count, sizeof(twite_type));
  node->outputs = tw_build_allocate(op, op->out_count, sizeof(tw_pb));
  TW_TRY(op->status);
  tw_pb rest = node->message, name;
  for (size_t i = 0; i < op->out_count; i++) {
    tw_pb_next_child(&rest, TW_ONNX_NODE_OUTPUTS, &node->outputs[i]);
    if (!node->label.name[0])
      node->label.name = tw_onnx_copy_text(&op->graph->module->region, node->outputs[i]);
  }
  rest = node->message;
  for (size_t i = 0; i < op->in_count && tw_pb_next_child(&rest, TW_ONNX_NODE_INPUTS, &name); i++) {
    if (name.size == 0) continue;
    tw_onnx_value value;
    TW_TRY(tw_onnx_lookup(op->scope, name, &value));
    op->in[i] = value.tensor;
    node->input_types[i] = value.file_type;
    node->is_moot |= !value.tensor && !value.file_type;
    if (!node->float_type && value.tensor && value.tensor->type == TWITE_F32)
      node->float_type = value.file_type;
  }
  TW_TRY(tw_onnx_check_fields(node->message, TW_ONNX_NODE_PROTO, op->error));
  return tw_onnx_read_attributes(op->scope, node, node->message, TW_ONNX_NODE_ATTRIBUTES);
}

static twite_status refuse(tw_builder *op, const char *kind, const char *reason) {
  op->node->is_moot = true;
  return tw_build_refuse(op, kind, reason);
}

static twite_status refuse_unknown(tw_builder *op, bool is_standard) {
  char kind[100], range[64];
  (void)snprintf(kind, sizeof kind, "%.60s of opset %d", op->node->label.kind, op->opset);
  (void)snprintf(range, sizeof range, "Twite reads opsets 1 to %d", TW_ONNX_NEWEST_OPSET);
  if (strncmp(kind, TW_MICROSOFT ".nchwc.", strlen(TW_MICROSOFT ".nchwc.")) == 0)
    return refuse(op, kind,
                  "it is laid out for one CPU: optimise the model at ORT_ENABLE_EXTENDED or less");
#ifdef TW_WITHOUT_CLASSICAL
  if (strncmp(kind, "ai.onnx.ml.", 11) == 0)
    return refuse(op, kind, "this build was made with TWITE_CLASSICAL=OFF");
#endif
  if (!is_standard)
    return refuse(op, kind, "to add a custom operator of your own, see docs/extending.md");
  return refuse(op, kind, op->opset < 1 || op->opset > TW_ONNX_NEWEST_OPSET ? range : "");
}

static void refuse_containers(tw_builder *op, uint32_t allowed) {
  for (size_t i = 0; i < op->in_count; i++)
    if (op->in[i] && op->in[i]->container.kind && !tw_input_in(i, allowed))
      tw_build_fail(op, TWITE_UNSUPPORTED, "\"%.200s\" is a sequence or an optional value",
                    op->in[i]->name);
}

// The program's operator gets the file's own types, and the node's message as its options.
static void build_custom(tw_builder *op, const twite_operator *implementation) {
  const tw_onnx_node *node = op->node;
  refuse_containers(op, 0);
  for (size_t i = 0; i < op->in_count; i++)
    if (op->in[i]) op->in[i] = tw_build_cast(op, op->in[i], node->input_types[i]);
  for (size_t i = 0; i < op->out_count && !op->status; i++) {
    tw_pb declaration;
    tw_tensor declared = {0};
    if (tw_build_try(op, tw_onnx_declaration(op->scope, node->outputs[i], &declaration)))
      tw_build_try(op, tw_onnx_read_declaration(declaration, &declared, op->error));
    op->out[i] = tw_build_result(op, declared.type ? declared.type : tw_onnx_file_type(op, 0),
                                 declared.free_rank ? -1 : declared.shape.rank);
  }
  op->node->float_type = TWITE_F32;
  const tw_custom_attrs attrs = {implementation, node->message.bytes, node->message.size};
  tw_build_add(op, (tw_node){.op = tw_custom_op(implementation),
                             .attrs = &attrs,
                             .in = op->in,
                             .out = op->out,
                             .in_count = op->in_count,
                             .out_count = op->out_count});
}

static size_t needed_inputs(const tw_onnx_row *row) {
  if (!row->build) return row->op->inputs;
  return row->inputs == TW_ONNX_NO_INPUTS ? 0 : tw_max(row->inputs, 1);
}

static void refuse_unfilled_outputs(tw_builder *op, size_t first) {
  for (size_t i = first; i < op->out_count; i++)
    if (tw_onnx_wants(op, i) && !op->out[i])
      tw_build_fail(op, TWITE_UNSUPPORTED, "it has output %zu, \"%.*s\"", i,
                    TW_QUOTE(op->node->outputs[i]));
}

static void build_row(tw_builder *op) {
  const tw_onnx_row *row = op->row;
  const size_t needed = needed_inputs(row), used = needed + row->optional;
  for (size_t i = 0; i < needed; i++)
    if (!op->in[i]) tw_build_fail(op, TWITE_INVALID, "input %zu is missing", i);
  tw_onnx_refuse_inputs_from(op, used);
  for (size_t i = 0; i < op->in_count; i++)
    if (op->in[i] && op->in[i]->type == TW_NO_TYPE)
      tw_build_fail(op, TWITE_UNSUPPORTED, "\"%.200s\" has a type that Twite lacks",
                    op->in[i]->name);
  refuse_containers(op, row->containers);
  if (op->status) return;
  op->out[0] = row->build ? tw_onnx_build_for_any_rank(op)
                          : tw_build_apply(op, TW_NO_TYPE,
                                           (tw_node){row->op, .in = op->in, .in_count = needed});
  if (op->node->is_moot) return;
  tw_onnx_refuse_unread_attributes(op);
  refuse_unfilled_outputs(op, 0);
}

static twite_status define_results(tw_builder *op, size_t first_new) {
  const tw_onnx_node *node = op->node;
  for (size_t i = 0; i < op->out_count; i++) {
    if (!tw_onnx_wants(op, i)) continue;
    tw_onnx_value value = {0};
    if (!node->is_moot) {
      tw_tensor *result = op->out[i];
      value = (tw_onnx_value){result, result->type};
      if (result->type == TWITE_F32 && tw_onnx_is_narrow(node->float_type))
        value.file_type = node->float_type;
      if (tw_onnx_is_narrow(result->type)) value.tensor = tw_build_cast(op, result, TWITE_F32);
      TW_TRY(op->status);
      if (value.tensor->id >= first_new)
        value.tensor->name =
            i ? tw_onnx_copy_text(&op->graph->module->region, node->outputs[i]) : node->label.name;
    }
    TW_TRY(tw_onnx_define(op->scope, node->outputs[i], value));
  }
  return TWITE_OK;
}

// After a function's body has been read: a call may pass only what the function declares or uses.
// `given` counts the call's own attributes, which the function's defaults follow.
static twite_status check_call(tw_builder *op, tw_pb function, size_t given) {
  tw_pb rest = function;
  for (tw_pb_field field; tw_pb_next(&rest, &field);)
    if (field.number == FUNCTION_ATTRIBUTES) tw_onnx_mark(op->node, field.content);
  for (size_t i = given; i < op->node->attribute_count; i++)
    tw_onnx_mark(op->node, op->node->attributes[i].name);
  op->node->attribute_count = given;
  tw_onnx_refuse_unread_attributes(op);
  tw_onnx_refuse_inputs_from(op, tw_pb_count(function, FUNCTION_INPUTS));
  refuse_unfilled_outputs(op, tw_pb_count(function, FUNCTION_OUTPUTS));
  return op->status;
}

// NOLINTBEGIN(misc-no-recursion): tw_onnx_read_nodes limits the depth.

// Inside, an input that the caller omits is a name with a type and no tensor.
static twite_status inline_function(tw_builder *op, tw_pb function) {
  const tw_onnx_node *node = op->node;
  tw_onnx_scope scope = {
      .reader = op->scope->reader, .graph = op->graph, .message = function, .call = node};
  const size_t given = node->attribute_count;
  TW_TRY(tw_onnx_check_fields(function, TW_ONNX_FUNCTION_PROTO, op->error));
  TW_TRY(tw_onnx_read_opsets(&scope, function, FUNCTION_OPSETS));
  TW_TRY(tw_onnx_read_attributes(op->scope, op->node, function, FUNCTION_DEFAULTS));
  tw_pb rest = function, name;
  for (size_t i = 0; tw_pb_next_child(&rest, FUNCTION_INPUTS, &name); i++) {
    const bool is_given = i < op->in_count && op->in[i];
    const tw_onnx_value omitted = {NULL, node->is_moot ? TW_NO_TYPE : TWITE_F32};
    TW_TRY(tw_onnx_define(&scope, name,
                          is_given ? (tw_onnx_value){op->in[i], node->input_types[i]} : omitted));
  }
  TW_TRY(tw_onnx_read_nodes(&scope, FUNCTION_NODES));
  rest = function;
  for (size_t i = 0; i < op->out_count && tw_pb_next_child(&rest, FUNCTION_OUTPUTS, &name); i++) {
    if (!tw_onnx_wants(op, i)) continue;
    tw_onnx_value value;
    TW_TRY(tw_onnx_lookup(&scope, name, &value));
    TW_TRY(tw_onnx_define(op->scope, node->outputs[i], value));
  }
  return check_call(op, function, given);
}

static twite_status read_node(tw_builder *op) {
  tw_onnx_reader *reader = op->scope->reader;
  tw_onnx_node *node = op->node;
  tw_pb domain = tw_pb_child(node->message, NODE_DOMAIN);
  const tw_pb name = tw_pb_child(node->message, NODE_KIND);
  if (tw_pb_is(domain, "ai.onnx")) domain.size = 0;
  const tw_pb overload = tw_pb_child(node->message, NODE_OVERLOAD); // Only functions have them.
  const tw_pb kind = tw_onnx_qualify(reader, domain, name, overload);
  const int *opset = tw_onnx_table_find(&op->scope->opsets, domain);
  op->opset = opset ? *opset : 0;
  op->row = overload.size ? NULL : find_row(domain, name, op->opset);
  node->label.kind =
      op->row && !domain.size ? op->row->name : tw_onnx_copy_text(&reader->module->region, kind);
  TW_TRY(read_operands(op));
  const twite_operator *custom = tw_find_custom(&reader->source->customs, node->label.kind);
  const tw_pb *function = tw_onnx_table_find(&reader->functions, kind);
  if (function && !custom && !op->row) return inline_function(op, *function);
  if (!reader->is_rereading) TW_TRY(tw_module_tally(reader->module, node->label.kind, op->error));
  const size_t first_new = op->graph->tensor_count;
  if (!custom && !op->row)
    TW_TRY(refuse_unknown(op, domain.size == 0));
  else if (!node->is_moot)
    custom ? build_custom(op, custom) : build_row(op);
  if (op->status == TWITE_UNSUPPORTED)
    op->status = refuse(op, node->label.kind, op->error->message);
  return op->status ? op->status : define_results(op, first_new);
}

twite_status tw_onnx_read_nodes(tw_onnx_scope *scope, unsigned field) {
  enum { STEPS_FOR_A_NODE = 64 };
  tw_onnx_reader *reader = scope->reader;
  if (reader->depth == TW_MAX_NESTING)
    return tw_fail(reader->error, TWITE_LIMIT,
                   "subgraphs and functions are nested over the limit of %d deep", TW_MAX_NESTING);
  reader->depth++;
  twite_status status = TWITE_OK;
  tw_onnx_order order = {scope, field, scope->message};
  while (!status) {
    tw_pb message;
    status = tw_onnx_next_node(&order, &message);
    if (status || !message.bytes) break;
    tw_onnx_node node = {message, .label = {"", ""}};
    tw_builder op = tw_onnx_builder(scope, &node);
    tw_pb_spend(&reader->file, STEPS_FOR_A_NODE);
    status = read_node(&op);
    // The innermost places say the most, and must not be pushed out.
    if (status && strlen(reader->error->message) < sizeof reader->error->message / 4)
      tw_error_prefix(reader->error, "%.80s \"%.200s\"", node.label.kind, node.label.name);
  }
  reader->depth--;
  return status;
}

// NOLINTEND(misc-no-recursion)
