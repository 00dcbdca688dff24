// What a session tells of its model: inputs, outputs and metadata.
#include "objects.h"

#include <stdlib.h>
#include <string.h>

static ports inputs(const OrtSession *session) {
  return (ports){.count = session->input_count, .all = session->inputs.all};
}

static ports initializers(const OrtSession *session) {
  return (ports){.count = session->inputs.count - session->input_count,
                 .all = session->inputs.all + session->input_count};
}

static OrtStatus *check_index(ports list, size_t index) {
  if (index < list.count) return NULL;
  return REFUSE("index %zu is out of range: the model has %zu", index, list.count);
}

static OrtStatus *give_name(ports list, size_t index, OrtAllocator *allocator, char **name) {
  ORT_TRY(check_index(list, index));
  return ort_give_text(allocator, list.all[index].name, strlen(list.all[index].name), name);
}

static OrtStatus *give_type(ports list, size_t index, OrtTypeInfo **info) {
  ORT_TRY(check_index(list, index));
  return ort_describe_port(&list.all[index], info);
}

OrtStatus *ort_SessionGetInputCount(const OrtSession *session, size_t *count) {
  *count = session->input_count;
  return NULL;
}

OrtStatus *ort_SessionGetOutputCount(const OrtSession *session, size_t *count) {
  *count = session->outputs.count;
  return NULL;
}

OrtStatus *ort_SessionGetOverridableInitializerCount(const OrtSession *session, size_t *count) {
  *count = initializers(session).count;
  return NULL;
}

OrtStatus *ort_SessionGetInputName(const OrtSession *session, size_t index, OrtAllocator *allocator,
                                   char **name) {
  return give_name(inputs(session), index, allocator, name);
}

OrtStatus *ort_SessionGetOutputName(const OrtSession *session, size_t index,
                                    OrtAllocator *allocator, char **name) {
  return give_name(session->outputs, index, allocator, name);
}

OrtStatus *ort_SessionGetOverridableInitializerName(const OrtSession *session, size_t index,
                                                    OrtAllocator *allocator, char **name) {
  return give_name(initializers(session), index, allocator, name);
}

OrtStatus *ort_SessionGetInputTypeInfo(const OrtSession *session, size_t index,
                                       OrtTypeInfo **info) {
  return give_type(inputs(session), index, info);
}

OrtStatus *ort_SessionGetOutputTypeInfo(const OrtSession *session, size_t index,
                                        OrtTypeInfo **info) {
  return give_type(session->outputs, index, info);
}

OrtStatus *ort_SessionGetOverridableInitializerTypeInfo(const OrtSession *session, size_t index,
                                                        OrtTypeInfo **info) {
  return give_type(initializers(session), index, info);
}

// No session profiles, but C#'s asks as it opens.
OrtStatus *ort_SessionGetProfilingStartTimeNs(const OrtSession *session, uint64_t *time) {
  (void)session;
  *time = 0;
  return NULL;
}

// ---- Metadata. Its handle is the session, which it keeps alive.

OrtStatus *ort_SessionGetModelMetadata(const OrtSession *session, OrtModelMetadata **metadata) {
  twite_error error;
  if (twite_model_check_metadata(session->plain->model, &error))
    return ort_CreateStatus(ORT_INVALID_PROTOBUF, error.message);
  ((OrtSession *)session)->owners++;
  *metadata = (OrtModelMetadata *)session;
  return NULL;
}

void ort_ReleaseModelMetadata(OrtModelMetadata *metadata) {
  ort_ReleaseSession((OrtSession *)metadata);
}

static const twite_metadata *entry_at(const OrtModelMetadata *metadata, size_t index) {
  return twite_model_metadata(((const OrtSession *)metadata)->plain->model, index);
}

// The last with that key, or null.
static const twite_metadata *find(const OrtModelMetadata *metadata, const char *key,
                                  bool is_custom) {
  const twite_metadata *found = NULL;
  for (size_t i = 0; entry_at(metadata, i); i++) {
    const twite_metadata *entry = entry_at(metadata, i);
    if (entry->is_custom == is_custom && entry->value && strcmp(entry->key, key) == 0)
      found = entry;
  }
  return found;
}

static OrtStatus *give_field(const OrtModelMetadata *metadata, const char *key,
                             OrtAllocator *allocator, char **value) {
  const twite_metadata *found = find(metadata, key, false);
  return ort_give_text(allocator, found ? found->value : "", found ? found->value_bytes : 0, value);
}

OrtStatus *ort_ModelMetadataGetProducerName(const OrtModelMetadata *metadata,
                                            OrtAllocator *allocator, char **value) {
  return give_field(metadata, "producer", allocator, value);
}

OrtStatus *ort_ModelMetadataGetGraphName(const OrtModelMetadata *metadata, OrtAllocator *allocator,
                                         char **value) {
  return give_field(metadata, "graph_name", allocator, value);
}

OrtStatus *ort_ModelMetadataGetDomain(const OrtModelMetadata *metadata, OrtAllocator *allocator,
                                      char **value) {
  return give_field(metadata, "domain", allocator, value);
}

OrtStatus *ort_ModelMetadataGetDescription(const OrtModelMetadata *metadata,
                                           OrtAllocator *allocator, char **value) {
  return give_field(metadata, "description", allocator, value);
}

OrtStatus *ort_ModelMetadataGetGraphDescription(const OrtModelMetadata *metadata,
                                                OrtAllocator *allocator, char **value) {
  return give_field(metadata, "graph_description", allocator, value);
}

OrtStatus *ort_ModelMetadataGetVersion(const OrtModelMetadata *metadata, int64_t *version) {
  const twite_metadata *found = find(metadata, "version", false);
  *version = found ? strtoll(found->value, NULL, 10) : INT64_MAX;
  return NULL;
}

OrtStatus *ort_ModelMetadataLookupCustomMetadataMap(const OrtModelMetadata *metadata,
                                                    OrtAllocator *allocator, const char *key,
                                                    char **value) {
  const twite_metadata *found = find(metadata, key, true);
  *value = NULL;
  return found ? ort_give_text(allocator, found->value, found->value_bytes, value) : NULL;
}

static int compare_texts(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

// Replaces each key by a copy, and leaves out repeats.
static OrtStatus *copy_keys(OrtAllocator *allocator, char **keys, size_t count, size_t *copied) {
  qsort(keys, count, sizeof *keys, compare_texts);
  for (size_t i = 0; i < count; i++) {
    if (*copied && strcmp(keys[*copied - 1], keys[i]) == 0) continue;
    ORT_TRY(ort_give_text(allocator, keys[i], strlen(keys[i]), &keys[*copied]));
    ++*copied;
  }
  return NULL;
}

OrtStatus *ort_ModelMetadataGetCustomMetadataMapKeys(const OrtModelMetadata *metadata,
                                                     OrtAllocator *allocator, char ***result,
                                                     int64_t *result_count) {
  size_t count = 0, copied = 0;
  for (size_t i = 0; entry_at(metadata, i); i++) count += entry_at(metadata, i)->is_custom;
  void *memory;
  ORT_TRY(ort_allocate(allocator, count * sizeof(char *), &memory));
  char **keys = memory;
  for (size_t i = 0, used = 0; used < count; i++)
    if (entry_at(metadata, i)->is_custom) keys[used++] = (char *)entry_at(metadata, i)->key;
  OrtStatus *status = count ? copy_keys(allocator, keys, count, &copied) : NULL;
  if (status) {
    while (copied) allocator->Free(allocator, keys[--copied]);
    allocator->Free(allocator, keys);
    return status;
  }
  *result = keys;
  *result_count = (int64_t)copied;
  return NULL;
}
