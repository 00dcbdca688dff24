// Changes a model's shapes, indices, attributes, types, quantisation or operators, and leaves its
// file well-formed.
#pragma once

#include "chance.h"

typedef struct file {
  const uint8_t *bytes;
  size_t size;
} file;

// A `donor` of the same format, which may be empty, gives one of its parts. The result may lie
// where the model does. Returns its size, or 0 if there is none.
size_t mutate_model(chance *c, file model, file donor, uint8_t *result, size_t room);
