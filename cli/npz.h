// NumPy's .npz files: zip archives of .npy files.
#pragma once

#include "array.h"
#include "folders.h"

bool is_npz(const void *start, size_t size);
// Appends the name of each array, as NumPy gives it.
bool npz_list(const char *path, path_list *names);
// As npy_read, for the array at this place in that list.
bool npz_read(const char *path, size_t index, array *values);
