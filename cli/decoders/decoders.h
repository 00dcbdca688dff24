// The module that holds the picture and sound libraries. Loading those takes longer than a small
// model's whole run, so the command opens it only when it meets such a file.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct photo {
  unsigned char *rgb; // To be freed.
  size_t width, height;
} photo;

typedef struct waveform {
  float *samples; // Mono, with full scale at 1. To be freed, also after a failure.
  size_t count;
  int rate;
} waveform;

enum { MOST_PIXELS = 1 << 27, PICTURE_START_BYTES = 12 };

// Those that return text give null, or why they failed, which lasts until the next call. They are
// for one thread at a time.
typedef struct decoders {
  bool (*is_picture)(const unsigned char start[PICTURE_START_BYTES]);
  // It may change the bytes.
  const char *(*decode_picture)(unsigned char *bytes, size_t size, photo *picture);
  const char *(*encode_png)(const photo *picture, unsigned char **bytes, size_t *size);
  const char *(*letter)(const char *text, size_t height, photo *label);
  bool (*is_sound)(const char *path);
  const char *(*read_sound)(const char *path, int rate, size_t count, waveform *wave);
} decoders;

__attribute__((visibility("default"))) extern const decoders twite_decoders;
