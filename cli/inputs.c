#include "inputs.h"

#include <stdlib.h>
#include <string.h>

#include "failure.h"
#include "input_plan.h"
#include "items.h"
#include "npy.h"
#include "npz.h"
#include "string_arrays.h"
#include "text.h"

// The array has been packed into `bytes`.
static twite_status set_input(runner *model, size_t index, const array *values, size_t bytes,
                              twite_error *error) {
  if (values->type != TWITE_STRING)
    return runner_set_input(model, index, values->data, bytes, error);
  size_t own_index;
  twite_session *session = runner_input_session(model, index, &own_index);
  return strings_set(session, own_index, (const uint32_t *)values->data, values->count,
                     values->characters, error);
}

static twite_status copy_input(const twite_tensor *given, runner *to, size_t index,
                               twite_error *error) {
  size_t count = 1, own_index;
  for (size_t axis = 0; axis < twite_tensor_rank(given); axis++)
    count *= (size_t)twite_tensor_dims(given)[axis];
  if (runner_resize(to, index, twite_tensor_dims(given), twite_tensor_rank(given), error))
    return error->status;
  if (twite_tensor_type(given) == TWITE_STRING) {
    array strings = array_of(given);
    const twite_status status = set_input(to, index, &strings, 0, error);
    array_free(&strings);
    return status;
  }
  if (match_as_stored(given, runner_input(to, index)))
    return runner_set_input(to, index, twite_tensor_data(given), twite_tensor_bytes(given), error);
  twite_session *session = runner_input_session(to, index, &own_index);
  float *values = must_allocate(count + 1, sizeof *values);
  twite_status status = twite_tensor_get_floats(given, values, count, error);
  if (!status) status = twite_session_set_input_floats(session, own_index, values, count, error);
  free(values);
  return status;
}

static bool copy_inputs(const runner *from, runner *to) {
  twite_error error;
  for (size_t i = 0; runner_input(from, i); i++)
    if (copy_input(runner_input(from, i), to, i, &error)) return runner_fail(to, &error);
  return true;
}

static bool keeps_fixed_dims(const twite_tensor *input, const int64_t *dims, size_t rank) {
  bool kept = twite_tensor_rank(input) == rank;
  for (size_t axis = 0; kept && axis < rank; axis++)
    kept = twite_tensor_dim_is_free(input, axis) || twite_tensor_dims(input)[axis] == dims[axis];
  return kept;
}

// A model is first opened for the dimensions (ONNX) or ranks (TFLite) that it fixes, which is
// faster. If an input has others, this opens it again to allow them, with the inputs that it has so
// far.
static bool allow_dims(runner *model, size_t index, const int64_t *dims, size_t rank) {
  const twite_tensor *input = runner_end(model, false, index);
  const char *format = runner_describe(model).format;
  request again = model->asked;
  if (twite_tensor_rank(input) != rank)
    again.any_rank |= strcmp(format, "tflite") == 0;
  else
    again.resizable |= strcmp(format, "onnx") == 0 && !keeps_fixed_dims(input, dims, rank);
  if (again.any_rank == model->asked.any_rank && again.resizable == model->asked.resizable)
    return true;
  again.is_repeat = true;
  runner resizable = {0};
  const bool opened = runner_check_unchanged(model) && runner_open(&resizable, &again) &&
                      runner_check_unchanged(model) && copy_inputs(model, &resizable);
  runner_close(opened ? model : &resizable);
  if (opened) *model = resizable;
  return opened;
}

static bool feed(runner *model, size_t index, array *values, const char *source) {
  twite_type type = twite_tensor_type(runner_end(model, false, index));
  const bool takes_items = twite_tensor_container(runner_end(model, false, index), &type);
  if (!takes_items && !allow_dims(model, index, values->dims, values->rank)) return false;
  const twite_tensor *input = runner_end(model, false, index);
  twite_error error;
  const char *reason;
  size_t bytes;
  if (values->type != array_type(type))
    reason = "the types must be the same";
  else if (!array_pack(values, type, &bytes))
    reason = twite_type_bits(type) == 4 ? "a value does not fit in four bits"
                                        : "a value does not fit in two bits";
  else if (takes_items ? !items_give(model, index, values, &error)
                       : runner_resize(model, index, values->dims, values->rank, &error) ||
                             set_input(model, index, values, bytes, &error))
    reason = error.message;
  else
    return true;
  return fail("input \"%s\" is %s, but %s holds %s: %s", twite_tensor_name(input),
              describe_declared(input).text, source,
              describe_shape(values->type, values->dims, values->rank).text, reason);
}

static bool set_shape(runner *model, size_t index, const asked_shape *shape) {
  twite_error error;
  if (!allow_dims(model, index, shape->dims, shape->rank)) return false;
  const twite_tensor *input = runner_end(model, false, index);
  return !runner_resize(model, index, shape->dims, shape->rank, &error) ||
         fail("input \"%s\" is %s, and cannot take its --shape: %s", twite_tensor_name(input),
              describe_declared(input).text, error.message);
}

// A file may have set the input's shape again.
static bool check_shape(const runner *model, size_t index, const planned_input *planned) {
  const twite_tensor *input = runner_input(model, index);
  const asked_shape *shape = &planned->shape;
  return !shape->rank ||
         (twite_tensor_rank(input) == shape->rank &&
          memcmp(twite_tensor_dims(input), shape->dims, shape->rank * sizeof *shape->dims) == 0) ||
         fail("--shape asks for %s, but %s gives %s",
              describe_shape(twite_tensor_type(input), shape->dims, shape->rank).text,
              planned->path, describe_tensor(input).text);
}

static bool load(runner *model, const request *asked, size_t index, const planned_input *planned,
                 sources *from) {
  const char *path = planned->path;
  const bool is_array = planned->kind == NPY_FILE || planned->kind == NPZ_FILE;
  if (twite_tensor_container(runner_end(model, false, index), NULL) && !is_array)
    return !path || fail("input \"%s\" takes only an .npy file",
                         twite_tensor_name(runner_end(model, false, index)));
  if (path && !is_array) return prepare_input(model, asked, index, planned, from);
  array values;
  bool is_read = true;
  if (!path) {
    values = array_like(runner_input(model, index));
    array_seed(&values, runner_input(model, index), index + 1);
  } else {
    is_read = planned->kind == NPZ_FILE ? npz_read(path, planned->member, &values)
                                        : npy_read(path, &values);
  }
  const bool fed = is_read && feed(model, index, &values, path ? path : "the seeded input");
  free(values.data);
  return fed;
}

static bool load_all(runner *model, const request *asked, const char *file, bool seed_missing,
                     sources *from) {
  const size_t count = runner_end_count(model, false);
  planned_input *plan = must(calloc(count + 1, sizeof *plan));
  bool sound = plan_inputs(model, asked, file, from->quiet, plan) &&
               (seed_missing || check_none_missing(model, plan));
  for (size_t i = 0; sound && i < count; i++)
    sound = (!plan[i].shape.rank || set_shape(model, i, &plan[i].shape)) &&
            load(model, asked, i, &plan[i], from) && check_shape(model, i, &plan[i]);
  free(plan);
  return sound;
}

bool inputs_load(runner *model, const request *asked) {
  sources from = {.quiet = asked->is_repeat};
  const bool loaded = load_all(model, asked, NULL, true, &from);
  free(from.picture.rgb);
  return loaded;
}

bool inputs_load_with(runner *model, const request *asked, const char *file, sources *from) {
  return load_all(model, asked, file, false, from);
}

bool inputs_copy(const runner *from, runner *to) {
  const twite_tensor *given;
  for (size_t i = 0; (given = runner_input(from, i)); i++)
    if (!allow_dims(to, i, twite_tensor_dims(given), twite_tensor_rank(given))) return false;
  return copy_inputs(from, to);
}

// A batch may have any size, but few models work with every height or length.
static bool has_free_side(const twite_tensor *input) {
  for (size_t axis = 1; axis < twite_tensor_rank(input); axis++)
    if (twite_tensor_dim_is_free(input, axis)) return true;
  return false;
}

bool inputs_run(runner *model) {
  twite_error error;
  if (!runner_run(model, &error)) return true;
  runner_fail(model, &error);
  const twite_tensor *input;
  for (size_t i = 0; (input = runner_end(model, false, i)); i++)
    if (!keeps_fixed_dims(input, twite_tensor_dims(runner_input(model, i)),
                          twite_tensor_rank(runner_input(model, i))))
      fail("input \"%s\" is %s in the model, and was given as %s", twite_tensor_name(input),
           describe_declared(input).text, describe_tensor(runner_input(model, i)).text);
    else if (has_free_side(input))
      fail(
          "input \"%s\", %s, ran as %s: if the model cannot take that, choose another with --shape",
          twite_tensor_name(input), describe_declared(input).text,
          describe_tensor(runner_input(model, i)).text);
  return false;
}
