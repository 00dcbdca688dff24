// Turns a picture, a sound or raw bytes into an input.
#pragma once

#include <media.h>

#include "input_plan.h"

// What the inputs were made from.
typedef struct sources {
  bool quiet;          // What was assumed has been told already.
  bool has_media;      // A picture or a sound.
  photo picture;       // The first.
  bool planar;         // That went in with its channels first.
  twite_picture given; // How it went in, and to which input.
  const twite_tensor *input;
} sources;

bool prepare_input(runner *model, const request *asked, size_t index, const planned_input *planned,
                   sources *from);

// Changes a left, top, right and bottom from shares of the input to shares of the first picture.
void box_in_picture(const sources *from, double box[4]);
