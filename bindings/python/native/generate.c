// A twite_generator, in a capsule. twite/generate has the rest.
#include "native.h"

#include <twite/generate.h>

static const char CAPSULE[] = "twite.generator";

typedef struct holder {
  twite_generator *generator;
  const twite_generator_info *info;
  unsigned fork_count;
  bool is_busy; // A call has let go of the GIL.
} holder;

// The child of a fork has none of its parent's worker threads.
static bool is_orphan(const holder *it) {
  return it->fork_count != fork_count &&
         (it->is_busy || twite_session_threads(it->info->decoder) > 1);
}

static void free_capsule(PyObject *capsule) {
  holder *it = PyCapsule_GetPointer(capsule, CAPSULE);
  if (!is_orphan(it)) twite_generator_free(it->generator);
  PyMem_Free(it);
}

static holder *holder_of(PyObject *capsule) {
  holder *it = PyCapsule_GetPointer(capsule, CAPSULE);
  return it && may_use("generator", is_orphan(it), it->is_busy) ? it : NULL;
}

PyObject *open_generator(PyObject *module, PyObject *arguments) {
  (void)module;
  const char *path;
  Py_ssize_t threads, context, piece;
  int quantizes;
  PyObject *cache;
  if (!PyArg_ParseTuple(arguments, "ynnnpO", &path, &threads, &context, &piece, &quantizes, &cache))
    return NULL;
  twite_model_options model = {.size = sizeof model, .quantize_activations = quantizes};
  if (cache != Py_None && !PyArg_Parse(cache, "y", &model.cache_folder)) return NULL;
  const twite_session_options session = {.size = sizeof session, .threads = (size_t)threads};
  const twite_generator_options options = {.size = sizeof options,
                                           .context = (size_t)context,
                                           .piece = (size_t)piece,
                                           .model = &model,
                                           .session = &session};
  twite_generator *generator;
  twite_error error;
  PyThreadState *thread = PyEval_SaveThread();
  const twite_status status = twite_generator_open(path, &options, &generator, &error);
  PyEval_RestoreThread(thread);
  if (status) return raise_error(&error);
  holder *made = PyMem_Malloc(sizeof *made);
  if (made) *made = (holder){generator, twite_generator_describe(generator), fork_count};
  PyObject *capsule = made ? PyCapsule_New(made, CAPSULE, free_capsule) : PyErr_NoMemory();
  if (capsule) return capsule;
  twite_generator_free(generator);
  PyMem_Free(made);
  return NULL;
}

PyObject *describe_generator(PyObject *module, PyObject *capsule) {
  (void)module;
  const holder *it = holder_of(capsule);
  if (!it) return NULL;
  const twite_generator_info *info = it->info;
  return Py_BuildValue("ynnnnn", info->folder, (Py_ssize_t)info->vocabulary,
                       (Py_ssize_t)info->context, (Py_ssize_t)info->length, (Py_ssize_t)info->bins,
                       (Py_ssize_t)info->frames);
}

// A call that runs a session: without the GIL, and cancelled by Ctrl-C.
typedef struct call {
  holder *on;
  runner running;
  bool is_watched;
  PyThreadState *thread;
  twite_error error;
} call;

static bool begin(call *c, PyObject *capsule, bool is_encoder) {
  c->on = holder_of(capsule);
  if (!c->on) return false;
  c->on->is_busy = true;
  c->running = (runner){.session = is_encoder ? c->on->info->encoder : c->on->info->decoder};
  c->is_watched = interrupt_watch(&c->running, true);
  c->thread = PyEval_SaveThread();
  return true;
}

static bool end(call *c, twite_status status) {
  PyEval_RestoreThread(c->thread);
  if (c->is_watched) interrupt_unwatch();
  c->on->is_busy = false;
  if (status && !PyErr_CheckSignals()) raise_error(&c->error);
  return !status;
}

PyObject *reset_generator(PyObject *module, PyObject *capsule) {
  (void)module;
  call c;
  if (!begin(&c, capsule, false)) return NULL;
  return end(&c, twite_generator_reset(c.on->generator, &c.error)) ? Py_NewRef(Py_None) : NULL;
}

// Features as float32, for the encoder, or else tokens as int32.
static PyObject *give(PyObject *arguments, bool is_encoder) {
  PyObject *capsule, *given;
  if (!PyArg_ParseTuple(arguments, "OO", &capsule, &given)) return NULL;
  PyObject *array = PyArray_FROM_OTF(given, is_encoder ? NPY_FLOAT32 : NPY_INT32,
                                     NPY_ARRAY_IN_ARRAY | NPY_ARRAY_ENSURECOPY);
  if (!array) return NULL;
  const void *data = PyArray_DATA((PyArrayObject *)array);
  const size_t count = (size_t)PyArray_Size(array);
  call c;
  const bool is_done =
      begin(&c, capsule, is_encoder) &&
      end(&c, is_encoder ? twite_generator_encode(c.on->generator, data, count, &c.error)
                         : twite_generator_feed(c.on->generator, data, count, &c.error));
  Py_DECREF(array);
  return is_done ? Py_NewRef(Py_None) : NULL;
}

PyObject *encode_features(PyObject *module, PyObject *arguments) {
  (void)module;
  return give(arguments, true);
}

PyObject *feed_tokens(PyObject *module, PyObject *arguments) {
  (void)module;
  return give(arguments, false);
}

PyObject *get_logits(PyObject *module, PyObject *capsule) {
  (void)module;
  call c;
  const float *logits;
  if (!begin(&c, capsule, false) ||
      !end(&c, twite_generator_logits(c.on->generator, &logits, &c.error)))
    return NULL;
  const size_t count = c.on->info->vocabulary;
  PyObject *array = PyArray_SimpleNew(1, (npy_intp[]){(npy_intp)count}, NPY_FLOAT32);
  if (array) memcpy(PyArray_DATA((PyArrayObject *)array), logits, count * sizeof *logits);
  return array;
}

PyObject *set_sampling(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *capsule;
  twite_sampling sampling = {.size = sizeof sampling};
  Py_ssize_t top_k;
  unsigned long long seed;
  if (!PyArg_ParseTuple(arguments, "OfnfK", &capsule, &sampling.temperature, &top_k,
                        &sampling.top_p, &seed))
    return NULL;
  const holder *it = holder_of(capsule);
  if (!it) return NULL;
  sampling.top_k = (size_t)top_k;
  sampling.seed = seed;
  twite_error error;
  return twite_generator_set_sampling(it->generator, &sampling, &error) ? raise_error(&error)
                                                                        : Py_NewRef(Py_None);
}

PyObject *next_token(PyObject *module, PyObject *capsule) {
  (void)module;
  call c;
  int32_t token;
  twite_stop stop;
  if (!begin(&c, capsule, false) ||
      !end(&c, twite_generator_next(c.on->generator, &token, &stop, &c.error)))
    return NULL;
  return Py_BuildValue("ii", (int)token, (int)stop);
}
