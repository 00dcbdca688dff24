// The names of the tensors that a model's main graph computes.
#pragma once

#include "commands.h"

typedef struct tensor_names {
  char **list; // In running order, each once; null-terminated.
  size_t count;
} tensor_names;

// As the file has them, or only those that the rewrites leave. Starts from zeroed names, which must
// be freed even after a failure.
bool tensor_names_read(const request *asked, const char *path, bool as_read, tensor_names *names);
// Drops those that such a reading of `path` lacks.
bool tensor_names_narrow(const request *asked, const char *path, bool as_read, tensor_names *names);
void tensor_names_free(tensor_names *names);
