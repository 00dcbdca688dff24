// What stands behind the API's handles. The API numbers and names tensors as the file does, so a
// model is opened with `keep_tables`.
#pragma once

#include "types.h"

#include "../../libs/common/failure.h"
#include "../os/os.h"
#include "functions.h"

#include <stdatomic.h>
#include <twite/metadata.h>

typedef struct reporter {
  tflite_reporter *report; // Null for standard error.
  void *context;
} reporter;

__attribute__((format(printf, 2, 3))) TfLiteStatus tflite_fail(reporter to, const char *format,
                                                               ...);
// Reports a failure of the core's, if the status is one.
TfLiteStatus tflite_status(reporter to, twite_status status, const twite_error *error);

typedef struct model_file model_file;

struct TfLiteModel {
  atomic_size_t owners;       // The program, and each interpreter.
  const unsigned char *bytes; // The whole file, if it is in memory.
  size_t size;
  model_file *file; // Null unless it came from a path.
  twite_model *model;
};

struct TfLiteInterpreterOptions {
  int32_t threads;
  reporter reporter;
  bool can_cancel;
  const char *unmet; // What it was given that Twite cannot use.
};

// Aligned memory for a tensor's data. All zero is an empty one.
typedef struct buffer {
  void *bytes;
  size_t capacity;
} buffer;

// A subgraph that is an entry point.
typedef struct subgraph {
  struct subgraph *next;
  TfLiteInterpreter *owner;
  size_t index;
  size_t signature; // The core's number for it.
  TfLiteTensor *tensors;
  size_t tensor_count;
  TfLiteIntArray *inputs, *outputs;
  // For each tensor: a constant that was read from the file, or a copy of an output. Programs keep
  // an output's address, which in the core may move.
  buffer *buffers;
  bool is_allocated, has_variables;
} subgraph;

struct TfLiteInterpreter {
  TfLiteModel *model;
  TfLiteInterpreterOptions options;
  struct allocation *allocations;
  bool is_out_of_memory; // One of those has failed, so a run of them needs one check at its end.
  twite_model *any_rank; // The model, opened again for an input of another rank; or null.
  twite_session *session;
  subgraph *main; // The others follow it.
};

// ---- file.c

// Sets the model's members, which must be freed even after a failure.
twite_status tflite_open_file(TfLiteModel *model, const char *path,
                              const twite_model_options *options, twite_error *error);
// Opens the same model with other options, unless its file has changed.
twite_status tflite_open_again(const TfLiteModel *model, const twite_model_options *options,
                               twite_model **again, twite_error *error);
// For a model whose `bytes` are null. False if the file has changed, or cannot be read.
bool tflite_read_file(const model_file *file, uint64_t offset, void *bytes, size_t size);
void tflite_close_file(model_file *file);

// ---- memory.c

// It lasts until tflite_free_allocations. Null if memory runs out.
void *tflite_allocate_zeros(TfLiteInterpreter *it, size_t count, size_t size);
void tflite_free_allocations(TfLiteInterpreter *it);
// Growing loses the content; a failure leaves the buffer as it was. Its bytes are for
// os_free_aligned.
twite_status tflite_reserve(buffer *room, size_t size, twite_error *error);

// ---- tensor.c

twite_status tflite_describe_tensors(subgraph *graph, twite_error *error);
// Gives a constant of the main graph its data, if that was left in the file. Reports a failure.
TfLiteStatus tflite_fetch_constant(TfLiteInterpreter *it, size_t index);

// ---- subgraph.c. Each reports its own failure.

subgraph *tflite_subgraph(TfLiteInterpreter *it, size_t index, size_t signature);
// With `strict`, only dimensions that the file leaves open may change.
TfLiteStatus tflite_resize(subgraph *graph, int32_t input, const int *dims, int32_t rank,
                           bool strict);
TfLiteStatus tflite_allocate(subgraph *graph);
TfLiteStatus tflite_invoke(subgraph *graph);
