// Pictures into arrays, and the way back. twite/_picture.py has the rest.
#include "native.h"

#include "../../../libs/media/media.h"

// Rows of `width` pixels, each of `channels` neighbouring bytes. Gives the step between pixels, or
// 0 if the array is no such plane. The stride of an axis of one item means nothing.
static size_t read_plane(PyObject *given, size_t width, size_t height, size_t channels,
                         const void **first, size_t *stride) {
  PyArrayObject *array = (PyArrayObject *)given;
  if (!given || !PyArray_Check(given) || PyArray_TYPE(array) != NPY_UINT8 ||
      PyArray_NDIM(array) != 3)
    return 0;
  const npy_intp *dims = PyArray_DIMS(array), *strides = PyArray_STRIDES(array);
  if ((size_t)dims[0] != height || (size_t)dims[1] != width || (size_t)dims[2] != channels)
    return 0;
  const npy_intp step = width > 1 ? strides[1] : (npy_intp)channels;
  if (step <= 0 || (height > 1 && strides[0] <= 0) || (channels > 1 && strides[2] != 1)) return 0;
  *first = PyArray_DATA(array);
  *stride = height > 1 ? (size_t)strides[0] : width * (size_t)step;
  return (size_t)step;
}

static bool read_planes(PyObject *planes[3], twite_picture *p) {
  const size_t bytes = p->format == TWITE_RGB || p->format == TWITE_BGR     ? 3
                       : p->format == TWITE_RGBA || p->format == TWITE_BGRA ? 4
                                                                            : 1;
  if (read_plane(planes[0], p->width, p->height, bytes, &p->pixels, &p->stride) != bytes)
    return false;
  if (p->format < TWITE_NV12) return true;
  const size_t width = (p->width + 1) / 2, height = (p->height + 1) / 2;
  const size_t channels = p->format == TWITE_I420 ? 1 : 2;
  p->chroma_step = read_plane(planes[1], width, height, channels, &p->chroma[0], &p->chroma_stride);
  if (p->format != TWITE_I420) return p->chroma_step == 2;
  size_t stride = 0;
  return p->chroma_step &&
         read_plane(planes[2], width, height, 1, &p->chroma[1], &stride) == p->chroma_step &&
         stride == p->chroma_stride;
}

// The picture points into `given`. Gives the input, or null with an exception set.
static const twite_tensor *read_request(PyObject *capsule, Py_ssize_t signature, Py_ssize_t index,
                                        PyObject *given, twite_picture *p, twite_port *port) {
  *p = (twite_picture){.size = sizeof *p};
  PyObject *planes[3];
  Py_ssize_t width, height;
  int format, yuv, mirror, fit, filter, is_bgr;
  if (!PyArg_ParseTuple(given, "OOOinniip(fffff)iib(fff)(fff)p", &planes[0], &planes[1], &planes[2],
                        &format, &width, &height, &yuv, &p->rotation, &mirror, &p->crop.left,
                        &p->crop.top, &p->crop.width, &p->crop.height, &p->crop.angle, &fit,
                        &filter, &p->fill, &p->mean[0], &p->mean[1], &p->mean[2], &p->std[0],
                        &p->std[1], &p->std[2], &is_bgr))
    return NULL;
  p->format = (twite_pixel_format)format;
  p->width = (size_t)width;
  p->height = (size_t)height;
  p->yuv = (twite_yuv)yuv;
  p->mirror = mirror;
  p->fit = (twite_fit)fit;
  p->filter = (twite_filter)filter;
  p->model_is_bgr = is_bgr;
  const weights *from = weights_of(capsule);
  if (!from) return NULL;
  const twite_tensor *input = weights_port(from, (size_t)signature, false, (size_t)index, port);
  if (!input || !read_planes(planes, p)) {
    PyErr_SetString(PyExc_ValueError,
                    "there is no such input, or the planes do not fit the format");
    return NULL;
  }
  return input;
}

PyObject *prepare_picture(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *capsule, *given;
  Py_ssize_t signature, index;
  if (!PyArg_ParseTuple(arguments, "OnnO!", &capsule, &signature, &index, &PyTuple_Type, &given))
    return NULL;
  twite_picture picture;
  twite_port port;
  const twite_tensor *input = read_request(capsule, signature, index, given, &picture, &port);
  if (!input) return NULL;
  int64_t dims[TWITE_MAX_RANK];
  tw_picture_tensor tensor;
  twite_error error;
  if (tw_describe_picture_input(input, &picture, dims, &tensor, &error)) return raise_error(&error);
  if (!tensor.type)
    return raise_error(&(twite_error){TWITE_UNSUPPORTED,
                                      "a picture needs floats of 16 bits or more, or integers of 8 "
                                      "or more with no more than a scale for each channel"});
  npy_intp shape[TWITE_MAX_RANK];
  for (size_t axis = 0; axis < TWITE_MAX_RANK; axis++) shape[axis] = (npy_intp)dims[axis];
  PyArray_Descr *dtype = dtype_of(tensor.type);
  PyObject *array = dtype ? PyArray_Empty((int)twite_tensor_rank(input), shape, dtype, 0) : NULL;
  if (!array) return NULL;
  tensor.data = PyArray_DATA((PyArrayObject *)array);
  const twite_model *model = weights_model(weights_of(capsule), port.model);
  tw_default_normalisation(model, (size_t)signature, port.index, &picture);
  tensor.isa = twite_model_isa(model);
  PyThreadState *thread = PyEval_SaveThread();
  const twite_status status = tw_prepare_picture(&picture, &tensor, &error);
  PyEval_RestoreThread(thread);
  if (!status) return array;
  Py_DECREF(array);
  return raise_error(&error);
}

PyObject *map_back(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *capsule, *given;
  PyArrayObject *array;
  Py_ssize_t signature, index;
  int are_boxes;
  if (!PyArg_ParseTuple(arguments, "OnnO!O!p", &capsule, &signature, &index, &PyTuple_Type, &given,
                        &PyArray_Type, &array, &are_boxes))
    return NULL;
  if (!array_has_type(array, TWITE_F32) || !PyArray_ISCARRAY(array))
    return PyErr_Format(PyExc_TypeError, "coordinates are a dense array of float32");
  twite_picture picture;
  twite_port port;
  const twite_tensor *input = read_request(capsule, signature, index, given, &picture, &port);
  if (!input) return NULL;
  twite_error error;
  const size_t count = (size_t)PyArray_SIZE(array) / (are_boxes ? 4 : 2);
  if ((are_boxes ? twite_picture_boxes : twite_picture_points)(&picture, input, PyArray_DATA(array),
                                                               count, &error))
    return raise_error(&error);
  Py_RETURN_NONE;
}
