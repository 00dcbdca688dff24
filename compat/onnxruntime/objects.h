// What stands behind the API's handles, and what its files share.
//
// Entry NAME of the table is the function ort_NAME. One that can fail returns null for success, and
// otherwise a status that its caller releases.
#pragma once

#include "types.h"

#include "../os/os.h"

#include <stdatomic.h>
#include <twite/metadata.h>

typedef os_letter ORTCHAR_T;

#define HAS(name, ...) OrtStatus *ort_##name(__VA_ARGS__);
#define GIVES(result, name, ...) result ort_##name(__VA_ARGS__);
#define TAKES(name)
#define LACKS(name)
#define EMPTY(name)
#define TABLE(name)
#include "entries.h"

// ---- status.c

#define ORT_TRY(call)                                                                              \
  do {                                                                                             \
    OrtStatus *const failure_ = (call);                                                            \
    if (failure_) return failure_;                                                                 \
  } while (0)

__attribute__((format(printf, 2, 3))) OrtStatus *ort_format_status(OrtErrorCode code,
                                                                   const char *format, ...);
OrtStatus *ort_memory_status(void);
// Tells static analysis that those two never give null.
static inline OrtStatus *ort_failure(OrtStatus *status) {
  if (!status) __builtin_unreachable();
  return status;
}
#define ort_fail(...) ort_failure(ort_format_status(__VA_ARGS__))
#define ort_no_memory() ort_failure(ort_memory_status())
#define REFUSE(...) ort_fail(ORT_INVALID_ARGUMENT, __VA_ARGS__)
// The API's form of a status of the core's.
OrtStatus *ort_status(twite_status status, const twite_error *error);

// ---- memory.c

struct OrtMemoryInfo {
  OrtAllocatorType allocator_type;
  OrtMemType memory_type;
  int device;
};

extern OrtAllocator ort_default_allocator;
// Null for a size of 0.
OrtStatus *ort_allocate(OrtAllocator *allocator, size_t size, void **memory);
// A copy with a zero byte after it, for the caller to free.
OrtStatus *ort_give_text(OrtAllocator *allocator, const char *bytes, size_t size, char **copy);

// ---- options.c

typedef struct setting {
  struct setting *next;
  const char *value; // It follows the key.
  char key[];
} setting;

// Null if the list has no such key.
const char *ort_setting(const setting *list, const char *key);
OrtStatus *ort_set(setting **list, const char *key, const char *value);
void ort_free_settings(setting *list);

struct OrtThreadingOptions {
  size_t threads; // 0 for the default.
  bool never_spins;
};

struct OrtEnv {
  OrtThreadingOptions threading;
};

struct OrtSessionOptions {
  size_t threads;
  bool has_global_threads;
  setting *entries;
  setting *named, *denoted; // The extents of free dimensions, by their names and denotations.
};

// ---- run_options.c

// Runs the session, unless or until the options, which may be null, are set to terminate. If they
// have been, the result is TWITE_CANCELLED.
twite_status ort_run_unless_terminated(const OrtRunOptions *given, twite_session *session,
                                       twite_error *error);

// ---- type_info.c

typedef struct shape {
  size_t rank;
  int64_t dims[TWITE_MAX_RANK]; // -1 for a free one.
} shape;

// An input or output of a session, as the API shows it.
typedef struct port {
  const char *name;
  size_t index;
  twite_type type;          // Of its elements, or of its items' elements.
  unsigned container;       // As twite_tensor_container gives it.
  const twite_tensor *keys; // If it is a map, or an output that is a sequence of maps.
  bool is_output;
  shape shape;
  const char *dim_names[TWITE_MAX_RANK];
} port;

ONNXTensorElementDataType ort_element_type(twite_type type);
OrtStatus *ort_read_type(ONNXTensorElementDataType given, twite_type *type);
OrtStatus *ort_read_shape(const int64_t *dims, size_t rank, shape *result);
OrtStatus *ort_describe_port(const port *described, OrtTypeInfo **info);

// ---- value.c

typedef struct ort_text {
  char *bytes; // Null for the empty one.
  size_t size;
} ort_text;

struct OrtValue {
  atomic_size_t owners; // Bindings and sequences share a value with the program.
  ONNXType kind;        // ONNX_TYPE_UNKNOWN for an optional value that is absent.
  twite_type type;      // Of a tensor's elements, or of those of a sequence's tensors.
  shape shape;
  size_t count; // Of a tensor's elements, or of the items.
  size_t bytes;
  void *data;              // For strings, a `ort_text` each.
  OrtAllocator *allocator; // That frees `data`; null if it is the program's.
  OrtMemoryInfo memory;
  OrtValue **items; // A sequence's, or a map's keys and values.
};

// With one owner, and nothing in it.
OrtStatus *ort_new_value(ONNXType kind, twite_type type, OrtValue **value);
OrtStatus *ort_new_tensor(OrtAllocator *allocator, twite_type type, const int64_t *dims,
                          size_t rank, OrtValue **value);
// Gives a tensor, whose memory must suffice, another shape.
OrtStatus *ort_reshape(OrtValue *tensor, const int64_t *dims, size_t rank);
// Between tensors of one type and size.
OrtStatus *ort_copy_elements(OrtValue *to, const OrtValue *from);
OrtValue *ort_share(const OrtValue *value);
OrtStatus *ort_need_tensor(const OrtValue *value);
OrtStatus *ort_set_text(ort_text *element, const char *bytes, size_t size);

// ---- containers.c

// Its items start as null.
OrtStatus *ort_new_container(ONNXType kind, twite_type type, size_t count, OrtValue **value);
// A map of copies of these, with its keys in order.
OrtStatus *ort_new_map(const OrtValue *keys, const OrtValue *values, OrtValue **map);

// ---- transfer.c

// Gives the session its input `index`, with no copy if it can. A null value is an absent one.
OrtStatus *ort_give_input(twite_session *session, size_t index, const port *input,
                          const OrtValue *value);
// Whether the core can read or write the tensor where it lies.
bool ort_can_bind(const OrtValue *value);
// Copies a result into a tensor of its type and size, unless it is there.
OrtStatus *ort_fill_tensor(OrtValue *tensor, const twite_tensor *result);
// A copy of a result of any kind. It must be released even after a failure.
OrtStatus *ort_take_output(const port *output, const twite_tensor *result, OrtValue **value);

// ---- source.c

// Where a model came from, so that it can be opened again.
typedef struct source source;

OrtStatus *ort_source_of_path(const ORTCHAR_T *given, source **made);
// The bytes are copied. External data is read from `folder`, if that is not null.
OrtStatus *ort_source_of_bytes(const void *bytes, size_t size, const char *folder, source **made);
OrtStatus *ort_open_source(source *from, twite_model_options options, twite_model **model);
// Gives back what only another opening would need.
void ort_finish_source(source *from);
// After its models.
void ort_free_source(source *from);

// ---- session.c

typedef struct ports {
  size_t count;
  port *all;
  const port **by_name;
} ports;

// One run's use of a model.
typedef struct worker {
  struct worker *next;
  twite_session *session;
  bool cannot_foresee; // The shapes of results have turned out to depend on the data.
  bool is_bound[];     // For each output, in its last run.
} worker;

// The model, as opened for runs that override a certain set of initialisers.
typedef struct variant {
  struct variant *next;
  twite_model *model;
  worker *idle;
  bool overrides[]; // For each initialiser that can be.
} variant;

struct OrtSession {
  atomic_size_t owners; // The program, its bindings, and its views of the metadata.
  source *source;
  size_t threads;
  twite_pool *pool;
  ports inputs;       // The initialisers that can be overridden come last.
  size_t input_count; // Without those.
  ports outputs;
  os_lock lock;   // Of the variants, and their idle workers.
  variant *plain; // It overrides nothing. The others follow it.
};

OrtStatus *ort_find_port(const ports *list, const char *what, const char *name, size_t *index);
// For a run with these inputs, where null is one that is not given.
OrtStatus *ort_borrow_worker(OrtSession *session, const OrtValue *const *inputs, variant **home,
                             worker **borrowed);
void ort_return_worker(OrtSession *session, variant *home, worker *borrowed);
void ort_free_worker(worker *unwanted);
