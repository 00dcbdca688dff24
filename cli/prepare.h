// Turns a picture, a sound or raw bytes into an input.
#pragma once

#include <media.h>

#include "input_plan.h"

// What the inputs were made from.
typedef struct sources {
  bool quiet;     // What was assumed has been told already.
  bool has_media; // A picture or a sound.
  photo picture;  // The first.
  bool planar;    // That went in with its channels first.
} sources;

bool prepare_input(runner *model, const request *asked, size_t index, const planned_input *planned,
                   sources *from);
