#include "sound.h"

#include <math.h>
#include <samplerate.h>
#include <sndfile.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

enum { MOST_SAMPLES = 1 << 28, FILTER_REACH = 1 << 15 };

static bool read_mono(const char *path, SNDFILE *file, const SF_INFO *info, double wanted,
                      sound *wave) {
  const double frames = fmin((double)info->frames, wanted);
  if (frames * info->channels > MOST_SAMPLES) return fail("%s is too long to hold", path);
  const size_t channels = (size_t)info->channels;
  float *samples = wave->samples = must(calloc((size_t)frames * channels + 1, sizeof *samples));
  wave->count = (size_t)sf_readf_float(file, samples, (sf_count_t)frames);
  if (sf_error(file)) return fail("%s is damaged: %s", path, sf_strerror(file));
  for (size_t i = 0; i < wave->count; i++) {
    float sum = 0;
    for (size_t c = 0; c < channels; c++) sum += samples[i * channels + c];
    samples[i] = sum / (float)channels;
  }
  return wave->count || fail("%s holds no sound", path);
}

static bool fit(const char *path, double ratio, size_t count, sound *wave) {
  const double length = count ? (double)count : ceil((double)wave->count * ratio);
  if (length > MOST_SAMPLES) return fail("%s would be too long to hold", path);
  SRC_DATA resampling = {.data_in = wave->samples,
                         .input_frames = (long)wave->count,
                         .data_out = must(calloc((size_t)length, sizeof(float))),
                         .output_frames = (long)length,
                         .src_ratio = ratio};
  const int fault = ratio == 1 ? 0 : src_simple(&resampling, SRC_SINC_MEDIUM_QUALITY, 1);
  if (ratio == 1)
    memcpy(resampling.data_out, resampling.data_in,
           (size_t)fmin(length, (double)wave->count) * sizeof(float));
  free(wave->samples);
  wave->samples = resampling.data_out;
  wave->count = (size_t)length;
  return !fault || fail("%s cannot be resampled: %s", path, src_strerror(fault));
}

bool sound_read(const char *path, int rate, size_t count, sound *wave) {
  SF_INFO info = {0};
  SNDFILE *file = sf_open(path, SFM_READ, &info);
  if (!file) return fail("%s cannot be read as a sound: %s", path, sf_strerror(NULL));
  wave->rate = rate > 0 ? rate : info.samplerate;
  const double ratio = (double)wave->rate / info.samplerate;
  const double wanted = count ? (double)count / ratio + FILTER_REACH : INFINITY;
  const bool read = read_mono(path, file, &info, wanted, wave);
  sf_close(file);
  return read && fit(path, ratio, count, wave);
}
