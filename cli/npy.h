// NumPy's .npy files.
#pragma once

#include <stdio.h>

#include "array.h"

// Whether a file starts as one of these does.
bool is_npy(const void *start, size_t size);

// Takes versions 1 to 3, either byte order and either element order. The caller frees the data,
// also after a failure.
bool npy_read(const char *path, array *values);
// The same from a stream of `size` bytes, or of UINT64_MAX if that is not known.
bool npy_read_stream(const char *name, FILE *file, uint64_t size, array *values);

// What goes before an array's bytes in its file.
typedef struct npy_header {
  char bytes[320];
  size_t size;
} npy_header;
npy_header npy_header_for(const array *values);

// Twite's header is spaced differently from NumPy's. A link to an array counts as another's.
typedef enum npy_origin { NOT_NPY, NPY_BY_TWITE, NPY_BY_OTHERS } npy_origin;
npy_origin npy_origin_of(const char *path);
