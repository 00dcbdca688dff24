#include "trace.h"

#include <math.h>

#include "json.h"
#include "outputs.h"
#include "timing.h"

enum { MOST_RUNS = 10, MOST_MS = 500 };

static cJSON *add_event(cJSON *events, const char *phase, const char *name) {
  cJSON *event = json_append_object(events);
  json_add_text(event, "name", name);
  json_add_text(event, "ph", phase);
  cJSON_AddNumberToObject(event, "pid", 1);
  cJSON_AddNumberToObject(event, "tid", 1);
  return event;
}

// From nanoseconds to the format's microseconds.
static cJSON *add_span(cJSON *events, const char *category, const char *name, double start,
                       double end) {
  cJSON *event = add_event(events, "X", name);
  json_add_text(event, "cat", category);
  cJSON_AddNumberToObject(event, "ts", start / 1e3);
  cJSON_AddNumberToObject(event, "dur", (end - start) / 1e3);
  return event;
}

// A step that this run did not reach has the times of an earlier one.
static void add_run(cJSON *events, const runner *model, double zero, double start, double end) {
  add_span(events, "run", "run", start - zero, end - zero);
  twite_step step;
  for (size_t i = 0; runner_step(model, i, &step); i++) {
    if ((double)step.started < start) continue;
    cJSON *event =
        add_span(events, "step", step.op, (double)step.started - zero, (double)step.ended - zero);
    json_add_step(cJSON_AddObjectToObject(event, "args"), &step);
  }
}

bool write_trace(const char *path, runner *model) {
  cJSON *root = json_begin(), *events = cJSON_AddArrayToObject(root, "traceEvents");
  json_add_text(root, "displayTimeUnit", "ns");
  json_add_text(cJSON_AddObjectToObject(add_event(events, "M", "process_name"), "args"), "name",
                model->path);
  bool sound = true;
  double zero = 0, start = 0, end = 0;
  for (int run = 0; sound && run < MOST_RUNS && end - zero < MOST_MS; run++) {
    sound = time_one_run(model, &start, &end);
    if (!run) zero = start;
    if (sound) add_run(events, model, floor(zero * 1e6), floor(start * 1e6), ceil(end * 1e6));
  }
  draft file;
  if (sound) json_print(draft_begin(&file), root, false);
  cJSON_Delete(root);
  return sound && draft_save(&file, path);
}
