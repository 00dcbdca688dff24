// A depthwise convolution run in bands of rows, with the convolution before it and the 1×1 one
// after it where that pays: the wide tensors between them then never leave the cache.
#pragma once

#include "cpu/conv/conv.h"
#include "cpu/conv/depthwise.h"

// The depthwise job's state.
typedef struct tw_band {
  tw_depthwise depthwise;
  tw_tail tail;
  const tw_job *before, *after; // Either may be null.
  size_t rows, tasks;           // The output rows of all images, and into how many bands they go.
  size_t row_bytes;             // Of the depthwise output.
  size_t held_rows;             // How many output rows gather before `after` runs.
  size_t gemm_at, held_at, progress_at, worker_bytes; // In one thread's scratch.
  size_t intake_at, quants_at;                        // After all the threads'.
} tw_band;

// For a step that begins with the depthwise job.
bool tw_band_resize(tw_job *job);
// Extends a sized convolution's step over the band that follows, if there is one and that pays.
// Returns the depthwise job, or null.
const tw_job *tw_band_after(tw_job *convolution);
void tw_band_run(const tw_job *step, const tw_job *depthwise);
