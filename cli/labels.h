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
// Those that the metadata gives each of the model's `count` outputs, if any.
bool labels_read_packed(runner *model, labels *lists, size_t count);
void labels_free(labels *list);
// Whether there is one for each class. Blank lines are dropped if that makes it so.
bool labels_fit(labels *list, size_t classes);
