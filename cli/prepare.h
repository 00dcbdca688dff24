// Turns a picture, a sound or raw bytes into an input.
#pragma once

#include <media.h>

#include "media_files.h"
#include "runner.h"

// What the inputs were made from.
typedef struct sources {
  bool quiet;     // What was assumed has been told already.
  bool has_media; // A picture or a sound.
  photo picture;  // The first.
  bool planar;    // That went in with its channels first.
} sources;

bool prepare_input(runner *model, const request *asked, size_t index, const char *path,
                   file_kind kind, sources *from);
// What guides the preparing of an input and the explaining of an output: the metadata of a .tflite
// file's main graph, and otherwise nothing. The first call warns if that is damaged.
twite_tensor_metadata metadata_of(runner *model, bool output, size_t index);
