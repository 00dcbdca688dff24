// `twite bench`: the time and memory that a model takes, whole and step by step.
#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "inputs.h"
#include "placement.h"

enum { WARM_UP_MS = 100, TIMED_MS = 1000, LEAST_RUNS = 3, MOST_RUNS = 100000 };

typedef struct timing {
  double first_result_ms, median_ms, min_ms;
  size_t runs;     // Those that were timed.
  size_t all_runs; // With the first and the warm-up, which the steps' times also cover.
  uint64_t peak_rss_bytes;
} timing;

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static uint64_t peak_rss_bytes(void) {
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

// Repeats the run for about `span_ms`, each time from the first state.
static bool repeat(runner *model, double span_ms, size_t least, double *times, timing *result) {
  const bool has_state = runner_describe(model).variables > 0;
  const double end = now_ms() + span_ms;
  size_t runs = 0;
  for (; runs < least || (runs < MOST_RUNS && now_ms() < end); runs++) {
    twite_error error;
    if (has_state && runner_reset(model, &error)) return runner_fail(model, &error);
    const double start = now_ms();
    if (runner_run(model, &error)) return runner_fail(model, &error);
    times[runs] = now_ms() - start;
  }
  result->runs = runs;
  result->all_runs += runs;
  return true;
}

static int compare_times(const void *a, const void *b) {
  const double first = *(const double *)a, second = *(const double *)b;
  return (first > second) - (first < second);
}

static bool measure(const request *asked, runner *model, timing *result) {
  double start = now_ms();
  if (!runner_open(model, asked)) return false;
  const double open_ms = now_ms() - start;
  if (!inputs_load(model, asked)) return false;
  start = now_ms();
  if (!inputs_run(model)) return false;
  *result = (timing){.first_result_ms = open_ms + now_ms() - start, .all_runs = 1};

  double *times = must(malloc(MOST_RUNS * sizeof *times));
  const bool ran = repeat(model, WARM_UP_MS, 1, times, result) &&
                   repeat(model, TIMED_MS, LEAST_RUNS, times, result);
  if (ran) {
    result->peak_rss_bytes = peak_rss_bytes();
    qsort(times, result->runs, sizeof *times, compare_times);
    result->min_ms = times[0];
    result->median_ms = (times[(result->runs - 1) / 2] + times[result->runs / 2]) / 2;
  }
  free(times);
  return ran;
}

typedef struct step_cost {
  double ms, share, gmacs;
} step_cost;

static double total_nanoseconds(const runner *model) {
  double total = 0;
  twite_step step;
  for (size_t i = 0; runner_step(model, i, &step); i++) total += (double)step.nanoseconds;
  return total;
}

static step_cost cost_of(const twite_step *step, const timing *result, double total) {
  if (!step->nanoseconds) return (step_cost){0};
  const double each = (double)step->nanoseconds / (double)result->all_runs;
  return (step_cost){each / 1e6, (double)step->nanoseconds / total,
                     (double)step->multiplies / each};
}

static void add_steps(cJSON *steps, const runner *model, const timing *result) {
  const double total = total_nanoseconds(model);
  twite_step step;
  for (size_t i = 0; runner_step(model, i, &step); i++) {
    const step_cost cost = cost_of(&step, result, total);
    cJSON *item = json_append_object(steps);
    json_add_text(item, "op", step.op);
    json_add_text(item, "kernel", step.kernel);
    cJSON_AddNumberToObject(item, "nodes", (double)step.nodes);
    if (step.output) json_add_tensor(cJSON_AddObjectToObject(item, "output"), step.output);
    cJSON_AddNumberToObject(item, "ms", cost.ms);
    cJSON_AddNumberToObject(item, "share", cost.share);
    cJSON_AddNumberToObject(item, "multiplies", (double)step.multiplies);
    cJSON_AddNumberToObject(item, "gmac_per_s", cost.gmacs);
    cJSON_AddNumberToObject(item, "bytes", (double)step.bytes);
  }
}

static void print_json(const runner *model, const timing *result, bool profile) {
  const runner_facts facts = runner_describe(model);
  cJSON *root = json_begin();
  cJSON_AddNumberToObject(root, "median_ms", result->median_ms);
  cJSON_AddNumberToObject(root, "min_ms", result->min_ms);
  cJSON_AddNumberToObject(root, "first_result_ms", result->first_result_ms);
  cJSON_AddNumberToObject(root, "peak_rss_bytes", (double)result->peak_rss_bytes);
  cJSON_AddNumberToObject(root, "arena_bytes", (double)facts.arena_bytes);
  json_add_text(root, "isa", facts.isa);
  cJSON_AddNumberToObject(root, "threads", (double)facts.threads);
  cJSON_AddNumberToObject(root, "runs", (double)result->runs);
  json_add_placement(root, model, false);
  if (profile) add_steps(cJSON_AddArrayToObject(root, "steps"), model, result);
  json_print_and_free(root);
}

static void print_steps(const runner *model, const timing *result) {
  const double total = total_nanoseconds(model);
  printf("%4s %9s %6s %7s %10s %6s  %-26s %-22s %s\n", "step", "ms", "share", "GMAC/s", "bytes",
         "GB/s", "output", "kernel", "operator");
  twite_step step;
  for (size_t i = 0; runner_step(model, i, &step); i++) {
    const step_cost cost = cost_of(&step, result, total);
    printf("%4zu %9.4f %5.1f%% ", i, cost.ms, cost.share * 100);
    if (step.multiplies)
      printf("%7.1f", cost.gmacs);
    else
      printf("%7s", "");
    printf(" %10" PRIu64 " %6.1f", step.bytes,
           cost.ms > 0 ? (double)step.bytes / cost.ms / 1e6 : 0);
    printf("  %-26s %-22s ", step.output ? describe_tensor(step.output).text : "", step.kernel);
    print_escaped(stdout, step.op);
    if (step.nodes > 1) printf(" +%zu", step.nodes - 1);
    putchar('\n');
  }
  putchar('\n');
}

static void print_text(const runner *model, const timing *result, bool profile) {
  const runner_facts facts = runner_describe(model);
  if (profile) print_steps(model, result);
  printf("median        %.4f ms, of %zu runs\n", result->median_ms, result->runs);
  printf("fastest       %.4f ms\n", result->min_ms);
  printf("first result  %.4f ms, from opening the file\n", result->first_result_ms);
  printf("peak memory   %.2f MB, of which the arena is %.2f MB\n",
         (double)result->peak_rss_bytes / 1e6, (double)facts.arena_bytes / 1e6);
  printf("runs on       %s, %zu thread%s\n", facts.isa, facts.threads,
         facts.threads == 1 ? "" : "s");
  if (model->delegate) fputs("delegate      ", stdout);
  print_placement_summary(model);
}

bool bench_command(const request *asked, runner *model) {
  timing result;
  if (!measure(asked, model, &result)) return false;
  (asked->json ? print_json : print_text)(model, &result, asked->profile);
  return true;
}
