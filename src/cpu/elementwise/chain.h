// A step of pointwise jobs alone, run as one loop over pieces that stay in the first cache.
#pragma once

#include "cpu/tail.h"

// Writes `count` elements of the job's own output, from `first` on, to `out`.
typedef void tw_make_fn(const tw_job *job, void *out, size_t first, size_t count);

// The first job's state begins with this.
typedef struct tw_chain {
  tw_make_fn *make;
  tw_tail tail;
  const tw_job *quantize; // Optional, after the tail.
  size_t count, size;     // The elements, and the bytes of each as the tail has them.
} tw_chain;

// For the first job's `resize`.
void tw_chain_take(tw_job *job, tw_make_fn *make);
// Its `compute`.
twite_status tw_chain_run(const tw_job *job, twite_error *error);
