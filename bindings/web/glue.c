// What twite.js needs beyond the public functions, so that it knows no struct's layout. Each model
// has an instance of the module to itself, so the static variables here are that model's.
#include <stdlib.h>
#include <string.h>
#include <twite/media.h>
#include <twite/metadata.h>

#include "../../libs/common/failure.h"
#include "../../libs/media/media.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes" // Only the script calls these.

static twite_error last_error, *const error = &last_error;
twite_error *web_error(void) { return error; }
const char *web_message(void) { return error->message; }

// Functions with several results give them as numbers here, addresses too.
static double results[8];
#define GIVE(...)                                                                                  \
  memcpy(results, (const double[sizeof results / sizeof *results]){__VA_ARGS__}, sizeof results)
#define ADDRESS(pointer) ((double)(uintptr_t)(pointer))
const double *web_results(void) { return results; }

twite_status web_allocate(double bytes) {
  void *memory = bytes < PTRDIFF_MAX ? malloc((size_t)bytes + 1) : NULL;
  GIVE(ADDRESS(memory));
  return memory ? TWITE_OK : FAIL(TWITE_NO_MEMORY, "out of memory, for %.0f bytes", bytes);
}

void web_free(void *memory) { free(memory); }

// Three words each, from the script. A null name ends a list of them.
typedef struct named_file {
  const char *name;
  const void *bytes;
  size_t size;
} named_file;

static twite_status find_file(void *files, const char *name, const void **bytes, size_t *size,
                              twite_error *cause) {
  for (const named_file *file = files; file->name; file++) {
    if (strcmp(file->name, name) != 0) continue;
    *bytes = file->bytes;
    *size = file->size;
    return TWITE_OK;
  }
  set_error(cause, TWITE_SYSTEM, "it is not among the files of `externalData`");
  return TWITE_SYSTEM;
}

twite_status web_open(const void *bytes, size_t size, size_t memory_limit, bool resizable,
                      named_file *files) {
  const twite_model_options options = {.size = sizeof options,
                                       .memory_limit = memory_limit,
                                       .resizable = resizable,
                                       .external_data = find_file,
                                       .external_data_context = files};
  twite_model *model;
  TRY(twite_model_open_memory(bytes, size, &options, &model, error));
  GIVE(ADDRESS(model));
  return TWITE_OK;
}

twite_status web_create_session(const twite_model *model, size_t signature, bool profile) {
  twite_session *session;
  TRY(twite_session_create(
      model, &(twite_session_options){sizeof(twite_session_options), .profile = profile}, &session,
      error));
  GIVE(ADDRESS(session));
  const twite_status status = twite_session_select(session, signature, error);
  if (status) twite_session_free(session);
  return status;
}

enum kind { SIGNATURE, INPUT, OUTPUT };

twite_status web_find(const twite_model *model, enum kind kind, size_t signature,
                      const char *name) {
  size_t index;
  TRY(kind == SIGNATURE ? twite_model_find_signature(model, name, &index, error)
      : kind == INPUT   ? twite_model_find_input(model, signature, name, &index, error)
                        : twite_model_find_output(model, signature, name, &index, error));
  GIVE(index);
  return TWITE_OK;
}

void web_describe(const twite_tensor *tensor) {
  const float *scales = NULL;
  const int32_t *zero_points = NULL;
  size_t axis = 0;
  const size_t count = twite_tensor_quantization(tensor, &scales, &zero_points, &axis);
  tw_picture_axes axes;
  GIVE(count, ADDRESS(scales), ADDRESS(zero_points), axis, tw_find_picture_axes(tensor, &axes));
}

const char *web_labels_file(const twite_model *model, size_t signature, size_t index) {
  return twite_model_output_metadata(model, signature, index)->labels_file;
}

void web_string(const twite_tensor *tensor, size_t index) {
  size_t size = 0;
  const char *text = twite_tensor_string(tensor, index, &size);
  GIVE(ADDRESS(text), size);
}

// `given` is null, or three means and then three deviations.
twite_status web_set_picture(twite_session *session, size_t index, const void *pixels, size_t width,
                             size_t height, const float *given, bool is_bgr) {
  twite_picture picture = {sizeof picture, pixels, TWITE_RGBA,
                           width,          height, .model_is_bgr = is_bgr};
  for (size_t c = 0; given && c < 3; c++) {
    picture.mean[c] = given[c];
    picture.std[c] = given[3 + c];
  }
  return twite_session_set_picture(session, index, &picture, error);
}

bool web_step(const twite_session *session, size_t index) {
  twite_step step = {.size = sizeof step};
  if (!twite_session_step(session, index, &step)) return false;
  GIVE(ADDRESS(step.op), ADDRESS(step.kernel), step.nodes, ADDRESS(step.output),
       (double)step.multiplies, (double)step.nanoseconds);
  return true;
}
