// `twite run`: one run, whose outputs are written to a folder, explained or summed up.
#include <math.h>
#include <stdlib.h>

#include "array.h"
#include "draw.h"
#include "inputs.h"
#include "items.h"
#include "json.h"
#include "out_dir.h"
#include "outputs.h"
#include "string_arrays.h"
#include "text.h"

enum { SHOWN_VALUES = 10 };

static void print_value(const array *values, size_t index) {
  char digits[WHOLE_NUMBER_BYTES];
  if (array_whole_number(values, index, digits))
    fputs(digits, stdout);
  else if (values->type == TWITE_C64)
    printf("%g%+gi", array_number(values, 2 * index), array_number(values, 2 * index + 1));
  else
    printf("%g", array_number(values, index));
}

static void print_range(const array *values) {
  size_t least = 0, most = 0, nans = 0;
  for (size_t i = 0; i < values->count; i++) {
    const double value = array_number(values, i);
    if (isnan(value)) {
      nans++;
      continue;
    }
    // Negated, so that a NaN in the first place is replaced.
    if (!(array_number(values, least) <= value)) least = i;
    if (!(array_number(values, most) >= value)) most = i;
  }
  fputs("  least ", stdout);
  print_value(values, least);
  printf(" at %zu, greatest ", least);
  print_value(values, most);
  printf(" at %zu", most);
  if (nans) printf(", %zu NaN", nans);
  putchar('\n');
}

static void print_summary(const twite_tensor *tensor, const array *values) {
  if (!values->count) return;
  putchar(' ');
  for (size_t i = 0; i < values->count && i < SHOWN_VALUES; i++) {
    putchar(' ');
    values->type == TWITE_STRING ? strings_print(tensor, i) : print_value(values, i);
  }
  puts(values->count > SHOWN_VALUES ? " ..." : "");
  if (values->count > 1 && values->type != TWITE_C64 && values->type != TWITE_STRING)
    print_range(values);
}

static void print_items(const twite_tensor *container) {
  array values;
  const char *reason = items_stack(container, &values);
  printf("  %s\n", reason ? reason : describe_shape(values.type, values.dims, values.rank).text);
  if (values.type < TWITE_STRING) print_summary(container, &values);
  array_free(&values);
}

static void print_classes(const cJSON *list) {
  const cJSON *item;
  cJSON_ArrayForEach(item, list) {
    printf("  %8.4f %5.0f", number_in(item, "score"), number_in(item, "index"));
    if (cJSON_HasObjectItem(item, "left"))
      printf("  left %.3f top %.3f right %.3f bottom %.3f", number_in(item, "left"),
             number_in(item, "top"), number_in(item, "right"), number_in(item, "bottom"));
    if (*text_in(item, "label")) fputs("  ", stdout);
    print_escaped(stdout, text_in(item, "label"));
    putchar('\n');
  }
}

// With no answer, every output is summed up.
static void print_outputs(const runner *model, const cJSON *answer) {
  const cJSON *detections = cJSON_GetObjectItem(answer, "detections");
  if (detections) {
    const int count = cJSON_GetArraySize(detections);
    printf("%d detection%s\n", count, plural((size_t)count));
    print_classes(detections);
    return;
  }
  const twite_tensor *output;
  for (size_t i = 0; (output = runner_output(model, i)); i++) {
    const cJSON *item = cJSON_GetArrayItem(cJSON_GetObjectItem(answer, "outputs"), (int)i);
    const cJSON *classes = cJSON_GetObjectItem(item, "classes");
    print_escaped(stdout, twite_tensor_name(output));
    printf(": %s\n", describe_tensor(output).text);
    if (classes) {
      print_classes(classes);
    } else if (twite_tensor_container(output, NULL)) {
      print_items(output);
    } else {
      array values = array_to_show(output);
      print_summary(output, &values);
      array_free(&values);
    }
  }
}

static bool explain(const request *asked, reader *r, sources *from) {
  if (!items_refuse_outputs(r->model)) return false;
  cJSON *answer = json_begin();
  const bool sound = add_answer(answer, r, from, asked->json) &&
                     (!asked->png || draw_answer(asked, r->model, answer, from));
  if (sound && asked->json) json_print(stdout, answer, true);
  if (sound && !asked->json) print_outputs(r->model, answer);
  cJSON_Delete(answer);
  return sound;
}

bool run_command(const request *asked, runner *model) {
  if (asked->each) return run_each(asked, model);
  const bool must_explain = asked->json || asked->labels || asked->top || asked->png;
  sources from = {0};
  reader r = {0};
  bool sound =
      runner_open(model, asked) &&
      (asked->out_dir ? out_dir_check(asked, model) : check_outputs(asked, model, NULL, 0)) &&
      ((asked->out_dir && !must_explain) || reader_open(&r, model, asked)) &&
      inputs_load_with(model, asked, NULL, &from) && inputs_run(model) &&
      (!asked->out_dir || out_dir_write(asked, model));
  if (must_explain || (from.has_media && !asked->out_dir))
    sound = sound && explain(asked, &r, &from);
  else if (sound && !asked->out_dir)
    print_outputs(model, NULL);
  reader_close(&r);
  free(from.picture.rgb);
  return sound;
}
