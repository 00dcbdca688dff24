// WAV and FLAC files.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct sound {
  float *samples; // Mono, with full scale at 1. To be freed, also after a failure.
  size_t count;
  int rate;
} sound;

// Resamples to `rate`, and cuts or pads with silence to `count` samples; 0 keeps the file's own.
bool sound_read(const char *path, int rate, size_t count, sound *wave);
