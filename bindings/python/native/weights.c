// Opens a model or an nnpackage, and says what it holds.
#include "native.h"

static const char CAPSULE[] = "twite.weights";

weights *weights_of(PyObject *capsule) { return PyCapsule_GetPointer(capsule, CAPSULE); }

static void free_weights(weights *open) {
  // A device belongs to the process that opened it.
  if (open->is_delegated && open->fork_count != fork_count) return;
  twite_model_free(open->model);
  twite_package_free(open->package);
  Py_XDECREF(open->borrowed);
  PyMem_Free(open);
}

static void free_capsule(PyObject *capsule) { free_weights(weights_of(capsule)); }

static twite_status load(weights *open, const char *source, size_t size, bool is_path,
                         const twite_model_options *options, twite_error *error) {
  if (!is_path) return twite_model_open_memory(source, size, options, &open->model, error);
  return twite_is_package(source) ? twite_package_open(source, options, &open->package, error)
                                  : twite_model_open(source, options, &open->model, error);
}

PyObject *open_weights(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *source, *delegate, *kept, *overridden, *cache;
  int is_path, reference, resizable, keep_mapped, keep_metadata, keep_tables, any_rank, in_float16;
  Py_ssize_t threads, memory_limit;
  if (!PyArg_ParseTuple(arguments, "SpppOO!nnpppO!ppO", &source, &is_path, &reference, &resizable,
                        &delegate, &PyTuple_Type, &kept, &threads, &memory_limit, &keep_mapped,
                        &keep_metadata, &keep_tables, &PyTuple_Type, &overridden, &any_rank,
                        &in_float16, &cache))
    return NULL;
  twite_model_options options = {.size = sizeof options,
                                 .reference = reference,
                                 .threads = threads ? (size_t)threads : TWITE_DEFAULT_THREADS,
                                 .memory_limit = (size_t)memory_limit,
                                 .resizable = resizable,
                                 .keep_mapped = keep_mapped,
                                 .keep_metadata = keep_metadata,
                                 .keep_tables = keep_tables,
                                 .any_rank = any_rank,
                                 .precision = in_float16 ? TWITE_F16 : TWITE_F32};
  if (cache != Py_None && !PyArg_Parse(cache, "y", &options.cache_folder)) return NULL;
  delegation delegated;
  if (delegate != Py_None) {
    if (!read_delegation(delegate, &delegated)) return NULL;
    if (!delegated.request.cache_folder) delegated.request.cache_folder = options.cache_folder;
    options.delegation = &delegated.request;
  }
  options.kept_tensor_count = (size_t)PyTuple_Size(kept);
  options.overridden_count = (size_t)PyTuple_Size(overridden);
  const size_t first = options.kept_tensor_count, names = first + options.overridden_count;
  weights *open = PyMem_Malloc(sizeof *open + names * sizeof *open->kept);
  if (!open) return PyErr_NoMemory();
  *open = (weights){.borrowed = Py_NewRef(arguments),
                    .is_delegated = options.delegation,
                    .is_limited = memory_limit,
                    .fork_count = fork_count};
  options.kept_tensors = open->kept;
  options.overridden = open->kept + first;
  for (size_t i = 0; i < names; i++) {
    PyObject *name =
        PyTuple_GetItem(i < first ? kept : overridden, (Py_ssize_t)(i < first ? i : i - first));
    if (PyArg_Parse(name, "s", &open->kept[i])) continue;
    free_weights(open);
    return NULL;
  }
  const char *bytes = PyBytes_AsString(source);
  const size_t size = (size_t)PyBytes_Size(source);
  twite_error error;
  PyThreadState *thread = PyEval_SaveThread();
  const twite_status status = load(open, bytes, size, is_path, &options, &error);
  PyEval_RestoreThread(thread);
  PyObject *capsule = status ? raise_error(&error) : PyCapsule_New(open, CAPSULE, free_capsule);
  if (!capsule) free_weights(open);
  return after_messages(capsule);
}

const twite_model *weights_model(const weights *from, size_t index) {
  if (from->package) return twite_package_model(from->package, index);
  return index ? NULL : from->model;
}

static bool has_ports(const weights *from) {
  return from->package && twite_package_has_ports(from->package);
}

const twite_tensor *weights_port(const weights *from, size_t signature, bool output, size_t index,
                                 twite_port *port) {
  *port = (twite_port){0, index};
  if (has_ports(from)) {
    const twite_port *listed =
        (output ? twite_package_output : twite_package_input)(from->package, index);
    if (!listed) return NULL;
    *port = *listed;
  }
  return (output ? twite_model_output : twite_model_input)(weights_model(from, port->model),
                                                           signature, port->index);
}

PyObject *describe_tensor(const twite_tensor *tensor, const twite_tensor_metadata *metadata) {
  const float *scales;
  const int32_t *zero_points;
  size_t axis;
  const size_t count = twite_tensor_quantization(tensor, &scales, &zero_points, &axis);
  unsigned free_dims = 0;
  for (size_t i = 0; i < twite_tensor_rank(tensor); i++)
    free_dims |= (unsigned)twite_tensor_dim_is_free(tensor, i) << i;
  PyObject *pairs = PyList_New(0);
  for (size_t i = 0; pairs && i < count; i++)
    append(&pairs, Py_BuildValue("di", (double)scales[i], (int)zero_points[i]));
  twite_type type = twite_tensor_type(tensor);
  const unsigned container = twite_tensor_container(tensor, &type);
  return Py_BuildValue("ysNNINnIN", twite_tensor_name(tensor), twite_type_name(type),
                       dtype_of(type), shape_of(tensor), free_dims, pairs, (Py_ssize_t)axis,
                       container, describe_tensor_metadata(metadata));
}

static PyObject *describe_ports(const weights *from, size_t signature, bool output) {
  PyObject *list = PyList_New(0);
  const twite_tensor *tensor;
  twite_port port;
  for (size_t i = 0; list && (tensor = weights_port(from, signature, output, i, &port)); i++) {
    const twite_tensor_metadata *metadata =
        (output ? twite_model_output_metadata : twite_model_input_metadata)(
            weights_model(from, port.model), signature, port.index);
    append(&list, describe_tensor(tensor, metadata));
  }
  return list;
}

PyObject *describe_weights(PyObject *module, PyObject *capsule) {
  (void)module;
  const weights *from = weights_of(capsule);
  if (!from) return NULL;
  const twite_model *first = weights_model(from, 0);
  const size_t count = has_ports(from) ? 1 : twite_model_signature_count(first);
  PyObject *signatures = PyList_New(0);
  for (size_t s = 0; signatures && s < count; s++)
    append(&signatures,
           Py_BuildValue("yNN", has_ports(from) ? "" : twite_model_signature_name(first, s),
                         describe_ports(from, s, false), describe_ports(from, s, true)));
  size_t variables = 0;
  for (size_t m = 0; weights_model(from, m); m++)
    variables += twite_model_variable_count(weights_model(from, m));
  return Py_BuildValue("snN", from->package ? "nnpackage" : twite_model_format(first),
                       (Py_ssize_t)variables, signatures);
}

PyObject *describe_overridable(PyObject *module, PyObject *capsule) {
  (void)module;
  const weights *from = weights_of(capsule);
  PyObject *list = from ? PyList_New(0) : NULL;
  const twite_tensor *tensor;
  for (size_t i = 0; list && from->model && (tensor = twite_model_overridable(from->model, i)); i++)
    append(&list, describe_tensor(tensor, &(twite_tensor_metadata){0}));
  return list;
}

static PyObject *list_external_files(const twite_model *model) {
  PyObject *names = PyList_New(0);
  for (size_t i = 0; names && model && twite_model_external_file(model, i); i++)
    append(&names, PyBytes_FromString(twite_model_external_file(model, i)));
  return names;
}

PyObject *list_files(PyObject *module, PyObject *capsule) {
  (void)module;
  const weights *from = weights_of(capsule);
  if (!from) return NULL;
  if (from->model) return Py_BuildValue("[(yN)]", "", list_external_files(from->model));
  if (!twite_package_file(from->package, 0)) return Py_BuildValue("[(y[])]", "");
  PyObject *files = Py_BuildValue("[(y[])]", twite_package_file(from->package, 0));
  for (size_t m = 0; files && weights_model(from, m); m++)
    append(&files, Py_BuildValue("yN", twite_package_file(from->package, m + 1),
                                 list_external_files(weights_model(from, m))));
  return files;
}

PyObject *find_input(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *capsule;
  Py_ssize_t signature;
  const char *name;
  if (!PyArg_ParseTuple(arguments, "Ony", &capsule, &signature, &name)) return NULL;
  const weights *from = weights_of(capsule);
  if (!from) return NULL;
  twite_port port;
  for (size_t i = 0, found; weights_port(from, (size_t)signature, false, i, &port); i++)
    if (!twite_model_find_input(weights_model(from, port.model), (size_t)signature, name, &found,
                                NULL) &&
        found == port.index)
      return PyLong_FromSize_t(i);
  Py_RETURN_NONE;
}
