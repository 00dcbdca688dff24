#include "answer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "array.h"

enum { DEFAULT_TOP = 5 };

double number_in(const cJSON *object, const char *key) {
  return cJSON_GetNumberValue(cJSON_GetObjectItem(object, key));
}

const char *text_in(const cJSON *object, const char *key) {
  const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(object, key));
  return text ? text : "";
}

bool reader_open(reader *r, runner *model, const request *asked) {
  *r = (reader){model, asked};
  while (runner_declared(model, model->signature, true, r->outputs)) r->outputs++;
  r->packed = must(calloc(r->outputs + 1, sizeof *r->packed));
  return asked->labels ? labels_read(asked->labels, &r->given)
                       : labels_read_packed(model, r->packed, r->outputs);
}

void reader_close(reader *r) {
  for (size_t i = 0; i < r->outputs; i++) labels_free(&r->packed[i]);
  labels_free(&r->given);
  free(r->packed);
}

static cJSON *append_class(cJSON *list, size_t index, const labels *names, double score) {
  cJSON *item = json_append_object(list);
  cJSON_AddNumberToObject(item, "index", (double)index);
  if (index < names->count && names->names[index])
    json_add_text(item, "label", names->names[index]);
  cJSON_AddNumberToObject(item, "score", score);
  return item;
}

// ---- Detections

typedef struct detector {
  size_t boxes, classes, scores, count; // Which output each is.
  size_t most;
} detector;

// The outputs of TFLite_Detection_PostProcess. TensorFlow 1 puts them as boxes, classes, scores and
// count, and TensorFlow 2 as scores, boxes, count and classes.
static bool find_detector(const reader *r, detector *found) {
  static const detector orders[] = {{0, 1, 2, 3}, {1, 3, 0, 2}};
  for (size_t i = 0; r->outputs == 4 && i < 2; i++) {
    *found = orders[i];
    const twite_tensor *boxes = runner_output(r->model, found->boxes);
    const int64_t *dims = twite_tensor_dims(boxes);
    if (twite_tensor_rank(boxes) != 3 || dims[0] != 1 || dims[2] != 4) continue;
    found->most = (size_t)dims[1];
    const size_t lists[] = {found->classes, found->scores, found->count};
    bool fits = true;
    for (size_t k = 0; k < 3; k++) {
      const twite_tensor *list = runner_output(r->model, lists[k]);
      const size_t rank = k < 2 ? 2 : 1;
      fits = fits && twite_tensor_rank(list) == rank &&
             memcmp(twite_tensor_dims(list), dims, rank * sizeof *dims) == 0;
    }
    if (fits) return true;
  }
  return false;
}

static bool add_detections(cJSON *list, reader *r, detector d) {
  static const char *const sides[] = {"top", "left", "bottom", "right"};
  const labels *names = r->given.text ? &r->given : &r->packed[d.classes];
  double *values[4];
  for (size_t i = 0, count; i < 4; i++) values[i] = reals_of(runner_output(r->model, i), &count);
  bool sound = true;
  for (size_t i = 0; sound && i < d.most && (double)i < values[d.count][0]; i++) {
    const double index = values[d.classes][i], score = values[d.scores][i];
    if (r->asked->top && cJSON_GetArraySize(list) == r->asked->top) break;
    if (!(score >= r->asked->threshold && index >= 0 && index <= INT32_MAX)) continue;
    if (r->given.text && index >= (double)names->count)
      sound = fail("%s has %zu labels, but the model found class %.0f", r->asked->labels,
                   names->count, index);
    cJSON *item = append_class(list, (size_t)index, names, score);
    for (size_t k = 0; k < 4; k++)
      cJSON_AddNumberToObject(item, sides[k], fmin(fmax(values[d.boxes][4 * i + k], 0), 1));
  }
  for (size_t i = 0; i < 4; i++) free(values[i]);
  return sound;
}

// ---- Classes

// How many scores it holds, or 0 if it is not one row of several.
static size_t classes_of(const twite_tensor *output) {
  size_t classes = 0;
  if (twite_tensor_type(output) == TWITE_STRING) return 0;
  if (tw_is_plain_integer(output) && element_of(twite_tensor_type(output)).size > 1) return 0;
  for (size_t axis = 0; axis < twite_tensor_rank(output); axis++) {
    const size_t extent = (size_t)twite_tensor_dims(output)[axis];
    if (extent != 1 && (classes || !extent)) return 0;
    if (extent > 1) classes = extent;
  }
  return twite_tensor_type(output) == TWITE_C64 ? 0 : classes;
}

// Highest first and NaN last; equal scores keep their order.
static int compare_scores(const void *a, const void *b) {
  const double *first = *(const double *const *)a, *second = *(const double *const *)b;
  if (isnan(*first) != isnan(*second)) return isnan(*first) ? 1 : -1;
  return *first > *second ? -1 : *first < *second ? 1 : (first > second) - (first < second);
}

static void add_top(cJSON *list, const double *scores, size_t count, const labels *names, int top) {
  const double **order = must_allocate(count + 1, sizeof *order);
  for (size_t i = 0; i < count; i++) order[i] = scores + i;
  qsort(order, count, sizeof *order, compare_scores);
  for (size_t i = 0; i < count && i < (size_t)(top ? top : DEFAULT_TOP); i++)
    append_class(list, (size_t)(order[i] - scores), names, *order[i]);
  free(order);
}

static cJSON *list_values(const twite_tensor *output, const double *reals, size_t count) {
  enum { TEXT_BYTES = 64 }; // For printing one, in a buffer that doubles.
  must_have_room(count, sizeof(cJSON) + TEXT_BYTES);
  cJSON *list = cJSON_CreateArray();
  array stored = tw_is_plain_integer(output) ? array_of(output) : (array){0};
  for (size_t i = 0; i < count; i++) {
    size_t size;
    const char *text = twite_tensor_string(output, i, &size);
    if (text) {
      cJSON_AddItemToArray(list, json_text(text, size));
      continue;
    }
    char digits[WHOLE_NUMBER_BYTES];
    // cJSON would round an integer of over 15 digits.
    const bool is_long =
        stored.data && fabs(reals[i]) >= 1e15 && array_whole_number(&stored, i, digits);
    cJSON_AddItemToArray(list, is_long ? cJSON_CreateRaw(digits) : cJSON_CreateNumber(reals[i]));
  }
  array_free(&stored);
  return list;
}

// Returns whether it has labels.
static bool add_output(cJSON *item, reader *r, size_t index, bool with_values) {
  const twite_tensor *output = runner_output(r->model, index);
  const size_t classes = classes_of(output);
  labels *names = r->given.text ? &r->given : &r->packed[index];
  const bool named = classes && labels_fit(names, classes);
  if (classes && !named && r->packed[index].text) {
    fail("warning: the metadata has %zu labels for %zu classes", names->count, classes);
    labels_free(names);
  }
  size_t count;
  double *reals = reals_of(output, &count);
  json_add_tensor(item, output);
  if (classes)
    add_top(cJSON_AddArrayToObject(item, "classes"), reals, count, named ? names : &(labels){0},
            r->asked->top);
  if (with_values && !named)
    cJSON_AddItemToObject(item, "values", list_values(output, reals, count));
  free(reals);
  return named;
}

bool add_answer(cJSON *answer, reader *r, bool with_values) {
  detector found;
  if (find_detector(r, &found))
    return add_detections(cJSON_AddArrayToObject(answer, "detections"), r, found);
  cJSON *outputs = cJSON_AddArrayToObject(answer, "outputs");
  bool named = false;
  for (size_t i = 0; i < r->outputs; i++)
    named |= add_output(json_append_object(outputs), r, i, with_values);
  if (named || !r->given.text) return true;
  for (size_t i = 0; i < r->outputs; i++) {
    const twite_tensor *output = runner_output(r->model, i);
    if (classes_of(output))
      return fail("%s has %zu labels, but output \"%s\" has %zu classes", r->asked->labels,
                  r->given.count, twite_tensor_name(output), classes_of(output));
  }
  return fail("%s has %zu labels, but no output is a row of scores", r->asked->labels,
              r->given.count);
}
