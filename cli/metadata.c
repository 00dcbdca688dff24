#include "metadata.h"

#include <inttypes.h>
#include <string.h>

#include "json.h"
#include "text.h"

enum { LONGEST_TEXT = 200, LONGEST_LIST = 8 }; // In a line: bytes, and numbers.

// Text may be padded with zero bytes, as TFLite's min_runtime_version is.
static bool has_text(const twite_metadata *entry) {
  if (!entry->value) return false;
  for (size_t i = strlen(entry->value); i < entry->value_bytes; i++)
    if (entry->value[i]) return false;
  return is_utf8(entry->value);
}

static void print_quoted(const char *text, size_t size) {
  size_t shown = size < LONGEST_TEXT ? size : LONGEST_TEXT;
  while (shown && shown < size && (text[shown] & 0xC0) == 0x80) shown--; // Not in a character.
  putchar('"');
  print_escaped_bytes(stdout, text, shown);
  putchar('"');
  if (shown < size) printf("... (%zu bytes)", size);
}

static void print_entries(const twite_model *model, bool custom) {
  const char *heading = custom ? "custom metadata:\n" : "metadata:\n";
  const twite_metadata *entry;
  for (size_t i = 0; (entry = twite_model_metadata(model, i)); i++) {
    if (entry->is_custom != custom) continue;
    printf("%s  ", heading);
    heading = "";
    if (custom)
      print_quoted(entry->key, entry->key_bytes);
    else
      print_escaped(stdout, entry->key);
    fputs(": ", stdout);
    if (has_text(entry))
      print_quoted(entry->value, strlen(entry->value));
    else
      printf("%zu byte%s", entry->value_bytes, plural(entry->value_bytes));
    putchar('\n');
  }
}

void print_metadata(const runner *model) {
  const twite_model *only = runner_only_model(model);
  if (!only) return;
  print_entries(only, false);
  print_entries(only, true);
  const twite_archive *archive = twite_model_archive(only);
  if (archive) printf("packed files: a zip archive of %zu bytes\n", archive->size);
  twite_error damage;
  if (twite_model_check_metadata(only, &damage)) printf("%s\n", damage.message);
}

void json_add_metadata(cJSON *root, const runner *model) {
  const twite_model *only = runner_only_model(model);
  cJSON *list = cJSON_AddArrayToObject(root, "metadata");
  if (!only) return;
  const twite_metadata *entry;
  for (size_t i = 0; (entry = twite_model_metadata(only, i)); i++) {
    cJSON *item = json_append_object(list);
    cJSON_AddItemToObject(item, "key", json_text(entry->key, entry->key_bytes));
    cJSON_AddBoolToObject(item, "custom", entry->is_custom);
    cJSON_AddNumberToObject(item, "bytes", (double)entry->value_bytes);
    if (has_text(entry)) json_add_text(item, "text", entry->value);
  }
  const twite_archive *archive = twite_model_archive(only);
  if (archive) cJSON_AddNumberToObject(root, "archive_bytes", (double)archive->size);
  twite_error damage;
  if (twite_model_check_metadata(only, &damage))
    json_add_text(root, "metadata_error", damage.message);
}

// Names that were declared for another rank belong to none of the tensor's axes.
static bool names_an_axis(const twite_tensor_metadata *metadata, const twite_tensor *tensor) {
  for (size_t axis = 0; metadata->rank == twite_tensor_rank(tensor) && axis < metadata->rank;
       axis++)
    if (*metadata->dim_names[axis]) return true;
  return false;
}

static void print_numbers(const char *label, const float *values, size_t count) {
  for (size_t i = 0; i < count && i < LONGEST_LIST; i++) {
    if (i == 0) printf(", %s [", label);
    printf("%s%g", i ? ", " : "", values[i]);
  }
  if (count) fputs(count > LONGEST_LIST ? ", ...]" : "]", stdout);
}

void print_tensor_metadata(const twite_tensor_metadata *metadata, const twite_tensor *tensor) {
  const size_t rank = names_an_axis(metadata, tensor) ? metadata->rank : 0;
  for (size_t axis = 0; axis < rank; axis++) {
    if (!*metadata->dim_names[axis]) continue;
    printf(", axis %zu ", axis);
    print_quoted(metadata->dim_names[axis], strlen(metadata->dim_names[axis]));
  }
  print_numbers("mean", metadata->mean, metadata->mean_count);
  print_numbers("std", metadata->std, metadata->std_count);
  if (metadata->sample_rate) printf(", %" PRId32 " Hz", metadata->sample_rate);
  if (!metadata->labels_file) return;
  fputs(", labels in ", stdout);
  print_quoted(metadata->labels_file, strlen(metadata->labels_file));
}

static void add_numbers(cJSON *item, const char *key, const float *values, size_t count) {
  if (count) cJSON_AddItemToObject(item, key, cJSON_CreateFloatArray(values, (int)count));
}

void json_add_tensor_metadata(cJSON *item, const twite_tensor_metadata *metadata,
                              const twite_tensor *tensor) {
  cJSON *names = names_an_axis(metadata, tensor) ? cJSON_AddArrayToObject(item, "dim_names") : NULL;
  for (size_t axis = 0; names && axis < metadata->rank; axis++)
    cJSON_AddItemToArray(names,
                         json_text(metadata->dim_names[axis], strlen(metadata->dim_names[axis])));
  add_numbers(item, "mean", metadata->mean, metadata->mean_count);
  add_numbers(item, "std", metadata->std, metadata->std_count);
  if (metadata->sample_rate) cJSON_AddNumberToObject(item, "sample_rate", metadata->sample_rate);
  if (metadata->labels_file) json_add_text(item, "labels_file", metadata->labels_file);
}
