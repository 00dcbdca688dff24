// What the pool kernel works out when shapes change.
#pragma once

#include "cpu/kernel.h"
#include "cpu/reduce/pool_routines.h"
#include "ops/spatial/pool.h"

typedef struct tw_pool_plan {
  tw_pool_form form;
  tw_span z, y, x; // Axes that the pool lacks have an extent of 1.
  // Where counted padding ends on each of those axes; 0 if padding is not counted.
  int64_t padded_end[TW_MAX_SPATIAL];
  size_t images, channels; // Channels-first data is a batch of images with one channel.
  uint64_t cycles;
  bool is_separable;

  // The separable way goes by patches: a band of output rows, or a segment of one.
  size_t band, segment, segments;
  size_t pitch; // The pixels of a row's line, padding included. It is a whole number of strides.
  size_t room;  // The values in each of a thread's arrays.
  size_t group; // As in tw_pool_line.
} tw_pool_plan;

// The taps of a window that lie in the input, without a division for most windows.
static inline tw_taps tw_pool_taps(const tw_span *span, int64_t out) {
  const int64_t start = tw_span_at(span, out, 0);
  if (span->dilation == 1)
    return (tw_taps){tw_clamp(-start, 0, span->size), tw_clamp(span->in - start, 0, span->size)};
  if (start >= 0 && tw_span_at(span, out, span->size - 1) < span->in)
    return (tw_taps){0, span->size};
  return tw_span_taps(span, out, 0, span->in);
}

// Fills in the last part of the plan. False if the window is out of all proportion to the input.
bool tw_plan_separable(tw_pool_plan *plan);
size_t tw_separable_bytes(const tw_pool_plan *plan); // For each thread.
void tw_pool_separably(const tw_step *step);
