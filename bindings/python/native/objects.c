// Strings and maps, whose elements are Python's own objects.
#include "native.h"

// Bytes that are not UTF-8 pass through a str, and come back the same.
#define UNDECODED "surrogateescape"

// Gives a new reference to what holds the bytes. As in ONNX Runtime, an object that is neither str
// nor bytes stands for what str() makes of it.
static PyObject *text_of(PyObject *item, const char **bytes, Py_ssize_t *size) {
  PyObject *text =
      PyUnicode_CheckExact(item) || PyBytes_Check(item) ? Py_NewRef(item) : PyObject_Str(item);
  if (text && PyUnicode_Check(text)) {
    *bytes = PyUnicode_AsUTF8AndSize(text, size);
    if (*bytes) return text;
    PyErr_Clear();
    PyObject *encoded = PyUnicode_AsEncodedString(text, "utf-8", UNDECODED);
    Py_DECREF(text);
    text = encoded;
  }
  if (text && PyBytes_AsStringAndSize(text, (char **)bytes, size)) Py_CLEAR(text);
  return text;
}

static bool set_strings(twite_session *session, size_t index, PyArrayObject *dense, size_t count) {
  PyObject **holders =
      (PyObject **)PyMem_Calloc(count + 1, sizeof(PyObject *) + sizeof(char *) + sizeof(size_t));
  if (!holders) return PyErr_NoMemory();
  const char **texts = (const char **)(holders + count);
  size_t *sizes = (size_t *)(texts + count), done = 0;
  for (Py_ssize_t size; done < count; sizes[done++] = (size_t)size) {
    PyObject *item =
        PyArray_GETITEM(dense, PyArray_BYTES(dense) + done * (size_t)PyArray_ITEMSIZE(dense));
    holders[done] = item ? text_of(item, &texts[done], &size) : NULL;
    Py_XDECREF(item);
    if (!holders[done]) break;
  }
  twite_error error;
  const bool is_set = done == count && (!twite_session_set_input_strings(session, index, texts,
                                                                         sizes, count, &error) ||
                                        raise_error(&error));
  while (done) Py_DECREF(holders[--done]);
  PyMem_Free((void *)holders);
  return is_set;
}

bool give_strings(twite_session *session, size_t index, PyArrayObject *array) {
  PyArrayObject *dense = (PyArrayObject *)PyArray_FromArray(array, NULL, NPY_ARRAY_CARRAY_RO);
  const bool is_set = dense && set_strings(session, index, dense, (size_t)PyArray_SIZE(dense));
  Py_XDECREF((PyObject *)dense);
  return is_set;
}

// Labels repeat, so the last few distinct ones are decoded only once.
PyObject *read_strings(PyArrayObject *array, const twite_tensor *tensor) {
  enum { REMEMBERED = 61 };
  struct {
    const char *text;
    PyObject *object;
  } seen[REMEMBERED] = {0};
  PyObject **items = (PyObject **)PyArray_DATA(array);
  for (size_t i = 0, count = (size_t)PyArray_SIZE(array), size; i < count; i++) {
    const char *text = twite_tensor_string(tensor, i, &size);
    const size_t slot = (uintptr_t)text % REMEMBERED;
    PyObject *item = seen[slot].text == text
                         ? Py_XNewRef(seen[slot].object)
                         : PyUnicode_DecodeUTF8(text, (Py_ssize_t)size, UNDECODED);
    if (!item) {
      Py_DECREF((PyObject *)array);
      return NULL;
    }
    Py_XDECREF(items[i]);
    items[i] = seen[slot].object = item;
    seen[slot].text = text;
  }
  return (PyObject *)array;
}

static PyObject *row_as_map(PyObject *empty, PyObject *keys, const float *row) {
  PyObject *map = PyDict_Copy(empty);
  for (Py_ssize_t i = 0, count = PyTuple_Size(keys); map && i < count; i++) {
    PyObject *value = PyFloat_FromDouble(row[i]);
    if (!value || PyDict_SetItem(map, PyTuple_GetItem(keys, i), value)) Py_CLEAR(map);
    Py_XDECREF(value);
  }
  return map;
}

PyObject *rows_as_maps(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
  (void)module;
  PyArrayObject *matrix = count == 3 ? (PyArrayObject *)arguments[0] : NULL;
  if (!matrix || !PyArray_Check(arguments[0]) || !array_has_type(matrix, TWITE_F32) ||
      !PyArray_ISCARRAY_RO(matrix) || PyArray_NDIM(matrix) != 2 || !PyTuple_Check(arguments[1]) ||
      PyTuple_Size(arguments[1]) != PyArray_DIM(matrix, 1) || !PyDict_Check(arguments[2]))
    return PyErr_Format(PyExc_TypeError, "a float32 matrix with a column for each key is needed");
  PyObject *maps = PyList_New(PyArray_DIM(matrix, 0));
  // The collector would look at the growing list again and again, and find nothing.
  const int was_collecting = PyGC_Disable();
  for (npy_intp i = 0; maps && i < PyArray_DIM(matrix, 0); i++) {
    const float *row = (const float *)PyArray_DATA(matrix) + i * PyArray_DIM(matrix, 1);
    PyObject *map = row_as_map(arguments[2], arguments[1], row);
    if (!map || PyList_SetItem(maps, i, map)) Py_CLEAR(maps);
  }
  if (was_collecting) PyGC_Enable();
  return maps;
}
