// The names of a model's classes.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct labels {
  char *text;         // Null if there are none.
  const char **names; // Into `text`; null for a class that has no name.
  size_t count;
} labels;

// It starts from zeroed labels, which must be freed even after a failure.
bool labels_read(const char *path, labels *list);
// Finds the names in `text`, which is all that is set.
void labels_split(labels *list);
// The text that labels_split reads as these names, to be freed. Null, with nothing printed, if no
// text gives the name at `unfit`.
char *labels_write(const labels *list, size_t *unfit);
void labels_free(labels *list);
// Whether there is one for each class. Blank lines are dropped if that makes it so.
bool labels_fit(labels *list, size_t classes);
