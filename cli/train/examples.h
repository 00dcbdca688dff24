// The classes' files as the model's input, and which of them are held out.
#pragma once

#include "classes.h"

typedef struct example {
  const char *path;
  int32_t label;
  bool is_read;
  uint64_t digest; // Of its prepared values.
} example;

typedef struct example_set {
  size_t *items; // Indices of examples.
  size_t count;
} example_set;

typedef struct examples {
  runner *model; // Its input is where a file is prepared, as for `twite run`. It is never run.
  const request *asked;
  example *items; // Class by class.
  size_t count;
  example_set training, held_out;
  // What every example is.
  twite_type type;
  size_t rank, bytes;
  int64_t dims[TWITE_MAX_RANK];
  char *cache; // The values of the first `cached`.
  size_t cached;
} examples;

// Reads every file, so that none fails later. Starts from zeroed examples, which must be freed even
// after a failure.
bool examples_read(examples *all, const class_list *classes, runner *model, const request *asked,
                   size_t workers);
// They last until the next call. Null after a failure.
const void *example_values(examples *all, size_t index);
// How many of a class of this size are held out: at least one, if that leaves one.
size_t count_held_out(size_t count, double share);
void examples_free(examples *all);
