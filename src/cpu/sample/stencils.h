// Reading float channels-last images between their pixels.
#pragma once

#include "ops/spatial/sample.h"

enum { TW_POINTS = 32, TW_MOST_TAPS = 64 };
enum { TW_UNUSED_TAP = -1 }; // An offset.

// The pixels round each of a batch of points, as offsets in elements, and their weights.
typedef struct tw_stencils {
  size_t taps;
  int32_t offsets[TW_MOST_TAPS][TW_POINTS];
  float weights[TW_MOST_TAPS][TW_POINTS];
} tw_stencils;

// Where the points' `channels` results go.
typedef struct tw_samples {
  float *to;
  size_t points, step, channels;
  const float *gains; // Optional: a factor for each point.
} tw_samples;

// The rows, or the columns, that a region's bin takes in.
typedef struct tw_weighted_line {
  int32_t offset;
  float weight;
} tw_weighted_line;

typedef struct tw_bin {
  const tw_weighted_line *lines[2];
  size_t counts[2];
  bool maximum; // Of the weighted pixels and `start`, in place of their sum.
  float start;
} tw_bin;

// `count` rows of `length` elements. Each row of sums has room for whole vectors past its end, so
// that no row's load waits for another's store.
enum { TW_FOLD_SPARE = 16 };
typedef struct tw_folded_rows {
  size_t count, length, from_pitch, to_pitch;
} tw_folded_rows;

struct tw_stencils_routines {
  // `places` has a whole batch of them for each spatial axis of the images.
  void (*surround)(const tw_grid_sample_attrs *how, const tw_shape *images,
                   double places[][TW_POINTS], tw_stencils *stencils);
  void (*sample)(const tw_stencils *stencils, const float *image, const tw_samples *samples);
  void (*pool)(const tw_bin *bin, const float *image, size_t channels, float *to);
  void (*add_rows)(float *to, const float *from, const tw_folded_rows *rows);
};
