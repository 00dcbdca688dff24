// Turns a file's bytes into a module, by whichever reader its content calls for.
#pragma once

#include "graph/graph.h"
#include "ops/custom.h"

typedef struct tw_source {
  const unsigned char *bytes; // The module's constants go on pointing into them.
  size_t size;
  tw_customs customs;
  const char *path; // Null if it is not a file.
} tw_source;

// The result is not yet verified.
twite_status tw_read(const tw_source *source, tw_module *module, twite_error *error);

#define TW_LFS_POINTER "a Git LFS pointer: fetch the model with `git lfs pull`"
bool tw_is_lfs_pointer(const unsigned char *bytes, size_t size);

// Word `index` of a list in which each ends with a space: not terminated, and empty if there is
// none.
const char *tw_word_at(const char *list, int32_t index, size_t *length);
// A terminated copy of such a word or, if it is empty, the label and the number.
const char *tw_word_or_number(tw_region *region, const char *word, size_t length, const char *label,
                              int32_t number);

twite_status tw_read_ms(const tw_source *source, tw_module *module, twite_error *error);
twite_status tw_read_onnx(const tw_source *source, tw_module *module, twite_error *error);
twite_status tw_read_tflite(const tw_source *source, bool is_circle, tw_module *module,
                            twite_error *error);
