// `twite bench`: the time and memory that a model takes, whole and step by step.
#include <inttypes.h>
#include <stdlib.h>

#include "json.h"
#include "placement.h"
#include "report.h"
#include "text.h"
#include "trace.h"

static void add_steps(cJSON *steps, const timing *result) {
  for (const timed_step *t = result->steps; t < result->steps + result->step_count; t++) {
    cJSON *item = json_append_object(steps);
    json_add_step(item, &t->step);
    cJSON_AddNumberToObject(item, "ms", t->ms);
    cJSON_AddNumberToObject(item, "share", t->share);
    cJSON_AddNumberToObject(item, "gmac_per_s", rate_of(t->step.multiplies, t->ms));
  }
}

static void add_limits(cJSON *item, const limits *most) {
  cJSON_AddNumberToObject(item, "float_gmac_per_s", most->floats);
  cJSON_AddNumberToObject(item, "integer_gmac_per_s", most->integers);
  cJSON_AddNumberToObject(item, "gb_per_s", most->bytes);
}

static void print_json(const request *asked, const runner *model, const timing *result,
                       const limits *most) {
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
  if (asked->report) add_limits(cJSON_AddObjectToObject(root, "limits"), most);
  if (asked->profile) add_steps(cJSON_AddArrayToObject(root, "steps"), result);
  json_print_and_free(root);
}

static void print_steps(const timing *result) {
  printf("%4s %9s %6s %7s %10s %6s  %-26s %-22s %s\n", "step", "ms", "share", "GMAC/s", "bytes",
         "GB/s", "output", "kernel", "operator");
  for (size_t i = 0; i < result->step_count; i++) {
    const twite_step step = result->steps[i].step;
    const double ms = result->steps[i].ms;
    printf("%4zu %9.4f %5.1f%% ", i, ms, result->steps[i].share * 100);
    if (step.multiplies)
      printf("%7.1f", rate_of(step.multiplies, ms));
    else
      printf("%7s", "");
    printf(" %10" PRIu64 " %6.1f", step.bytes, rate_of(step.bytes, ms));
    printf("  %-26s %-22s ", describe_tensor(step.output).text, step.kernel);
    print_escaped(stdout, step.op);
    if (step.nodes > 1) printf(" +%zu", step.nodes - 1);
    putchar('\n');
  }
  putchar('\n');
}

static void print_text(const runner *model, const timing *result, bool profile) {
  const runner_facts facts = runner_describe(model);
  if (profile) print_steps(result);
  printf("median        %.4f ms, of %zu runs\n", result->median_ms, result->runs);
  printf("fastest       %.4f ms\n", result->min_ms);
  printf("first result  %.4f ms, from opening the file\n", result->first_result_ms);
  printf("peak memory   %.2f MB, of which the arena is %.2f MB\n",
         (double)result->peak_rss_bytes / 1e6, (double)facts.arena_bytes / 1e6);
  printf("runs on       %s, %zu thread%s\n", facts.isa, facts.threads, plural(facts.threads));
  if (model->delegate) fputs("delegate      ", stdout);
  print_placement_summary(stdout, print_escaped, model);
}

bool bench_command(const request *asked, runner *model) {
  if (asks_for_generation(asked)) return bench_generation(asked);
  timing result = {0};
  if (!measure_timing(asked, model, &result)) return false;
  const bool traced = !asked->trace || write_trace(asked->trace, model);
  const runner_facts facts = runner_describe(model);
  const limits most = asked->report ? measure_limits(facts.isa, facts.threads) : (limits){0};
  const bool reported = !asked->report || write_report(asked->report, model, &result, &most);
  if (asked->json)
    print_json(asked, model, &result, &most);
  else
    print_text(model, &result, asked->profile);
  free(result.steps);
  return traced && reported;
}
