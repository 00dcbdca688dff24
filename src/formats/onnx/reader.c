// An ONNX model and its graphs.
#include "formats/containers.h"
#include "formats/onnx/scope.h"

#include <string.h>

enum { MODEL_IR_VERSION = 1, MODEL_FUNCTIONS = 25 };
enum { GRAPH_NODES = 1, GRAPH_WEIGHTS = 5, GRAPH_DECLARATIONS = 13, GRAPH_SPARSE_WEIGHTS = 15 };
enum { DECLARED_NAME = 1 };

tw_builder tw_onnx_builder(tw_onnx_scope *scope, tw_onnx_node *node) {
  tw_onnx_reader *reader = scope->reader;
  return (tw_builder){.workspace = &reader->work,
                      .label = &node->label,
                      .graph = scope->graph,
                      .error = reader->error,
                      .scope = scope,
                      .node = node};
}

tw_onnx_scope tw_onnx_inner_scope(const tw_builder *op, tw_pb message, tw_graph *graph) {
  tw_onnx_scope *outer = op->scope;
  return (tw_onnx_scope){.reader = outer->reader,
                         .graph = graph,
                         .message = message,
                         .outer = outer,
                         .call = outer->call,
                         .opsets = outer->opsets};
}

twite_status tw_onnx_read_opsets(tw_onnx_scope *scope, tw_pb message, unsigned field) {
  for (tw_pb opset; tw_pb_next_child(&message, field, &opset);) {
    TW_TRY(tw_onnx_check_fields(opset, TW_ONNX_OPSET_PROTO, scope->reader->error));
    tw_pb domain = tw_pb_child(opset, TW_ONNX_OPSET_DOMAIN);
    if (tw_pb_is(domain, "ai.onnx")) domain.size = 0;
    const int version = (int)tw_clamp(tw_pb_int(opset, TW_ONNX_OPSET_VERSION), 0, INT32_MAX);
    TW_TRY(tw_onnx_table_put(scope->reader, &scope->opsets, domain, &version, sizeof version));
  }
  return TWITE_OK;
}

twite_status tw_onnx_declaration(tw_onnx_scope *scope, tw_pb name, tw_pb *declaration) {
  tw_pb rest = scope->message;
  const bool is_listed = scope->declarations.count > 0;
  for (tw_pb_field field; !is_listed && tw_pb_next(&rest, &field);)
    if (field.number == GRAPH_DECLARATIONS || field.number == TW_ONNX_OUTPUTS)
      TW_TRY(tw_onnx_table_put(scope->reader, &scope->declarations,
                               tw_pb_child(field.content, DECLARED_NAME), &field.content,
                               sizeof(tw_pb)));
  const tw_pb *found = tw_onnx_table_find(&scope->declarations, name);
  *declaration = found ? *found : (tw_pb){.file = name.file};
  return TWITE_OK;
}

static twite_status read_weights(tw_onnx_scope *scope) {
  enum { SPARSE_VALUES = 1, TENSOR_NAME = 8 };
  TW_TRY(tw_onnx_check_fields(scope->message, TW_ONNX_GRAPH_PROTO, scope->reader->error));
  tw_pb rest = scope->message;
  for (tw_pb_field field; tw_pb_next(&rest, &field);) {
    const bool is_sparse = field.number == GRAPH_SPARSE_WEIGHTS;
    if (!is_sparse && field.number != GRAPH_WEIGHTS) continue;
    const tw_pb named = is_sparse ? tw_pb_child(field.content, SPARSE_VALUES) : field.content;
    tw_onnx_value value;
    TW_TRY(tw_onnx_read_tensor(scope, field.content, is_sparse, &value));
    TW_TRY(tw_onnx_define(scope, tw_pb_child(named, TENSOR_NAME), value));
  }
  return TWITE_OK;
}

static twite_status read_results(tw_onnx_scope *scope, tw_onnx_value **outputs) {
  tw_onnx_reader *reader = scope->reader;
  TW_TRY(tw_onnx_read_nodes(scope, GRAPH_NODES));
  tw_pb rest = scope->message, output;
  const size_t count = tw_pb_count(rest, TW_ONNX_OUTPUTS);
  *outputs = TW_NEW(&reader->work.temporary, tw_onnx_value, count);
  if (!*outputs) return tw_no_memory(reader->error);
  for (size_t i = 0; i < count; i++) {
    tw_pb_next_child(&rest, TW_ONNX_OUTPUTS, &output);
    TW_TRY(tw_onnx_lookup(scope, tw_pb_child(output, DECLARED_NAME), &(*outputs)[i]));
    if (!(*outputs)[i].tensor && !reader->work.refused)
      return tw_fail(reader->error, TWITE_INVALID, "output %zu is an omitted value", i);
  }
  // A caller that has counted the outputs must find as many.
  return reader->file.damaged ? TWITE_INVALID : TWITE_OK;
}

twite_status tw_onnx_read_subgraph(tw_onnx_scope *scope, const tw_onnx_value *inputs, size_t count,
                                   tw_onnx_value **outputs) {
  TW_TRY(read_weights(scope));
  tw_pb rest = scope->message, input;
  for (size_t i = 0; i < count; i++) {
    if (!tw_pb_next_child(&rest, TW_ONNX_INPUTS, &input))
      return tw_fail(scope->reader->error, TWITE_INVALID, "its subgraph has %zu inputs, not %zu", i,
                     count);
    TW_TRY(tw_onnx_define(scope, tw_pb_child(input, DECLARED_NAME), inputs[i]));
  }
  return read_results(scope, outputs);
}

// Its place in `free_dims` gets the input's as the file declares them, since a resizable model is
// read as if all were free.
static twite_status read_input(tw_onnx_scope *scope, tw_pb declaration, uint8_t *free_dims) {
  tw_graph *graph = scope->graph;
  tw_tensor_metadata_list *described = &graph->module->metadata.inputs;
  twite_error *error = scope->reader->error;
  const tw_pb name = tw_pb_child(declaration, DECLARED_NAME);
  tw_onnx_node node = {.label = {"Cast", tw_onnx_copy_text(&graph->module->region, name)}};
  tw_tensor *input = tw_graph_add_tensor(graph, node.label.name, TW_NO_TYPE);
  if (!input) return tw_no_memory(error);
  graph->inputs[graph->input_count++] = input;
  const twite_status status = tw_onnx_read_declaration(declaration, input, error);
  if (status) tw_error_prefix(error, "input \"%.200s\"", node.label.name);
  TW_TRY(status);
  twite_tensor_metadata *metadata = &described->items[described->count++];
  tw_onnx_read_dim_names(scope->reader, declaration, metadata);
  TW_TRY(tw_onnx_read_map_input(scope->reader, declaration, input, metadata));
  free_dims[graph->input_count - 1] = input->free_dims;
  if (scope->reader->source->resizable) tw_build_loosen(input);
  tw_builder op = tw_onnx_builder(scope, &node);
  tw_tensor *wide = tw_onnx_is_narrow(input->type) ? tw_build_cast(&op, input, TWITE_F32) : input;
  TW_TRY(op.status);
  return tw_onnx_define(scope, name, (tw_onnx_value){wide, input->type});
}

static twite_status note_overridable(tw_onnx_reader *reader, tw_pb declaration,
                                     tw_onnx_table *declarations) {
  tw_module *module = reader->module;
  const tw_pb name = tw_pb_child(declaration, DECLARED_NAME);
  tw_tensor shown = {tw_onnx_copy_text(&module->region, name)};
  if (tw_onnx_read_declaration(declaration, &shown, NULL) || !shown.type) return TWITE_OK;
  tw_tensor *list =
      tw_region_grow(&module->region, module->overridable, module->overridable_count, sizeof shown);
  if (!list) return tw_no_memory(reader->error);
  module->overridable = list;
  list[module->overridable_count++] = shown;
  return tw_onnx_table_put(reader, declarations, name, &declaration, sizeof declaration);
}

static bool is_weight(const tw_onnx_value *value) { return value && tw_is_constant(value->tensor); }

// An input that is also a weight is asked for only if the caller overrides it. Before IR version 4,
// every weight had to be listed so, and none can be overridden.
static twite_status read_inputs(tw_onnx_scope *scope, int64_t ir_version, uint8_t *free_dims) {
  tw_onnx_reader *reader = scope->reader;
  tw_onnx_table overridable = {0};
  for (tw_pb rest = scope->message, declaration;
       tw_pb_next_child(&rest, TW_ONNX_INPUTS, &declaration);) {
    const tw_onnx_value *known =
        tw_onnx_table_find(&scope->values, tw_pb_child(declaration, DECLARED_NAME));
    if (!known) TW_TRY(read_input(scope, declaration, free_dims));
    if (is_weight(known) && ir_version >= 4)
      TW_TRY(note_overridable(reader, declaration, &overridable));
  }
  for (size_t i = 0; i < reader->source->overridden_count; i++) {
    const char *text = reader->source->overridden[i] ? reader->source->overridden[i] : "";
    const tw_pb name = {(const unsigned char *)text, strlen(text), &reader->file};
    const tw_pb *declaration = tw_onnx_table_find(&overridable, name);
    if (!declaration || !is_weight(tw_onnx_table_find(&scope->values, name)))
      return tw_fail(reader->error, TWITE_INVALID, "\"%.200s\" is %s", text,
                     declaration ? "overridden twice"
                                 : "not an initialiser that can be overridden");
    TW_TRY(read_input(scope, *declaration, free_dims));
  }
  return TWITE_OK;
}

static twite_status read_outputs(tw_onnx_scope *scope, const tw_onnx_value *values, size_t count,
                                 tw_signature *signature) {
  const char **names = signature->output_names;
  tw_graph *graph = scope->graph;
  tw_tensor_metadata_list *described = &graph->module->metadata.outputs;
  tw_pb rest = scope->message, declaration;
  for (size_t i = 0; i < count && tw_pb_next_child(&rest, TW_ONNX_OUTPUTS, &declaration); i++) {
    names[i] = tw_onnx_copy_text(&graph->module->region, tw_pb_child(declaration, DECLARED_NAME));
    tw_onnx_node node = {.label = {"Cast", names[i]}};
    tw_builder op = tw_onnx_builder(scope, &node);
    tw_tensor declared = {names[i]}, *output = values[i].tensor;
    twite_error why; // A shape that cannot be is no fault here, since it may be stale.
    const twite_status status = tw_onnx_read_declaration(declaration, &declared, &why);
    if (status == TWITE_UNSUPPORTED)
      return tw_fail(op.error, status, "output \"%.200s\": %.200s", names[i], why.message);
    if (!status) signature->declared_outputs[i] = declared;
    twite_tensor_metadata *metadata = &described->items[described->count++];
    tw_onnx_read_dim_names(scope->reader, declaration, metadata);
    TW_TRY(tw_onnx_read_map_output(scope->reader, declaration, output, metadata));
    if (scope->reader->work.refused) {
      output = graph->outputs[graph->output_count++] = tw_graph_add_like(graph, &declared);
      if (!output) return tw_no_memory(op.error);
      continue;
    }
    // A loop that starts from an optional sequence may be declared to end with a plain one.
    if (output->container.kind && !(declared.container.kind & TWITE_IS_OPTIONAL) &&
        declared.container.kind)
      output = tw_build_present(&op, output);
    const twite_type type = declared.type ? declared.type : values[i].file_type;
    if (output->type == TWITE_F32 && tw_onnx_is_narrow(type))
      output = tw_build_cast(&op, output, type);
    TW_TRY(op.status);
    graph->outputs[graph->output_count++] = output;
  }
  return TWITE_OK;
}

// An operator's steps share a name, and one that changes nothing has no tensor of its own, so only
// the scope can tell what a name stands for.
static twite_status find_kept(const tw_onnx_scope *scope) {
  tw_onnx_reader *reader = scope->reader;
  const tw_source *source = reader->source;
  tw_tensor **kept = reader->module->kept =
      TW_NEW(&reader->module->region, tw_tensor *, source->kept_count);
  if (!kept) return tw_no_memory(reader->error);
  for (size_t i = 0; i < source->kept_count && source->kept[i]; i++) {
    const tw_pb name = {(const unsigned char *)source->kept[i], strlen(source->kept[i]),
                        &reader->file};
    const tw_onnx_value *value = tw_onnx_table_find(&scope->values, name);
    if (value) kept[i] = value->tensor;
  }
  return TWITE_OK;
}

static twite_status read_functions(tw_onnx_reader *reader, tw_pb model) {
  enum { NAME = 1, DOMAIN_NAME = 10, OVERLOAD = 13 };
  for (tw_pb function; tw_pb_next_child(&model, MODEL_FUNCTIONS, &function);) {
    const tw_pb kind =
        tw_onnx_qualify(reader, tw_pb_child(function, DOMAIN_NAME), tw_pb_child(function, NAME),
                        tw_pb_child(function, OVERLOAD));
    TW_TRY(tw_onnx_table_put(reader, &reader->functions, kind, &function, sizeof function));
  }
  return TWITE_OK;
}

static twite_status read_model(tw_onnx_reader *reader, tw_pb model) {
  tw_module *module = reader->module;
  tw_region *region = &module->region;
  tw_onnx_scope scope = {.reader = reader,
                         .graph = tw_module_add_graph(module),
                         .message = tw_pb_child(model, TW_ONNX_MAIN_GRAPH)};
  TW_TRY(tw_onnx_read_opsets(&scope, model, TW_ONNX_OPSETS));
  if (!scope.message.bytes || !scope.opsets.count)
    return tw_fail(reader->error, TWITE_INVALID,
                   "it starts as an ONNX model but has no %s: it may be truncated",
                   scope.message.bytes ? "opset" : "graph");
  TW_TRY(tw_onnx_check_fields(model, TW_ONNX_MODEL_PROTO, reader->error));
  const size_t inputs = tw_pb_count(scope.message, TW_ONNX_INPUTS);
  const size_t outputs = tw_pb_count(scope.message, TW_ONNX_OUTPUTS);
  tw_signature *signature = module->signatures = TW_NEW(region, tw_signature, 1);
  if (!scope.graph || !signature) return tw_no_memory(reader->error);
  *signature = (tw_signature){.name = "",
                              .graph = scope.graph,
                              .input_names = TW_NEW(region, const char *, inputs),
                              .output_names = TW_NEW(region, const char *, outputs),
                              .declared_outputs = TW_NEW(region, tw_tensor, outputs)};
  module->signature_count = 1;
  scope.graph->inputs = TW_NEW(region, tw_tensor *, inputs);
  scope.graph->outputs = TW_NEW(region, tw_tensor *, outputs);
  module->metadata.inputs.items = TW_NEW(region, twite_tensor_metadata, inputs);
  module->metadata.outputs.items = TW_NEW(region, twite_tensor_metadata, outputs);
  uint8_t *free_dims = TW_NEW(&reader->work.temporary, uint8_t, inputs);
  if (region->exhausted || !free_dims) return tw_no_memory(reader->error);
  tw_onnx_value *results;
  TW_TRY(read_functions(reader, model));
  TW_TRY(read_weights(&scope));
  TW_TRY(read_inputs(&scope, tw_pb_int(model, MODEL_IR_VERSION), free_dims));
  TW_TRY(read_results(&scope, &results));
  TW_TRY(find_kept(&scope));
  TW_TRY(read_outputs(&scope, results, outputs, signature));
  for (size_t i = 0; i < scope.graph->input_count; i++)
    scope.graph->inputs[i]->free_dims = free_dims[i];
  tw_onnx_read_metadata(reader, model);
  return TWITE_OK;
}

// Forgets the hinted values. If any node was refused, only the stand-ins stay, to be listed, and
// the model's own inputs and outputs.
static void clean_up(const tw_onnx_reader *reader) {
  for (size_t g = 0; g < reader->module->graph_count; g++) {
    tw_graph *graph = reader->module->graphs[g];
    if (!reader->work.refused || graph == reader->work.refused) continue;
    graph->node_count = 0;
    if (g) graph->input_count = graph->output_count = 0;
  }
  reader->module->lacks_nodes = reader->work.refused;
  tw_forget_hints(reader->module);
}

twite_status tw_read_onnx(const tw_source *source, bool is_ort, tw_module *module,
                          twite_error *error) {
  twite_error own; // A builder's reason for refusing is needed even if the caller wants none.
  tw_onnx_reader reader = {.file.steps_left = &module->steps_left,
                           .source = source,
                           .module = module,
                           .work.temporary.heap = module->region.heap,
                           .error = error ? error : &own};
  tw_error_set(reader.error, TWITE_OK, "%s", "");
  module->format = "onnx";
  module->has_fixed_dims = !source->resizable;
  tw_pb model = {source->bytes, source->size, &reader.file};
  twite_status status = is_ort ? tw_onnx_from_ort(&reader, &model) : TWITE_OK;
  if (!status) status = read_model(&reader, model);
  clean_up(&reader);
  if (reader.work.temporary.exhausted || module->region.exhausted) status = tw_no_memory(error);
  tw_region_free(&reader.work.temporary);
  // Whatever else went wrong only followed from the damage.
  if (reader.file.damaged)
    return tw_fail(error, TWITE_INVALID, "the ONNX model is truncated or damaged");
  return status;
}
