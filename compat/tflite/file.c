// A model's file. The API shows constants as the file holds them, which the core does not keep, and
// the file may change once it is open. So a small file is copied. Of a larger one, a constant is
// read when it is asked for, provided that the file is still as it was.
#include "objects.h"

#ifdef WITHOUT_FILES

twite_status tflite_open_file(TfLiteModel *model, const char *path,
                              const twite_model_options *options, twite_error *error) {
  return twite_model_open(path, options, &model->model, error); // It refuses, and says why.
}

bool tflite_read_file(const model_file *file, uint64_t offset, void *bytes, size_t size) {
  (void)file, (void)offset, (void)bytes, (void)size;
  return false;
}

twite_status tflite_open_again(const TfLiteModel *model, const twite_model_options *options,
                               twite_model **again, twite_error *error) {
  return twite_model_open_memory(model->bytes, model->size, options, again, error);
}

void tflite_close_file(model_file *file) { (void)file; }

#else

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { SMALL_FILE = 8 << 20 };

struct model_file {
  int descriptor; // -1 once the file has been copied.
  os_facts then;
  unsigned char *copy;
};

static bool is_unchanged(const model_file *file) {
  os_facts now;
  return os_describe(file->descriptor, &now) && os_is_same_content(&now, &file->then);
}

bool tflite_read_file(const model_file *file, uint64_t offset, void *bytes, size_t size) {
  return os_read_at(file->descriptor, offset, bytes, size) && is_unchanged(file);
}

static twite_status open_copy(TfLiteModel *model, const twite_model_options *options,
                              twite_error *error) {
  model_file *file = model->file;
  const size_t size = model->size = (size_t)file->then.size;
  model->bytes = file->copy = malloc(size + 1);
  if (!file->copy) return NO_MEMORY();
  if (!tflite_read_file(file, 0, file->copy, size))
    return FAIL(TWITE_SYSTEM, "the file could not be read to its end, or was written to meanwhile");
  os_close(file->descriptor);
  file->descriptor = -1;
  return twite_model_open_memory(file->copy, size, options, &model->model, error);
}

twite_status tflite_open_file(TfLiteModel *model, const char *path,
                              const twite_model_options *options, twite_error *error) {
  model_file *file = model->file = calloc(1, sizeof *file);
  if (!file) return NO_MEMORY();
  file->descriptor = os_open_to_read(path);
  if (file->descriptor < 0 || !os_describe(file->descriptor, &file->then))
    return FAIL(TWITE_SYSTEM, "%s", strerror(errno));
  if (file->then.is_regular && file->then.size <= SMALL_FILE)
    return open_copy(model, options, error);
  return twite_model_open_descriptor(file->descriptor, 0, 0, options, &model->model, error);
}

twite_status tflite_open_again(const TfLiteModel *model, const twite_model_options *options,
                               twite_model **again, twite_error *error) {
  if (model->bytes)
    return twite_model_open_memory(model->bytes, model->size, options, again, error);
  if (!is_unchanged(model->file))
    return FAIL(TWITE_SYSTEM, "the model's file has changed, and is needed again");
  return twite_model_open_descriptor(model->file->descriptor, 0, 0, options, again, error);
}

void tflite_close_file(model_file *file) {
  if (!file) return;
  if (file->descriptor >= 0) os_close(file->descriptor);
  free(file->copy);
  free(file);
}

#endif
