// NumPy's .npy files.
#pragma once

#include "array.h"

// Takes versions 1 to 3, either byte order and either element order. The caller frees the data,
// also after a failure.
bool npy_read(const char *path, array *values);
bool npy_write(const char *path, const array *values);
