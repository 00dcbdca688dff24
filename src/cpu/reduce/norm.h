// Normalising float32 values, in three passes: the mean, the spread round it, and the result.
#pragma once

#include "graph/node.h"

// A gain or an offset: one value for all that a call writes, or one for each of a row.
typedef struct tw_norm_term {
  const float *values;
  bool repeats;
} tw_norm_term;

typedef struct tw_norm_call {
  const float *in;
  float *out; // May be the input.
  size_t length;
  tw_norm_term gain, offset;
  float epsilon;
  bool centred;
  tw_range clamp;
} tw_norm_call;

struct tw_norm_routines {
  void (*row)(const tw_norm_call *call);
  // Each of `width` columns on its own, down `length` rows that are `stride` apart.
  void (*columns)(const tw_norm_call *call, size_t width, size_t stride);
};
