// Between NumPy's arrays and tensors. A value of under 8 bits takes a byte, a float that NumPy
// lacks is raw bytes, and strings are objects.
#include "native.h"

#include <stdio.h>

#include "../../../libs/common/packing.h"

static const struct {
  char kind;
  unsigned char size;
  int number;
} elements[] = {
    [TWITE_F32] = {'f', 4, NPY_FLOAT32},
    [TWITE_F16] = {'f', 2, NPY_FLOAT16},
    [TWITE_BF16] = {'V', 2, NPY_VOID},
    [TWITE_F64] = {'f', 8, NPY_FLOAT64},
    [TWITE_C64] = {'c', 8, NPY_COMPLEX64},
    [TWITE_I4] = {'i', 1, NPY_INT8},
    [TWITE_U4] = {'u', 1, NPY_UINT8},
    [TWITE_I8] = {'i', 1, NPY_INT8},
    [TWITE_U8] = {'u', 1, NPY_UINT8},
    [TWITE_I16] = {'i', 2, NPY_INT16},
    [TWITE_U16] = {'u', 2, NPY_UINT16},
    [TWITE_I32] = {'i', 4, NPY_INT32},
    [TWITE_U32] = {'u', 4, NPY_UINT32},
    [TWITE_I64] = {'i', 8, NPY_INT64},
    [TWITE_U64] = {'u', 8, NPY_UINT64},
    [TWITE_BOOL] = {'b', 1, NPY_BOOL},
    [TWITE_STRING] = {'O', sizeof(PyObject *), NPY_OBJECT},
    [TWITE_F8_E4M3FN] = {'V', 1, NPY_VOID},
    [TWITE_F8_E4M3FNUZ] = {'V', 1, NPY_VOID},
    [TWITE_F8_E5M2] = {'V', 1, NPY_VOID},
    [TWITE_F8_E5M2FNUZ] = {'V', 1, NPY_VOID},
    [TWITE_F8_E8M0] = {'V', 1, NPY_VOID},
    [TWITE_F4_E2M1] = {'V', 1, NPY_VOID},
    [TWITE_I2] = {'i', 1, NPY_INT8},
    [TWITE_U2] = {'u', 1, NPY_UINT8},
};

static bool is_packed(twite_type type) { return twite_type_bits(type) < 8; }

PyArray_Descr *dtype_of(twite_type type) {
  if (elements[type].number != NPY_VOID) return PyArray_DescrFromType(elements[type].number);
  PyArray_Descr *dtype = PyArray_DescrNewFromType(NPY_VOID);
  if (dtype) PyDataType_SET_ELSIZE(dtype, elements[type].size);
  return dtype;
}

// By kind and size, since a platform may have two types of one width.
bool array_has_type(PyArrayObject *array, twite_type type) {
  if (type == TWITE_STRING) return PyArray_ISOBJECT(array) || PyArray_ISSTRING(array);
  return PyArray_DESCR(array)->kind == elements[type].kind &&
         PyArray_ITEMSIZE(array) == elements[type].size && PyArray_ISNOTSWAPPED(array) &&
         !PyArray_ISUSERDEF(array);
}

bool array_is_plain(PyArrayObject *array, twite_type type) {
  // Kernels take any byte but 0 as true, as NumPy does, so a large mask need not be copied.
  if (type == TWITE_BOOL && PyArray_NBYTES(array) < LARGE_BYTES) return false;
  return PyArray_IS_C_CONTIGUOUS(array) && !is_packed(type);
}

void array_dims(PyArrayObject *array, int64_t dims[TWITE_MAX_RANK]) {
  for (int axis = 0; axis < PyArray_NDIM(array); axis++) dims[axis] = PyArray_DIM(array, axis);
}

// Over `data`, or with memory of its own if that is null.
static PyArrayObject *array_like(const twite_tensor *tensor, void *data) {
  npy_intp dims[TWITE_MAX_RANK];
  const size_t rank = twite_tensor_rank(tensor);
  for (size_t axis = 0; axis < rank; axis++) dims[axis] = (npy_intp)twite_tensor_dims(tensor)[axis];
  PyArray_Descr *dtype = dtype_of(twite_tensor_type(tensor));
  if (!dtype) return NULL;
  return (PyArrayObject *)PyArray_NewFromDescr(&PyArray_Type, dtype, (int)rank, dims, NULL, data,
                                               data ? NPY_ARRAY_CARRAY : 0, NULL);
}

static bool pack(PyArrayObject *array, twite_type type, unsigned char *to) {
  if (pack_values(type, PyArray_DATA(array), (size_t)PyArray_SIZE(array), to)) return true;
  twite_error error = {TWITE_INVALID};
  (void)snprintf(error.message, sizeof error.message, "a value of a %zu-bit input does not fit",
                 twite_type_bits(type));
  return raise_error(&error);
}

bool array_store(PyArrayObject *array, const twite_tensor *tensor, void *data) {
  const twite_type type = twite_tensor_type(tensor);
  const size_t bytes = twite_tensor_bytes(tensor);
  if (!bytes) return true;
  PyArrayObject *dense = array_like(tensor, is_packed(type) ? NULL : data);
  const bool stored =
      dense && !PyArray_CopyInto(dense, array) && (!is_packed(type) || pack(dense, type, data));
  Py_XDECREF((PyObject *)dense);
  // NumPy takes any byte but 0 as true.
  unsigned char *truths = data;
  for (size_t i = 0; type == TWITE_BOOL && i < bytes; i++) truths[i] = truths[i] != 0;
  return stored;
}

bool tensor_is_plain(const twite_tensor *tensor) {
  return !is_packed(twite_tensor_type(tensor)) && twite_tensor_type(tensor) != TWITE_STRING;
}

PyArrayObject *array_for(const twite_tensor *tensor) {
  if (twite_tensor_bytes(tensor) < LARGE_BYTES || twite_tensor_type(tensor) == TWITE_STRING)
    return array_like(tensor, NULL);
  PyObject *ours = result_allocator(), *usual = ours ? PyDataMem_SetHandler(ours) : NULL;
  if (!usual) return NULL;
  PyArrayObject *array = array_like(tensor, NULL);
  PyObject *type, *value, *trace;
  PyErr_Fetch(&type, &value, &trace);
  Py_XDECREF(PyDataMem_SetHandler(usual));
  Py_DECREF(usual);
  PyErr_Restore(type, value, trace);
  twite_error error;
  if (!array && twite_check_memory(twite_tensor_bytes(tensor), &error)) {
    PyErr_Clear();
    raise_error(&error);
  }
  return array;
}

bool array_has_shape(PyArrayObject *array, const twite_tensor *tensor) {
  if ((size_t)PyArray_NDIM(array) != twite_tensor_rank(tensor)) return false;
  for (int axis = 0; axis < PyArray_NDIM(array); axis++)
    if (PyArray_DIM(array, axis) != twite_tensor_dims(tensor)[axis]) return false;
  return true;
}

PyObject *array_copy_of(const twite_tensor *tensor) {
  PyArrayObject *array = array_for(tensor);
  const size_t bytes = twite_tensor_bytes(tensor);
  if (!array || !bytes) return (PyObject *)array;
  const twite_type type = twite_tensor_type(tensor);
  if (type == TWITE_STRING) return read_strings(array, tensor);
  const unsigned char *from = twite_tensor_data(tensor);
  unsigned char *to = PyArray_DATA(array);
  const size_t count = (size_t)PyArray_SIZE(array);
  PyThreadState *thread = bytes >= LARGE_BYTES ? PyEval_SaveThread() : NULL;
  if (is_packed(type))
    unpack_values(type, from, count, to);
  else
    memcpy(to, from, bytes);
  if (thread) PyEval_RestoreThread(thread);
  return (PyObject *)array;
}

PyObject *shape_of(const twite_tensor *tensor) {
  PyObject *shape = PyTuple_New((Py_ssize_t)twite_tensor_rank(tensor));
  for (size_t axis = 0; shape && axis < twite_tensor_rank(tensor); axis++) {
    PyObject *extent = PyLong_FromLongLong(twite_tensor_dims(tensor)[axis]);
    if (!extent || PyTuple_SetItem(shape, (Py_ssize_t)axis, extent)) Py_CLEAR(shape);
  }
  return shape;
}
