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
