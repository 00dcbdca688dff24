// twite._native: the part of the package that a call goes through. python/twite has the rest.
#define IMPORTS_NUMPY
#include "native.h"

#include <twite/save.h>

#include <pthread.h>
#include <stdio.h>

unsigned fork_count;

static void count_fork(void) { fork_count++; }

PyObject *raise_error(const twite_error *error) {
  PyObject *errors = PyImport_ImportModule("twite._errors");
  if (!errors) return NULL;
  Py_XDECREF(PyObject_CallMethod(errors, "fail", "iy", (int)error->status, error->message));
  Py_DECREF(errors);
  return NULL;
}

bool may_use(const char *what, bool is_orphan, bool is_busy) {
  if (!is_orphan && !is_busy) return true;
  twite_error error = {is_orphan ? TWITE_UNSUPPORTED : TWITE_INVALID};
  (void)snprintf(error.message, sizeof error.message,
                 is_orphan
                     ? "a %s's threads do not survive a fork: open it in the process that uses it"
                     : "another thread is using the %s",
                 what);
  return raise_error(&error);
}

void append(PyObject **list, PyObject *item) {
  if (!item || PyList_Append(*list, item)) Py_CLEAR(*list);
  Py_XDECREF(item);
}

static PyObject *save_file(PyObject *module, PyObject *arguments) {
  (void)module;
  const char *path, *content;
  Py_ssize_t size;
  if (!PyArg_ParseTuple(arguments, "yy#", &path, &content, &size)) return NULL;
  twite_error error;
  PyThreadState *thread = PyEval_SaveThread();
  twite_make_folders(path);
  const twite_status status =
      twite_save(&(twite_new_file){path, {{content, (size_t)size}}}, 1, &error);
  PyEval_RestoreThread(thread);
  return status ? raise_error(&error) : Py_NewRef(Py_None);
}

static PyMethodDef functions[] = {
    {"open", open_weights, METH_VARARGS},
    {"describe", describe_weights, METH_O},
    {"overridable", describe_overridable, METH_O},
    {"list_files", list_files, METH_O},
    {"find_input", find_input, METH_VARARGS},
    {"create_pool", create_pool, METH_VARARGS},
    {"reset", reset_state, METH_O},
    {"set_seed", set_seed, METH_VARARGS},
    {"get_state", get_state, METH_O},
    {"set_state", set_state, METH_VARARGS},
    {"find_delegate", find_delegate, METH_O},
    {"list_devices", list_devices, METH_O},
    {"device", get_device, METH_O},
    {"placement", get_placement, METH_O},
    {"set_main_thread", set_main_thread, METH_O},
    {"cancel", cancel_runs, METH_O},
    {"metadata", get_metadata, METH_O},
    {"packed_file", read_packed_file, METH_VARARGS},
    {"tflite_outline", get_tflite_outline, METH_O},
    {"tflite_subgraph", get_tflite_subgraph, METH_VARARGS},
    {"rows_as_maps", (PyCFunction)(void (*)(void))rows_as_maps, METH_FASTCALL},
    {"prepare_picture", prepare_picture, METH_VARARGS},
    {"map_back", map_back, METH_VARARGS},
    {"open_generator", open_generator, METH_VARARGS},
#ifndef WITHOUT_GENERATE
    {"describe_generator", describe_generator, METH_O},
    {"reset_generator", reset_generator, METH_O},
    {"encode_features", encode_features, METH_VARARGS},
    {"feed_tokens", feed_tokens, METH_VARARGS},
    {"get_logits", get_logits, METH_O},
    {"set_sampling", set_sampling, METH_VARARGS},
    {"next_token", next_token, METH_O},
#endif
    {"save", save_file, METH_VARARGS},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "twite._native", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void) {
  import_array();
  if (pthread_atfork(NULL, NULL, count_fork)) return PyErr_NoMemory();
  PyObject *module = PyModule_Create(&definition);
  PyObject *entry = module ? PyType_FromSpec(&entry_spec) : NULL;
  if (!entry || PyModule_AddFunctions(module, training_functions) ||
      PyModule_AddObjectRef(module, "Entry", entry) ||
      PyModule_AddStringConstant(module, "version", twite_version()))
    Py_CLEAR(module);
  Py_XDECREF(entry);
  return module;
}
