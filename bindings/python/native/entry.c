// The base class of twite.Model: calls one signature. Arguments that are not plainly right go to
// the subclass's `_arrange`, which converts them, says what is wrong, or gives the model that is to
// take the call.
#include "native.h"

typedef struct entry {
  PyObject base;
  PyObject *capsule, *names; // The pool, and a tuple of the inputs' names.
  callee callee;
  bool is_resizable;
} entry;

// Once the arguments are arranged, whether another rank will do is for the core to say.
static bool fits(const entry *self, const twite_tensor *declared, PyArrayObject *array,
                 bool is_arranged) {
  twite_type item_type;
  if (twite_tensor_container(declared, &item_type))
    return is_arranged && items_fit((PyObject *)array, item_type);
  if (!PyArray_CheckExact((PyObject *)array)) return false;
  const size_t rank = (size_t)PyArray_NDIM(array);
  if (!array_has_type(array, twite_tensor_type(declared)) || rank > TWITE_MAX_RANK) return false;
  if (rank != twite_tensor_rank(declared)) return is_arranged;
  if (self->is_resizable) return true;
  for (size_t axis = 0; axis < rank; axis++)
    if (PyArray_DIM(array, (int)axis) != twite_tensor_dims(declared)[axis] &&
        !twite_tensor_dim_is_free(declared, axis))
      return false;
  return true;
}

static bool all_fit(const entry *self, PyObject *arrays, bool is_arranged) {
  if (!PyTuple_Check(arrays) || PyTuple_Size(arrays) != self->callee.input_count) return false;
  for (Py_ssize_t i = 0; i < self->callee.input_count; i++)
    if (!fits(self, self->callee.ports[i].declared, (PyArrayObject *)PyTuple_GetItem(arrays, i),
              is_arranged))
      return false;
  return true;
}

// The arguments in the inputs' order, or null if they are not one for each.
static PyObject *in_order(const entry *self, PyObject *positional, PyObject *named) {
  if (!named) return Py_NewRef(positional);
  const Py_ssize_t given = PyTuple_Size(positional);
  if (given + PyDict_Size(named) != self->callee.input_count) return NULL;
  PyObject *arrays = PyTuple_New(self->callee.input_count);
  for (Py_ssize_t i = 0; arrays && i < self->callee.input_count; i++) {
    PyObject *value = i < given ? PyTuple_GetItem(positional, i)
                                : PyDict_GetItem(named, PyTuple_GetItem(self->names, i));
    if (!value || PyTuple_SetItem(arrays, i, Py_NewRef(value))) Py_CLEAR(arrays);
  }
  return arrays;
}

static PyObject *arrange(entry *self, PyObject *positional, PyObject *named) {
  if (!self->callee.pool) return PyErr_Format(PyExc_TypeError, "a model comes from twite.load()");
  PyObject *arrays = in_order(self, positional, named);
  if (arrays ? all_fit(self, arrays, false) : PyErr_Occurred() != NULL) return arrays;
  Py_XDECREF(arrays);
  arrays = PyObject_CallMethod(&self->base, "_arrange", "OO", positional, named ? named : Py_None);
  if (!arrays || Py_TYPE(arrays) == Py_TYPE(&self->base) || all_fit(self, arrays, true))
    return arrays;
  Py_DECREF(arrays);
  return PyErr_Format(PyExc_TypeError, "the arrays do not fit the model's inputs");
}

// NOLINTNEXTLINE(misc-no-recursion): a model that is given a call keeps it.
static PyObject *perform(PyObject *object, PyObject *positional, PyObject *named, call_fn *call,
                         const extras *with) {
  entry *self = (entry *)object;
  PyObject *arrays = arrange(self, positional, named), *results = NULL;
  if (arrays && !PyTuple_Check(arrays)) {
    results = perform(arrays, positional, named, call, with);
    Py_DECREF(arrays);
    return results;
  }
  runner *on = arrays ? pool_take(self->callee.pool, false) : NULL;
  if (on) {
    results = call(&self->callee, on, arrays, with);
    pool_return(self->callee.pool, on);
  }
  Py_XDECREF(arrays);
  return after_messages(results);
}

static PyObject *entry_run(PyObject *self, PyObject *positional, PyObject *named) {
  return perform(self, positional, named, call_for_results, &(extras){0});
}

static PyObject *or_null(PyObject *given) { return given == Py_None ? NULL : given; }

static PyObject *entry_run_with(PyObject *self, PyObject *arguments) {
  PyObject *feed, *targets, *options, *steps;
  if (!PyArg_ParseTuple(arguments, "O!OOO", &PyDict_Type, &feed, &targets, &options, &steps))
    return NULL;
  const extras with = {or_null(targets), or_null(options), or_null(steps)};
  if (with.targets && PyTuple_Size(targets) != ((entry *)self)->callee.output_count)
    return PyErr_Format(PyExc_TypeError, "each output needs a target, or None");
  PyObject *none = PyTuple_New(0);
  PyObject *results = none ? perform(self, none, feed, call_for_results, &with) : NULL;
  Py_XDECREF(none);
  return results;
}

static PyObject *entry_shapes(PyObject *self, PyObject *positional) {
  return perform(self, positional, NULL, call_for_shapes, &(extras){0});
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
  if (self->callee.ports) return PyErr_Format(PyExc_TypeError, "the model is already open");
  const Py_ssize_t inputs = PyTuple_Size(names);
  self->callee.ports = PyMem_Calloc((size_t)(inputs + outputs) + 1, sizeof *self->callee.ports);
  if (!self->callee.ports) return PyErr_NoMemory();
  for (Py_ssize_t i = 0; i < inputs + outputs; i++) {
    callee_port *next = &self->callee.ports[i];
    next->declared = weights_port(from->weights, (size_t)signature, i >= inputs,
                                  (size_t)(i < inputs ? i : i - inputs), &next->place);
    if (!next->declared) return PyErr_Format(PyExc_IndexError, "the signature has fewer tensors");
  }
  self->capsule = Py_NewRef(capsule);
  self->names = Py_NewRef(names);
  self->callee.pool = from;
  self->callee.signature = (size_t)signature;
  self->callee.input_count = inputs;
  self->callee.output_count = outputs;
  self->is_resizable = is_resizable;
  Py_RETURN_NONE;
}

static void entry_free(PyObject *object) {
  entry *self = (entry *)object;
  PyTypeObject *type = Py_TYPE(object);
  Py_XDECREF(self->capsule);
  Py_XDECREF(self->names);
  PyMem_Free(self->callee.ports);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
  Py_DECREF((PyObject *)type);
}

static PyMethodDef methods[] = {
    {"_bind", entry_bind, METH_VARARGS},
    {"_run", (PyCFunction)(void (*)(void))entry_run, METH_VARARGS | METH_KEYWORDS},
    {"_run_with", entry_run_with, METH_VARARGS},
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
