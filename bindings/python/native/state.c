// The variables of a model with state.
#include "native.h"

typedef PyObject *action(twite_session *session, size_t first, PyObject *values);

// Goes through a package's sessions in turn. `first` counts the variables of those before.
static PyObject *with_sessions(PyObject *capsule, action *act, PyObject *values, bool sets_state) {
  pool *from = pool_of(capsule);
  runner *taken = from ? pool_take(from, sets_state) : NULL;
  if (!taken) return NULL;
  PyObject *result = values;
  for (size_t m = 0, first = 0; result && runner_session(taken, m); m++) {
    result = act(runner_session(taken, m), first, values);
    first += twite_model_variable_count(weights_model(from->weights, m));
  }
  pool_return(from, taken);
  return Py_XNewRef(result);
}

static PyObject *reset(twite_session *session, size_t first, PyObject *values) {
  (void)first;
  twite_error error;
  PyThreadState *thread = PyEval_SaveThread();
  const twite_status status = twite_session_reset(session, &error);
  PyEval_RestoreThread(thread);
  return status ? raise_error(&error) : values;
}

static PyObject *save(twite_session *session, size_t first, PyObject *values) {
  (void)first;
  const twite_tensor *variable;
  for (size_t i = 0; (variable = twite_session_variable(session, i)); i++) {
    PyObject *value = twite_tensor_data(variable) ? array_copy_of(variable) : Py_NewRef(Py_None);
    const bool failed = !value || PyList_Append(values, value);
    Py_XDECREF(value);
    if (failed) return NULL;
  }
  return values;
}

static PyObject *check(twite_session *session, size_t first, PyObject *values) {
  const twite_tensor *variable;
  for (size_t i = 0; (variable = twite_session_variable(session, i)); i++) {
    PyObject *value = PyTuple_GetItem(values, (Py_ssize_t)(first + i));
    if (!value) return NULL;
    PyArrayObject *array = (PyArrayObject *)value;
    const twite_type type = twite_tensor_type(variable);
    if (value != Py_None &&
        !(PyArray_Check(value) && array_has_type(array, type) && PyArray_IS_C_CONTIGUOUS(array) &&
          PyArray_NDIM(array) <= TWITE_MAX_RANK))
      return PyErr_Format(PyExc_TypeError, "variable %zu takes an array of %s", first + i,
                          twite_type_name(type));
  }
  return values;
}

static PyObject *restore(twite_session *session, size_t first, PyObject *values) {
  if (!check(session, first, values) || !reset(session, first, values)) return NULL;
  for (size_t i = 0; twite_session_variable(session, i); i++) {
    PyArrayObject *array = (PyArrayObject *)PyTuple_GetItem(values, (Py_ssize_t)(first + i));
    if ((PyObject *)array == Py_None) continue;
    int64_t dims[TWITE_MAX_RANK];
    array_dims(array, dims);
    twite_error error;
    if (twite_session_set_variable(session, i, dims, (size_t)PyArray_NDIM(array),
                                   PyArray_DATA(array), (size_t)PyArray_NBYTES(array), &error))
      return raise_error(&error);
  }
  return values;
}

PyObject *reset_state(PyObject *module, PyObject *capsule) {
  (void)module;
  return with_sessions(capsule, reset, Py_None, true);
}

PyObject *set_seed(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *capsule, *seed;
  if (!PyArg_ParseTuple(arguments, "OO", &capsule, &seed)) return NULL;
  pool *from = pool_of(capsule);
  runner *taken = from ? pool_take(from, false) : NULL;
  if (!taken) return NULL;
  const bool is_read = pool_read_seed(from, seed);
  if (is_read) runner_reseed(from, taken);
  pool_return(from, taken);
  return is_read ? Py_NewRef(Py_None) : NULL;
}

PyObject *get_state(PyObject *module, PyObject *capsule) {
  (void)module;
  PyObject *values = PyList_New(0);
  PyObject *result = values ? with_sessions(capsule, save, values, false) : NULL;
  Py_XDECREF(values);
  return result;
}

PyObject *set_state(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *capsule, *values;
  if (!PyArg_ParseTuple(arguments, "OO!", &capsule, &PyTuple_Type, &values)) return NULL;
  return with_sessions(capsule, restore, values, true);
}
