// Opening a model from a path, or from bytes that the program may free straight afterwards.
#include "objects.h"

#include "../../libs/common/failure.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// Bytes that a model borrows.
typedef struct held {
  struct held *next;
  size_t size;
  unsigned char bytes[];
} held;

struct source {
  char *path; // The model's; or for one that came as bytes, the folder of its external data.
  bool is_file;
  struct stat then; // Of the file.
  int descriptor;   // Of a file in memory that has the bytes; or -1, and they are in `copy`.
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
  char folder[PATH_MAX] = "", *whole;
  const bool is_relative = *path != '/' && getcwd(folder, sizeof folder);
  if (asprintf(&whole, "%s%s%s", is_relative ? folder : "", is_relative ? "/" : "", path) < 0)
    return ort_no_memory();
  (*made)->path = whole;
  return NULL;
}

OrtStatus *ort_source_of_path(const char *path, source **made) {
  if (!path) return REFUSE("the model's path is null");
  ORT_TRY(new_source(path, made));
  (*made)->is_file = true;
  if (stat(path, &(*made)->then) == 0) return NULL;
  return ort_fail(ORT_NO_SUCHFILE, "%.1000s: %s", path, strerror(errno));
}

// A model that is opened from a file keeps only what it has packed or copied. So where the system
// has files in memory, one of those holds the bytes, and goes once the model is open.
static int file_in_memory(const void *bytes, size_t size) {
#ifdef MFD_CLOEXEC
  const int descriptor = twite_check_memory(size, NULL) ? -1 : memfd_create("model", MFD_CLOEXEC);
  size_t done = 0;
  for (ssize_t step = 1; descriptor >= 0 && done < size && step > 0; done += step > 0 ? step : 0)
    step = write(descriptor, (const char *)bytes + done, size - done);
  if (done == size) return descriptor;
  if (descriptor >= 0) close(descriptor);
#endif
  (void)bytes, (void)size;
  return -1;
}

OrtStatus *ort_source_of_bytes(const void *bytes, size_t size, const char *folder, source **made) {
  if (!bytes || !size) return REFUSE("the model has no bytes");
  ORT_TRY(new_source(folder, made));
  (*made)->descriptor = file_in_memory(bytes, size);
  if ((*made)->descriptor >= 0) return NULL;
  held *copy = hold(*made, size);
  if (!copy) return ort_no_memory();
  memcpy(copy->bytes, bytes, size);
  (*made)->copy = copy;
  return NULL;
}

static twite_status read_whole(source *owner, int descriptor, const held **content,
                               twite_error *error) {
  struct stat file;
  if (fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode))
    return FAIL(TWITE_SYSTEM, "it is not an ordinary file");
  held *made = (uint64_t)file.st_size < SIZE_MAX ? hold(owner, (size_t)file.st_size) : NULL;
  if (!made) return NO_MEMORY();
  for (size_t done = 0; done < made->size;) {
    const ssize_t got = read(descriptor, made->bytes + done, made->size - done);
    if (got == 0 || (got < 0 && errno != EINTR)) return FAIL(TWITE_SYSTEM, "it could not be read");
    if (got > 0) done += (size_t)got;
  }
  *content = made;
  return TWITE_OK;
}

static twite_status read_external(void *context, const char *name, const void **bytes, size_t *size,
                                  twite_error *error) {
  source *from = context;
  char *path;
  if (asprintf(&path, "%s/%s", from->path, name) < 0) return NO_MEMORY();
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // A pipe must not hang us.
  const held *content = NULL;
  const twite_status status = descriptor < 0 ? FAIL(TWITE_SYSTEM, "%s", strerror(errno))
                                             : read_whole(from, descriptor, &content, error);
  if (descriptor >= 0) close(descriptor);
  free(path);
  if (status) return status;
  *bytes = content->bytes;
  *size = content->size;
  return TWITE_OK;
}

static bool is_unchanged(const source *from) {
  struct stat now;
  return stat(from->path, &now) == 0 && now.st_ino == from->then.st_ino &&
         now.st_size == from->then.st_size && now.st_mtim.tv_sec == from->then.st_mtim.tv_sec &&
         now.st_mtim.tv_nsec == from->then.st_mtim.tv_nsec;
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
  if (from->descriptor >= 0) close(from->descriptor);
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
