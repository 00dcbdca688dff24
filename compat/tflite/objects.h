// What stands behind the API's handles. The API numbers and names tensors as the file does, which
// the core forgets, so the file's tables are read again here.
#pragma once

#include "types.h"

#include "base/memory.h"
#include "base/os/files.h"
#include "formats/wire/flatbuffer.h"
#include "functions.h"

// The file's slots.
enum { MODEL_SUBGRAPHS = 2, MODEL_BUFFERS = 4, MODEL_SIGNATURES = 7 };
enum { SIGNATURE_INPUTS, SIGNATURE_OUTPUTS, SIGNATURE_KEY, SIGNATURE_SUBGRAPH = 4 };

typedef struct reporter {
  tflite_reporter *report; // Null for standard error.
  void *context;
} reporter;

TW_PRINTF(2, 3) TfLiteStatus tflite_fail(reporter to, const char *format, ...);
// Reports a failure of the core's, if the status is one.
TfLiteStatus tflite_status(reporter to, twite_status status, const twite_error *error);

struct TfLiteModel {
  atomic_size_t owners; // The program, and each interpreter.
  tw_fb file;
  unsigned char *copy; // What `file` shows, if it came from a path; see formats/tflite/tables.h.
  int descriptor;      // If that copy lacks the constants, where they can be read; otherwise -1.
  tw_stamp stamp;
  twite_model *model;
};

struct TfLiteInterpreterOptions {
  int32_t threads;
  reporter reporter;
  bool can_cancel;
  const char *unmet; // What it was given that Twite cannot use.
};

// A subgraph that is an entry point.
typedef struct subgraph {
  struct subgraph *next;
  TfLiteInterpreter *owner;
  int32_t index;
  size_t signature; // The core's number for it.
  TfLiteTensor *tensors;
  size_t tensor_count;
  TfLiteIntArray *inputs, *outputs;
  tw_buffer *results; // Programs keep an output's address, which in the core may move.
  bool is_allocated, has_variables;
} subgraph;

struct TfLiteInterpreter {
  TfLiteModel *model;
  TfLiteInterpreterOptions options;
  tw_fb file;
  tw_heap heap;
  tw_region region;
  twite_session *session;
  subgraph *main; // The others follow it.
};

// ---- tensor.c

// Describes the subgraph's tensors. False if memory runs out or the tables are damaged.
bool tflite_read_tensors(subgraph *graph);
// Gives a constant of the main graph its data, if that was left in the file. Reports a failure.
TfLiteStatus tflite_fetch_constant(TfLiteInterpreter *it, size_t index);

// ---- subgraph.c. Each reports its own failure.

subgraph *tflite_subgraph(TfLiteInterpreter *it, int32_t index, size_t signature);
// With `strict`, only dimensions that the file leaves open may change.
TfLiteStatus tflite_resize(subgraph *graph, int32_t input, const int *dims, int32_t rank,
                           bool strict);
TfLiteStatus tflite_allocate(subgraph *graph);
TfLiteStatus tflite_invoke(subgraph *graph);
