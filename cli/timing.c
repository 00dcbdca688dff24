#include "timing.h"

#include <stdlib.h>
#include <sys/resource.h>

#include "clock.h"
#include "failure.h"
#include "inputs.h"
#include "outputs.h"

enum { WARM_UP_MS = 100, TIMED_MS = 1000, LEAST_RUNS = 3, MOST_RUNS = 100000 };

uint64_t peak_rss_bytes(void) {
  // On Linux getrusage also counts what the parent held before exec, so it is the second choice.
  unsigned long long kib = 0;
  FILE *status = fopen("/proc/self/status", "r");
  char line[256];
  while (status && !kib && fgets(line, sizeof line, status))
    if (sscanf(line, "VmHWM: %llu", &kib) != 1) kib = 0;
  if (status) fclose(status);
  struct rusage usage;
  if (!kib && getrusage(RUSAGE_SELF, &usage) == 0) kib = (unsigned long long)usage.ru_maxrss;
  return kib * 1024;
}

bool time_one_run(runner *model, double *start_ms, double *end_ms) {
  twite_error error;
  if (runner_reset(model, &error)) return runner_fail(model, &error);
  *start_ms = now_ms();
  const twite_status status = runner_run(model, &error);
  *end_ms = now_ms();
  return !status || runner_fail(model, &error);
}

// Repeats the run for about `span_ms`. Returns how many times, or 0 after a failure.
static size_t repeat(runner *model, double span_ms, size_t least, double *times) {
  const double until = now_ms() + span_ms;
  size_t runs = 0;
  for (double start = 0, end = 0; runs < least || (runs < MOST_RUNS && end < until); runs++) {
    if (!time_one_run(model, &start, &end)) return 0;
    times[runs] = end - start;
  }
  return runs;
}

static int compare_times(const void *a, const void *b) {
  const double first = *(const double *)a, second = *(const double *)b;
  return (first > second) - (first < second);
}

static void read_steps(const runner *model, size_t runs, timing *result) {
  double total = 0;
  for (twite_step step; runner_step(model, result->step_count, &step); result->step_count++)
    total += (double)step.nanoseconds;
  result->steps = must(calloc(result->step_count + 1, sizeof *result->steps));
  for (size_t i = 0; i < result->step_count; i++) {
    timed_step *timed = &result->steps[i];
    runner_step(model, i, &timed->step);
    timed->ms = (double)timed->step.nanoseconds / (double)runs / 1e6;
    timed->share = total > 0 ? (double)timed->step.nanoseconds / total : 0;
  }
}

bool measure_timing(const request *asked, runner *model, timing *result) {
  double start = now_ms();
  if (!runner_open(model, asked)) return false;
  const double open_ms = now_ms() - start;
  if (!check_outputs(asked, model, NULL, 0) || !inputs_load(model, asked)) return false;
  start = now_ms();
  if (!inputs_run(model)) return false;
  result->first_result_ms = open_ms + now_ms() - start;

  double *times = must(malloc(MOST_RUNS * sizeof *times));
  const size_t warming = repeat(model, WARM_UP_MS, 1, times);
  const size_t runs = result->runs = warming ? repeat(model, TIMED_MS, LEAST_RUNS, times) : 0;
  if (runs) {
    result->peak_rss_bytes = peak_rss_bytes();
    qsort(times, runs, sizeof *times, compare_times);
    result->min_ms = times[0];
    result->median_ms = (times[(runs - 1) / 2] + times[runs / 2]) / 2;
    read_steps(model, 1 + warming + runs, result);
  }
  free(times);
  return runs > 0;
}
