// Delegates: their plug-ins, devices, placements and log.
#include "native.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <twite/plugin.h>

// A message may come from any thread, with the core's locks held, so it cannot wait for the GIL.
typedef struct message {
  struct message *next;
  twite_log_level level;
  char text[];
} message;

static message *_Atomic unread; // The newest first.

static void keep_message(void *context, twite_log_level level, const char *text) {
  (void)context;
  const size_t size = strlen(text) + 1;
  message *kept = malloc(sizeof *kept + size);
  if (!kept) return;
  kept->level = level;
  memcpy(kept->text, text, size);
  kept->next = unread;
  while (!atomic_compare_exchange_weak(&unread, &kept->next, kept)) continue;
}

PyObject *after_messages(PyObject *result) {
  if (!atomic_load_explicit(&unread, memory_order_relaxed)) return result;
  PyObject *type, *value, *trace;
  PyErr_Fetch(&type, &value, &trace);
  PyObject *list = PyList_New(0);
  for (message *next = atomic_exchange(&unread, NULL), *it; (it = next); free(it)) {
    next = it->next;
    if (list) append(&list, Py_BuildValue("iy", (int)it->level, it->text));
  }
  PyObject *errors = list ? PyImport_ImportModule("twite._errors") : NULL;
  PyObject *told = errors ? PyObject_CallMethod(errors, "tell", "O", list) : NULL;
  Py_XDECREF(list);
  Py_XDECREF(errors);
  Py_XDECREF(told);
  if (type) PyErr_Restore(type, value, trace);
  if (!told) Py_CLEAR(result); // The program treats warnings as errors.
  return result;
}

bool read_delegation(PyObject *given, delegation *into) {
  const char *name;
  PyObject *options, *cache;
  int allow_fallback, all_partitions;
  if (!PyArg_ParseTuple(given, "yO!Opp", &name, &PyTuple_Type, &options, &cache, &allow_fallback,
                        &all_partitions))
    return false;
  into->request = (twite_delegation){sizeof into->request,
                                     .options = into->options,
                                     .option_count = (size_t)PyTuple_Size(options),
                                     .allow_fallback = allow_fallback,
                                     .all_partitions = all_partitions,
                                     .log = keep_message};
  if (into->request.option_count > sizeof into->options / sizeof *into->options)
    return PyErr_Format(PyExc_ValueError, "a delegate was given too many options");
  for (size_t i = 0; i < into->request.option_count; i++)
    if (!PyArg_Parse(PyTuple_GetItem(options, (Py_ssize_t)i), "y", &into->options[i])) return false;
  if (cache != Py_None && !PyArg_Parse(cache, "y", &into->request.cache_folder)) return false;
  twite_error error;
  return !twite_find_delegate(name, &into->request.delegate, &error) || raise_error(&error);
}

PyObject *find_delegate(PyObject *module, PyObject *given) {
  (void)module;
  delegation found;
  return read_delegation(given, &found) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *describe_device(const twite_device *device) {
  return Py_BuildValue("yyy", device->name, device->kind, device->driver);
}

static void note_device(void *list, const twite_device *device) {
  if (*(PyObject **)list) append(list, describe_device(device));
}

PyObject *list_devices(PyObject *module, PyObject *given) {
  (void)module;
  delegation found;
  PyObject *list = read_delegation(given, &found) ? PyList_New(0) : NULL;
  twite_error error;
  if (list && twite_list_devices(&found.request, note_device, (void *)&list, &error)) {
    Py_CLEAR(list);
    raise_error(&error);
  }
  return after_messages(list);
}

PyObject *get_device(PyObject *module, PyObject *capsule) {
  (void)module;
  const weights *from = weights_of(capsule);
  if (!from) return NULL;
  for (size_t m = 0; weights_model(from, m); m++) {
    const twite_device *device = twite_model_device(weights_model(from, m));
    if (device) return describe_device(device);
  }
  Py_RETURN_NONE;
}

PyObject *get_placement(PyObject *module, PyObject *capsule) {
  (void)module;
  pool *from = pool_of(capsule);
  runner *taken = from ? pool_take(from, false) : NULL;
  if (!taken) return NULL;
  PyObject *list = PyList_New(0);
  twite_placement node = {.size = sizeof node};
  for (size_t m = 0; runner_session(taken, m); m++)
    for (size_t i = 0; list && twite_session_placement(runner_session(taken, m), i, &node); i++)
      append(&list,
             Py_BuildValue("yynyN", node.op, node.name, (Py_ssize_t)node.partition,
                           node.reason ? node.reason : "", PyBool_FromLong(node.from_cache)));
  pool_return(from, taken);
  return list;
}
