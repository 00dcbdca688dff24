// Writes a model as freestanding C, for microcontrollers.
#pragma once

#include <twite/twite.h>

typedef struct codegen_result {
  char *source, *header; // Terminated texts.
  // Of constants in flash; of the arena; and of the part of that which lasts from run to run.
  size_t constant_bytes, arena_bytes, state_bytes;
  char *peak; // The layers that need the most of the arena, in the model's own words.
  // After TWITE_UNSUPPORTED: all that stands in the way, a line for each. It may be null.
  char *refusals;
} codegen_result;

// The model must have been opened with `keep_graph`. Names in the C begin with `stem`, or the
// nearest identifier. A `memory_limit` of 0 is none. The result must be freed even after a failure.
twite_status codegen_write(const twite_model *model, size_t signature, const char *stem,
                           size_t memory_limit, codegen_result *result, twite_error *error);
void codegen_free(codegen_result *result);
