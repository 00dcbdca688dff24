// A MindSpore Lite file: its nodes in order, each built by its row.
#include "formats/metadata.h"
#include "formats/ms/scope.h"
#include "ops/elementwise/convert.h"
#include "ops/move/reshape.h"
#include "ops/verify.h"

#include <string.h>

// A node's kind of quantisation. The others are none, and three for integers throughout.
enum { QUANT_OLD_WEIGHTS = 2, QUANT_WEIGHTS = 4, QUANT_DYNAMIC = 6 };

const tw_ms_row *const tw_ms_families[] = {tw_ms_layers, tw_ms_pointwise, tw_ms_movement,
                                           tw_ms_lists, NULL};

tw_builder tw_ms_builder(tw_ms_reader *r, const tw_label *label) {
  return (tw_builder){.workspace = &r->work, .label = label, .graph = r->graph, .error = r->error};
}

static const tw_ms_row *find_row(int tag) {
  for (const tw_ms_row *const *family = tw_ms_families; *family; family++)
    for (const tw_ms_row *row = *family; row->name; row++)
      if (row->tag == tag) return row;
  return NULL;
}

twite_status tw_ms_index_at(const tw_ms_reader *r, tw_fb_vector list, size_t place, size_t *index) {
  *index = (size_t)tw_fb_uint_at(list, place);
  if (*index < r->tensors.count) return TWITE_OK;
  return tw_fail(r->error, TWITE_INVALID, "tensor index %zu is out of range: the file has %zu",
                 *index, r->tensors.count);
}

twite_status tw_ms_value_at(tw_ms_reader *r, size_t index, tw_ms_use use, tw_tensor **value) {
  const tw_fb_table table = tw_fb_table_at(r->tensors, index);
  tw_ms_value *slot = &r->values[index];
  const tw_ms_use before = slot->use;
  const tw_tensor *known = slot->graph == r->graph ? slot->tensor : NULL;
  const bool is_new_use =
      before.channel_axis != use.channel_axis || before.dequantizes != use.dequantizes;
  if (tw_ms_has_data(table) && (!known || (tw_is_constant(known) && is_new_use))) {
    TW_TRY(tw_ms_read_constant(r->graph, table, use, &slot->tensor, r->error));
    slot->use = use;
  } else if (!known && !slot->is_moot && tw_ms_is_list(table)) {
    int64_t length;
    TW_TRY(tw_ms_list_length(table, &length, r->error));
    const tw_label label = {.kind = "TensorListReserve", .name = "list"};
    tw_builder op = tw_ms_builder(r, &label);
    slot->tensor = tw_ms_blank_list(&op, TW_INTS(&op, length));
    TW_TRY(op.status);
  } else if (!known && !slot->is_moot) {
    tw_tensor empty = {0};
    TW_TRY(tw_ms_describe(table, &r->graph->module->region, &empty, r->error));
    if (tw_elements(&empty) || !empty.type)
      return tw_fail(r->error, TWITE_INVALID, "it reads \"%.200s\" before any node writes it",
                     empty.name);
    slot->tensor = tw_graph_add_constant(r->graph, empty.type, &empty.shape, NULL);
    if (!slot->tensor) return tw_no_memory(r->error);
  }
  slot->graph = r->graph;
  *value = slot->tensor;
  return TWITE_OK;
}

static int channel_axis(tw_builder *op, const tw_ms_node *node, size_t input) {
  if (node->row->tag == TW_MS_QUANT_CAST) return tw_ms_int(op, node, 2, 0);
  if (node->row->tag == TW_MS_MATMUL && input < 2)
    return tw_fb_u8(node->options, input, 0) == input ? -2 : -1;
  if (node->row->tag == TW_MS_CONV_TRANSPOSE && input == 1)
    return -1; // A depthwise one's extent there is 1.
  const tw_tensor *axis = node->row->tag == TW_MS_GATHER && input == 0 ? op->in[2] : NULL;
  return axis && tw_is_constant(axis) && tw_elements(axis)
             ? (int)tw_clamp(tw_int_at(axis, 0), -8, 8)
             : 0;
}

// False if one of them is moot. From the last, since a Gather's axis tells how to read its table.
static bool read_inputs(tw_ms_reader *r, tw_builder *op, tw_ms_node *node, tw_fb_table table) {
  const tw_fb_vector indices = tw_fb_list(table, NODE_INPUTS, 4);
  const int32_t kind = tw_fb_i32(table, NODE_QUANT_KIND, 0);
  if (kind < 0 || kind > QUANT_DYNAMIC)
    tw_build_fail(op, TWITE_UNSUPPORTED, "its quantType is number %d", kind);
  bool is_whole = true;
  for (size_t i = indices.count, index;
       i-- > 0 && tw_build_try(op, tw_ms_index_at(r, indices, i, &index));) {
    const tw_ms_use use = {channel_axis(op, node, i), kind == QUANT_OLD_WEIGHTS ||
                                                          kind == QUANT_WEIGHTS ||
                                                          kind == QUANT_DYNAMIC};
    if (i < TW_LENGTH(node->first_inputs))
      node->first_inputs[i] = tw_fb_table_at(r->tensors, index);
    tw_build_try(op, tw_ms_value_at(r, index, use, &op->in[i]));
    is_whole &= !r->values[index].is_moot;
  }
  return is_whole;
}

static bool takes_integers(const tw_builder *op, const tw_ms_node *node) {
  const tw_ms_integers rule = node->row->integers;
  if (rule == TW_MS_ALWAYS) return true;
  if (rule == TW_MS_AS_FLOATS || !tw_is_quantized(op->in[0]) || op->out_count == 0) return false;
  const tw_quant *first = &op->in[0]->quant;
  for (size_t i = 0; i < op->out_count; i++)
    if (rule == TW_MS_ANY_SCALE ? !tw_is_quantized(&node->results[i])
                                : !tw_quant_equal(first, &node->results[i].quant))
      return false;
  for (size_t i = 1; i < op->in_count; i++)
    if (op->in[i]->type == TWITE_F32 ||
        (rule == TW_MS_SAME_SCALE && op->in[i]->type == op->in[0]->type &&
         !tw_quant_equal(first, &op->in[i]->quant)))
      return false;
  return true;
}

static tw_tensor *quantized_like(tw_builder *op, const tw_tensor *declared, tw_node last) {
  tw_tensor *result = tw_build_result(op, declared->type, -1);
  if (!op->status) result->quant = declared->quant;
  last.out = &result;
  last.out_count = 1;
  return tw_build_add(op, last);
}

tw_tensor *tw_ms_emit(tw_builder *op, const tw_ms_node *node, tw_node last) {
  const bool is_integer = tw_is_quantized(last.in[0]) && tw_is_quantized(node->results);
  return is_integer ? quantized_like(op, node->results, last)
                    : tw_build_apply(op, TW_NO_TYPE, last);
}

static void build(tw_builder *op, const tw_ms_node *node) {
  const tw_ms_row *row = node->row;
  if (op->in_count < tw_max(row->inputs, 1) || op->out_count == 0)
    tw_build_fail(op, TWITE_INVALID, "it has %zu inputs and %zu outputs", op->in_count,
                  op->out_count);
  if (op->status || !tw_build_try(op, tw_ms_check_inputs(row, op->in_count, op->error))) return;
  const bool is_integer = takes_integers(op, node);
  for (size_t i = 0; i < op->in_count && !is_integer; i++)
    if (tw_is_quantized(op->in[i]))
      op->in[i] = TW_DO_AS(op, TWITE_F32, dequantize, NULL, op->in[i]);
  const size_t first_new = op->graph->tensor_count;
  op->out[0] =
      row->build ? row->build(op, node)
                 : tw_ms_emit(op, node, (tw_node){row->op, .in = op->in, .in_count = op->in_count});
  if (!op->status) tw_build_try(op, tw_ms_check_options(row->tag, node->options, op->error));
  // What only moves bytes was built with no thought of their scale.
  for (size_t t = first_new;
       is_integer && row->integers == TW_MS_SAME_SCALE && t < op->graph->tensor_count; t++)
    if (op->graph->tensors[t]->type == op->in[0]->type)
      op->graph->tensors[t]->quant = op->in[0]->quant;
  for (size_t i = 0; i < op->out_count && !op->status; i++) {
    if (!op->out[i]) op->out[i] = tw_build_fail(op, TWITE_UNSUPPORTED, "it has an output %zu", i);
    if (op->out[i]->type == TWITE_F16) op->out[i] = tw_build_cast(op, op->out[i], TWITE_F32);
    if (op->out[i]->type == TWITE_F32 && tw_is_quantized(&node->results[i]))
      op->out[i] =
          quantized_like(op, &node->results[i], (tw_node){&tw_op_quantize, TW_IN(op->out[i])});
    if (!op->status && op->out[i]->id >= first_new) op->out[i]->name = node->results[i].name;
  }
}

static const char *way_out(const char *kind) {
  static const char *const training[] = {"Grad", "Backprop", "CrossEntropy", "Loss",
                                         "Adam", "Momentum", "SGD",          "Assign"};
  for (size_t i = 0; i < TW_LENGTH(training); i++)
    if (strstr(kind, training[i]))
      return "this is a training graph: export the network for inference, and convert that";
  if (strstr("PartialFusion Call Switch", kind))
    return "it is not part of a loop, or of two branches that meet again";
  return "";
}

static const char *kind_of(tw_region *region, int tag) {
  size_t length;
  const char *name = tw_ms_primitive_name(tag, &length);
  return tw_word_or_number(region, name, length, "primitive", tag);
}

static twite_status read_node(tw_ms_reader *r, tw_fb_table table, bool *is_counted,
                              tw_label *label) {
  tw_module *module = r->graph->module;
  const tw_fb_table primitive = tw_fb_child(table, NODE_PRIMITIVE);
  const tw_fb_vector outputs = tw_fb_list(table, NODE_OUTPUTS, 4);
  const int tag = tw_fb_u8(primitive, PRIMITIVE_TAG, 0);
  tw_ms_node node = {find_row(tag), tw_fb_child(primitive, PRIMITIVE_OPTIONS)};
  uint32_t options_read = 0;
  node.options.slots_read = &options_read;
  const char *kind = node.row ? node.row->name : kind_of(&module->region, tag);
  if (!kind) return tw_no_memory(r->error);
  label->kind = kind;
  if (!*is_counted) TW_TRY(tw_module_tally(module, kind, r->error));
  *is_counted = true;
  TW_TRY(tw_fb_intact(&r->file, r->error));
  TW_TRY(tw_ms_check_node(table, r->error));
  tw_builder op = tw_ms_builder(r, label);
  op.in_count = tw_fb_list(table, NODE_INPUTS, 4).count;
  op.out_count = outputs.count;
  op.in = tw_build_allocate(&op, tw_max(op.in_count, TW_BUILD_OPERANDS), sizeof(tw_tensor *));
  op.out = tw_build_allocate(&op, tw_max(op.out_count, TW_BUILD_OPERANDS), sizeof(tw_tensor *));
  tw_tensor *results = tw_build_allocate(&op, op.out_count, sizeof *results);
  TW_TRY(op.status);
  node.results = results;
  for (size_t i = 0, index; i < outputs.count; i++) {
    TW_TRY(tw_ms_index_at(r, outputs, i, &index));
    tw_build_try(&op, tw_ms_describe(tw_fb_table_at(r->tensors, index), &module->region,
                                     &results[i], r->error));
  }
  if (!node.row) tw_build_fail(&op, TWITE_UNSUPPORTED, "%s", way_out(kind));
  const bool is_built = node.row && !op.status && read_inputs(r, &op, &node, table);
  if (is_built) build(&op, &node);
  if (op.status && op.status != TWITE_UNSUPPORTED) return op.status;
  for (size_t i = 0; i < outputs.count; i++) {
    const size_t index = (size_t)tw_fb_uint_at(outputs, i);
    const bool is_moot = op.status || !is_built;
    r->values[index] = (tw_ms_value){is_moot ? NULL : op.out[i], r->graph, .is_moot = is_moot};
  }
  return op.status ? tw_build_refuse(&op, kind, r->error->message) : TWITE_OK;
}

twite_status tw_ms_read_node(tw_ms_reader *r, size_t index) {
  const tw_fb_table table = tw_fb_table_at(r->nodes, index);
  tw_label label = {"", tw_fb_text(table, NODE_NAME)};
  const twite_status status = read_node(r, table, &r->is_counted[index], &label);
  if (status) tw_error_prefix(r->error, "%s \"%.200s\"", label.kind, label.name);
  return status;
}

static twite_status read_input(tw_ms_reader *r, size_t index, tw_tensor *declared,
                               tw_tensor **input) {
  TW_TRY(tw_ms_describe(tw_fb_table_at(r->tensors, index), &r->graph->module->region, declared,
                        r->error));
  *input = tw_graph_add_like(r->graph, declared);
  if (!*input) return tw_no_memory(r->error);
  tw_build_loosen(*input); // Any extent may be resized, so none may be built on.
  tw_label label = {.kind = "input", .name = declared->name};
  tw_builder op = tw_ms_builder(r, &label);
  r->values[index] = (tw_ms_value){
      declared->type == TWITE_F16 ? tw_build_cast(&op, *input, TWITE_F32) : *input, r->graph};
  return op.status;
}

static twite_status read_output(tw_ms_reader *r, size_t index, tw_tensor **output,
                                const char **name) {
  tw_tensor declared = {0};
  TW_TRY(tw_ms_describe(tw_fb_table_at(r->tensors, index), &r->graph->module->region, &declared,
                        r->error));
  *name = declared.name;
  if (tw_ms_is_list(tw_fb_table_at(r->tensors, index)))
    return tw_fail(r->error, TWITE_UNSUPPORTED,
                   "output \"%.200s\" is a tensor list, which is not supported", *name);
  if (r->work.refused) {
    *output = tw_graph_add_like(r->graph, &declared);
    return *output ? TWITE_OK : tw_no_memory(r->error);
  }
  tw_label label = {.kind = "output", .name = declared.name};
  tw_builder op = tw_ms_builder(r, &label);
  TW_TRY(tw_ms_value_at(r, index, (tw_ms_use){0}, output));
  if (declared.type == TWITE_F16) *output = tw_build_cast(&op, *output, TWITE_F16);
  return op.status;
}

static twite_status read_model(tw_ms_reader *r, tw_module *module) {
  const tw_fb_table model = tw_fb_root(&r->file);
  if (tw_fb_u8(model, MODEL_IS_OBFUSCATED, 0))
    return tw_fail(r->error, TWITE_UNSUPPORTED,
                   "the model is obfuscated: convert it again without that");
  TW_TRY(tw_fb_check_fields(model, "MetaGraph", TW_FB_FIRST(MODEL_FIELDS), r->error));
  const tw_fb_vector inputs = tw_fb_list(model, MODEL_INPUTS, 4),
                     outputs = tw_fb_list(model, MODEL_OUTPUTS, 4);
  tw_region *region = &module->region, *temporary = &r->work.temporary;
  r->tensors = tw_fb_list(model, MODEL_TENSORS, 4);
  r->nodes = tw_fb_list(model, MODEL_NODES, 4);
  r->subgraphs = tw_fb_list(model, MODEL_SUBGRAPHS, 4);
  r->values = TW_NEW(temporary, tw_ms_value, r->tensors.count);
  r->is_counted = TW_NEW(temporary, bool, r->nodes.count);
  tw_tensor *declared = TW_NEW(temporary, tw_tensor, inputs.count);
  tw_graph *graph = r->graph = tw_module_add_graph(module);
  tw_signature *signature = module->signatures = TW_NEW(region, tw_signature, 1);
  if (temporary->exhausted || region->exhausted) return tw_no_memory(r->error);
  *signature = (tw_signature){.name = "",
                              .graph = graph,
                              .input_names = TW_NEW(region, const char *, inputs.count),
                              .output_names = TW_NEW(region, const char *, outputs.count)};
  graph->inputs = TW_NEW(region, tw_tensor *, inputs.count);
  graph->outputs = TW_NEW(region, tw_tensor *, outputs.count);
  if (region->exhausted) return tw_no_memory(r->error);
  module->signature_count = 1;
  for (size_t i = 0, index; i < inputs.count; i++, graph->input_count++) {
    TW_TRY(tw_ms_index_at(r, inputs, i, &index));
    TW_TRY(read_input(r, index, &declared[i], &graph->inputs[i]));
  }
  for (size_t i = 0; i < r->tensors.count; i++)
    module->weight_bytes += tw_ms_data_bytes(tw_fb_table_at(r->tensors, i));
  TW_TRY(tw_ms_read_flow(r));
  module->lacks_nodes = r->work.refused;
  for (size_t i = 0, index; i < outputs.count; i++, graph->output_count++) {
    TW_TRY(tw_ms_index_at(r, outputs, i, &index));
    TW_TRY(read_output(r, index, &graph->outputs[i], &signature->output_names[i]));
  }
  for (size_t i = 0; i < inputs.count; i++) graph->inputs[i]->free_dims = declared[i].free_dims;
  return TWITE_OK;
}

static void read_metadata(const tw_source *source, tw_module *module) {
  tw_fb view = {.bytes = source->bytes, .size = source->size};
  const tw_fb_table model = tw_fb_root(&view);
  const tw_fb_vector name = tw_fb_list(model, MODEL_NAME, 1);
  const tw_fb_vector version = tw_fb_list(model, MODEL_VERSION, 1);
  tw_add_metadata_field(source, module, "name", name.items, name.count);
  tw_add_metadata_field(source, module, "version", version.items, version.count);
  module->metadata.is_damaged = view.damaged;
}

twite_status tw_read_ms(const tw_source *source, tw_module *module, twite_error *error) {
  twite_error own; // A builder's reason for refusing is needed even if the caller wants none.
  tw_ms_reader r = {{source->bytes, source->size, .steps_left = &module->steps_left},
                    .error = error ? error : &own};
  r.work.temporary.heap = module->region.heap;
  module->format = "ms";
  const twite_status status = read_model(&r, module);
  tw_forget_hints(module);
  tw_region_free(&r.work.temporary);
  TW_TRY(r.file.damaged ? tw_fb_intact(&r.file, r.error) : status);
  read_metadata(source, module);
  return module->region.exhausted ? tw_no_memory(error) : TWITE_OK;
}

int32_t tw_ms_int(tw_builder *op, const tw_ms_node *node, size_t slot, int32_t absent) {
  const int64_t value = tw_fb_i64(node->options, slot, absent);
  if (value == (int32_t)value) return (int32_t)value;
  tw_build_fail(op, TWITE_INVALID, "an option is out of range");
  return absent;
}

tw_tensor *tw_ms_list(tw_builder *op, tw_fb_table table, size_t slot) {
  const tw_fb_vector list = tw_fb_list(table, slot, 8);
  return list.count
             ? tw_build_constant(op, TWITE_I64, &(tw_shape){1, {(int64_t)list.count}}, list.items)
             : NULL;
}

// The one field of a table that only wraps a list.
static tw_fb_vector wrapped_list(tw_builder *op, tw_fb_table table, const char *name,
                                 size_t item_size) {
  if (!op->status) tw_build_try(op, tw_fb_check_fields(table, name, TW_FB_FIRST(1), op->error));
  return tw_fb_list(table, 0, item_size);
}

tw_tensor *tw_ms_nested_list(tw_builder *op, tw_fb_table table, size_t slot) {
  const tw_fb_vector rows = wrapped_list(op, tw_fb_child(table, slot), "Vec2D", 4);
  tw_tensor *pairs =
      tw_build_constant(op, TWITE_I64, &(tw_shape){2, {(int64_t)rows.count, 2}}, NULL);
  for (size_t i = 0; i < rows.count && !op->status; i++) {
    const tw_fb_vector row = wrapped_list(op, tw_fb_table_at(rows, i), "Vec", 8);
    if (row.count != 2) return tw_build_fail(op, TWITE_UNSUPPORTED, "its margins are not pairs");
    for (size_t end = 0; end < 2; end++) tw_set_int(pairs, 2 * i + end, tw_fb_int_at(row, end));
  }
  return pairs;
}
