// A twite_trainer, in a capsule. twite/train.py has the rest.
#include "native.h"

#include <twite/save.h>
#include <twite/train.h>

static const char CAPSULE[] = "twite.trainer";

typedef struct holder {
  twite_trainer *trainer;
  PyObject *borrowed; // The model's bytes, or its path.
  unsigned fork_count;
  bool is_busy; // A call has let go of the GIL.
} holder;

// The child of a fork has none of its parent's worker threads.
static bool is_orphan(const holder *it) {
  return it->fork_count != fork_count &&
         (it->is_busy || twite_trainer_options(it->trainer)->threads > 1);
}

static void free_capsule(PyObject *capsule) {
  holder *it = PyCapsule_GetPointer(capsule, CAPSULE);
  if (!is_orphan(it)) twite_trainer_free(it->trainer);
  Py_DECREF(it->borrowed);
  PyMem_Free(it);
}

static holder *holder_of(PyObject *capsule) {
  holder *it = PyCapsule_GetPointer(capsule, CAPSULE);
  return it && may_use("trainer", is_orphan(it), it->is_busy) ? it : NULL;
}

static PyThreadState *let_go(holder *it) {
  it->is_busy = true;
  return PyEval_SaveThread();
}

// False, with an exception set, if the call failed.
static bool come_back(holder *it, PyThreadState *thread, twite_status status,
                      const twite_error *error) {
  PyEval_RestoreThread(thread);
  it->is_busy = false;
  if (status) raise_error(error);
  return !status;
}

static PyObject *wrap(twite_trainer *trainer, PyObject *source) {
  holder *made = PyMem_Malloc(sizeof *made);
  PyObject *capsule = made ? PyCapsule_New(made, CAPSULE, free_capsule) : PyErr_NoMemory();
  if (made && capsule) {
    *made = (holder){trainer, Py_NewRef(source), fork_count};
    return capsule;
  }
  twite_trainer_free(trainer);
  PyMem_Free(made);
  return NULL;
}

static PyObject *open_trainer(PyObject *module, PyObject *arguments) {
  (void)module;
  twite_train_options o = {.size = sizeof o};
  PyObject *source, *names;
  int is_path, loss, optimizer;
  Py_ssize_t layers, classes, threads, feature_cache;
  unsigned long long seed;
  if (!PyArg_ParseTuple(arguments, "Sp(ii)(ddddddd)nO!nKznn", &source, &is_path, &loss, &optimizer,
                        &o.learning_rate, &o.momentum, &o.weight_decay, &o.beta1, &o.beta2,
                        &o.epsilon, &o.clip_norm, &layers, &PyTuple_Type, &names, &classes, &seed,
                        &o.output, &threads, &feature_cache))
    return NULL;
  o.loss = (twite_loss)loss;
  o.optimizer = (twite_optimizer)optimizer;
  o.last_layers = (size_t)layers;
  o.classes = (size_t)classes;
  o.seed = seed;
  o.threads = (size_t)threads;
  o.feature_cache = (size_t)feature_cache;
  o.trainable_count = (size_t)PyTuple_Size(names);
  const char **trainable = PyMem_Calloc(o.trainable_count + 1, sizeof *trainable);
  if (!trainable) return PyErr_NoMemory();
  bool is_read = true;
  for (size_t i = 0; i < o.trainable_count && is_read; i++)
    is_read = PyArg_Parse(PyTuple_GetItem(names, (Py_ssize_t)i), "s", &trainable[i]);
  o.trainable = trainable;
  const char *bytes = PyBytes_AsString(source);
  const size_t size = (size_t)PyBytes_Size(source);
  twite_trainer *trainer = NULL;
  twite_error error;
  PyThreadState *thread = PyEval_SaveThread();
  if (is_read && is_path) (void)twite_trainer_open(bytes, &o, &trainer, &error);
  if (is_read && !is_path) (void)twite_trainer_open_memory(bytes, size, &o, &trainer, &error);
  PyEval_RestoreThread(thread);
  PyMem_Free((void *)trainable);
  return trainer ? wrap(trainer, source) : is_read ? raise_error(&error) : NULL;
}

static PyObject *describe_trainer(PyObject *module, PyObject *capsule) {
  (void)module;
  const holder *it = holder_of(capsule);
  if (!it) return NULL;
  const twite_model *model = twite_trainer_model(it->trainer);
  PyObject *lists[] = {PyList_New(0), PyList_New(0), PyList_New(0)};
  const twite_tensor *tensor;
  for (size_t i = 0; lists[0] && (tensor = twite_model_input(model, 0, i)); i++)
    append(&lists[0], describe_tensor(tensor, twite_model_input_metadata(model, 0, i)));
  for (size_t i = 0; lists[1] && (tensor = twite_model_output(model, 0, i)); i++)
    append(&lists[1], describe_tensor(tensor, twite_model_output_metadata(model, 0, i)));
  for (size_t i = 0; lists[2] && (tensor = twite_trainer_tensor(it->trainer, i)); i++)
    append(&lists[2], describe_tensor(tensor, &(twite_tensor_metadata){0}));
  return Py_BuildValue("NNN", lists[0], lists[1], lists[2]);
}

static PyObject *trainer_state(PyObject *module, PyObject *capsule) {
  (void)module;
  const holder *it = holder_of(capsule);
  if (!it) return NULL;
  const twite_train_options *o = twite_trainer_options(it->trainer);
  return Py_BuildValue("iidK", (int)o->loss, (int)o->optimizer, o->learning_rate,
                       (unsigned long long)twite_trainer_steps(it->trainer));
}

static PyObject *set_learning_rate(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *capsule;
  double rate;
  const holder *it = PyArg_ParseTuple(arguments, "Od", &capsule, &rate) ? holder_of(capsule) : NULL;
  twite_error error;
  if (!it) return NULL;
  return twite_trainer_set_learning_rate(it->trainer, rate, &error) ? raise_error(&error)
                                                                    : Py_NewRef(Py_None);
}

typedef struct shaped {
  int64_t dims[TWITE_MAX_RANK];
} shaped;

// The arrays are dense, and each has the type of its input. The last holds the targets.
static bool read_arrays(const twite_model *model, PyObject *given, size_t count,
                        twite_array *arrays, shaped *shapes) {
  for (size_t i = 0; i < count; i++) {
    PyArrayObject *array = (PyArrayObject *)PyTuple_GetItem(given, (Py_ssize_t)i);
    const twite_tensor *input = i + 1 < count ? twite_model_input(model, 0, i) : NULL;
    const bool is_array = PyArray_Check((PyObject *)array);
    const twite_type type = input                                  ? twite_tensor_type(input)
                            : is_array && PyArray_ISINTEGER(array) ? TWITE_I64
                                                                   : TWITE_F32;
    if (!is_array || !PyArray_ISCARRAY_RO(array) || !array_has_type(array, type) ||
        PyArray_NDIM(array) > TWITE_MAX_RANK) {
      PyErr_SetString(PyExc_TypeError, "a batch is made of dense arrays of the model's types");
      return false;
    }
    array_dims(array, shapes[i].dims);
    arrays[i] =
        (twite_array){type, (size_t)PyArray_NDIM(array), shapes[i].dims, PyArray_DATA(array)};
  }
  return true;
}

static PyObject *take_batch(PyObject *module, PyObject *arguments) {
  (void)module;
  static twite_status (*const calls[])(twite_trainer *, const twite_batch *, twite_score *,
                                       twite_error *) = {
      twite_trainer_step, twite_trainer_accumulate, twite_trainer_evaluate};
  PyObject *capsule, *given;
  unsigned char which;
  if (!PyArg_ParseTuple(arguments, "ObO!", &capsule, &which, &PyTuple_Type, &given)) return NULL;
  holder *it = holder_of(capsule);
  if (!it) return NULL;
  const size_t count = (size_t)PyTuple_Size(given);
  if (count == 0 || which > 2) return PyErr_Format(PyExc_TypeError, "that is no call with a batch");
  twite_array *arrays = PyMem_Calloc(count, sizeof *arrays);
  shaped *shapes = PyMem_Calloc(count, sizeof *shapes);
  PyObject *result = NULL;
  if (!arrays || !shapes) {
    PyErr_NoMemory();
  } else if (read_arrays(twite_trainer_model(it->trainer), given, count, arrays, shapes)) {
    const twite_batch batch = {arrays, count - 1, arrays[count - 1]};
    twite_score score;
    twite_error error;
    PyThreadState *thread = let_go(it);
    const twite_status status = calls[which](it->trainer, &batch, &score, &error);
    if (come_back(it, thread, status, &error))
      result = Py_BuildValue("dd", score.loss, score.accuracy);
  }
  PyMem_Free(arrays);
  PyMem_Free(shapes);
  return result;
}

static PyObject *apply_gradients(PyObject *module, PyObject *capsule) {
  (void)module;
  holder *it = holder_of(capsule);
  if (!it) return NULL;
  twite_error error;
  PyThreadState *thread = let_go(it);
  return come_back(it, thread, twite_trainer_apply(it->trainer, &error), &error)
             ? Py_NewRef(Py_None)
             : NULL;
}

// Fills a dense float32 array, or sets the trainer's values from one.
static PyObject *move_values(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *capsule;
  PyArrayObject *array;
  Py_ssize_t index;
  int which, sets;
  if (!PyArg_ParseTuple(arguments, "OnipO!", &capsule, &index, &which, &sets, &PyArray_Type,
                        &array))
    return NULL;
  holder *it = holder_of(capsule);
  if (!it) return NULL;
  if (!PyArray_ISCARRAY(array) || !array_has_type(array, TWITE_F32))
    return PyErr_Format(PyExc_TypeError, "the values must be a dense float32 array");
  const size_t count = (size_t)PyArray_SIZE(array);
  float *values = PyArray_DATA(array);
  twite_error error;
  PyThreadState *thread = let_go(it);
  const twite_status status =
      sets ? twite_trainer_set(it->trainer, (size_t)index, (twite_train_values)which, values, count,
                               &error)
           : twite_trainer_get(it->trainer, (size_t)index, (twite_train_values)which, values, count,
                               &error);
  return come_back(it, thread, status, &error) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *use_file(PyObject *module, PyObject *arguments) {
  (void)module;
  enum { SAVE, SAVE_CHECKPOINT, LOAD_CHECKPOINT };
  PyObject *capsule;
  const char *path;
  int which;
  holder *it =
      PyArg_ParseTuple(arguments, "Oiy", &capsule, &which, &path) ? holder_of(capsule) : NULL;
  if (!it) return NULL;
  twite_error error;
  PyThreadState *thread = let_go(it);
  if (which != LOAD_CHECKPOINT) twite_make_folders(path);
  const twite_status status = which == SAVE ? twite_trainer_save(it->trainer, path, &error)
                              : which == SAVE_CHECKPOINT
                                  ? twite_trainer_save_checkpoint(it->trainer, path, &error)
                                  : twite_trainer_load_checkpoint(it->trainer, path, &error);
  return come_back(it, thread, status, &error) ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef training_functions[] = {
    {"open_trainer", open_trainer, METH_VARARGS},
    {"describe_trainer", describe_trainer, METH_O},
    {"trainer_state", trainer_state, METH_O},
    {"set_learning_rate", set_learning_rate, METH_VARARGS},
    {"take_batch", take_batch, METH_VARARGS},
    {"apply_gradients", apply_gradients, METH_O},
    {"move_values", move_values, METH_VARARGS},
    {"use_file", use_file, METH_VARARGS},
    {0},
};
