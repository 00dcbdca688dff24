// Between NumPy's arrays and tensors. A 4-bit value takes a byte, and bfloat16 is two raw bytes.
#include "native.h"

static const struct {
  char kind;
  unsigned char size;
  int number;
} elements[] = {
    [TWITE_F32] = {'f', 4, NPY_FLOAT32},   [TWITE_F16] = {'f', 2, NPY_FLOAT16},
    [TWITE_BF16] = {'V', 2, NPY_VOID},     [TWITE_F64] = {'f', 8, NPY_FLOAT64},
    [TWITE_C64] = {'c', 8, NPY_COMPLEX64}, [TWITE_I4] = {'i', 1, NPY_INT8},
    [TWITE_U4] = {'u', 1, NPY_UINT8},      [TWITE_I8] = {'i', 1, NPY_INT8},
    [TWITE_U8] = {'u', 1, NPY_UINT8},      [TWITE_I16] = {'i', 2, NPY_INT16},
    [TWITE_U16] = {'u', 2, NPY_UINT16},    [TWITE_I32] = {'i', 4, NPY_INT32},
    [TWITE_U32] = {'u', 4, NPY_UINT32},    [TWITE_I64] = {'i', 8, NPY_INT64},
    [TWITE_U64] = {'u', 8, NPY_UINT64},    [TWITE_BOOL] = {'b', 1, NPY_BOOL},
};

static bool is_nibbles(twite_type type) { return type == TWITE_I4 || type == TWITE_U4; }

static unsigned char widen_nibble(unsigned nibble, twite_type type) {
  return (unsigned char)(type == TWITE_I4 && nibble & 8 ? nibble | 0xF0 : nibble & 15);
}

PyArray_Descr *dtype_of(twite_type type) {
  if (type != TWITE_BF16) return PyArray_DescrFromType(elements[type].number);
  PyArray_Descr *dtype = PyArray_DescrNewFromType(NPY_VOID);
  if (dtype) PyDataType_SET_ELSIZE(dtype, 2);
  return dtype;
}

// By kind and size, since a platform may have two types of one width.
bool array_has_type(PyArrayObject *array, twite_type type) {
  return PyArray_DESCR(array)->kind == elements[type].kind &&
         PyArray_ITEMSIZE(array) == elements[type].size && PyArray_ISNOTSWAPPED(array) &&
         !PyArray_ISUSERDEF(array);
}

bool array_is_plain(PyArrayObject *array, twite_type type) {
  // Kernels take any byte but 0 as true, as NumPy does, so a large mask need not be copied.
  if (type == TWITE_BOOL && PyArray_NBYTES(array) < LARGE_BYTES) return false;
  return PyArray_IS_C_CONTIGUOUS(array) && !is_nibbles(type);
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

static bool pack_nibbles(PyArrayObject *array, twite_type type, unsigned char *to) {
  const unsigned char *from = PyArray_DATA(array);
  for (npy_intp i = 0, count = PyArray_SIZE(array); i < count; i++) {
    if (from[i] != widen_nibble(from[i], type)) {
      raise_error(&(twite_error){TWITE_INVALID, "a value of a 4-bit input does not fit"});
      return false;
    }
    to[i / 2] = (unsigned char)(i % 2 ? to[i / 2] | from[i] << 4 : from[i] & 15);
  }
  return true;
}

bool array_store(PyArrayObject *array, const twite_tensor *tensor, void *data) {
  const twite_type type = twite_tensor_type(tensor);
  const size_t bytes = twite_tensor_bytes(tensor);
  if (!bytes) return true;
  PyArrayObject *dense = array_like(tensor, is_nibbles(type) ? NULL : data);
  const bool stored = dense && !PyArray_CopyInto(dense, array) &&
                      (!is_nibbles(type) || pack_nibbles(dense, type, data));
  Py_XDECREF((PyObject *)dense);
  // NumPy takes any byte but 0 as true.
  unsigned char *truths = data;
  for (size_t i = 0; type == TWITE_BOOL && i < bytes; i++) truths[i] = truths[i] != 0;
  return stored;
}

bool tensor_is_plain(const twite_tensor *tensor) { return !is_nibbles(twite_tensor_type(tensor)); }

PyArrayObject *array_for(const twite_tensor *tensor) {
  if (twite_tensor_bytes(tensor) < LARGE_BYTES) return array_like(tensor, NULL);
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
  const unsigned char *from = twite_tensor_data(tensor);
  unsigned char *to = PyArray_DATA(array);
  const npy_intp nibbles = is_nibbles(type) ? PyArray_SIZE(array) : 0;
  PyThreadState *thread = bytes >= LARGE_BYTES ? PyEval_SaveThread() : NULL;
  for (npy_intp i = 0; i < nibbles; i++) to[i] = widen_nibble(from[i / 2] >> i % 2 * 4, type);
  if (!nibbles) memcpy(to, from, bytes);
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
