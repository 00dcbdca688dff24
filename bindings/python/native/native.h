// What the files of the extension share. Every function needs the GIL unless it says otherwise.
#pragma once

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#define NPY_TARGET_VERSION NPY_1_23_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL twite_numpy_api
#ifndef IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>
#include <twite/extend.h>
#include <twite/metadata.h>
#include <twite/package.h>

// ---- module.c

// Raises the exception for the status, and gives null.
PyObject *raise_error(const twite_error *error);
// For an object that one thread uses at a time, and whose workers a fork may have left behind.
// False, with an exception set, if it is out of reach.
bool may_use(const char *what, bool is_orphan, bool is_busy);
// Takes the item's reference. After any failure `*list` is null.
void append(PyObject **list, PyObject *item);
// Goes up in the child of each fork.
extern unsigned fork_count;

// ---- weights.c: an open model or package, in a capsule

typedef struct weights {
  twite_model *model; // One of these two.
  twite_package *package;
  PyObject *borrowed;            // The arguments that it points into.
  bool is_delegated, is_limited; // The second: it has a memory limit.
  unsigned fork_count;
  const char *kept[]; // The inner tensors that were asked for, then the overridden initialisers.
} weights;

PyObject *open_weights(PyObject *module, PyObject *arguments);
PyObject *describe_weights(PyObject *module, PyObject *capsule);
PyObject *describe_overridable(PyObject *module, PyObject *capsule);
PyObject *list_files(PyObject *module, PyObject *capsule);
PyObject *find_input(PyObject *module, PyObject *arguments);
PyObject *describe_tensor(const twite_tensor *tensor, const twite_tensor_metadata *metadata);
weights *weights_of(PyObject *capsule);
// These give null past the last.
const twite_model *weights_model(const weights *from, size_t index);
const twite_tensor *weights_port(const weights *from, size_t signature, bool output, size_t index,
                                 twite_port *port);

// ---- pool.c: the sessions of a model, in a capsule

// What one call runs on. The pool owns it.
typedef struct runner {
  struct runner *next;    // While it is idle.
  twite_session *session; // One of these two.
  twite_pipeline *pipeline;
  size_t signature;
  unsigned fork_count;
} runner;

typedef struct pool {
  PyObject *capsule; // Of the weights.
  weights *weights;
  size_t threads;
  twite_pool *workers; // Which all its runners share.
  unsigned workers_fork_count;
  bool profiles;
  bool has_seed; // The caller has fixed `seed`.
  uint64_t seed;
  bool lost_state; // In a fork, with the thread that was using it.
  runner *idle;
  PyObject *acquire, *release; // A lock's methods, if there is state.
  unsigned long holder;        // The thread that has the lock, or 0.
  unsigned fork_count;
} pool;

PyObject *create_pool(PyObject *module, PyObject *arguments);
pool *pool_of(PyObject *capsule);
// Null, with an exception set, on failure. `sets_state` is for a caller that will replace the
// state.
runner *pool_take(pool *from, bool sets_state);
void pool_return(pool *to, runner *taken);
// Reads None or an int into the pool. False, with an exception set, on failure.
bool pool_read_seed(pool *into, PyObject *seed);
// Restarts the runner's random operators from the pool's seed, or from a fresh one.
void runner_reseed(const pool *owner, const runner *it);
// Null past the last. Safe without the GIL, and in a signal handler.
twite_session *runner_session(const runner *from, size_t model);
void runner_cancel(const runner *it); // Likewise safe.

// ---- delegates.c

typedef struct delegation {
  twite_delegation request;
  const char *options[64];
} delegation;

// Loads the plug-in. The result points into `given`.
bool read_delegation(PyObject *given, delegation *into);
// Passes on what delegates have logged, then gives `result` back, or null if that raised.
PyObject *after_messages(PyObject *result);
PyObject *find_delegate(PyObject *module, PyObject *given);
PyObject *list_devices(PyObject *module, PyObject *given);
PyObject *get_device(PyObject *module, PyObject *capsule);
PyObject *get_placement(PyObject *module, PyObject *capsule);

// ---- state.c

PyObject *reset_state(PyObject *module, PyObject *capsule);
PyObject *set_seed(PyObject *module, PyObject *arguments);
PyObject *get_state(PyObject *module, PyObject *capsule);
PyObject *set_state(PyObject *module, PyObject *arguments);

// ---- arrays.c

// An array of this size is read or written in place. For a smaller one a copy costs less.
enum { LARGE_BYTES = 1 << 16 };

// A new reference to the type of the arrays that stand for such tensors.
PyArray_Descr *dtype_of(twite_type type);
bool array_has_type(PyArrayObject *array, twite_type type);
// Whether its bytes are already the tensor's.
bool array_is_plain(PyArrayObject *array, twite_type type);
void array_dims(PyArrayObject *array, int64_t dims[TWITE_MAX_RANK]);
// Writes an array that has the tensor's type and shape, in any layout, to the tensor's `data`.
bool array_store(PyArrayObject *array, const twite_tensor *tensor, void *data);
// Whether a run can write the tensor straight into an array.
bool tensor_is_plain(const twite_tensor *tensor);
PyArrayObject *array_for(const twite_tensor *tensor); // Its values are left as they come.
bool array_has_shape(PyArrayObject *array, const twite_tensor *tensor);
PyObject *array_copy_of(const twite_tensor *tensor);
PyObject *shape_of(const twite_tensor *tensor);

// ---- objects.c

// The input has the array's shape.
bool give_strings(twite_session *session, size_t index, PyArrayObject *array);
// Fills a new array of the tensor's shape, and takes its reference.
PyObject *read_strings(PyArrayObject *array, const twite_tensor *tensor);
PyObject *rows_as_maps(PyObject *module, PyObject *const *arguments, Py_ssize_t count);

// ---- items.c

bool items_fit(PyObject *arrays, twite_type type);
bool give_items(twite_session *session, size_t index, PyObject *arrays); // They must fit.
PyObject *read_items(const twite_tensor *container); // An optional tensor is an array, or None.

// ---- results.c

PyObject *result_allocator(void); // Borrowed; for PyDataMem_SetHandler.
void results_end_call(void);
void results_release_idle(void);

// ---- call.c

typedef struct callee_port {
  twite_port place;
  const twite_tensor *declared;
} callee_port;

// One signature of a model.
typedef struct callee {
  pool *pool;
  size_t signature;
  Py_ssize_t input_count, output_count;
  callee_port *ports; // The inputs, then the outputs.
} callee;

// What ONNX Runtime's interface adds to a call. Each may be null.
typedef struct extras {
  // A tuple with None or an array for each output. One that suits is written, and is the result.
  PyObject *targets;
  PyObject *options; // The run fails if their `terminate` is set; see cancel_runs.
  PyObject *steps;   // A list, which gains the steps' times.
} extras;

// Each takes a tuple of arrays that suit the inputs, and gives a tuple with an item for each
// output.
typedef PyObject *call_fn(const callee *self, runner *on, PyObject *arrays, const extras *with);
call_fn call_for_results, call_for_shapes;

// ---- interrupt.c

PyObject *set_main_thread(PyObject *module, PyObject *identity);
// Between these two, Ctrl-C cancels the runner, if this is the main thread. The first says
// whether the second is to be called.
bool interrupt_watch(runner *running, bool has_state);
void interrupt_unwatch(void);

// ---- terminate.c

// A run in progress that has options. It lies on the stack of the call.
typedef struct listed_run {
  struct listed_run *next;
  PyObject *options;
  const runner *on;
  bool is_cancelled;
} listed_run;

PyObject *raise_terminated(void);
// False, with an exception set, if the options' `terminate` is set. They may be null.
bool may_go_on(PyObject *options);
void list_run(listed_run *run);
void unlist_run(const listed_run *run);
PyObject *cancel_runs(PyObject *module, PyObject *options);

// ---- metadata.c

PyObject *describe_tensor_metadata(const twite_tensor_metadata *from);
PyObject *get_metadata(PyObject *module, PyObject *capsule);
PyObject *read_packed_file(PyObject *module, PyObject *arguments);
PyObject *get_tflite_outline(PyObject *module, PyObject *capsule);
PyObject *get_tflite_subgraph(PyObject *module, PyObject *arguments);

// ---- pictures.c

PyObject *prepare_picture(PyObject *module, PyObject *arguments);
PyObject *map_back(PyObject *module, PyObject *arguments);

// ---- generate.c

PyObject *open_generator(PyObject *module, PyObject *arguments);
PyObject *describe_generator(PyObject *module, PyObject *capsule);
PyObject *reset_generator(PyObject *module, PyObject *capsule);
PyObject *encode_features(PyObject *module, PyObject *arguments);
PyObject *feed_tokens(PyObject *module, PyObject *arguments);
PyObject *get_logits(PyObject *module, PyObject *capsule);
PyObject *set_sampling(PyObject *module, PyObject *arguments);
PyObject *next_token(PyObject *module, PyObject *capsule);

// ---- train.c

extern PyMethodDef training_functions[];

// ---- entry.c

extern PyType_Spec entry_spec;
