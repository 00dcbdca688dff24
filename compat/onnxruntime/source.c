// Opening a model from a path, or from bytes that the program may free straight afterwards.
#include "objects.h"

#include "../../libs/common/failure.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

// Bytes that a model borrows.
typedef struct held {
  struct held *next;
  size_t size;
  unsigned char bytes[];
} held;

struct source {
  char *path; // The model's; or for one that came as bytes, the folder of its external data.
  bool is_file;
  os_facts then;  // Of the file.
  int descriptor; // Of a file in memory that has the bytes; or -1, and they are in `copy`.
  const held *copy;
  held *holdings;
};

static held *hold(source *owner, size_t size) {
  held *made = size < PTRDIFF_MAX / 2 && !twite_check_memory(size, NULL)
                   ? malloc(sizeof *made + size)
                   : NULL;
  if (!made) return NULL;
  *made = (held){.next = owner->holdings, .size = size};
  return owner->holdings = made;
}

// The path is made absolute, since the program may change its folder. Links in it are kept, since
// external data lies beside the link.
static OrtStatus *new_source(const char *path, source **made) {
  *made = malloc(sizeof **made);
  if (!*made) return ort_no_memory();
  **made = (source){.descriptor = -1};
  if (!path) return NULL;
  (*made)->path = os_absolute_path(path);
  return (*made)->path ? NULL : ort_no_memory();
}

OrtStatus *ort_source_of_path(const ORTCHAR_T *given, source **made) {
  if (!given) return REFUSE("the model's path is null");
  char *path = os_path_as_utf8(given);
  if (!path) return ort_no_memory();
  OrtStatus *status = new_source(path, made);
  if (!status) (*made)->is_file = true;
  if (!status && !os_describe_path(path, &(*made)->then))
    status = ort_fail(ORT_NO_SUCHFILE, "%.1000s: %s", path, strerror(errno));
  free(path);
  return status;
}

// A model that is opened from a file keeps only what it has packed or copied. So where the system
// has files in memory, one of those holds the bytes, and goes once the model is open.
OrtStatus *ort_source_of_bytes(const void *bytes, size_t size, const char *folder, source **made) {
  if (!bytes || !size) return REFUSE("the model has no bytes");
  ORT_TRY(new_source(folder, made));
  (*made)->descriptor = twite_check_memory(size, NULL) ? -1 : os_file_in_memory(bytes, size);
  if ((*made)->descriptor >= 0) return NULL;
  held *copy = hold(*made, size);
  if (!copy) return ort_no_memory();
  memcpy(copy->bytes, bytes, size);
  (*made)->copy = copy;
  return NULL;
}

static twite_status read_whole(source *owner, int descriptor, const held **content,
                               twite_error *error) {
  os_facts file;
  if (!os_describe(descriptor, &file) || !file.is_regular)
    return FAIL(TWITE_SYSTEM, "it is not an ordinary file");
  held *made = file.size < SIZE_MAX ? hold(owner, (size_t)file.size) : NULL;
  if (!made) return NO_MEMORY();
  if (!os_read_at(descriptor, 0, made->bytes, made->size))
    return FAIL(TWITE_SYSTEM, "it could not be read");
  *content = made;
  return TWITE_OK;
}

static twite_status read_external(void *context, const char *name, const void **bytes, size_t *size,
                                  twite_error *error) {
  source *from = context;
  char *path;
  if (asprintf(&path, "%s/%s", from->path, name) < 0) return NO_MEMORY();
  const int descriptor = os_open_to_read(path);
  const held *content = NULL;
  const twite_status status = descriptor < 0 ? FAIL(TWITE_SYSTEM, "%s", strerror(errno))
                                             : read_whole(from, descriptor, &content, error);
  if (descriptor >= 0) os_close(descriptor);
  free(path);
  if (status) return status;
  *bytes = content->bytes;
  *size = content->size;
  return TWITE_OK;
}

static bool is_unchanged(const source *from) {
  os_facts now;
  return os_describe_path(from->path, &now) && os_is_same_content(&now, &from->then);
}

OrtStatus *ort_open_source(source *from, twite_model_options options, twite_model **model) {
  if (from->is_file && options.overridden_count && !is_unchanged(from))
    return ort_fail(ORT_FAIL, "%.1000s has changed, and is needed again", from->path);
  if (!from->is_file && from->path) {
    options.external_data = read_external;
    options.external_data_context = from;
  }
  twite_error error;
  const twite_status status =
      from->is_file ? twite_model_open(from->path, &options, model, &error)
      : from->copy
          ? twite_model_open_memory(from->copy->bytes, from->copy->size, &options, model, &error)
          : twite_model_open_descriptor(from->descriptor, 0, 0, &options, model, &error);
  if (status == TWITE_INVALID) return ort_CreateStatus(ORT_INVALID_PROTOBUF, error.message);
  ORT_TRY(ort_status(status, &error));
  if (strcmp(twite_model_format(*model), "onnx") == 0) return NULL;
  return ort_fail(ORT_INVALID_PROTOBUF, "the model is %s, not ONNX", twite_model_format(*model));
}

void ort_finish_source(source *from) {
  if (from->descriptor >= 0) os_close(from->descriptor);
  from->descriptor = -1;
}

void ort_free_source(source *from) {
  if (!from) return;
  ort_finish_source(from);
  for (held *next; from->holdings; from->holdings = next) {
    next = from->holdings->next;
    free(from->holdings);
  }
  free(from->path);
  free(from);
}
