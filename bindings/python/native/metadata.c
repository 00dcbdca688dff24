// twite/metadata.h as plain tuples and lists. twite/_native.pyi gives their forms.
#include "native.h"

#include <stdlib.h>
#include <twite/media.h>

static PyObject *list_floats(const float *values, size_t count) {
  PyObject *list = PyList_New(0);
  for (size_t i = 0; list && i < count; i++) append(&list, PyFloat_FromDouble(values[i]));
  return list;
}

PyObject *describe_tensor_metadata(const twite_tensor_metadata *from) {
  PyObject *dims = PyList_New(0);
  for (size_t axis = 0; dims && axis < from->rank; axis++)
    append(&dims, Py_BuildValue("Lyy", (long long)from->dims[axis], from->dim_names[axis],
                                from->dim_denotations ? from->dim_denotations[axis] : ""));
  return Py_BuildValue("NNNiyN", dims, list_floats(from->mean, from->mean_count),
                       list_floats(from->std, from->std_count), (int)from->sample_rate,
                       from->labels_file,
                       from->keys ? array_copy_of(from->keys) : Py_NewRef(Py_None));
}

// Null for a package of several models, which has no metadata of its own.
static const twite_model *only_model(const weights *from) {
  return weights_model(from, 1) ? NULL : weights_model(from, 0);
}

PyObject *get_metadata(PyObject *module, PyObject *capsule) {
  (void)module;
  const weights *from = weights_of(capsule);
  if (!from) return NULL;
  const twite_model *model = only_model(from);
  PyObject *entries = PyList_New(0);
  const twite_metadata *entry;
  for (size_t i = 0; entries && model && (entry = twite_model_metadata(model, i)); i++)
    append(&entries,
           Py_BuildValue("y#y#N", entry->key, (Py_ssize_t)entry->key_bytes, entry->value,
                         (Py_ssize_t)entry->value_bytes, PyBool_FromLong(entry->is_custom)));
  return Py_BuildValue("NN", entries,
                       PyBool_FromLong(model && twite_model_check_metadata(model, NULL)));
}

PyObject *read_packed_file(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *capsule;
  const char *name;
  Py_ssize_t limit;
  if (!PyArg_ParseTuple(arguments, "Oyn", &capsule, &name, &limit)) return NULL;
  const weights *from = weights_of(capsule);
  if (!from) return NULL;
  twite_error error = {TWITE_INVALID, "a package of several models has no packed files"};
  const twite_model *model = only_model(from);
  char *bytes;
  size_t size;
  if (!model || twite_model_packed_file(model, name, (size_t)limit, &bytes, &size, &error))
    return raise_error(&error);
  PyObject *content = twite_check_memory(size, &error)
                          ? raise_error(&error)
                          : PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size);
  free(bytes);
  return content;
}

// ---- The tables of a TFLite or Circle file

static PyObject *list_ints(twite_tflite_ints ints) {
  PyObject *list = PyList_New(0);
  for (size_t i = 0; list && i < ints.count; i++) append(&list, PyLong_FromLong(ints.items[i]));
  return list;
}

// There may be a number for each channel of each filter, so these stay as bytes.
static PyObject *raw(const void *items, size_t bytes) {
  return PyBytes_FromStringAndSize(items, (Py_ssize_t)bytes);
}

static PyObject *describe_file_tensor(const twite_tflite_tensor *t) {
  return Py_BuildValue(
      "yiNNNNiNNKK", t->name, (int)t->type, list_ints(t->shape), list_ints(t->shape_signature),
      raw(t->scales, t->scale_count * sizeof(float)),
      raw(t->zero_points.items, t->zero_points.count * sizeof(int32_t)),
      (int)t->quantized_dimension, PyBool_FromLong(t->is_variable), PyBool_FromLong(t->is_computed),
      (unsigned long long)t->offset, (unsigned long long)t->bytes);
}

PyObject *get_tflite_subgraph(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *capsule;
  Py_ssize_t index;
  if (!PyArg_ParseTuple(arguments, "On", &capsule, &index)) return NULL;
  const weights *from = weights_of(capsule);
  if (!from) return NULL;
  const twite_model *model = weights_model(from, 0);
  const twite_tflite_subgraph *subgraph = twite_model_tflite_subgraph(model, (size_t)index);
  if (!subgraph || subgraph->is_damaged)
    return raise_error(&(twite_error){TWITE_INVALID, "the model's tensors are damaged"});
  PyObject *tensors = PyList_New(0);
  for (size_t i = 0; tensors && i < subgraph->tensor_count; i++)
    append(&tensors, describe_file_tensor(twite_model_tflite_tensor(model, (size_t)index, i)));
  return Py_BuildValue("NNN", tensors, list_ints(subgraph->inputs), list_ints(subgraph->outputs));
}

static PyObject *list_aliases(const char *const *names, twite_tflite_ints tensors) {
  PyObject *list = PyList_New(0);
  for (size_t i = 0; list && i < tensors.count; i++)
    append(&list, Py_BuildValue("yI", names[i], (unsigned)tensors.items[i]));
  return list;
}

PyObject *get_tflite_outline(PyObject *module, PyObject *capsule) {
  (void)module;
  const weights *from = weights_of(capsule);
  if (!from) return NULL;
  const twite_model *model = weights_model(from, 0);
  size_t subgraphs = 0;
  while (twite_model_tflite_subgraph(model, subgraphs)) subgraphs++;
  PyObject *signatures = PyList_New(0);
  const twite_tflite_signature *s;
  for (size_t i = 0; signatures && (s = twite_model_tflite_signature(model, i)); i++)
    append(&signatures, Py_BuildValue("ynNN", s->key, (Py_ssize_t)s->subgraph,
                                      list_aliases(s->input_names, s->inputs),
                                      list_aliases(s->output_names, s->outputs)));
  return Py_BuildValue("nN", (Py_ssize_t)subgraphs, signatures);
}
