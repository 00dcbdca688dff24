// The base class of twite.Model: calls one signature. Arguments that are not plainly right go to
// the subclass's `_arrange`, which converts them or says what is wrong.
#include "native.h"

typedef struct port {
  twite_port place;
  const twite_tensor *declared;
} port;

typedef struct entry {
  PyObject base;
  PyObject *capsule, *names; // The pool, and a tuple of the inputs' names.
  pool *pool;
  size_t signature;
  Py_ssize_t input_count, output_count;
  port *ports; // The inputs, then the outputs.
  bool is_resizable;
} entry;

static PyArrayObject *array_at(PyObject *arrays, Py_ssize_t index) {
  return (PyArrayObject *)PyTuple_GetItem(arrays, index);
}

// Whether another rank will do is for the core to say.
static bool fits(const entry *self, const twite_tensor *declared, PyArrayObject *array) {
  if (!PyArray_CheckExact((PyObject *)array)) return false;
  const size_t rank = (size_t)PyArray_NDIM(array);
  if (!array_has_type(array, twite_tensor_type(declared)) || rank > TWITE_MAX_RANK) return false;
  if (self->is_resizable || rank != twite_tensor_rank(declared)) return true;
  for (size_t axis = 0; axis < rank; axis++)
    if (PyArray_DIM(array, (int)axis) != twite_tensor_dims(declared)[axis] &&
        !twite_tensor_dim_is_free(declared, axis))
      return false;
  return true;
}

static bool all_fit(const entry *self, PyObject *arrays) {
  if (!PyTuple_Check(arrays) || PyTuple_Size(arrays) != self->input_count) return false;
  for (Py_ssize_t i = 0; i < self->input_count; i++)
    if (!fits(self, self->ports[i].declared, array_at(arrays, i))) return false;
  return true;
}

// The arguments in the inputs' order, or null if they are not one for each.
static PyObject *in_order(const entry *self, PyObject *positional, PyObject *named) {
  if (!named) return Py_NewRef(positional);
  const Py_ssize_t given = PyTuple_Size(positional);
  if (given + PyDict_Size(named) != self->input_count) return NULL;
  PyObject *arrays = PyTuple_New(self->input_count);
  for (Py_ssize_t i = 0; arrays && i < self->input_count; i++) {
    PyObject *value = i < given ? PyTuple_GetItem(positional, i)
                                : PyDict_GetItem(named, PyTuple_GetItem(self->names, i));
    if (!value || PyTuple_SetItem(arrays, i, Py_NewRef(value))) Py_CLEAR(arrays);
  }
  return arrays;
}

static PyObject *arrange(entry *self, PyObject *positional, PyObject *named) {
  if (!self->pool) return PyErr_Format(PyExc_TypeError, "a model comes from twite.load()");
  PyObject *arrays = in_order(self, positional, named);
  if (arrays ? all_fit(self, arrays) : PyErr_Occurred() != NULL) return arrays;
  Py_XDECREF(arrays);
  arrays = PyObject_CallMethod(&self->base, "_arrange", "OO", positional, named ? named : Py_None);
  if (!arrays || all_fit(self, arrays)) return arrays;
  Py_DECREF(arrays);
  return PyErr_Format(PyExc_TypeError, "the arrays do not fit the model's inputs");
}

static twite_status resize(const entry *self, runner *on, PyObject *arrays, twite_error *error) {
  twite_status status = TWITE_OK;
  if (on->signature != self->signature) {
    PyThreadState *thread = PyEval_SaveThread();
    status = twite_session_select(runner_session(on, 0), self->signature, error);
    PyEval_RestoreThread(thread);
    on->signature = status ? SIZE_MAX : self->signature;
  }
  for (Py_ssize_t i = 0; !status && i < self->input_count; i++) {
    const twite_port place = self->ports[i].place;
    int64_t dims[TWITE_MAX_RANK];
    array_dims(array_at(arrays, i), dims);
    status = twite_session_resize_input(runner_session(on, place.model), place.index, dims,
                                        (size_t)PyArray_NDIM(array_at(arrays, i)), error);
  }
  return status;
}

// Plain copies wait until the GIL is released, as far as there is room to note them.
typedef struct copies {
  struct {
    void *to;
    const void *from;
    size_t bytes;
  } items[64];
  size_t count;
} copies;

static bool store(const entry *self, runner *on, PyObject *arrays, copies *later) {
  later->count = 0;
  for (Py_ssize_t i = 0; i < self->input_count; i++) {
    const twite_port place = self->ports[i].place;
    twite_session *session = runner_session(on, place.model);
    const twite_tensor *tensor = twite_session_input(session, place.index);
    void *data = twite_session_input_data(session, place.index);
    PyArrayObject *array = array_at(arrays, i);
    const size_t bytes = twite_tensor_bytes(tensor);
    if (bytes && array_is_plain(array, twite_tensor_type(tensor)) &&
        (size_t)PyArray_NBYTES(array) == bytes &&
        later->count < sizeof later->items / sizeof *later->items) {
      later->items[later->count].to = data;
      later->items[later->count].from = PyArray_DATA(array);
      later->items[later->count++].bytes = bytes;
    } else if (!array_store(array, tensor, data)) {
      return false;
    }
  }
  return true;
}

static twite_status run_once(runner *on, const copies *pending, twite_error *error) {
  PyThreadState *thread = PyEval_SaveThread();
  for (size_t i = 0; i < pending->count; i++)
    memcpy(pending->items[i].to, pending->items[i].from, pending->items[i].bytes);
  const twite_status status = on->pipeline ? twite_pipeline_run(on->pipeline, error)
                                           : twite_session_run(on->session, error);
  PyEval_RestoreThread(thread);
  return status;
}

static bool run(const entry *self, runner *on, PyObject *arrays) {
  copies pending;
  if (!store(self, on, arrays, &pending)) return false;
  twite_error error;
  twite_status status;
  do { // Again only if a handler of the program's own took Ctrl-C without raising.
    if (PyErr_CheckSignals()) return false;
    const bool is_watched = interrupt_watch(on, self->pool->acquire);
    status = run_once(on, &pending, &error);
    if (is_watched) interrupt_unwatch();
    pending.count = 0;
  } while (status == TWITE_CANCELLED);
  return !status || raise_error(&error);
}

static bool prepare(const entry *self, runner *on, PyObject *arrays) {
  (void)self, (void)arrays;
  twite_error error;
  PyThreadState *thread = PyEval_SaveThread();
  const twite_status status = twite_session_prepare(runner_session(on, 0), &error);
  PyEval_RestoreThread(thread);
  return !status || raise_error(&error);
}

typedef bool action(const entry *self, runner *on, PyObject *arrays);
typedef PyObject *reading(const twite_tensor *output);

static PyObject *collect(const entry *self, const runner *on, reading *read) {
  PyObject *results = PyTuple_New(self->output_count);
  for (Py_ssize_t i = 0; results && i < self->output_count; i++) {
    const twite_port place = self->ports[self->input_count + i].place;
    PyObject *result = read(twite_session_output(runner_session(on, place.model), place.index));
    if (!result || PyTuple_SetItem(results, i, result)) Py_CLEAR(results);
  }
  return results;
}

static PyObject *perform(PyObject *object, PyObject *positional, PyObject *named, action *act,
                         reading *read) {
  entry *self = (entry *)object;
  PyObject *arrays = arrange(self, positional, named), *results = NULL;
  runner *on = arrays ? pool_take(self->pool, false) : NULL;
  if (on) {
    twite_error error;
    if (resize(self, on, arrays, &error))
      raise_error(&error);
    else if (act(self, on, arrays))
      results = collect(self, on, read);
    pool_return(self->pool, on);
  }
  Py_XDECREF(arrays);
  return after_messages(results);
}

static PyObject *entry_run(PyObject *self, PyObject *positional, PyObject *named) {
  return perform(self, positional, named, run, array_copy_of);
}

static PyObject *entry_shapes(PyObject *self, PyObject *positional) {
  return perform(self, positional, NULL, prepare, shape_of);
}

static PyObject *entry_call(PyObject *self, PyObject *positional, PyObject *named) {
  PyObject *results = entry_run(self, positional, named);
  if (!results || PyTuple_Size(results) != 1) return results;
  PyObject *only = Py_NewRef(PyTuple_GetItem(results, 0));
  Py_DECREF(results);
  return only;
}

static PyObject *entry_bind(PyObject *object, PyObject *arguments) {
  entry *self = (entry *)object;
  PyObject *capsule, *names;
  Py_ssize_t signature, outputs;
  int is_resizable;
  if (!PyArg_ParseTuple(arguments, "OnO!np", &capsule, &signature, &PyTuple_Type, &names, &outputs,
                        &is_resizable))
    return NULL;
  pool *from = pool_of(capsule);
  if (!from) return NULL;
  if (self->ports) return PyErr_Format(PyExc_TypeError, "the model is already open");
  const Py_ssize_t inputs = PyTuple_Size(names);
  self->ports = PyMem_Calloc((size_t)(inputs + outputs) + 1, sizeof *self->ports);
  if (!self->ports) return PyErr_NoMemory();
  for (Py_ssize_t i = 0; i < inputs + outputs; i++) {
    port *next = &self->ports[i];
    next->declared = weights_port(from->weights, (size_t)signature, i >= inputs,
                                  (size_t)(i < inputs ? i : i - inputs), &next->place);
    if (!next->declared) return PyErr_Format(PyExc_IndexError, "the signature has fewer tensors");
  }
  self->capsule = Py_NewRef(capsule);
  self->names = Py_NewRef(names);
  self->pool = from;
  self->signature = (size_t)signature;
  self->input_count = inputs;
  self->output_count = outputs;
  self->is_resizable = is_resizable;
  Py_RETURN_NONE;
}

static void entry_free(PyObject *object) {
  entry *self = (entry *)object;
  PyTypeObject *type = Py_TYPE(object);
  Py_XDECREF(self->capsule);
  Py_XDECREF(self->names);
  PyMem_Free(self->ports);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
  Py_DECREF((PyObject *)type);
}

static PyMethodDef methods[] = {
    {"_bind", entry_bind, METH_VARARGS},
    {"_run", (PyCFunction)(void (*)(void))entry_run, METH_VARARGS | METH_KEYWORDS},
    {"_output_shapes", entry_shapes, METH_VARARGS},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_call, entry_call},
    {Py_tp_dealloc, entry_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec entry_spec = {"twite._native.Entry", sizeof(entry), 0,
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
