// Pictures and sounds in any format that the libraries know. For one thread at a time.
#pragma once

#include "decoders/decoders.h"

typedef enum file_kind {
  NO_FILE, // It cannot be read, or is in no known format; why has been printed.
  NPY_FILE,
  NPZ_FILE,
  PICTURE_FILE,
  SOUND_FILE,
  RAW_FILE
} file_kind;
// By its content. Raw bytes have only their name to go by, and a pipe is taken for an .npy file.
file_kind kind_of_file(const char *path);

// Gives it upright, by its EXIF orientation.
bool photo_read(const char *path, photo *picture);
bool photo_write_png(const char *path, const photo *picture);
// A line of printable ASCII, white on black.
bool photo_of_text(const char *text, size_t height, photo *label);

// Resamples to `rate`, and cuts or pads with silence to `count` samples; 0 keeps the file's own.
bool sound_read(const char *path, int rate, size_t count, waveform *wave);
