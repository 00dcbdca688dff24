// For programs that stand in for `twite run`, and may use no library: the plainest .npy files.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_AXES = 8 };

typedef struct extents {
  int rank;
  int64_t dims[MOST_AXES];
} extents;

// Exits with "could not `what`" unless the condition holds.
static inline void need(bool condition, const char *what) {
  if (condition) return;
  (void)fprintf(stderr, "could not %s\n", what);
  exit(1);
}

// bench/arm counts the instructions between two calls of a function of this name.
void mark_for_counting(void);
#define MARKED(run) (mark_for_counting(), (run), mark_for_counting())

// Leaves the file at its data.
FILE *open_npy(const char *path, extents *shape);
// Reads the data and closes the file.
void read_data(FILE *file, void *data, size_t size);
// To outINDEX.npy. `type` is as NumPy's "f4", or null for one that it lacks.
void write_npy(const char *folder, size_t index, const char *type, const extents *shape,
               const void *data, size_t size);
