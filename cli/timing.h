// Timing a model, whole and step by step.
#pragma once

#include "runner.h"

typedef struct timed_step {
  twite_step step;
  double ms, share; // Its mean time in a run, and its part of all the steps' time.
} timed_step;

typedef struct timing {
  double first_result_ms, median_ms, min_ms;
  size_t runs; // Those that were timed.
  uint64_t peak_rss_bytes;
  timed_step *steps; // To be freed. They have times if the session profiles.
  size_t step_count;
} timing;

uint64_t peak_rss_bytes(void);
// Opens the model, gives it its inputs, and times it. Starts from a zeroed result.
bool measure_timing(const request *asked, runner *model, timing *result);
// One run, from the first state: when it began and ended, by now_ms.
bool time_one_run(runner *model, double *start_ms, double *end_ms);

// Of multiply-adds or bytes that take so long: thousands of millions a second.
static inline double rate_of(uint64_t amount, double ms) {
  return ms > 0 ? (double)amount / ms / 1e6 : 0;
}
