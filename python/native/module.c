// twite._native: the part of the package that a call goes through. python/twite has the rest.
#define IMPORTS_NUMPY
#include "native.h"

#include <pthread.h>

unsigned fork_count;

static void count_fork(void) { fork_count++; }

PyObject *raise_error(const twite_error *error) {
  PyObject *errors = PyImport_ImportModule("twite._errors");
  if (!errors) return NULL;
  Py_XDECREF(PyObject_CallMethod(errors, "fail", "iy", (int)error->status, error->message));
  Py_DECREF(errors);
  return NULL;
}

void append(PyObject **list, PyObject *item) {
  if (!item || PyList_Append(*list, item)) Py_CLEAR(*list);
  Py_XDECREF(item);
}

static PyMethodDef functions[] = {
    {"open", open_weights, METH_VARARGS},
    {"describe", describe_weights, METH_O},
    {"find_input", find_input, METH_VARARGS},
    {"create_pool", create_pool, METH_VARARGS},
    {"reset", reset_state, METH_O},
    {"get_state", get_state, METH_O},
    {"set_state", set_state, METH_VARARGS},
    {"find_delegate", find_delegate, METH_O},
    {"list_devices", list_devices, METH_O},
    {"device", get_device, METH_O},
    {"placement", get_placement, METH_O},
    {"set_main_thread", set_main_thread, METH_O},
    {"read_root", read_root, METH_VARARGS},
    {"read_slot", read_slot, METH_VARARGS},
    {"read_fields", read_fields, METH_VARARGS},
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
  if (!entry || PyModule_AddObjectRef(module, "Entry", entry) ||
      PyModule_AddStringConstant(module, "version", twite_version()))
    Py_CLEAR(module);
  Py_XDECREF(entry);
  return module;
}
