#include "formats/read.h"

#include "base/arith.h"
#include "formats/wire/flatbuffer.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static bool has_at(const tw_source *source, size_t offset, const char *text) {
  const size_t length = strlen(text);
  return source->size >= offset + length && memcmp(source->bytes + offset, text, length) == 0;
}

#define LFS_START "version https://git-lfs"
#define LFS_POINTER "a Git LFS pointer: fetch the model with `git lfs pull`"

// Raises the limits on reading, for one more file that the model is in.
static void admit_file(const tw_source *source, tw_module *module, size_t size) {
  const uint64_t before = module->file_bytes;
  module->file_bytes += size;
  if (module->steps_left)
    module->steps_left += tw_step_limit(before + size) - tw_step_limit(before);
  const uint64_t limit = tw_unpacking_limit(module->file_bytes);
  module->region.heap->limit = limit < source->memory_limit ? (size_t)limit : source->memory_limit;
}

// By Windows' separator too, since a model should mean the same everywhere.
static bool leaves_folder(const char *name) {
  for (const char *dots = name; (dots = strstr(dots, "..")); dots++)
    if ((dots == name || strchr("/\\", dots[-1])) && (!dots[2] || strchr("/\\", dots[2])))
      return true;
  return name[0] == '/' || name[0] == '\\';
}

static twite_status ask_program(const tw_source *source, const char *name, tw_mapping *file,
                                twite_error *error) {
  const void *bytes = NULL;
  size_t size = 0;
  twite_error cause;
  const twite_status status = source->external_data(source->external_data_context, name, &bytes,
                                                    &size, tw_error_ask(&cause));
  *file = (tw_mapping){bytes, bytes ? size : 0};
  return tw_error_answer(status, &cause, error);
}

static twite_status map_from_folder(const tw_source *source, const char *name, tw_module *module,
                                    tw_mapping *file, twite_error *error) {
  enum { MAX_FILES = 1 << 14 };
  if (!source->path)
    return tw_fail(error, TWITE_INVALID,
                   "a model that is opened from memory or a descriptor has no folder: open it by "
                   "its path, or set `external_data` in its options");
  if (module->file_count == MAX_FILES)
    return tw_fail(error, TWITE_LIMIT, "over the limit of %d files", MAX_FILES);
  const char *kept_name = tw_region_text(&module->region, name, strlen(name));
  tw_external_file *files =
      tw_region_grow(&module->region, module->files, module->file_count, sizeof *files);
  if (!files || !kept_name) return tw_no_memory(error);
  module->files = files;
  TW_TRY(tw_map_beside(source->path, name, file, error));
  files[module->file_count++] = (tw_external_file){kept_name, *file};
  return TWITE_OK;
}

twite_status tw_read_external(const tw_source *source, const char *name, tw_module *module,
                              tw_mapping *file, twite_error *error) {
  if (leaves_folder(name)) return tw_fail(error, TWITE_INVALID, TW_OUTSIDE_FOLDER);
  TW_TRY(source->external_data ? ask_program(source, name, file, error)
                               : map_from_folder(source, name, module, file, error));
  admit_file(source, module, file->size);
  if (!has_at(&(tw_source){file->bytes, file->size}, 0, LFS_START)) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "it is " LFS_POINTER);
}

const char *tw_word_at(const char *list, int32_t index, size_t *length) {
  for (int32_t skipped = 0; skipped < index && *list; skipped++) list += strcspn(list, " ") + 1;
  *length = index < 0 ? 0 : strcspn(list, " ");
  return list;
}

const char *tw_word_or_number(tw_region *region, const char *word, size_t length, const char *label,
                              int32_t number) {
  if (length) return tw_region_text(region, word, length);
  char text[32];
  return tw_region_text(region, text,
                        (size_t)snprintf(text, sizeof text, "%.19s %d", label, number));
}

// Why a file of MindSpore's cannot run, or null if it is not one.
static const char *mindspore_refusal(const tw_source *source) {
  tw_fb file = {source->bytes, source->size};
  const char *version = tw_fb_text(tw_fb_root(&file), 1);
  if (has_at(source, 4, "MSL1") || strncmp(version, "MindSpore Lite", 14) == 0)
    return "this is MindSpore Lite's older schema (MSL1, from before release 1.2): convert the "
           "source model again with a newer converter";
  if (has_at(source, 0, "\xD8\x5E\x3A\x7F"))
    return "this MindSpore file is encrypted: convert the model again without encryption";
  // A protobuf whose first two fields are short strings, the second naming its producer.
  const bool is_mindir = source->size > 2 && source->bytes[0] == 0x0A &&
                         has_at(source, 2U + source->bytes[1], "\x12\x09MindSpore");
  return is_mindir
             ? "this is a MindIR file: convert it to .ms, in Python with save_type MINDIR_LITE"
             : NULL;
}

// What people open by mistake.
static const struct {
  size_t offset;
  const char *start, *what;
} others[] = {
    {0, LFS_START, LFS_POINTER},
    {0, "PK\3\4", "a zip archive (a Keras or PyTorch file needs converting first)"},
    {0, "\x89HDF", "an HDF5 file, as Keras saves: convert it first"},
    {0, "\x1F\x8B", "compressed with gzip: unpack it first"},
    {0, "GGUF", "a GGUF file"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "<", "a web page or XML: the download may have failed"},
};

// A build can leave readers out.
#define LEFT_OUT(format, option)                                                                   \
  ((void)module,                                                                                   \
   tw_fail(error, TWITE_UNSUPPORTED,                                                               \
           "this build reads no " format " files: it was made with TWITE_" option "=OFF"))
#ifdef TW_WITHOUT_TFLITE
#define tw_read_tflite(...) LEFT_OUT("TFLite or Circle", "TFLITE")
#endif
#ifdef TW_WITHOUT_ONNX
#define tw_read_onnx(...) LEFT_OUT("ONNX", "ONNX")
#endif
#ifdef TW_WITHOUT_MS
#define tw_read_ms(...) LEFT_OUT("MindSpore Lite", "MS")
#endif

static twite_status read_any(const tw_source *source, tw_module *module, twite_error *error) {
  if (source->size == 0) return tw_fail(error, TWITE_INVALID, "the file is empty");
  if (has_at(source, 4, "TFL3")) return tw_read_tflite(source, false, module, error);
  if (has_at(source, 4, "CIR0")) return tw_read_tflite(source, true, module, error);
  if (has_at(source, 4, "MSL2")) return tw_read_ms(source, module, error);
  if (has_at(source, 4, "ORTM")) return tw_read_onnx(source, true, module, error);
  const char *refusal = mindspore_refusal(source);
  if (refusal) return tw_fail(error, TWITE_UNSUPPORTED, "%s", refusal);
  // ONNX has no mark, but its writers put the first field, a small version number, first.
  if (has_at(source, 0, "\x08") && source->size > 1 && source->bytes[1] > 0)
    return tw_read_onnx(source, false, module, error);
  tw_error_set(error, TWITE_INVALID, "not a TFLite, Circle, ONNX or MindSpore Lite model");
  for (size_t i = 0; i < TW_LENGTH(others); i++) {
    if (!has_at(source, others[i].offset, others[i].start)) continue;
    tw_error_append(error, "; it is %s", others[i].what);
    return TWITE_INVALID;
  }
  if (source->size < 8) tw_error_append(error, "; it is truncated, at %zu bytes", source->size);
  return TWITE_INVALID;
}

// A reader can be led to one part of a file many times, and some parts unpack to more than they
// take. Whatever the way, it spends steps or memory, and so both are held to the file's size.
twite_status tw_read(const tw_source *given, tw_module *module, twite_error *error) {
  tw_heap *heap = module->region.heap;
  tw_source source = *given;
  source.memory_limit = heap->limit;
  module->steps_left = tw_step_limit(0);
  admit_file(&source, module, source.size);
  const twite_status status = read_any(&source, module, error);
  const bool unpacks_too_far = heap->was_full && heap->limit < source.memory_limit;
  heap->limit = source.memory_limit;
  // Whatever else went wrong only followed from these.
  if (module->steps_left == 0)
    return tw_fail(error, TWITE_LIMIT,
                   "its shared parts unfold to too much: over the limit for a file of its size");
  if (status && unpacks_too_far)
    return tw_fail(error, TWITE_LIMIT,
                   "it unpacks to over the limit for a file of its size, %" PRIu64 " bytes",
                   tw_unpacking_limit(module->file_bytes));
  return status;
}
