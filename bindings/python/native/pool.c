// A model without state lends each call an idle runner, and makes another when all are busy. One
// with state has a single runner, for which calls take turns. The GIL guards the lists.
#include "native.h"

static const char CAPSULE[] = "twite.pool";

pool *pool_of(PyObject *capsule) { return PyCapsule_GetPointer(capsule, CAPSULE); }

twite_session *runner_session(const runner *from, size_t model) {
  if (from->pipeline) return twite_pipeline_session(from->pipeline, model);
  return model ? NULL : from->session;
}

void runner_cancel(const runner *it) {
  for (size_t m = 0; runner_session(it, m); m++) twite_session_cancel(runner_session(it, m));
}

// The child of a fork has none of its parent's worker threads, nor its devices.
static bool is_orphan(const pool *owner, const runner *it) {
  return it->fork_count != fork_count &&
         (owner->weights->is_delegated || twite_session_threads(runner_session(it, 0)) > 1);
}

// Freeing an orphan's sessions could call a device that does not exist, so those are left.
static void free_runner(const pool *owner, runner *it) {
  if (!is_orphan(owner, it) || !owner->weights->is_delegated) {
    twite_pipeline_free(it->pipeline);
    twite_session_free(it->session);
  }
  PyMem_Free(it);
}

// The child of a fork starts its own.
static bool start_workers(pool *owner) {
  if (owner->workers && owner->workers_fork_count == fork_count) return true;
  const twite_pool_options options = {.size = sizeof options, .threads = owner->threads};
  twite_error error;
  owner->workers_fork_count = fork_count;
  return !twite_pool_create(&options, &owner->workers, &error) || raise_error(&error);
}

static runner *create_runner(pool *owner) {
  if (!start_workers(owner)) return NULL;
  const weights *from = owner->weights;
  const twite_session_options options = {.size = sizeof options,
                                         .pool = owner->workers,
                                         .profile = owner->profiles,
                                         .trims_itself = true,
                                         .seed = owner->has_seed ? &owner->seed : NULL};
  runner *made = PyMem_Malloc(sizeof *made);
  if (!made) return (runner *)PyErr_NoMemory();
  *made = (runner){.fork_count = fork_count};
  twite_error error;
  PyThreadState *thread = PyEval_SaveThread();
  const twite_status status =
      from->package ? twite_pipeline_create(from->package, &options, &made->pipeline, &error)
                    : twite_session_create(from->model, &options, &made->session, &error);
  PyEval_RestoreThread(thread);
  if (!status) return made;
  PyMem_Free(made);
  raise_error(&error);
  return NULL;
}

static twite_status copy_state(const runner *from, const runner *to, twite_error *error) {
  twite_status status = TWITE_OK;
  const twite_tensor *value;
  for (size_t m = 0; runner_session(from, m); m++)
    for (size_t i = 0; !status && (value = twite_session_variable(runner_session(from, m), i)); i++)
      if (twite_tensor_data(value))
        status = twite_session_set_variable(runner_session(to, m), i, twite_tensor_dims(value),
                                            twite_tensor_rank(value), twite_tensor_data(value),
                                            twite_tensor_bytes(value), error);
  return status;
}

bool pool_read_seed(pool *into, PyObject *seed) {
  into->has_seed = seed != Py_None;
  into->seed = into->has_seed ? PyLong_AsUnsignedLongLong(seed) : 0;
  return !PyErr_Occurred();
}

void runner_reseed(const pool *owner, const runner *it) {
  const uint64_t *seed = owner->has_seed ? &owner->seed : NULL;
  if (it->pipeline)
    twite_pipeline_set_seed(it->pipeline, seed);
  else
    twite_session_set_seed(it->session, seed);
}

static runner *replace_orphan(pool *owner, runner *orphan) {
  runner *heir = create_runner(owner);
  twite_error error;
  if (heir && copy_state(orphan, heir, &error)) {
    free_runner(owner, heir);
    raise_error(&error);
    heir = NULL;
  }
  if (heir && !owner->has_seed) runner_reseed(owner, heir); // It must not repeat its parent.
  free_runner(owner, orphan);
  return heir;
}

static bool create_lock(pool *it) {
  PyObject *threads = PyImport_ImportModule("_thread");
  PyObject *lock = threads ? PyObject_CallMethod(threads, "allocate_lock", NULL) : NULL;
  PyObject *acquire = lock ? PyObject_GetAttrString(lock, "acquire") : NULL;
  PyObject *release = acquire ? PyObject_GetAttrString(lock, "release") : NULL;
  Py_XDECREF(threads);
  Py_XDECREF(lock);
  Py_XDECREF(release ? it->acquire : acquire);
  if (!release) return false;
  Py_XDECREF(it->release);
  it->acquire = acquire;
  it->release = release;
  it->holder = 0;
  return true;
}

static bool recover_from_fork(pool *it) {
  if (it->weights->is_delegated && it->weights->fork_count != fork_count) {
    raise_error(&(twite_error){TWITE_UNSUPPORTED,
                               "a delegate's device does not survive a fork: start the process "
                               "with \"spawn\", or open no delegate before the fork"});
    return false;
  }
  it->lost_state |= it->acquire && it->holder && !it->idle;
  if (it->acquire && !create_lock(it)) return false; // A thread that is gone may hold the old one.
  it->fork_count = fork_count;
  return true;
}

static bool await_turn(pool *it) {
  const unsigned long self = PyThread_get_thread_ident();
  if (it->holder == self) {
    PyErr_SetString(PyExc_RuntimeError, "a model with state was called from within its own call");
    return false;
  }
  // Python's own lock releases the GIL while it waits, and answers Ctrl-C.
  PyObject *answer = PyObject_CallNoArgs(it->acquire);
  if (!answer) return false;
  Py_DECREF(answer);
  it->holder = self;
  return true;
}

static void end_turn(pool *it) {
  if (!it->release) return;
  it->holder = 0;
  PyObject *type, *value, *trace;
  PyErr_Fetch(&type, &value, &trace);
  Py_XDECREF(PyObject_CallNoArgs(it->release));
  PyErr_Restore(type, value, trace);
}

runner *pool_take(pool *from, bool sets_state) {
  if (from->fork_count != fork_count && !recover_from_fork(from)) return NULL;
  if (from->lost_state && !sets_state)
    return (runner *)raise_error(&(twite_error){
        TWITE_SYSTEM, "another thread was calling the model when the process forked, so its state "
                      "is lost: call reset(), or assign `state`"});
  from->lost_state = false;
  if (from->acquire && !await_turn(from)) return NULL;
  runner *taken = from->idle;
  if (taken) from->idle = taken->next;
  if (!taken)
    taken = create_runner(from);
  else if (is_orphan(from, taken))
    taken = replace_orphan(from, taken);
  if (!taken) end_turn(from);
  return taken;
}

void pool_return(pool *to, runner *taken) {
  taken->next = to->idle;
  to->idle = taken;
  end_turn(to);
}

static void free_pool(pool *it) {
  for (runner *next; it->idle; it->idle = next) {
    next = it->idle->next;
    free_runner(it, it->idle);
  }
  if (it->workers_fork_count == fork_count) twite_pool_free(it->workers);
  results_release_idle();
  Py_XDECREF(it->acquire);
  Py_XDECREF(it->release);
  Py_DECREF(it->capsule);
  PyMem_Free(it);
}

static void free_capsule(PyObject *capsule) { free_pool(pool_of(capsule)); }

// The first runner is made now, so that the first call need not, and its faults show at once.
static bool start(pool *it, bool has_state) {
  if (has_state && !create_lock(it)) return false;
  runner *first = pool_take(it, false);
  if (first) pool_return(it, first);
  return first;
}

PyObject *create_pool(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *source, *seed;
  Py_ssize_t threads;
  int has_state, profiles;
  if (!PyArg_ParseTuple(arguments, "OnpOp", &source, &threads, &has_state, &seed, &profiles))
    return NULL;
  weights *from = weights_of(source);
  if (!from) return NULL;
  pool *made = PyMem_Malloc(sizeof *made);
  if (!made) return PyErr_NoMemory();
  *made = (pool){Py_NewRef(source), from, (size_t)threads, .profiles = profiles,
                 .fork_count = from->fork_count};
  PyObject *capsule = pool_read_seed(made, seed) && start(made, has_state)
                          ? PyCapsule_New(made, CAPSULE, free_capsule)
                          : NULL;
  if (!capsule) free_pool(made);
  return after_messages(capsule);
}
