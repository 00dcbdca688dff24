// An exporter's folder: which files hold the model, and what its JSON files say about it.
#pragma once

#include <twite/twite.h>

typedef struct tw_tokens {
  int32_t *items;
  size_t count;
} tw_tokens;

typedef struct tw_folder {
  char *path;
  char *decoder, *encoder; // The models' paths. The second is null if there is no encoder.
  char family[64];         // Such as "llama", or "".
  // These are zero where the settings do not say.
  size_t vocabulary, context, head_size;
  bool is_genai;      // It has ONNX Runtime GenAI's settings,
  bool shares_buffer; // which ask for one buffer for a cache's past and present.
  tw_tokens ends;
  tw_tokens never, never_first; // Not to be generated, and not to begin an answer.
} tw_folder;

// Starts from zeros, and must be freed even after a failure.
twite_status tw_folder_read(tw_folder *folder, const char *path, twite_error *error);
void tw_folder_free(tw_folder *folder);
