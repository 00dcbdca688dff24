// One call of a model on a runner. Large arrays are bound to the session, so that it reads and
// writes them in place. It keeps their addresses afterwards, but each call replaces those before it
// runs.
#include "native.h"

static PyArrayObject *array_at(PyObject *arrays, Py_ssize_t index) {
  return (PyArrayObject *)PyTuple_GetItem(arrays, index);
}

static bool succeeded(twite_status status, const twite_error *error) {
  return !status || raise_error(error);
}

static const twite_tensor *output_at(const callee *self, const runner *on, Py_ssize_t index) {
  const twite_port place = self->ports[self->input_count + index].place;
  return twite_session_output(runner_session(on, place.model), place.index);
}

static bool select_signature(const callee *self, runner *on) {
  if (on->signature == self->signature) return true;
  twite_error error;
  PyThreadState *thread = PyEval_SaveThread();
  const twite_status status = twite_session_select(runner_session(on, 0), self->signature, &error);
  PyEval_RestoreThread(thread);
  on->signature = status ? SIZE_MAX : self->signature;
  return succeeded(status, &error);
}

static bool resize_input(twite_session *session, size_t index, PyArrayObject *array) {
  int64_t dims[TWITE_MAX_RANK];
  array_dims(array, dims);
  twite_error error;
  return succeeded(
      twite_session_resize_input(session, index, dims, (size_t)PyArray_NDIM(array), &error),
      &error);
}

// NumPy takes bfloat16 for raw bytes, and so for aligned anywhere.
static bool is_aligned(PyArrayObject *array) {
  return (uintptr_t)PyArray_DATA(array) % (size_t)PyArray_ITEMSIZE(array) == 0;
}

static bool give_input(twite_session *session, size_t index, PyArrayObject *array) {
  const twite_tensor *tensor = twite_session_input(session, index);
  if (twite_tensor_type(tensor) == TWITE_STRING)
    return resize_input(session, index, array) && give_strings(session, index, array);
  const size_t bytes = (size_t)PyArray_NBYTES(array);
  const bool is_plain = array_is_plain(array, twite_tensor_type(tensor));
  twite_error error;
  if (is_plain && bytes >= LARGE_BYTES && is_aligned(array)) {
    int64_t dims[TWITE_MAX_RANK];
    array_dims(array, dims);
    return succeeded(twite_session_bind_input(session, index, dims, (size_t)PyArray_NDIM(array),
                                              PyArray_DATA(array), bytes, &error),
                     &error);
  }
  if (!resize_input(session, index, array)) return false;
  return is_plain ? succeeded(
                        twite_session_set_input(session, index, PyArray_DATA(array), bytes, &error),
                        &error)
                  : array_store(array, tensor, twite_session_input_data(session, index));
}

static bool prepare(runner *on) {
  twite_error error;
  PyThreadState *thread = PyEval_SaveThread();
  const twite_status status = twite_session_prepare(runner_session(on, 0), &error);
  PyEval_RestoreThread(thread);
  return succeeded(status, &error);
}

static bool is_large(const twite_tensor *output) {
  return twite_tensor_bytes(output) >= LARGE_BYTES && tensor_is_plain(output) &&
         !twite_tensor_container(output, NULL);
}

// Gives the inputs their arrays, and makes the outputs' shapes known if any is likely to be large.
static bool give_inputs(const callee *self, runner *on, PyObject *arrays) {
  bool is_resized = false, has_large = false;
  for (Py_ssize_t i = 0; i < self->input_count; i++) {
    const twite_port place = self->ports[i].place;
    twite_session *session = runner_session(on, place.model);
    if (twite_tensor_container(self->ports[i].declared, NULL)) {
      if (!give_items(session, place.index, PyTuple_GetItem(arrays, i))) return false;
      continue;
    }
    PyArrayObject *array = array_at(arrays, i);
    is_resized |= !array_has_shape(array, twite_session_input(session, place.index));
    has_large |= PyArray_NBYTES(array) >= LARGE_BYTES;
    if (!give_input(session, place.index, array)) return false;
  }
  if (!is_resized || on->pipeline) return true;
  for (Py_ssize_t i = 0; i < self->output_count; i++) has_large |= is_large(output_at(self, on, i));
  return !has_large || prepare(on);
}

// The caller's array for an output, if a run can write straight into it.
static PyObject *target_for(const twite_tensor *output, PyObject *targets, Py_ssize_t index) {
  PyObject *given = targets ? PyTuple_GetItem(targets, index) : Py_None;
  if (!PyArray_Check(given) || !tensor_is_plain(output) || twite_tensor_container(output, NULL))
    return NULL;
  PyArrayObject *array = (PyArrayObject *)given;
  const bool suits = array_has_type(array, twite_tensor_type(output)) && PyArray_ISCARRAY(array) &&
                     PyArray_NBYTES(array) && is_aligned(array);
  return suits ? given : NULL;
}

// Puts a bound array in `results` for each output that has a target or is expected to be large, and
// None for the others. A pipeline would stop at a model whose output outgrew its array, and a
// memory limit would not see the arrays, so those get none.
static bool bind_results(const callee *self, runner *on, PyObject *targets, PyObject *results) {
  const bool can_bind = on->session && !self->pool->weights->is_limited;
  for (Py_ssize_t i = 0; i < self->output_count; i++) {
    const twite_tensor *output = output_at(self, on, i);
    PyObject *target = can_bind ? target_for(output, targets, i) : NULL;
    PyObject *result = target                         ? Py_NewRef(target)
                       : can_bind && is_large(output) ? (PyObject *)array_for(output)
                                                      : Py_NewRef(Py_None);
    if (!result || PyTuple_SetItem(results, i, result)) return false;
    PyArrayObject *array = result == Py_None ? NULL : (PyArrayObject *)result;
    twite_error error;
    if (on->session &&
        twite_session_bind_output(on->session, (size_t)i, array ? PyArray_DATA(array) : NULL,
                                  array ? (size_t)PyArray_NBYTES(array) : 0, &error))
      return raise_error(&error);
  }
  return true;
}

// Whether a run that returned TWITE_LIMIT went to its end, with a result too large for its array.
static bool has_outgrown(const callee *self, const runner *on, PyObject *results) {
  for (Py_ssize_t i = 0; i < self->output_count; i++)
    if (PyTuple_GetItem(results, i) != Py_None && twite_tensor_data(output_at(self, on, i)))
      return true;
  return false;
}

static bool run(const callee *self, runner *on, PyObject *results, const extras *with) {
  twite_error error;
  twite_status status;
  do { // Again only if a handler of the program's own took Ctrl-C without raising.
    if (PyErr_CheckSignals() || !may_go_on(with->options)) return false;
    listed_run listed = {.options = with->options, .on = on};
    if (with->options) list_run(&listed);
    // A target may also be an input, which the run then changes as it would state.
    const bool is_watched = interrupt_watch(on, self->pool->acquire || with->targets);
    PyThreadState *thread = PyEval_SaveThread();
    status = on->pipeline ? twite_pipeline_run(on->pipeline, &error)
                          : twite_session_run(on->session, &error);
    PyEval_RestoreThread(thread);
    if (is_watched) interrupt_unwatch();
    if (with->options) unlist_run(&listed);
    if (listed.is_cancelled && status == TWITE_CANCELLED) return raise_terminated();
  } while (status == TWITE_CANCELLED);
  return (status == TWITE_LIMIT && has_outgrown(self, on, results)) || succeeded(status, &error);
}

static bool list_steps(const runner *on, PyObject *list) {
  twite_step step = {.size = sizeof step};
  for (size_t i = 0; twite_session_step(runner_session(on, 0), i, &step); i++) {
    PyObject *item = Py_BuildValue(
        "yyyKK", step.op, step.kernel, step.output ? twite_tensor_name(step.output) : "",
        (unsigned long long)step.started, (unsigned long long)step.ended);
    const bool failed = !item || PyList_Append(list, item);
    Py_XDECREF(item);
    if (failed) return false;
  }
  return true;
}

// Copies the outputs that had no array, or one of another shape. The arrays that this replaces may
// hold other outputs' values too, so they are kept until all are read.
static PyObject *collect(const callee *self, const runner *on, PyObject *bound) {
  PyObject *results = PyTuple_New(self->output_count);
  for (Py_ssize_t i = 0; results && i < self->output_count; i++) {
    const twite_tensor *output = output_at(self, on, i);
    PyObject *array = PyTuple_GetItem(bound, i);
    PyObject *result = array != Py_None && array_has_shape((PyArrayObject *)array, output)
                           ? Py_NewRef(array)
                       : twite_tensor_container(output, NULL) ? read_items(output)
                                                              : array_copy_of(output);
    if (!result || PyTuple_SetItem(results, i, result)) Py_CLEAR(results);
  }
  return results;
}

PyObject *call_for_results(const callee *self, runner *on, PyObject *arrays, const extras *with) {
  if (!select_signature(self, on) || !give_inputs(self, on, arrays)) return NULL;
  PyObject *bound = PyTuple_New(self->output_count);
  PyObject *results = bound && bind_results(self, on, with->targets, bound) &&
                              run(self, on, bound, with) &&
                              (!with->steps || list_steps(on, with->steps))
                          ? collect(self, on, bound)
                          : NULL;
  Py_XDECREF(bound);
  results_end_call();
  return results;
}

PyObject *call_for_shapes(const callee *self, runner *on, PyObject *arrays, const extras *with) {
  (void)with;
  if (!select_signature(self, on)) return NULL;
  for (Py_ssize_t i = 0; i < self->input_count; i++) {
    const twite_port place = self->ports[i].place;
    twite_session *session = runner_session(on, place.model);
    if (twite_tensor_container(self->ports[i].declared, NULL)
            ? !give_items(session, place.index, PyTuple_GetItem(arrays, i))
            : !resize_input(session, place.index, array_at(arrays, i)))
      return NULL;
  }
  PyObject *shapes = prepare(on) ? PyTuple_New(self->output_count) : NULL;
  for (Py_ssize_t i = 0; shapes && i < self->output_count; i++) {
    PyObject *shape = shape_of(output_at(self, on, i));
    if (!shape || PyTuple_SetItem(shapes, i, shape)) Py_CLEAR(shapes);
  }
  return shapes;
}
