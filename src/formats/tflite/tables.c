// The subgraphs, tensors and signatures of a TFLite or Circle file under the file's own numbers,
// for `keep_tables`. If memory runs out, the module's region is left `exhausted`.
#include "formats/tflite/scope.h"

// Numbers of 8 bytes keep their low half, as TensorFlow Lite's zero points do.
static twite_tflite_ints read_ints(tw_region *region, tw_fb_table table, size_t slot, size_t size) {
  const tw_fb_vector list = tw_fb_list(table, slot, size);
  int32_t *items = list.count ? TW_NEW(region, int32_t, list.count) : NULL;
  if (!items) return (twite_tflite_ints){0};
  for (size_t i = 0; i < list.count; i++) items[i] = (int32_t)tw_fb_int_at(list, i);
  return (twite_tflite_ints){.items = items, .count = list.count};
}

static void read_quantization(tw_region *region, tw_fb_table table, twite_tflite_tensor *tensor) {
  const tw_fb_vector scales = tw_fb_list(table, QUANT_SCALES, sizeof(float));
  if (!scales.count || !tw_fb_spend(table.file, scales.count)) return;
  tensor->scales = tw_region_copy(region, scales.items, scales.count * sizeof(float));
  tensor->scale_count = scales.count;
  tensor->zero_points = read_ints(region, table, QUANT_ZERO_POINTS, sizeof(int64_t));
  tensor->quantized_dimension = tw_fb_i32(table, QUANT_AXIS, 0);
}

static void find_constant(tw_fb_table table, tw_fb_vector buffers, twite_tflite_tensor *tensor) {
  const size_t index = (uint32_t)tw_fb_i32(table, TENSOR_BUFFER, 0);
  if (index >= buffers.count || tw_fb_child(table, TENSOR_SPARSITY).position) return;
  const tw_fb_vector bytes = tw_tflite_buffer_bytes(tw_fb_table_at(buffers, index));
  if (!bytes.count) return;
  tensor->offset = (uint64_t)(bytes.items - table.file->bytes);
  tensor->bytes = bytes.count;
}

static twite_tflite_tensor read_tensor(tw_region *region, tw_fb_table table, tw_fb_vector buffers) {
  twite_tflite_tensor tensor = {.name = tw_fb_text(table, TENSOR_NAME),
                                .type = (int8_t)tw_fb_u8(table, TENSOR_TYPE, 0),
                                .is_variable = tw_fb_u8(table, TENSOR_IS_VARIABLE, 0)};
  tensor.shape = read_ints(region, table, TENSOR_SHAPE, sizeof(int32_t));
  tensor.shape_signature = read_ints(region, table, TENSOR_SIGNATURE, sizeof(int32_t));
  read_quantization(region, tw_fb_child(table, TENSOR_QUANT), &tensor);
  find_constant(table, buffers, &tensor);
  return tensor;
}

static void mark_computed(tw_fb_vector operators, twite_tflite_tensor *tensors, size_t count) {
  for (size_t n = 0; n < operators.count && !operators.file->damaged; n++) {
    const tw_fb_vector outputs = tw_fb_list(tw_fb_table_at(operators, n), OPERATOR_OUTPUTS, 4);
    for (size_t i = 0; i < outputs.count; i++) {
      const uint64_t index = tw_fb_uint_at(outputs, i);
      if (index < count) tensors[index].is_computed = true;
    }
  }
}

static tw_subgraph_tables read_subgraph(tw_region *region, tw_fb_table table,
                                        tw_fb_vector buffers) {
  const tw_subgraph_tables unreadable = {.subgraph.is_damaged = true};
  const tw_fb_vector tables = tw_fb_list(table, GRAPH_TENSORS, 4);
  tw_subgraph_tables read = {.subgraph.tensor_count = tables.count,
                             .tensors = TW_NEW(region, twite_tflite_tensor, tables.count)};
  for (size_t i = 0; i < tables.count && !region->exhausted && !table.file->damaged; i++)
    read.tensors[i] = read_tensor(region, tw_fb_table_at(tables, i), buffers);
  if (region->exhausted) return unreadable;
  read.subgraph.inputs = read_ints(region, table, GRAPH_INPUTS, sizeof(int32_t));
  read.subgraph.outputs = read_ints(region, table, GRAPH_OUTPUTS, sizeof(int32_t));
  mark_computed(tw_fb_list(table, GRAPH_OPERATORS, 4), read.tensors, tables.count);
  return table.file->damaged ? unreadable : read;
}

static twite_tflite_ints read_aliases(tw_region *region, tw_fb_vector aliases,
                                      const char *const **names) {
  const char **texts = TW_NEW(region, const char *, aliases.count);
  int32_t *tensors = TW_NEW(region, int32_t, aliases.count);
  if (!texts || !tensors) return (twite_tflite_ints){0};
  for (size_t i = 0; i < aliases.count; i++) {
    const tw_fb_table alias = tw_fb_table_at(aliases, i);
    texts[i] = tw_fb_text(alias, ALIAS_NAME);
    tensors[i] = tw_fb_i32(alias, ALIAS_TENSOR, 0);
  }
  *names = texts;
  return (twite_tflite_ints){.items = tensors, .count = aliases.count};
}

static twite_tflite_signature read_signature(tw_region *region, tw_fb_table table) {
  twite_tflite_signature signature = {.key = tw_fb_text(table, SIGNATURE_NAME),
                                      .subgraph =
                                          (uint32_t)tw_fb_i32(table, SIGNATURE_SUBGRAPH, 0)};
  signature.inputs =
      read_aliases(region, tw_fb_list(table, SIGNATURE_INPUTS, 4), &signature.input_names);
  signature.outputs =
      read_aliases(region, tw_fb_list(table, SIGNATURE_OUTPUTS, 4), &signature.output_names);
  return signature;
}

void tw_tflite_read_tables(const tw_source *source, tw_module *module) {
  tw_region *region = &module->region;
  tw_tables *tables = &module->tables;
  // Damage in a part that no run uses does not refuse the model, so this has a view of its own.
  tw_fb view = {.bytes = source->bytes, .size = source->size, .steps_left = &module->steps_left};
  const tw_fb_table model = tw_fb_root(&view);
  const tw_fb_vector buffers = tw_fb_list(model, MODEL_BUFFERS, 4);
  const tw_fb_vector subgraphs = tw_fb_list(model, MODEL_SUBGRAPHS, 4);
  const tw_fb_vector signatures = tw_fb_list(model, MODEL_SIGNATURES, 4);
  tables->subgraphs = TW_NEW(region, tw_subgraph_tables, subgraphs.count);
  tables->signatures = TW_NEW(region, twite_tflite_signature, signatures.count);
  for (size_t i = 0; i < signatures.count && !region->exhausted && module->steps_left; i++)
    tables->signatures[tables->signature_count++] =
        read_signature(region, tw_fb_table_at(signatures, i));
  for (size_t i = 0; i < subgraphs.count && !region->exhausted && module->steps_left; i++) {
    view.damaged = false;
    tables->subgraphs[tables->subgraph_count++] =
        read_subgraph(region, tw_fb_table_at(subgraphs, i), buffers);
  }
}
