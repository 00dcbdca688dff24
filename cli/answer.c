#include "answer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "array.h"
#include "attachments.h"
#include "failure.h"
#include "json.h"

enum { DEFAULT_TOP = 5 };

static bool read_meaning(const reader *r, attachments *from, size_t index,
                         output_meaning *meaning) {
  char *curves = NULL;
  const bool sound = (r->asked->labels || attached_labels(from, index, &meaning->names.text)) &&
                     attached_calibration(from, index, &curves);
  if (sound && meaning->names.text) labels_split(&meaning->names);
  if (sound && curves) meaning->curves = calibration_parse(curves);
  free(curves);
  meaning->quantization[0] = 1;
  numbers_in_property(r->model, key_of(true, index, "quantization"), meaning->quantization, 2);
  return sound;
}

bool reader_open(reader *r, runner *model, const request *asked) {
  *r = (reader){model, asked, .outputs = runner_end_count(model, true)};
  r->meanings = must(calloc(r->outputs + 1, sizeof *r->meanings));
  attachments from = attachments_of(model);
  bool sound = !asked->labels || labels_read(asked->labels, &r->given);
  for (size_t i = 0; sound && i < r->outputs; i++)
    sound = read_meaning(r, &from, i, &r->meanings[i]);
  attachments_close(&from);
  return sound;
}

void reader_close(reader *r) {
  for (size_t i = 0; i < r->outputs; i++) {
    labels_free(&r->meanings[i].names);
    free(r->meanings[i].curves.curves);
  }
  labels_free(&r->given);
  free(r->meanings);
}

static double score_of(const output_meaning *meaning, size_t index, double value) {
  return calibrate(&meaning->curves, index,
                   (value - meaning->quantization[1]) * meaning->quantization[0]);
}

// Highest first and NaN last; equal scores keep their order.
static int compare_scores(const void *a, const void *b) {
  const double *first = *(const double *const *)a, *second = *(const double *const *)b;
  if (isnan(*first) != isnan(*second)) return isnan(*first) ? 1 : -1;
  return *first > *second ? -1 : *first < *second ? 1 : (first > second) - (first < second);
}

// A pointer to each score, in that order if they are `sorted`. To be freed.
static const double **rank_scores(const double *scores, size_t count, bool sorted) {
  const double **order = must_allocate(count + 1, sizeof *order);
  for (size_t i = 0; i < count; i++) order[i] = scores + i;
  if (sorted) qsort(order, count, sizeof *order, compare_scores);
  return order;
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

static bool add_detections(cJSON *list, reader *r, detector d, const sources *from) {
  static const char *const sides[] = {"top", "left", "bottom", "right"};
  const labels *names = r->given.text ? &r->given : &r->meanings[d.classes].names;
  double *values[4];
  for (size_t i = 0, count; i < 4; i++) values[i] = reals_of(runner_output(r->model, i), &count);
  const output_meaning *meaning = &r->meanings[d.scores];
  size_t found = 0;
  for (; found < d.most && (double)found < values[d.count][0]; found++) {
    const size_t index = (size_t)fmin(fmax(values[d.classes][found], 0), INT32_MAX);
    values[d.scores][found] = score_of(meaning, index, values[d.scores][found]);
  }
  // The model has sorted them, but not by their calibrated scores.
  const double **order = rank_scores(values[d.scores], found, meaning->curves.curves);
  bool sound = true;
  for (size_t place = 0; sound && place < found; place++) {
    const size_t i = (size_t)(order[place] - values[d.scores]);
    const double index = values[d.classes][i], score = values[d.scores][i];
    if (r->asked->top && cJSON_GetArraySize(list) == r->asked->top) break;
    if (!(score >= r->asked->threshold && index >= 0 && index <= INT32_MAX)) continue;
    if (r->given.text && index >= (double)names->count)
      sound = fail("%s has %zu labels, but the model found class %.0f", r->asked->labels,
                   names->count, index);
    cJSON *item = append_class(list, (size_t)index, names, score);
    double box[4]; // It has x first, where the model has y.
    for (size_t k = 0; k < 4; k++) box[k ^ 1] = fmin(fmax(values[d.boxes][4 * i + k], 0), 1);
    box_in_picture(from, box);
    for (size_t k = 0; k < 4; k++) cJSON_AddNumberToObject(item, sides[k], box[k ^ 1]);
  }
  free(order);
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

static void add_top(cJSON *list, output_meaning *meaning, const double *reals, size_t count,
                    const labels *names, int top) {
  double *scores = must_allocate(count + 1, sizeof *scores);
  calibration_fit(&meaning->curves, count);
  for (size_t i = 0; i < count; i++) scores[i] = score_of(meaning, i, reals[i]);
  const double **order = rank_scores(scores, count, true);
  for (size_t i = 0; i < count && i < (size_t)(top ? top : DEFAULT_TOP); i++)
    append_class(list, (size_t)(order[i] - scores), names, *order[i]);
  free(order);
  free(scores);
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
  labels *names = r->given.text ? &r->given : &r->meanings[index].names;
  const bool named = classes && labels_fit(names, classes);
  if (classes && !named && r->meanings[index].names.text) {
    fail("warning: the metadata has %zu labels for %zu classes", names->count, classes);
    labels_free(names);
  }
  size_t count;
  double *reals = reals_of(output, &count);
  json_add_tensor(item, output);
  if (classes)
    add_top(cJSON_AddArrayToObject(item, "classes"), &r->meanings[index], reals, count,
            named ? names : &(labels){0}, r->asked->top);
  if (with_values && !named)
    cJSON_AddItemToObject(item, "values", list_values(output, reals, count));
  free(reals);
  return named;
}

bool add_answer(cJSON *answer, reader *r, const sources *from, bool with_values) {
  detector found;
  if (find_detector(r, &found))
    return add_detections(cJSON_AddArrayToObject(answer, "detections"), r, found, from);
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
