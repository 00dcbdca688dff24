// JPEG and PNG files.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct photo {
  unsigned char *rgb; // To be freed.
  size_t width, height;
} photo;

// Gives it upright, by its EXIF orientation.
bool photo_read(const char *path, photo *picture);
bool photo_write_png(const char *path, const photo *picture);
