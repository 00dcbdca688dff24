// A TFLite or Circle file's metadata entries. The one named TFLITE_METADATA is a FlatBuffer of its
// own, which describes the model and its inputs and outputs, and names files that are packed in a
// zip archive at the model's end.
#include "formats/metadata.h"

#include "formats/tflite/scope.h"
#include "formats/wire/zip.h"

#include <string.h>

// The slots of that FlatBuffer's inner tables, and the values of its enums.
enum { UNION_TAG, UNION_TABLE };
enum { TAG_NORMALIZATION = 1, NORMALIZATION_MEAN = 0, NORMALIZATION_STD };
enum { TAG_AUDIO = 4, AUDIO_SAMPLE_RATE = 0 };
enum { FILE_NAME = 0, FILE_TYPE = 2, TYPE_AXIS_LABELS = 2, TYPE_VALUE_LABELS };

// Each function below takes a step for each byte that it copies. Sound metadata never runs out of
// steps, but a file that leads to the same bytes again and again does, and so counts as damaged.
static uint64_t step_limit(size_t file_bytes) { return 8 * (uint64_t)file_bytes + (1 << 20); }

// Whether all that was read since the last call is sound. It clears the mark, so that one damaged
// part does not hide the others.
static bool is_sound(tw_module *module, tw_fb *view) {
  const bool was_damaged = view->damaged;
  module->metadata.is_damaged |= was_damaged;
  view->damaged = false;
  return !was_damaged;
}

static void read_field(const tw_source *source, tw_module *module, const char *key,
                       tw_fb_table table, size_t slot) {
  const tw_fb_vector text = tw_fb_list(table, slot, 1);
  if (is_sound(module, table.file))
    tw_add_metadata_field(source, module, key, text.items, text.count);
}

static const char *copy_text(tw_region *region, tw_fb_vector text) {
  return tw_fb_spend(text.file, text.count) ? tw_region_text(region, text.items, text.count) : "";
}

static const float *copy_floats(tw_region *region, tw_fb_table table, size_t slot, size_t *count) {
  const tw_fb_vector list = tw_fb_list(table, slot, sizeof(float));
  const size_t bytes = list.count * sizeof(float);
  *count = list.count;
  if (!list.count) table.file->damaged = true; // A normalisation needs both its lists.
  return tw_fb_spend(table.file, bytes) ? tw_region_copy(region, list.items, bytes) : NULL;
}

static void read_dim_names(tw_region *region, tw_fb_vector list, twite_tensor_metadata *tensor) {
  if (!list.count || !tw_fb_spend(list.file, list.count)) return;
  int64_t *dims = TW_NEW(region, int64_t, list.count);
  const char **names = TW_NEW(region, const char *, list.count);
  if (!dims || !names) return;
  for (size_t axis = 0; axis < list.count; axis++) {
    dims[axis] = -1;
    names[axis] = copy_text(region, tw_fb_bytes_at(list, axis));
  }
  tensor->rank = list.count;
  tensor->dims = dims;
  tensor->dim_names = names;
}

static twite_tensor_metadata read_port(tw_region *region, tw_fb_table port) {
  twite_tensor_metadata tensor = {0};
  read_dim_names(region, tw_fb_list(port, PORT_DIM_NAMES, 4), &tensor);

  const tw_fb_vector units = tw_fb_list(port, PORT_PROCESS_UNITS, 4);
  for (size_t i = 0; i < units.count && !port.file->damaged; i++) {
    const tw_fb_table unit = tw_fb_table_at(units, i);
    if (tw_fb_u8(unit, UNION_TAG, 0) != TAG_NORMALIZATION) continue;
    const tw_fb_table options = tw_fb_child(unit, UNION_TABLE);
    tensor.mean = copy_floats(region, options, NORMALIZATION_MEAN, &tensor.mean_count);
    tensor.std = copy_floats(region, options, NORMALIZATION_STD, &tensor.std_count);
  }

  const tw_fb_table content = tw_fb_child(port, PORT_CONTENT);
  if (tw_fb_u8(content, UNION_TAG, 0) == TAG_AUDIO)
    tensor.sample_rate = tw_fb_i32(tw_fb_child(content, UNION_TABLE), AUDIO_SAMPLE_RATE, 0);

  // Further files of labels are translations of the first.
  const tw_fb_vector files = tw_fb_list(port, PORT_FILES, 4);
  for (size_t i = 0; i < files.count && !tensor.labels_file && !port.file->damaged; i++) {
    const tw_fb_table file = tw_fb_table_at(files, i);
    const uint8_t type = tw_fb_u8(file, FILE_TYPE, 0);
    if (type != TYPE_AXIS_LABELS && type != TYPE_VALUE_LABELS) continue;
    const tw_fb_vector name = tw_fb_list(file, FILE_NAME, 1);
    if (name.count) tensor.labels_file = copy_text(region, name);
  }
  return tensor;
}

// The main graph has `count` inputs or outputs, which the list in `slot` describes in their order.
static tw_tensor_metadata_list read_ports(tw_module *module, tw_fb_table subgraph, size_t slot,
                                          size_t count) {
  const tw_fb_vector ports = tw_fb_list(subgraph, slot, 4);
  count = is_sound(module, subgraph.file) ? tw_min(count, ports.count) : 0;
  twite_tensor_metadata *items = TW_NEW(&module->region, twite_tensor_metadata, count);
  for (size_t i = 0; items && i < count; i++) {
    const twite_tensor_metadata tensor = read_port(&module->region, tw_fb_table_at(ports, i));
    if (is_sound(module, subgraph.file)) items[i] = tensor;
  }
  return (tw_tensor_metadata_list){.items = items, .count = count};
}

static void read_model_metadata(const tw_source *source, tw_module *module, tw_fb_vector bytes) {
  tw_fb view = {.bytes = bytes.items, .size = bytes.count, .steps_left = bytes.file->steps_left};
  const tw_fb_table root = tw_fb_root(&view);
  read_field(source, module, "name", root, ROOT_NAME);
  read_field(source, module, "long_description", root, ROOT_DESCRIPTION);
  read_field(source, module, "version", root, ROOT_VERSION);
  read_field(source, module, "author", root, ROOT_AUTHOR);
  read_field(source, module, "license", root, ROOT_LICENSE);

  const tw_fb_vector subgraphs = tw_fb_list(root, ROOT_SUBGRAPHS, 4);
  const tw_fb_table main =
      subgraphs.count ? tw_fb_table_at(subgraphs, 0) : (tw_fb_table){.file = &view};
  const tw_graph *graph = module->signatures[0].graph;
  tw_metadata *metadata = &module->metadata;
  metadata->inputs = read_ports(module, main, SUBGRAPH_INPUTS, graph->input_count);
  metadata->outputs = read_ports(module, main, SUBGRAPH_OUTPUTS, graph->output_count);

  metadata->archive = tw_find_appended_zip(source->bytes, source->size);
  if (!tw_keeps_metadata(source, metadata->archive.size)) metadata->archive.bytes = NULL;
}

void tw_tflite_read_metadata(const tw_source *source, bool is_circle, tw_module *module) {
  static const char model_metadata_key[] = "TFLITE_METADATA";
  uint64_t steps = step_limit(source->size);
  tw_fb view = {.bytes = source->bytes, .size = source->size, .steps_left = &steps};
  const tw_fb_table model = tw_fb_root(&view);
  read_field(source, module, "description", model, MODEL_DESCRIPTION);

  const tw_fb_vector buffers = tw_fb_list(model, MODEL_BUFFERS, 4);
  const tw_fb_vector entries = tw_fb_list(model, MODEL_METADATA, 4);
  bool wants_model_metadata = !is_circle;
  for (size_t i = 0; i < entries.count; i++) {
    const tw_fb_table entry = tw_fb_table_at(entries, i);
    const tw_fb_vector key = tw_fb_list(entry, METADATA_NAME, 1);
    const size_t buffer = (uint32_t)tw_fb_i32(entry, METADATA_BUFFER, 0);
    const tw_fb_vector value = tw_tflite_buffer_bytes(tw_fb_table_at(buffers, buffer));
    tw_fb_spend(&view, key.count + (tw_keeps_metadata(source, value.count) ? value.count : 0));
    if (!is_sound(module, &view)) continue;
    tw_add_metadata(source, module,
                    (twite_metadata){.key = (const char *)key.items,
                                     .key_bytes = key.count,
                                     .value = (const char *)value.items,
                                     .value_bytes = value.count,
                                     .is_custom = true});
    if (wants_model_metadata && value.count && key.count == strlen(model_metadata_key) &&
        memcmp(key.items, model_metadata_key, key.count) == 0) {
      read_model_metadata(source, module, value);
      wants_model_metadata = false;
    }
  }
}
