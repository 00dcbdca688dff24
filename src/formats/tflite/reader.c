// The model table of a TFLite or Circle file: its subgraphs and signatures.
#include "formats/tflite/scope.h"

#include "ops/move/reshape.h"

#include <string.h>

enum { CIRCLE_CHANNELS_FIRST = GRAPH_DEBUG_INDEX };

twite_status tw_tflite_intact(const tw_tflite_reader *reader) {
  return tw_fb_intact(&reader->file, reader->error);
}

twite_status tw_tflite_subgraph_table(const tw_tflite_reader *reader, int64_t index,
                                      tw_fb_table *table) {
  twite_error *error = reader->error;
  if (index < 0 || (size_t)index >= reader->subgraph_tables.count)
    return tw_fail(error, TWITE_INVALID, "subgraph %d is out of range: the file has %zu",
                   (int)index, reader->subgraph_tables.count);
  *table = tw_fb_table_at(reader->subgraph_tables, (size_t)index);
  if (reader->is_circle && tw_fb_u8(*table, CIRCLE_CHANNELS_FIRST, 0))
    return tw_fail(error, TWITE_UNSUPPORTED,
                   "Circle's retired CHANNELS_FIRST flag is not supported: export the model again");
  const uint32_t known = TW_FB_FIRST(reader->is_circle ? GRAPH_FIELDS + 1 : GRAPH_FIELDS);
  return tw_fb_check_fields(*table, "SubGraph", known, error);
}

static twite_status open_scope(tw_tflite_reader *reader, int64_t index, tw_graph *graph,
                               tw_tflite_scope *scope) {
  twite_error *error = reader->error;
  tw_fb_table table;
  TW_TRY(tw_tflite_subgraph_table(reader, index, &table));
  if (reader->subgraphs[index].is_being_read)
    return tw_fail(error, TWITE_INVALID, "subgraph %d calls itself", (int)index);
  if (reader->depth == TW_MAX_NESTING)
    return tw_fail(error, TWITE_LIMIT, "subgraphs nest over the limit, %d", TW_MAX_NESTING);
  *scope = (tw_tflite_scope){.reader = reader,
                             .subgraph = &reader->subgraphs[index],
                             .graph = graph,
                             .table = table,
                             .tensor_tables = tw_fb_list(table, GRAPH_TENSORS, 4)};
  scope->tensors = TW_NEW(&reader->temporary, tw_tensor *, scope->tensor_tables.count);
  return graph && scope->tensors ? tw_tflite_intact(reader) : tw_no_memory(error);
}

static twite_status read_operators(tw_tflite_scope *scope) {
  const tw_fb_vector operators = tw_fb_list(scope->table, GRAPH_OPERATORS, 4);
  scope->subgraph->is_being_read = true;
  scope->reader->depth++;
  twite_status status = TWITE_OK;
  for (size_t i = 0; i < operators.count && !status; i++)
    status = tw_tflite_read_operator(scope, tw_fb_table_at(operators, i));
  scope->reader->depth--;
  scope->subgraph->is_being_read = false;
  return status;
}

static twite_status read_graph(tw_tflite_reader *reader, int64_t index, tw_graph **result) {
  tw_graph *graph = tw_module_add_graph(reader->module);
  tw_tflite_scope scope;
  TW_TRY(open_scope(reader, index, graph, &scope));
  const tw_fb_vector inputs = tw_fb_list(scope.table, GRAPH_INPUTS, 4);
  const tw_fb_vector outputs = tw_fb_list(scope.table, GRAPH_OUTPUTS, 4);
  graph->inputs = TW_NEW(&reader->module->region, tw_tensor *, inputs.count);
  graph->outputs = TW_NEW(&reader->module->region, tw_tensor *, outputs.count);
  if (!graph->inputs || !graph->outputs) return tw_no_memory(reader->error);
  for (size_t i = 0; i < inputs.count; i++) {
    TW_TRY(tw_tflite_tensor(&scope, tw_fb_int_at(inputs, i), &graph->inputs[i]));
    graph->inputs[i]->timing = TW_AT_RUN; // Whatever its buffer holds.
    graph->inputs[i]->data = NULL;
    graph->input_count++;
  }
  TW_TRY(read_operators(&scope));
  for (size_t i = 0; i < outputs.count; i++, graph->output_count++)
    TW_TRY(tw_tflite_value(&scope, tw_fb_int_at(outputs, i), &graph->outputs[i]));
  *result = graph;
  return tw_tflite_intact(reader);
}

twite_status tw_tflite_callee(tw_tflite_reader *reader, int64_t subgraph, tw_graph **graph) {
  const bool exists = subgraph >= 0 && (size_t)subgraph < reader->subgraph_tables.count;
  *graph = exists ? reader->subgraphs[subgraph].callee : NULL;
  if (*graph) return TWITE_OK;
  TW_TRY(read_graph(reader, subgraph, graph));
  reader->subgraphs[subgraph].callee = *graph;
  return TWITE_OK;
}

twite_status tw_tflite_inline(const tw_tflite_op *op, int64_t subgraph) {
  tw_tflite_scope scope;
  TW_TRY(open_scope(op->scope->reader, subgraph, op->graph, &scope));
  const tw_fb_vector inputs = tw_fb_list(scope.table, GRAPH_INPUTS, 4);
  const tw_fb_vector outputs = tw_fb_list(scope.table, GRAPH_OUTPUTS, 4);
  if (inputs.count != op->in_count)
    return tw_fail(op->error, TWITE_INVALID, "its subgraph has %zu inputs, not %zu", inputs.count,
                   op->in_count);
  TW_TRY(tw_tflite_need(op, inputs.count, outputs.count));
  for (size_t i = 0; i < inputs.count; i++) {
    const int64_t index = tw_fb_int_at(inputs, i);
    tw_tensor *declared;
    TW_TRY(tw_tflite_tensor(&scope, index, &declared));
    scope.tensors[index] = op->in[i];
  }
  TW_TRY(read_operators(&scope));
  for (size_t i = 0; i < outputs.count; i++) {
    tw_tensor *result;
    TW_TRY(tw_tflite_value(&scope, tw_fb_int_at(outputs, i), &result));
    TW_TRY(tw_tflite_add(op, (tw_node){.op = &tw_op_identity, TW_IN(result), TW_OUT(op->out[i])}));
  }
  return TWITE_OK;
}

// A signature lists its names in an order of its own, by tensor index.
static twite_status read_aliases(tw_tflite_reader *reader, tw_fb_vector aliases, tw_fb_vector ends,
                                 const char ***result) {
  const char **names = *result = TW_NEW(&reader->module->region, const char *, ends.count);
  if (!names) return tw_no_memory(reader->error);
  tw_fb_spend(&reader->file, (uint64_t)aliases.count * ends.count);
  for (size_t a = 0; a < aliases.count && !reader->file.damaged; a++) {
    const tw_fb_table alias = tw_fb_table_at(aliases, a);
    TW_TRY(tw_fb_check_fields(alias, "TensorMap", TW_FB_FIRST(ALIAS_FIELDS), reader->error));
    const int32_t tensor = tw_fb_i32(alias, ALIAS_TENSOR, 0);
    size_t place = 0;
    while (place < ends.count && (names[place] || tw_fb_int_at(ends, place) != tensor)) place++;
    if (place < ends.count) names[place] = tw_fb_text(alias, ALIAS_NAME);
  }
  return tw_tflite_intact(reader);
}

// An absent table gives the first subgraph, with no names.
static twite_status read_signature(tw_tflite_reader *reader, tw_fb_table table) {
  TW_TRY(tw_fb_check_fields(table, "SignatureDef", TW_FB_FIRST(SIGNATURE_FIELDS), reader->error));
  tw_signature *signature = &reader->module->signatures[reader->module->signature_count++];
  const int32_t index = tw_fb_i32(table, SIGNATURE_SUBGRAPH, 0);
  TW_TRY(read_graph(reader, index, &signature->graph));
  const tw_fb_table subgraph = tw_fb_table_at(reader->subgraph_tables, (size_t)index);
  signature->name = tw_fb_text(table, SIGNATURE_NAME);
  TW_TRY(read_aliases(reader, tw_fb_list(table, SIGNATURE_INPUTS, 4),
                      tw_fb_list(subgraph, GRAPH_INPUTS, 4), &signature->input_names));
  return read_aliases(reader, tw_fb_list(table, SIGNATURE_OUTPUTS, 4),
                      tw_fb_list(subgraph, GRAPH_OUTPUTS, 4), &signature->output_names);
}

static twite_status read_signatures(tw_tflite_reader *reader, tw_fb_vector tables) {
  reader->module->signatures = TW_NEW(&reader->module->region, tw_signature, tables.count + 1);
  if (!reader->module->signatures) return tw_no_memory(reader->error);
  size_t main = 0;
  while (main < tables.count && tw_fb_i32(tw_fb_table_at(tables, main), SIGNATURE_SUBGRAPH, 0))
    main++;
  TW_TRY(read_signature(reader, main < tables.count ? tw_fb_table_at(tables, main)
                                                    : (tw_fb_table){.file = &reader->file}));
  for (size_t i = 0; i < tables.count; i++)
    if (i != main) TW_TRY(read_signature(reader, tw_fb_table_at(tables, i)));
  return TWITE_OK;
}

// Metadata is for tools and people, but for one entry that says how the weights are stored.
static twite_status check_metadata(const tw_tflite_reader *reader, tw_fb_vector entries) {
  for (size_t i = 0; i < entries.count; i++) {
    const tw_fb_table entry = tw_fb_table_at(entries, i);
    TW_TRY(tw_fb_check_fields(entry, "Metadata", TW_FB_FIRST(METADATA_FIELDS), reader->error));
    if (strcmp(tw_fb_text(entry, METADATA_NAME), "COMPRESSION_METADATA") == 0)
      return tw_fail(reader->error, TWITE_UNSUPPORTED,
                     "its weights are compressed for TensorFlow Lite Micro (COMPRESSION_METADATA): "
                     "use the file from before that step");
  }
  return TWITE_OK;
}

static twite_status read_model(tw_tflite_reader *reader, const tw_customs *customs) {
  const tw_fb_table model = tw_fb_root(&reader->file);
  const int32_t version = tw_fb_i32(model, MODEL_VERSION, 0);
  reader->buffers = tw_fb_list(model, MODEL_BUFFERS, 4);
  reader->subgraph_tables = tw_fb_list(model, MODEL_SUBGRAPHS, 4);
  TW_TRY(tw_tflite_intact(reader));
  // Circle's version is 0. Its runtime does not look, so those up to TFLite's pass too.
  if (version != 3 && !(reader->is_circle && version >= 0 && version < 3))
    return tw_fail(reader->error, TWITE_UNSUPPORTED, "its schema version is %d, not %d", version,
                   reader->is_circle ? 0 : 3);
  const uint32_t known = TW_FB_FIRST(reader->is_circle ? CIRCLE_MODEL_FIELDS : MODEL_FIELDS);
  TW_TRY(tw_fb_check_fields(model, "Model", known, reader->error));
  TW_TRY(check_metadata(reader, tw_fb_list(model, MODEL_METADATA, 4)));
  reader->subgraphs = TW_NEW(&reader->temporary, tw_tflite_subgraph, reader->subgraph_tables.count);
  reader->counted = TW_NEW(&reader->temporary, bool, reader->buffers.count);
  if (!reader->subgraphs || !reader->counted) return tw_no_memory(reader->error);
  TW_TRY(tw_tflite_read_codes(reader, tw_fb_list(model, MODEL_CODES, 4), customs));
  return read_signatures(reader, tw_fb_list(model, MODEL_SIGNATURES, 4));
}

static void free_ranks(const tw_module *module) {
  for (size_t g = 0; g < module->graph_count; g++)
    for (size_t t = 0; t < module->graphs[g]->tensor_count; t++)
      module->graphs[g]->tensors[t]->free_rank |= !tw_is_constant(module->graphs[g]->tensors[t]);
}

twite_status tw_read_tflite(const tw_source *source, bool is_circle, tw_module *module,
                            twite_error *error) {
  twite_error own; // A builder's reason for refusing is needed even if the caller wants none.
  tw_tflite_reader reader = {
      .file = {source->bytes, source->size, .steps_left = &module->steps_left},
      .is_circle = is_circle,
      .module = module,
      .temporary = {.heap = module->region.heap},
      .error = error ? error : &own};
  module->format = is_circle ? "circle" : "tflite";
  const twite_status status = read_model(&reader, &source->customs);
  tw_region_free(&reader.temporary);
  // Whatever else went wrong in a damaged file only followed from the damage.
  TW_TRY(reader.file.damaged ? tw_tflite_intact(&reader) : status);
  if (source->any_rank && !is_circle) free_ranks(module);
  tw_tflite_read_metadata(source, is_circle, module);
  if (source->keep_tables) tw_tflite_read_tables(source, module);
  return module->region.exhausted ? tw_no_memory(error) : TWITE_OK;
}
