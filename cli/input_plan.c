#include "input_plan.h"

#include <stdlib.h>
#include <string.h>

#include "failure.h"
#include "npz.h"
#include "overrides.h"
#include "text.h"

typedef struct planner {
  const runner *model;
  planned_input *plan;
  size_t count;
  bool quiet;
} planner;

static const twite_tensor *input_at(const planner *p, size_t index) {
  return runner_end(p->model, false, index);
}

static bool find_input(const planner *p, const char *name, size_t length, size_t *index,
                       twite_error *error) {
  char *whole = must(strndup(name, length));
  const bool found = !runner_find_input(p->model, whole, index, error);
  free(whole);
  return found;
}

static size_t first_without_file(const planner *p) {
  size_t index = 0;
  while (index < p->count && p->plan[index].path) index++;
  return index;
}

static bool assign(const planner *p, size_t index, const char *path, file_kind kind,
                   size_t member) {
  if (p->plan[index].path)
    return fail("input \"%s\" is given twice: %s and %s", twite_tensor_name(input_at(p, index)),
                p->plan[index].path, path);
  p->plan[index] = (planned_input){path, kind, member};
  return true;
}

// ---- Archives

// An array is for the input that has its name, or else its number, as in "arr_1" or "in1".
static size_t input_for_array(const planner *p, const char *name) {
  size_t index;
  if (find_input(p, name, strlen(name), &index, &(twite_error){0})) return index;
  const char *digits = name + (strncmp(name, "arr_", 4) == 0 ? 4
                               : strncmp(name, "in", 2) == 0 ? 2
                                                             : 0);
  const bool is_numbered = digits > name && *digits && !digits[strspn(digits, "0123456789")];
  return is_numbered ? strtoul(digits, NULL, 10) : SIZE_MAX;
}

// Gives its arrays to the inputs that have no file yet, or only to input `first` if it is `named`.
// An archive's only array goes to `first`, unless it has an input's name.
static bool assign_arrays(const planner *p, const char *path, size_t first, bool named) {
  path_list names = {0};
  if (!npz_list(path, &names)) return false;
  size_t used = 0;
  bool sound = true;
  for (size_t i = 0; sound && i < names.count; i++) {
    const char *name = names.paths[i];
    size_t index = input_for_array(p, name);
    if (names.count == 1 &&
        (named || !find_input(p, name, strlen(name), &index, &(twite_error){0})))
      index = first;
    if (named ? index == first : index < p->count && !p->plan[index].path) {
      sound = assign(p, index, path, NPZ_FILE, i);
      used++;
    } else if (!named && !p->quiet) {
      fail("note: array \"%s\" of %s is not used", name, path);
    }
  }
  paths_free(&names);
  return sound && (used || fail("%s has no array named \"%s\" or \"arr_%zu\"", path,
                                twite_tensor_name(input_at(p, first)), first));
}

// ---- Files

static bool place(const planner *p, const char *path, size_t index, bool named) {
  const file_kind kind = kind_of_file(path);
  if (kind == NPZ_FILE) return assign_arrays(p, path, index, named);
  return kind != NO_FILE && assign(p, index, path, kind, 0);
}

static bool place_named(const planner *p, const char *argument) {
  twite_error first = {0}, later;
  size_t index;
  for (const char *sign = strchr(argument, '='); sign; sign = strchr(sign + 1, '='))
    if (find_input(p, argument, (size_t)(sign - argument), &index, first.status ? &later : &first))
      return place(p, sign + 1, index, true);
  return runner_fail(p->model, &first);
}

static bool place_files(const planner *p, char *const *arguments, const char *last) {
  size_t given = 0;
  for (; arguments && arguments[given]; given++)
    if (is_named_input(arguments[given]) && !place_named(p, arguments[given])) return false;
  for (size_t i = 0; i < given; i++) {
    if (is_named_input(arguments[i])) continue;
    if (first_without_file(p) == p->count)
      return fail("the model takes %zu input%s, and was given %zu", p->count, plural(p->count),
                  given > p->count ? given : p->count + 1);
    if (!place(p, arguments[i], first_without_file(p), false)) return false;
  }
  if (last && first_without_file(p) == p->count)
    return fail("-i fills every input, so none is left for %s", last);
  return !last || place(p, last, first_without_file(p), false);
}

// ---- Shapes

static bool give_shape(const planner *p, size_t index, const asked_shape *shape, const char *text) {
  const twite_tensor *input = input_at(p, index);
  if (p->plan[index].shape.rank)
    return fail("input \"%s\" is given two shapes", twite_tensor_name(input));
  if (shape->rank != twite_tensor_rank(input) || twite_tensor_container(input, NULL))
    return fail("input \"%s\" is %s, and --shape %s gives %zu dimension%s",
                twite_tensor_name(input), describe_declared(input).text, text, shape->rank,
                plural(shape->rank));
  p->plan[index].shape = *shape;
  return true;
}

static bool place_shapes(const planner *p, char *const *texts, bool named) {
  for (; texts && *texts; texts++) {
    asked_shape shape;
    twite_error error;
    size_t index = 0;
    if (!parse_shape(*texts, &shape)) return false;
    if (named != (shape.name != NULL)) continue;
    if (named && !find_input(p, shape.name, shape.name_length, &index, &error))
      return runner_fail(p->model, &error);
    while (!named && index < p->count && p->plan[index].shape.rank) index++;
    if (index == p->count) return fail("no input is left for --shape %s", *texts);
    if (!give_shape(p, index, &shape, *texts)) return false;
  }
  return true;
}

bool plan_inputs(const runner *model, const request *asked, const char *file, bool quiet,
                 planned_input *plan) {
  const planner p = {model, plan, runner_end_count(model, false), quiet};
  return place_files(&p, asked->inputs, file) && place_shapes(&p, asked->shapes, true) &&
         place_shapes(&p, asked->shapes, false);
}

static bool is_missing(const runner *model, const planned_input *plan, size_t index) {
  return !plan[index].path &&
         !(twite_tensor_container(runner_end(model, false, index), NULL) & TWITE_IS_OPTIONAL);
}

bool check_none_missing(const runner *model, const planned_input *plan) {
  const size_t count = runner_end_count(model, false);
  size_t given = 0, missing = 0;
  for (size_t i = 0; i < count; i++) given += plan[i].path != NULL;
  for (size_t i = 0; i < count; i++) missing += is_missing(model, plan, i);
  if (!missing) return true;
  fail("the model takes %zu input%s, and was given %zu", count, plural(count), given);
  for (size_t i = 0; i < count; i++) {
    const twite_tensor *input = runner_end(model, false, i);
    if (is_missing(model, plan, i))
      fail("input \"%s\", %s, is missing: give it with -i FILE", twite_tensor_name(input),
           describe_declared(input).text);
  }
  return false;
}
