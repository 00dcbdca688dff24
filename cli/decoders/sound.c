// Sounds, through libsndfile and libsoxr.
#include <math.h>
#include <sndfile.h>
#include <soxr.h>
#include <stdlib.h>
#include <string.h>

#include "huge_pages.h"
#include "parts.h"

enum { MOST_SAMPLES = 1 << 28, MOST_RATIO = 256, FILTER_REACH = 1 << 15, BLOCK_SAMPLES = 1 << 13 };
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

static float *silence(size_t count) {
  return with_huge_pages(calloc(count, sizeof(float)), count * sizeof(float));
}

static void mix(const float *samples, size_t frames, size_t channels, float *mono) {
  for (size_t i = 0; i < frames; i++) {
    float sum = 0;
    for (size_t c = 0; c < channels; c++) sum += samples[i * channels + c];
    mono[i] = sum / (float)channels;
  }
}

static const char *read_mono(SNDFILE *file, const SF_INFO *info, double wanted, waveform *wave) {
  const double frames = fmin((double)info->frames, wanted);
  if (info->frames == SF_COUNT_MAX && frames > MOST_SAMPLES) return "its end is missing";
  if (frames * info->channels > MOST_SAMPLES) return too_long;
  wave->samples = silence((size_t)frames + 1);
  if (!wave->samples) return too_long;
  float block[BLOCK_SAMPLES]; // libsndfile opens no file of more than 1,024 channels.
  const size_t channels = (size_t)info->channels;
  size_t got = 1;
  for (wave->count = 0; got && wave->count < (size_t)frames; wave->count += got) {
    const size_t room = BLOCK_SAMPLES / channels, left = (size_t)frames - wave->count;
    got = (size_t)sf_readf_float(file, block, (sf_count_t)(left < room ? left : room));
    if (sf_error(file)) return sf_error_number(sf_error(file));
    float *mono = wave->samples + wave->count;
    if (channels == 2)
      mix(block, got, 2, mono); // With a constant, the compiler uses vectors.
    else
      mix(block, got, channels, mono);
  }
  return wave->count ? NULL : "it holds no sound";
}

// In blocks, as libsoxr copies all that it is given. It stops once `out` is full.
static const char *resample(const waveform *wave, double from_rate, float *out, size_t length) {
  soxr_error_t fault = NULL;
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  soxr_t resampler = soxr_create(from_rate, wave->rate, 1, &fault, NULL, &quality, NULL);
  for (size_t taken = 0, given = 0, count = 1; !fault && count && given < length; taken += count) {
    count = wave->count - taken < BLOCK_SAMPLES ? wave->count - taken : BLOCK_SAMPLES;
    size_t made = 0; // A null input asks for what it still holds.
    fault = soxr_process(resampler, count ? wave->samples + taken : NULL, count, NULL, out + given,
                         length - given, &made);
    given += made;
  }
  soxr_delete(resampler);
  return fault;
}

static const char *fit(double from_rate, size_t count, waveform *wave) {
  const double ratio = wave->rate / from_rate;
  if (ratio > MOST_RATIO || ratio * MOST_RATIO < 1)
    return "its sample rate and the one wanted differ by more than 256 times";
  const double length = count ? (double)count : ceil((double)wave->count * ratio);
  if (ratio == 1 && length <= (double)wave->count) {
    wave->count = (size_t)length;
    return NULL;
  }
  float *fitted = length > MOST_SAMPLES ? NULL : silence((size_t)length);
  if (!fitted) return too_long;
  const char *fault = NULL;
  if (ratio == 1)
    memcpy(fitted, wave->samples, wave->count * sizeof *fitted);
  else
    fault = resample(wave, from_rate, fitted, (size_t)length);
  free(wave->samples);
  wave->samples = fitted;
  wave->count = (size_t)length;
  return fault;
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
  return fault ? fault : fit(info.samplerate, count, wave);
}
