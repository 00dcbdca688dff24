// `twite run`: one run, whose outputs are written to a folder, explained or summed up.
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "draw.h"
#include "inputs.h"
#include "npy.h"
#include "text.h"

enum { SHOWN_VALUES = 10 };

// Only the last level's failure is told, as a parent that cannot be made may well exist.
static bool make_folder(char *path) {
  for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = 0;
    mkdir(path, 0777);
    *slash = '/';
  }
  return mkdir(path, 0777) == 0 || errno == EEXIST ||
         fail("cannot make the folder %s: %s", path, strerror(errno));
}

static bool write_output(const char *folder, size_t index, const array *values) {
  const size_t size = strlen(folder) + 32;
  char *path = must(malloc(size));
  snprintf(path, size, "%s/out%zu.npy", folder, index);
  const bool written = npy_write(path, values);
  free(path);
  return written;
}

static void print_value(const array *values, size_t index) {
  const char kind = element_of(values->type).kind;
  if (kind == 'c')
    printf("%g%+gi", array_number(values, 2 * index), array_number(values, 2 * index + 1));
  else
    printf(kind == 'i' || kind == 'u' ? "%.0f" : "%g", array_number(values, index));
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

static void print_summary(const array *values) {
  if (!values->count) return;
  putchar(' ');
  for (size_t i = 0; i < values->count && i < SHOWN_VALUES; i++) {
    putchar(' ');
    print_value(values, i);
  }
  puts(values->count > SHOWN_VALUES ? " ..." : "");
  if (values->count > 1 && values->type != TWITE_C64) print_range(values);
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
    } else {
      const array values = array_copy_of(output);
      print_summary(&values);
      free(values.data);
    }
  }
}

static bool write_outputs(const runner *model, char *folder) {
  bool sound = make_folder(folder);
  const twite_tensor *output;
  for (size_t i = 0; sound && (output = runner_output(model, i)); i++) {
    const array values = array_copy_of(output);
    sound = write_output(folder, i, &values);
    free(values.data);
  }
  return sound;
}

static bool explain(const request *asked, const runner *model, sources *from) {
  reader r = {0};
  cJSON *answer = json_begin();
  const bool sound = reader_open(&r, model, asked) && add_answer(answer, &r, asked->json) &&
                     (!asked->png || draw_answer(asked, model, answer, from));
  if (sound && asked->json) json_print(stdout, answer, true);
  if (sound && !asked->json) print_outputs(model, answer);
  cJSON_Delete(answer);
  reader_close(&r);
  return sound;
}

bool run_command(const request *asked, runner *model) {
  if (asked->each) return run_each(asked, model);
  sources from = {0};
  bool sound = runner_open(model, asked) && inputs_load_with(model, asked, NULL, &from) &&
               inputs_run(model) && (!asked->out_dir || write_outputs(model, asked->out_dir));
  if (asked->json || asked->labels || asked->top || asked->png ||
      (from.has_media && !asked->out_dir))
    sound = sound && explain(asked, model, &from);
  else if (sound && !asked->out_dir)
    print_outputs(model, NULL);
  free(from.picture.rgb);
  return sound;
}
