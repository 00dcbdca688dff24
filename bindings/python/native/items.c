// Sequences and optional values. Here each is a tuple or list of arrays, or None if it is absent.
#include "native.h"

static PyArrayObject *array_at(PyObject *arrays, size_t index) {
  return (PyArrayObject *)PyTuple_GetItem(arrays, (Py_ssize_t)index);
}

bool items_fit(PyObject *arrays, twite_type type) {
  if (!PyTuple_Check(arrays)) return arrays == Py_None;
  for (size_t i = 0; i < (size_t)PyTuple_Size(arrays); i++) {
    PyArrayObject *array = array_at(arrays, i);
    if (!PyArray_Check((PyObject *)array) || !array_has_type(array, type) ||
        !PyArray_IS_C_CONTIGUOUS(array) || PyArray_NDIM(array) > TWITE_MAX_RANK)
      return false;
  }
  return true;
}

bool give_items(twite_session *session, size_t index, PyObject *arrays) {
  const size_t count = arrays == Py_None ? 0 : (size_t)PyTuple_Size(arrays);
  twite_item *items = PyMem_Calloc(count + 1, sizeof *items);
  int64_t(*dims)[TWITE_MAX_RANK] = PyMem_Calloc(count + 1, sizeof *dims);
  for (size_t i = 0; items && dims && i < count; i++) {
    PyArrayObject *array = array_at(arrays, i);
    array_dims(array, dims[i]);
    items[i] = (twite_item){dims[i], (size_t)PyArray_NDIM(array), PyArray_DATA(array),
                            (size_t)PyArray_NBYTES(array)};
  }
  twite_error error = {TWITE_NO_MEMORY, "out of memory"};
  const bool is_set =
      items && dims &&
      !twite_session_set_items(session, index, arrays == Py_None ? NULL : items, count, &error);
  PyMem_Free(items);
  PyMem_Free((void *)dims);
  return is_set || raise_error(&error);
}

static PyObject *copy_of(const twite_item *item, twite_type type) {
  npy_intp dims[TWITE_MAX_RANK];
  for (size_t axis = 0; axis < item->rank; axis++) dims[axis] = (npy_intp)item->dims[axis];
  PyArray_Descr *dtype = dtype_of(type);
  PyObject *array = dtype ? PyArray_Empty((int)item->rank, dims, dtype, 0) : NULL;
  if (array) memcpy(PyArray_DATA((PyArrayObject *)array), item->data, item->bytes);
  return array;
}

PyObject *read_items(const twite_tensor *container) {
  twite_type type;
  const bool is_sequence = twite_tensor_container(container, &type) & TWITE_IS_SEQUENCE;
  const int64_t count = twite_tensor_items(container, NULL, 0);
  if (count < !is_sequence) Py_RETURN_NONE;
  twite_item *items = PyMem_Calloc((size_t)count + 1, sizeof *items);
  if (!items) return PyErr_NoMemory();
  twite_tensor_items(container, items, (size_t)count);
  PyObject *result = is_sequence ? PyList_New(0) : copy_of(items, type);
  for (int64_t i = 0; is_sequence && result && i < count; i++)
    append(&result, copy_of(&items[i], type));
  PyMem_Free(items);
  return result;
}
