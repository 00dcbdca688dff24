// Turns a file's bytes into a module, by whichever reader its content calls for.
#pragma once

#include "graph/graph.h"
#include "ops/control/custom.h"

typedef struct tw_source {
  const unsigned char *bytes; // The module's constants go on pointing into them.
  size_t size;
  tw_customs customs;
  const char *path; // Null if it is not a file.
  // As in twite_model_options.
  twite_status (*external_data)(void *context, const char *name, const void **bytes, size_t *size,
                                twite_error *error);
  void *external_data_context;
  const char *const *kept; // The names of the tensors that are to become outputs.
  size_t kept_count;
  bool resizable; // No input's extents may be built on, even those that the file fixes.
  const char *const *overridden;
  size_t overridden_count;
  bool any_rank;
  bool keep_metadata, keep_tables; // As in twite_model_options.
  size_t memory_limit; // The heap's own, which tw_read keeps here while it sets a lower one.
} tw_source;

// The result is not yet verified.
twite_status tw_read(const tw_source *given, tw_module *module, twite_error *error);

// The bytes of a file that the model names, which hold until the module is freed.
twite_status tw_read_external(const tw_source *source, const char *name, tw_module *module,
                              tw_mapping *file, twite_error *error);

// Word `index` of a list in which each ends with a space: not terminated, and empty if there is
// none.
const char *tw_word_at(const char *list, int32_t index, size_t *length);
// A terminated copy of such a word or, if it is empty, the label and the number.
const char *tw_word_or_number(tw_region *region, const char *word, size_t length, const char *label,
                              int32_t number);

twite_status tw_read_ms(const tw_source *source, tw_module *module, twite_error *error);
twite_status tw_read_onnx(const tw_source *source, bool is_ort, tw_module *module,
                          twite_error *error);
twite_status tw_read_tflite(const tw_source *source, bool is_circle, tw_module *module,
                            twite_error *error);
