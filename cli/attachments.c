#include "attachments.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <twite/media.h>

#include "calibration.h"
#include "failure.h"
#include "flags.h"
#include "reading.h"

enum { MOST_BYTES = 1 << 26 };

static bool is_main_graph_of(const runner *model, const char *format) {
  return model->model && !model->signature && strcmp(twite_model_format(model->model), format) == 0;
}

void warn_of_damaged_metadata(runner *model) {
  twite_error damage;
  if (is_main_graph_of(model, "tflite") && !model->has_checked_metadata &&
      twite_model_check_metadata(model->model, &damage))
    fail("warning: %s", damage.message);
  model->has_checked_metadata = true;
}

twite_tensor_metadata metadata_of(runner *model, bool output, size_t index) {
  warn_of_damaged_metadata(model);
  return is_main_graph_of(model, "tflite") ? *runner_tensor_metadata(model, 0, output, index)
                                           : (twite_tensor_metadata){0};
}

property_key key_of(bool output, size_t index, const char *what) {
  property_key key;
  snprintf(key.text, sizeof key.text, "twite.%s.%zu.%s", output ? "output" : "input", index, what);
  return key;
}

static const twite_metadata *find_entry(const twite_model *model, const char *key) {
  const twite_metadata *entry;
  for (size_t i = 0; (entry = twite_model_metadata(model, i)); i++)
    if (entry->is_custom && strcmp(entry->key, key) == 0) break;
  return entry;
}

static const twite_metadata *find_property(const runner *model, property_key key) {
  return is_main_graph_of(model, "onnx") ? find_entry(model->model, key.text) : NULL;
}

size_t numbers_in_property(const runner *model, property_key key, double *numbers, size_t most) {
  const twite_metadata *entry = find_property(model, key);
  const size_t count = entry && entry->value ? parse_numbers(entry->value, numbers, most) : 0;
  if (entry && !count) fail("warning: the model's property %s is damaged", key.text);
  return count;
}

attachments attachments_of(runner *model) {
  const size_t limit = model->asked.memory_limit;
  return (attachments){model, .room = limit && limit < MOST_BYTES ? limit : MOST_BYTES};
}

void attachments_close(attachments *from) { twite_model_free(from->mapped); }

// What is large is not kept with the model, so for that the file is opened again. Null if it fails.
static const twite_model *holder(attachments *from, bool is_kept) {
  const runner *model = from->model;
  if (is_kept || from->mapped) return is_kept ? model->model : from->mapped;
  const twite_model_options options = {.size = sizeof options,
                                       .memory_limit = model->asked.memory_limit,
                                       .describe_only = true,
                                       .keep_mapped = true,
                                       .keep_metadata = true};
  twite_error error;
  const bool is_open = twite_model_open(model->path, &options, &from->mapped, &error)
                           ? runner_fail(model, &error)
                           : runner_check_unchanged(model);
  return is_open ? from->mapped : NULL;
}

// Its reader will also want a pointer for each line.
static bool take_room(attachments *from, const char *what, const char *name, const char *text,
                      size_t size) {
  if (text) size += most_lines(text) * sizeof text;
  if (size > from->room)
    return fail("%s: its %s, %s, need at least %zu bytes, and the memory limit for them is %zu",
                from->model->path, what, name, size, from->room);
  from->room -= size;
  return true;
}

static bool read_packed(attachments *from, const char *what, const char *name, char **text) {
  const twite_archive *archive = twite_model_archive(from->model->model);
  const twite_model *model = holder(from, !archive || archive->bytes);
  if (!model) return false;
  twite_error error;
  size_t size;
  const twite_status status = twite_model_packed_file(model, name, from->room, text, &size, &error);
  if (!take_room(from, what, name, *text, size)) return false;
  if (status == TWITE_NO_MEMORY) return runner_fail(from->model, &error);
  if (status)
    fail("warning: the %s that the metadata names cannot be read: %s", what, error.message);
  return true;
}

static bool read_property(attachments *from, const char *what, property_key key, char **text) {
  const twite_metadata *entry = find_property(from->model, key);
  if (!entry) return true;
  if (entry->value_bytes > from->room)
    return take_room(from, what, key.text, NULL, entry->value_bytes);
  const twite_model *model = holder(from, entry->value);
  if (!model) return false;
  *text = must(strdup(find_entry(model, key.text)->value));
  return take_room(from, what, key.text, *text, entry->value_bytes);
}

bool attached_labels(attachments *from, size_t output, char **text) {
  *text = NULL;
  const char *name = metadata_of(from->model, true, output).labels_file;
  return name ? read_packed(from, "labels", name, text)
              : read_property(from, "labels", key_of(true, output, "labels"), text);
}

bool attached_calibration(attachments *from, size_t output, char **text) {
  static const char what[] = "calibration curves", key[] = "TFLITE_METADATA";
  *text = NULL;
  if (!is_main_graph_of(from->model, "tflite"))
    return read_property(from, what, key_of(true, output, "calibration"), text);
  const twite_metadata *entry = find_entry(from->model->model, key);
  if (!entry) return true;
  const twite_model *model = holder(from, entry->value);
  if (!model) return false;
  char *first_line, *curves = NULL;
  char *name = find_calibration(find_entry(model, key), output, &first_line);
  const bool sound = !name || read_packed(from, what, name, &curves);
  if (curves) *text = formatted("%s\n%s", first_line, curves);
  free(name);
  free(first_line);
  free(curves);
  return sound;
}
