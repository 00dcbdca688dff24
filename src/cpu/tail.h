// The pointwise jobs after a kernel, run on each block of its output while that is in the cache.
#pragma once

#include "cpu/kernel.h"

typedef struct tw_tail {
  const tw_job *jobs;
  size_t count;
} tw_tail;

// Adds as many to the job's step as can join it.
tw_tail tw_tail_take(tw_job *job);

// `data` holds `count` elements of the output, from `first` on.
static inline void tw_tail_run(tw_tail tail, void *data, size_t first, size_t count) {
  for (const tw_job *job = tail.jobs; job < tail.jobs + tail.count; job++)
    job->kernel->apply(job, job[-1].node.out[0], data, first, count);
}

// The tensor that a step's last job writes.
static inline const tw_tensor *tw_step_output(const tw_job *job) {
  return job[job->span - 1].node.out[0];
}
