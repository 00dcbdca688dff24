// Sounds, through libsndfile and libsamplerate.
#include <math.h>
#include <samplerate.h>
#include <sndfile.h>
#include <stdlib.h>
#include <string.h>

#include "parts.h"

enum { MOST_SAMPLES = 1 << 28, FILTER_REACH = 1 << 15 };
static const char too_long[] = "it is too long to hold";

bool is_sound(const char *path) {
  catch_remarks();
  SNDFILE *file = sf_open(path, SFM_READ, &(SF_INFO){0});
  // What only starts as an MP3 may, such as UTF-16 text, is said not to exist.
  const bool is_known = file || (sf_error(NULL) != SF_ERR_UNRECOGNISED_FORMAT &&
                                 !strstr(sf_strerror(NULL), "does not exist"));
  if (file) sf_close(file);
  end_remarks();
  return is_known;
}

static const char *read_mono(SNDFILE *file, const SF_INFO *info, double wanted, waveform *wave) {
  const double frames = fmin((double)info->frames, wanted);
  if (info->frames == SF_COUNT_MAX && frames > MOST_SAMPLES) return "its end is missing";
  if (frames * info->channels > MOST_SAMPLES) return too_long;
  const size_t channels = (size_t)info->channels;
  float *samples = wave->samples = calloc((size_t)frames * channels + 1, sizeof *samples);
  if (!samples) return too_long;
  wave->count = (size_t)sf_readf_float(file, samples, (sf_count_t)frames);
  if (sf_error(file)) return sf_error_number(sf_error(file));
  for (size_t i = 0; i < wave->count; i++) {
    float sum = 0;
    for (size_t c = 0; c < channels; c++) sum += samples[i * channels + c];
    samples[i] = sum / (float)channels;
  }
  return wave->count ? NULL : "it holds no sound";
}

static const char *fit(double ratio, size_t count, waveform *wave) {
  const double length = count ? (double)count : ceil((double)wave->count * ratio);
  float *fitted = length > MOST_SAMPLES ? NULL : calloc((size_t)length, sizeof *fitted);
  if (!fitted) return too_long;
  SRC_DATA resampling = {.data_in = wave->samples,
                         .input_frames = (long)wave->count,
                         .data_out = fitted,
                         .output_frames = (long)length,
                         .src_ratio = ratio};
  const int fault = ratio == 1 ? 0 : src_simple(&resampling, SRC_SINC_MEDIUM_QUALITY, 1);
  if (ratio == 1)
    memcpy(fitted, wave->samples, (size_t)fmin(length, (double)wave->count) * sizeof *fitted);
  free(wave->samples);
  wave->samples = fitted;
  wave->count = (size_t)length;
  return fault ? src_strerror(fault) : NULL;
}

const char *read_sound(const char *path, int rate, size_t count, waveform *wave) {
  SF_INFO info = {0};
  catch_remarks();
  SNDFILE *file = sf_open(path, SFM_READ, &info);
  wave->rate = rate > 0 ? rate : info.samplerate;
  const double ratio = file ? (double)wave->rate / info.samplerate : 1;
  const double wanted = count ? (double)count / ratio + FILTER_REACH : INFINITY;
  const char *fault = file ? read_mono(file, &info, wanted, wave) : sf_strerror(NULL);
  if (file) sf_close(file);
  end_remarks();
  return fault ? fault : fit(ratio, count, wave);
}
