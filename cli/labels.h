// The names of a model's classes.
#pragma once

#include "runner.h"

typedef struct labels {
  char *text;         // Null if there are none.
  const char **names; // Into `text`; null for a class that has no name.
  size_t count;
} labels;

// These start from zeroed labels, which must be freed even after a failure.
bool labels_read(const char *path, labels *list);
// The memory that all the labels which are packed in a model may take together.
size_t labels_room(const request *asked);
// Those that the metadata gives an output, if any. They take their memory from `*room`.
bool labels_read_packed(runner *model, size_t output, size_t *room, labels *list);
void labels_free(labels *list);
// Whether there is one for each class. Blank lines are dropped if that makes it so.
bool labels_fit(labels *list, size_t classes);
