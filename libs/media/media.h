// What the command needs of this library beyond twite/media.h.
#pragma once

#include <twite/media.h>

// The axes of a tensor that holds one picture.
typedef struct tw_picture_axes {
  size_t height, width, channels; // The last is a count, not an axis.
  bool planar;
} tw_picture_axes;
bool tw_find_picture_axes(const twite_tensor *tensor, tw_picture_axes *axes);

// Rows with no gap, of pixels of `bytes` each, to be freed. Null if memory runs out.
uint8_t *tw_resize_pixels(const twite_picture *p, size_t bytes, size_t width, size_t height);

// Whether it holds integers with no scale.
bool tw_is_plain_integer(const twite_tensor *tensor);

// What a TFLite file's metadata says of a main graph's input or output; zero for what it does not.
typedef struct tw_metadata {
  float mean[3], std[3];
  int sample_rate;
  char labels_file[256];
} tw_metadata;
twite_status tw_read_metadata(const char *path, bool output, size_t index, tw_metadata *found,
                              twite_error *error);
// A file from the zip at a model's end, to be freed, with a zero byte after it. Null if it is
// absent, damaged or over `most` bytes; in the last case `*size` still tells its size.
char *tw_read_packed_file(const char *path, const char *name, size_t most, size_t *size);
