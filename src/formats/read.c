#include "formats/read.h"

#include "base/arith.h"

#include <string.h>

static bool has_at(const tw_source *source, size_t offset, const char *text) {
  const size_t length = strlen(text);
  return source->size >= offset + length && memcmp(source->bytes + offset, text, length) == 0;
}

#define LFS_START "version https://git-lfs"

bool tw_is_lfs_pointer(const unsigned char *bytes, size_t size) {
  return has_at(&(tw_source){bytes, size}, 0, LFS_START);
}

// What people open by mistake.
static const struct {
  size_t offset;
  const char *start, *what;
} others[] = {
    {0, LFS_START, TW_LFS_POINTER},
    {0, "PK\3\4", "a zip archive (a Keras or PyTorch file needs converting first)"},
    {0, "\x89HDF", "an HDF5 file, as Keras saves: convert it first"},
    {0, "\x1F\x8B", "compressed with gzip: unpack it first"},
    {0, "GGUF", "a GGUF file"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "<", "a web page or XML: the download may have failed"},
    {4, "MSL", "a MindSpore Lite file"},
};

twite_status tw_read(const tw_source *source, tw_module *module, twite_error *error) {
  if (source->size == 0) return tw_fail(error, TWITE_INVALID, "the file is empty");
  if (has_at(source, 4, "TFL3")) return tw_read_tflite(source, false, module, error);
  if (has_at(source, 4, "CIR0")) return tw_read_tflite(source, true, module, error);
  // ONNX has no mark, but its writers put the first field, a small version number, first.
  if (has_at(source, 0, "\x08") && source->size > 1 && source->bytes[1] > 0)
    return tw_read_onnx(source, module, error);
  tw_error_set(error, TWITE_INVALID, "not a TFLite, Circle or ONNX model");
  for (size_t i = 0; i < TW_LENGTH(others); i++) {
    if (!has_at(source, others[i].offset, others[i].start)) continue;
    tw_error_append(error, "; it is %s", others[i].what);
    return TWITE_INVALID;
  }
  if (source->size < 8) tw_error_append(error, "; it is truncated, at %zu bytes", source->size);
  return TWITE_INVALID;
}
