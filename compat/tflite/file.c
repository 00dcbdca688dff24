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
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

enum { SMALL_FILE = 8 << 20 };

struct model_file {
  int descriptor; // -1 once the file has been copied.
  struct stat then;
  unsigned char *copy;
};

static bool is_unchanged(const model_file *file) {
  struct stat now;
  return fstat(file->descriptor, &now) == 0 && now.st_size == file->then.st_size &&
         now.st_mtim.tv_sec == file->then.st_mtim.tv_sec &&
         now.st_mtim.tv_nsec == file->then.st_mtim.tv_nsec;
}

bool tflite_read_file(const model_file *file, uint64_t offset, void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t got =
        pread(file->descriptor, (char *)bytes + done, size - done, (off_t)(offset + done));
    if (got == 0 || (got < 0 && errno != EINTR)) return false;
    if (got > 0) done += (size_t)got;
  }
  return is_unchanged(file);
}

static twite_status open_copy(TfLiteModel *model, const twite_model_options *options,
                              twite_error *error) {
  model_file *file = model->file;
  const size_t size = model->size = (size_t)file->then.st_size;
  model->bytes = file->copy = malloc(size + 1);
  if (!file->copy) return NO_MEMORY();
  if (!tflite_read_file(file, 0, file->copy, size))
    return FAIL(TWITE_SYSTEM, "the file could not be read to its end, or was written to meanwhile");
  close(file->descriptor);
  file->descriptor = -1;
  return twite_model_open_memory(file->copy, size, options, &model->model, error);
}

twite_status tflite_open_file(TfLiteModel *model, const char *path,
                              const twite_model_options *options, twite_error *error) {
  model_file *file = model->file = calloc(1, sizeof *file);
  if (!file) return NO_MEMORY();
  file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // A pipe must not hang us.
  if (file->descriptor < 0 || fstat(file->descriptor, &file->then) != 0)
    return FAIL(TWITE_SYSTEM, "%s", strerror(errno));
  if (S_ISREG(file->then.st_mode) && file->then.st_size <= SMALL_FILE)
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
  if (file->descriptor >= 0) close(file->descriptor);
  free(file->copy);
  free(file);
}

#endif
