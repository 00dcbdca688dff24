// TFLite metadata: a FlatBuffer in one of the model's buffers, and a zip of files at its end.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

#include "base/os/files.h"
#include "formats/tflite/buffer.h"
#include "media.h"

enum { MODEL_BUFFERS = 4, MODEL_METADATA = 6, ENTRY_NAME = 0, ENTRY_BUFFER = 1 };
enum { ROOT_GRAPHS = 3, GRAPH_INPUTS = 2, GRAPH_OUTPUTS = 3 };
enum { TENSOR_CONTENT = 3, TENSOR_UNITS = 4, TENSOR_FILES = 6 };
enum { UNION_TAG, UNION_TABLE };
enum { NORMALIZATION = 1, NORMALIZATION_MEAN = 0, NORMALIZATION_STD = 1 };
enum { AUDIO = 4, AUDIO_RATE = 0 };
enum { FILE_NAME = 0, FILE_TYPE = 2, AXIS_LABELS = 2, VALUE_LABELS = 3 };

static tw_fb_vector find_buffer(tw_fb *file) {
  const tw_fb_table model = tw_fb_root(file);
  const tw_fb_vector entries = tw_fb_list(model, MODEL_METADATA, 4);
  for (size_t i = 0; i < entries.count; i++) {
    const tw_fb_table entry = tw_fb_table_at(entries, i);
    if (strcmp(tw_fb_text(entry, ENTRY_NAME), "TFLITE_METADATA") != 0) continue;
    const tw_fb_table buffer = tw_fb_table_at(tw_fb_list(model, MODEL_BUFFERS, 4),
                                              (uint32_t)tw_fb_i32(entry, ENTRY_BUFFER, 0));
    return tw_tflite_buffer_bytes(buffer);
  }
  return (tw_fb_vector){0};
}

// One value stands for every channel.
static void read_channels(tw_fb_table options, size_t slot, float *values) {
  const tw_fb_vector list = tw_fb_list(options, slot, sizeof(float));
  for (size_t c = 0; c < 3; c++) values[c] = tw_fb_f32_at(list, list.count == 1 ? 0 : c);
}

static void read_tensor(tw_fb_table tensor, tw_metadata *found) {
  const tw_fb_vector units = tw_fb_list(tensor, TENSOR_UNITS, 4);
  for (size_t i = 0; i < units.count; i++) {
    const tw_fb_table unit = tw_fb_table_at(units, i);
    if (tw_fb_u8(unit, UNION_TAG, 0) != NORMALIZATION) continue;
    read_channels(tw_fb_child(unit, UNION_TABLE), NORMALIZATION_MEAN, found->mean);
    read_channels(tw_fb_child(unit, UNION_TABLE), NORMALIZATION_STD, found->std);
  }
  const tw_fb_table content = tw_fb_child(tensor, TENSOR_CONTENT);
  if (tw_fb_u8(content, UNION_TAG, 0) == AUDIO)
    found->sample_rate = tw_fb_i32(tw_fb_child(content, UNION_TABLE), AUDIO_RATE, 0);
  const tw_fb_vector files = tw_fb_list(tensor, TENSOR_FILES, 4);
  for (size_t i = 0; i < files.count && !*found->labels_file; i++) {
    const tw_fb_table file = tw_fb_table_at(files, i);
    const uint8_t type = tw_fb_u8(file, FILE_TYPE, 0);
    if (type == AXIS_LABELS || type == VALUE_LABELS)
      snprintf(found->labels_file, sizeof found->labels_file, "%s", tw_fb_text(file, FILE_NAME));
  }
}

twite_status tw_read_metadata(const char *path, bool output, size_t index, tw_metadata *found,
                              twite_error *error) {
  *found = (tw_metadata){0};
  tw_mapping mapping;
  TW_TRY(tw_map_file(path, &mapping, error));
  tw_fb file = {mapping.bytes, mapping.size};
  const tw_fb_vector buffer = find_buffer(&file);
  tw_fb inner = {buffer.items, buffer.count};
  if (buffer.count) {
    const tw_fb_table graph = tw_fb_table_at(tw_fb_list(tw_fb_root(&inner), ROOT_GRAPHS, 4), 0);
    const tw_fb_vector tensors = tw_fb_list(graph, output ? GRAPH_OUTPUTS : GRAPH_INPUTS, 4);
    if (index < tensors.count) read_tensor(tw_fb_table_at(tensors, index), found);
  }
  tw_unmap(&mapping);
  if (!file.damaged && !inner.damaged) return TWITE_OK;
  *found = (tw_metadata){0};
  return tw_fail(error, TWITE_INVALID, "the model's metadata is damaged");
}

char *tw_read_packed_file(const char *path, const char *name, size_t most, size_t *size) {
  *size = 0;
  zip_t *archive = zip_open(path, ZIP_RDONLY, NULL);
  if (!archive) return NULL;
  zip_stat_t entry;
  const bool is_there = zip_stat(archive, name, 0, &entry) == 0;
  if (is_there) *size = entry.size < SIZE_MAX ? (size_t)entry.size : SIZE_MAX;
  zip_file_t *file = is_there && *size <= most ? zip_fopen(archive, name, 0) : NULL;
  char *text = file ? calloc(*size + 2, 1) : NULL;
  if (text && zip_fread(file, text, *size + 1) != (zip_int64_t)*size) {
    free(text);
    text = NULL;
  }
  if (file) zip_fclose(file);
  zip_discard(archive);
  return text;
}
