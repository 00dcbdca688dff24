// Twite: opens a trained model and runs it.
//
// A call that can fail returns a status, zero for success, and on failure fills the caller's
// `error`, which may be null. Null options mean the defaults. Freeing null does nothing.
#ifndef TWITE_TWITE_H
#define TWITE_TWITE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef _WIN32
#define TWITE_API // The DLL has a list of its exports.
#else
#define TWITE_API __attribute__((visibility("default")))
#endif
#define TWITE_VERSION "0.1.0"
#define TWITE_MAX_RANK 8
#define TWITE_DEFAULT_THREADS 4 // The most that a session takes unless it is told.

// The version of the library that is linked, which may be newer than TWITE_VERSION.
TWITE_API const char *twite_version(void);

// ---- Errors

typedef enum twite_status {
  TWITE_OK = 0,
  TWITE_INVALID = 1,     // A damaged model, or an argument or input that does not fit.
  TWITE_UNSUPPORTED = 2, // A sound model that needs something Twite lacks.
  TWITE_LIMIT = 3,       // Over a limit of docs/limits.md.
  TWITE_NO_MEMORY = 4,   // The allocator failed, or the memory limit or the machine's was reached.
  TWITE_SYSTEM = 5,      // A file could not be read, or a thread not started.
  TWITE_CANCELLED = 6,
} twite_status;

typedef struct twite_error {
  twite_status status;
  char message[2044]; // May quote names from the model, which can hold any bytes.
} twite_error;

// Linux grants memory that it does not have, and kills the process that then uses it. Twite checks
// its own large allocations against what the machine or container has. This checks one that the
// program is about to make, such as a copy of an output.
TWITE_API twite_status twite_check_memory(size_t bytes, twite_error *error);

// ---- Tensors

typedef enum twite_type {
  TWITE_F32 = 1,
  TWITE_F16 = 2,
  TWITE_BF16 = 3,
  TWITE_F64 = 4,
  TWITE_C64 = 5, // Two f32: real, then imaginary.
  TWITE_I4 = 6,  // Two to a byte, the low half first.
  TWITE_U4 = 7,
  TWITE_I8 = 8,
  TWITE_U8 = 9,
  TWITE_I16 = 10,
  TWITE_U16 = 11,
  TWITE_I32 = 12,
  TWITE_U32 = 13,
  TWITE_I64 = 14,
  TWITE_U64 = 15,
  TWITE_BOOL = 16, // One byte each.
  // Four bytes that stand for a text; see twite_tensor_string. Zero bytes are the empty one.
  TWITE_STRING = 17,
  // Small floats, by their bits of exponent and mantissa, as ONNX defines them.
  TWITE_F8_E4M3FN = 18,
  TWITE_F8_E4M3FNUZ = 19,
  TWITE_F8_E5M2 = 20,
  TWITE_F8_E5M2FNUZ = 21,
  TWITE_F8_E8M0 = 22,
  TWITE_F4_E2M1 = 23, // Two to a byte, the low half first.
  TWITE_I2 = 24,      // Four to a byte, the lowest bits first.
  TWITE_U2 = 25,
} twite_type;

// "float32", "int8" and so on, as NumPy names them.
TWITE_API const char *twite_type_name(twite_type type);
TWITE_API size_t twite_type_bits(twite_type type); // Of one element.

// A dense, row-major array. It belongs to the model or session that gave it.
typedef struct twite_tensor twite_tensor;

TWITE_API const char *twite_tensor_name(const twite_tensor *tensor);
TWITE_API twite_type twite_tensor_type(const twite_tensor *tensor);
TWITE_API size_t twite_tensor_rank(const twite_tensor *tensor);
TWITE_API const int64_t *twite_tensor_dims(const twite_tensor *tensor);
// Whether the file leaves this dimension open, to be set by twite_session_resize_input.
TWITE_API bool twite_tensor_dim_is_free(const twite_tensor *tensor, size_t axis);
TWITE_API size_t twite_tensor_bytes(const twite_tensor *tensor);
// Null for a model's tensors, which only describe, and for an output that no run has filled.
TWITE_API const void *twite_tensor_data(const twite_tensor *tensor);

// real = scale × (stored − zero point). Returns how many scales there are: 0 without quantisation,
// 1 for the whole tensor, or one for each index along `axis`. Any of the results may be null.
TWITE_API size_t twite_tensor_quantization(const twite_tensor *tensor, const float **scales,
                                           const int32_t **zero_points, size_t *axis);
// Copies out the real values of a tensor of any type but complex and string, dequantised if it has
// scales. `count` must be its number of elements.
TWITE_API twite_status twite_tensor_get_floats(const twite_tensor *tensor, float *values,
                                               size_t count, twite_error *error);
// An element of a tensor of strings, with a zero byte after its last; null if there is no such
// element. `size` may be null. It holds as the tensor's data does, and until strings are next set.
TWITE_API const char *twite_tensor_string(const twite_tensor *tensor, size_t index, size_t *size);

// An ONNX input or output may be a container: a sequence of tensors, a tensor that may be absent,
// or a sequence that may be absent. It shows as a list of int64 in a layout of Twite's own, which
// can be copied and fed back like any tensor. An input starts empty, or absent.
enum { TWITE_IS_SEQUENCE = 1, TWITE_IS_OPTIONAL = 2 };
// Those flags, and 0 for a plain tensor. A container sets `*item_type`, which may be null.
TWITE_API unsigned twite_tensor_container(const twite_tensor *tensor, twite_type *item_type);

// One tensor of a container.
typedef struct twite_item {
  const int64_t *dims;
  size_t rank;
  const void *data;
  size_t bytes;
} twite_item;
// Returns how many items a container has, or -1 if it is absent or has no data, and describes the
// first `capacity`. They point into its data.
TWITE_API int64_t twite_tensor_items(const twite_tensor *tensor, twite_item *items,
                                     size_t capacity);

// ---- Models

// Immutable once open, so threads may share it. It must outlive its sessions.
typedef struct twite_model twite_model;

// Called from whichever thread opens, resizes or frees. `allocate` returns null on failure.
typedef struct twite_allocator {
  void *(*allocate)(void *context, size_t size, size_t alignment);
  void (*release)(void *context, void *memory, size_t size);
  void *context;
} twite_allocator;

// Start from {.size = sizeof options}; zero is every field's default.
typedef struct twite_model_options {
  size_t size;
  const twite_allocator *allocator; // For the model and its sessions. It is copied.
  size_t memory_limit;              // Bytes for the model and all its sessions together.
  const char *isa; // The best instruction set to use, such as "avx2"; by default $TWITE_ISA.
  bool reference;  // No rewrites and no fast kernels: slow, for finding faults.
  const struct twite_operator *const *operators; // The program's own; see twite/extend.h.
  size_t operator_count;
  const struct twite_delegation *delegation; // Another device to use; see twite/extend.h.
  // Tensors of the main graph, by name, to give as further outputs of signature 0.
  const char *const *kept_tensors;
  size_t kept_tensor_count;
  bool keep_graph; // For twite_model_graph. The CPU then has only its reference kernels.
  size_t threads;  // To pack the weights on, with the caller's. By default only the caller's.
  // Only read and check the file, so that it opens even with unsupported operators. The model then
  // tells what it is made of, and has no sessions.
  bool describe_only;
  // Supplies the files of an ONNX model's external data, in place of the model's folder. It is
  // called while the model opens, once for each `name`: a relative path from the model, with no
  // "..". The bytes, at any alignment, are borrowed until the model is freed. To fail, it writes
  // the cause to `error->message`.
  twite_status (*external_data)(void *context, const char *name, const void **bytes, size_t *size,
                                twite_error *error);
  void *external_data_context;
  // Lets a session change the input dimensions that an ONNX file fixes. Nothing is then worked out
  // from them as the model opens, so it may run a little slower. Other formats always allow it.
  bool resizable;
  // Leaves the constants that are not packed, such as embedding tables, in the mapped files, where
  // processes share them and only the pages in use take memory. The files must then not change
  // until the model is freed: that would change its answers, or crash.
  bool keep_mapped;
  // These keep more of the file in memory, for twite/metadata.h: its large values and archive, and
  // a TFLite or Circle file's own tables.
  bool keep_metadata, keep_tables;
  // An output, by name, of which only the last index along its second-to-last axis is wanted, such
  // as a language model's logits. The others are then not computed.
  const char *last_row_of;
  // Names from twite_model_overridable. These become further inputs, in this order, and lose their
  // stored values. The others stay constants, and so cost nothing.
  const char *const *overridden;
  size_t overridden_count;
  // Lets a session give a TFLite model's inputs other ranks. Rewrites that need a rank are then
  // left out, so it may run slower.
  bool any_rank;
  // Rounds float data to 8 bits, in runs of 32, where it meets weights that are quantised in
  // blocks. That is what MatMulNBits asks for by `accuracy_level` 4: faster, and a little less
  // exact.
  bool quantize_activations;
  // TWITE_F16 lets float convolutions and matrix products compute in float16, on a CPU that has
  // such arithmetic (Armv8.2). Any other keeps to float32, which is the default.
  twite_type precision;
  // A folder, made if need be, in which to keep the packed weights. They are mapped from there when
  // the same model is next opened in the same way. The files may be removed at any time, but not
  // written to. A model with a delegation, operators or `external_data` does not use it.
  const char *cache_folder;
} twite_model_options;

// The file's content tells its format. Once this returns, the file may be changed or removed. On
// Windows too, a path is UTF-8.
TWITE_API twite_status twite_model_open(const char *path, const twite_model_options *options,
                                        twite_model **model, twite_error *error);
// Likewise for `length` bytes from any `offset` of an open file, such as an app's package; a length
// of 0 is all the rest. The descriptor's position stays, and it may be closed once this returns.
TWITE_API twite_status twite_model_open_descriptor(int descriptor, uint64_t offset, uint64_t length,
                                                   const twite_model_options *options,
                                                   twite_model **model, twite_error *error);
// Borrows `bytes`, at any alignment, until the model is freed.
TWITE_API twite_status twite_model_open_memory(const void *bytes, size_t size,
                                               const twite_model_options *options,
                                               twite_model **model, twite_error *error);
TWITE_API void twite_model_free(twite_model *model);

TWITE_API const char *
twite_model_format(const twite_model *model); // "tflite", "circle", "onnx" or "ms"
TWITE_API const char *twite_model_isa(const twite_model *model); // The set that it runs on.

// What became of the options' `cache_folder`. The model gives the same results in every case.
typedef enum twite_cache_use {
  TWITE_CACHE_UNUSED = 0,
  TWITE_CACHE_READ = 1,       // The weights are mapped from it.
  TWITE_CACHE_WRITTEN = 2,    // It had no sound file for this model, and now has.
  TWITE_CACHE_UNWRITABLE = 3, // It had none, and is full or read-only.
} twite_cache_use;
TWITE_API twite_cache_use twite_model_cache_use(const twite_model *model);

// The operator kinds in the file, by the file's names, with each one's number of nodes. Returns
// null past the last.
TWITE_API const char *twite_model_operator(const twite_model *model, size_t index, size_t *nodes);
// Likewise those that Twite cannot run, in a model opened with `describe_only`. The reason may be
// "".
TWITE_API const char *twite_model_unsupported(const twite_model *model, size_t index, size_t *nodes,
                                              const char **reason);
// The bytes of the constants in the file, and in its external data.
TWITE_API uint64_t twite_model_weight_bytes(const twite_model *model);
// The files that were read from the model's folder, by their paths from it. Null past the last.
TWITE_API const char *twite_model_external_file(const twite_model *model, size_t index);

// A signature is an entry point. Number 0 is the file's main graph, and has the name "" if the
// file gives it none. Inputs and outputs are in the order of the signature's graph, under the
// signature's names where it has them. An index out of range gives null or 0.
TWITE_API size_t twite_model_signature_count(const twite_model *model);
TWITE_API const char *twite_model_signature_name(const twite_model *model, size_t signature);
TWITE_API size_t twite_model_input_count(const twite_model *model, size_t signature);
TWITE_API size_t twite_model_output_count(const twite_model *model, size_t signature);
TWITE_API const twite_tensor *twite_model_input(const twite_model *model, size_t signature,
                                                size_t index);
TWITE_API const twite_tensor *twite_model_output(const twite_model *model, size_t signature,
                                                 size_t index);
// Inputs and outputs answer to the signature's name for them and to the tensor's own.
TWITE_API twite_status twite_model_find_signature(const twite_model *model, const char *name,
                                                  size_t *signature, twite_error *error);
TWITE_API twite_status twite_model_find_input(const twite_model *model, size_t signature,
                                              const char *name, size_t *index, twite_error *error);
TWITE_API twite_status twite_model_find_output(const twite_model *model, size_t signature,
                                               const char *name, size_t *index, twite_error *error);
// The initialisers that an ONNX file of IR version 4 or later also lists as inputs, so that a
// caller may override them. Null past the last.
TWITE_API const twite_tensor *twite_model_overridable(const twite_model *model, size_t index);

// Variables carry state from one run to the next.
TWITE_API size_t twite_model_variable_count(const twite_model *model);

// ---- Pools

// Threads that any number of sessions share, of any models, at the same time or in turn. It must
// outlive them. A session that is given none has a pool of its own.
typedef struct twite_pool twite_pool;

// The program's own way to run a loop. It calls task(argument, i) once for each i below `count`, on
// any threads, and returns when all have returned. The calls never wait for one another.
typedef void twite_parallel_for(void *context, size_t count,
                                void (*task)(void *argument, size_t index), void *argument);

// Start from {.size = sizeof options}; zero is every field's default.
typedef struct twite_pool_options {
  size_t size;
  size_t threads; // These two are as in twite_session_options.
  int64_t spin_microseconds;
  // With this, Twite starts no threads, and `threads` is the most calls that a loop is cut into.
  twite_parallel_for *parallel_for;
  void *context;
  const twite_allocator *allocator; // It is copied.
} twite_pool_options;

TWITE_API twite_status twite_pool_create(const twite_pool_options *options, twite_pool **pool,
                                         twite_error *error);
TWITE_API void twite_pool_free(twite_pool *pool);

// ---- Sessions

// One thread's use of a model. Sessions share the model's weights and nothing else.
typedef struct twite_session twite_session;

// Start from {.size = sizeof options}; zero is every field's default.
typedef struct twite_session_options {
  size_t size;
  // With the caller's. By default the CPUs that the process may use, up to 4. Work is cut up for
  // this many, but no more threads run than there are CPUs.
  size_t threads;
  bool profile; // Time each step; see twite_session_step.
  // How long an idle thread waits awake for more work. By default 200, and at most a second;
  // negative for not at all.
  int64_t spin_microseconds;
  // For random operators that have no seed in the file; see twite_session_set_seed. It is copied.
  const uint64_t *seed;
  // Only work out shapes, steps and the arena's size, with no memory for tensors. It cannot run.
  bool sizes_only;
  twite_pool *pool; // In place of `threads` and `spin_microseconds`.
  // Has a run begin with twite_session_trim once several in a row have needed a small part of the
  // memory that the session holds.
  bool trims_itself;
} twite_session_options;

TWITE_API twite_status twite_session_create(const twite_model *model,
                                            const twite_session_options *options,
                                            twite_session **session, twite_error *error);
TWITE_API void twite_session_free(twite_session *session);
// Its model, and the signature that is selected. `signature` may be null.
TWITE_API const twite_model *twite_session_model(const twite_session *session, size_t *signature);

// Makes the calls below act on another signature than 0. Signatures share the variables.
TWITE_API twite_status twite_session_select(twite_session *session, size_t signature,
                                            twite_error *error);

// Changes an input's dimensions. One that an ONNX file fixes needs `resizable`, and another rank
// needs `any_rank`, but a scalar takes any shape of one element as its own. A new shape clears the
// input and the outputs. Whether the model can take the shapes shows in the next prepare or run.
TWITE_API twite_status twite_session_resize_input(twite_session *session, size_t index,
                                                  const int64_t *dims, size_t rank,
                                                  twite_error *error);
// Does now the planning and allocation that the next run would do after a resize.
TWITE_API twite_status twite_session_prepare(twite_session *session, twite_error *error);

// Inputs start as zero bytes and survive a run. Copy one in, or write it in place through
// twite_session_input_data, whose result holds until that input is resized, fed back or trimmed,
// or is reset after being fed back.
TWITE_API twite_status twite_session_set_input(twite_session *session, size_t index,
                                               const void *data, size_t bytes, twite_error *error);
// The same from real values, one for each element, quantised if the input has scales. For an
// integer type they are rounded, ties away from zero, and saturate; NaN counts as 0.
TWITE_API twite_status twite_session_set_input_floats(twite_session *session, size_t index,
                                                      const float *values, size_t count,
                                                      twite_error *error);
// The only way to give strings, one for each element. They are copied. Without `sizes`, each ends
// at its first zero byte.
TWITE_API twite_status twite_session_set_input_strings(twite_session *session, size_t index,
                                                       const char *const *strings,
                                                       const size_t *sizes, size_t count,
                                                       twite_error *error);
// Copies items into a container input; they must not lie in it. Null `items` make an optional one
// absent.
TWITE_API twite_status twite_session_set_items(twite_session *session, size_t index,
                                               const twite_item *items, size_t count,
                                               twite_error *error);
TWITE_API void *twite_session_input_data(twite_session *session, size_t index);
TWITE_API const twite_tensor *twite_session_input(const twite_session *session, size_t index);
// Gives an input the shape and data of an output of the last run, as a decoder's cache needs. The
// first time it copies; after that the two swap buffers, so writing the input changes the output.
// The outputs can still be read, and fed back, until the next resize, prepare or run.
TWITE_API twite_status twite_session_feed_back(twite_session *session, size_t output_index,
                                               size_t input_index, twite_error *error);
// Makes an output and an input one cache: from now on, what a run gives is what the next one takes.
// Attention's keys and values are then appended to where they lie. The two show their shapes, but
// no data. Setting or binding the input, a new shape for it, or a reset starts the cache anew.
TWITE_API twite_status twite_session_link(twite_session *session, size_t output_index,
                                          size_t input_index, twite_error *error);

// Makes the caller's memory an input of this shape, with no copy. It is never written, must be
// aligned for its type, and must stay valid until the input is bound again or gets memory of its
// own: by being set, resized or fed back, or by twite_session_input_data, which copies it.
TWITE_API twite_status twite_session_bind_input(twite_session *session, size_t index,
                                                const int64_t *dims, size_t rank, const void *data,
                                                size_t bytes, twite_error *error);
// Has later runs write an output to the caller's memory, until it is bound again or to null. The
// buffer must be aligned for the type, and overlap no input and no other output. If a result does
// not fit, the run ends all the same and returns TWITE_LIMIT; the session then holds that result.
// One overlap is allowed: a buffer that is also bound to one input, which each run then updates.
TWITE_API twite_status twite_session_bind_output(twite_session *session, size_t index, void *data,
                                                 size_t capacity, twite_error *error);

// With one thread, and while no tensor changes its shape, a run makes no allocation, lock or
// system call, but for getpid if it draws random numbers from a fresh seed.
TWITE_API twite_status twite_session_run(twite_session *session, twite_error *error);
// Makes the run in progress return TWITE_CANCELLED, within its current step if that is a long one.
// Safe from any thread and from a signal handler. Variables keep what the run had written so far.
TWITE_API void twite_session_cancel(twite_session *session);

// Its data holds until the next resize, run, reset or trim. Null if the index is out of range.
TWITE_API const twite_tensor *twite_session_output(const twite_session *session, size_t index);

// Returns the variables to their first values. In every signature, an input that has been fed back
// returns to the shape and values that the caller last gave it.
TWITE_API twite_status twite_session_reset(twite_session *session, twite_error *error);
// Restarts the random operators that have no seed in the file, each on a stream of its own. With a
// seed they give the same numbers after every reset. With null they get a fresh seed from the
// system: now, at each reset, and in the child of a fork.
TWITE_API void twite_session_set_seed(twite_session *session, const uint64_t *seed);
// To save and restore the variables, copy each one's dimensions and data out, and set them again
// later, in any session of the model.
TWITE_API const twite_tensor *twite_session_variable(const twite_session *session, size_t index);
TWITE_API twite_status twite_session_set_variable(twite_session *session, size_t index,
                                                  const int64_t *dims, size_t rank,
                                                  const void *data, size_t bytes,
                                                  twite_error *error);

TWITE_API size_t twite_session_threads(const twite_session *session);
// The memory held for inputs, activations, outputs and scratch.
TWITE_API size_t twite_session_arena_bytes(const twite_session *session);
// That memory only grows, until this gives back all but what the inputs and variables now need.
// They keep their values, and the outputs are cleared. The next prepare or run allocates again.
TWITE_API void twite_session_trim(twite_session *session);

// One kernel's share of a run. Set `size` to sizeof before the call.
typedef struct twite_step {
  size_t size;
  const char *op;             // Its first operator.
  const char *kernel;         // "reference", or the fast kernel's or the delegate's name.
  size_t nodes;               // How many nodes it runs as one.
  const twite_tensor *output; // For the name, type and shape; its data is not kept.
  uint64_t multiplies;        // Multiply-adds of a convolution or matrix product in one pass.
  uint64_t nanoseconds;       // Summed over the runs, if the session profiles.
  uint64_t bytes;             // Of the weights and tensors that it reads and writes in one pass.
  // When its last pass began and ended, if the session profiles: nanoseconds of CLOCK_MONOTONIC.
  uint64_t started, ended;
  bool integer_weights; // It multiplies by whole numbers.
} twite_step;

// Goes through the steps of every graph that the session holds. Returns false past the last.
TWITE_API bool twite_session_step(const twite_session *session, size_t index, twite_step *step);

// A piece of the arena, which holds a step's scratch or a succession of tensors. Set `size` to
// sizeof before the call.
typedef struct twite_block {
  size_t size;
  size_t offset, bytes;
  size_t first_step, last_step; // Those of twite_session_step that it is needed from and to.
  bool is_scratch;
} twite_block;

// Goes through the memory plan, which leaves out inputs. Returns false past the last block.
TWITE_API bool twite_session_block(const twite_session *session, size_t index, twite_block *block);

#ifdef __cplusplus
}
#endif
#endif
