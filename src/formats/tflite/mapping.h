// How a TFLite or Circle operator becomes canonical nodes. Each map_*.c file holds a family.
#pragma once

#include "formats/wire/flatbuffer.h"
#include "graph/graph.h"
#include "ops/window.h"

// The operator being read.
typedef struct tw_tflite_op {
  struct tw_tflite_scope *scope;
  const struct tw_tflite_row *row;
  tw_graph *graph;
  twite_error *error;
  tw_fb_table options;         // Absent unless the file's tag is the row's.
  tw_fb_vector custom_options; // Bytes.
  // An omitted input is null; outputs are all present. A variable tensor among the inputs has
  // become a tensor that holds its value before this operator.
  tw_tensor **in, **out, **intermediates;
  size_t in_count, out_count, intermediate_count;
} tw_tflite_op;

enum { TW_TFLITE_CUSTOM = 32 };
#define TW_OPTIONS_2(tag) (256 + (tag)) // A tag of the second options union.

typedef struct tw_tflite_row {
  int code;         // Negative for Circle's own. Custom operators go by their name.
  const char *name; // The file format's name for it.
  int options;      // Its tag in the options union, or 0 if none is read.
  const tw_op *op;  // What it becomes, or the main node of several: the docs take its types.
  // Null if the tensors go to `op` in the same order, with zeroed attributes. A failure with
  // TWITE_UNSUPPORTED is listed with the model's other unsupported operators.
  twite_status (*build)(tw_tflite_op *op);
} tw_tflite_row;

// Each ends with a row that has no name.
extern const tw_tflite_row tw_tflite_control[], tw_tflite_weighted[], tw_tflite_pointwise[],
    tw_tflite_movement[], tw_tflite_reduction[], tw_tflite_recurrent[], tw_tflite_vision[],
    tw_tflite_signal[], tw_tflite_stablehlo[], tw_tflite_shaping[], tw_tflite_circle[];
extern const tw_tflite_row *const tw_tflite_families[]; // All of them, then null.

// Null if it is omitted or past the end.
static inline tw_tensor *tw_tflite_input(const tw_tflite_op *op, size_t index) {
  return index < op->in_count ? op->in[index] : NULL;
}
// Fails unless the first `inputs` are present and there are exactly `outputs`. The verifier does
// this for tensors that are only passed on; a builder needs it before it looks inside one.
twite_status tw_tflite_need(const tw_tflite_op *op, size_t inputs, size_t outputs);

// Adds a node. One without an operator gets the row's, and one without a list of inputs or of
// outputs gets the file's.
twite_status tw_tflite_add(const tw_tflite_op *op, tw_node node);
// The same, with the fused activation whose code is in the options' `slot`.
twite_status tw_tflite_add_activated(const tw_tflite_op *op, tw_node node, size_t slot);

// A 2-D window from options that begin with padding, stride_w and stride_h. Its dilation is 1.
tw_window tw_tflite_window(const tw_tflite_op *op);
twite_type tw_tflite_type(int8_t code);

// A new tensor for the value that the variable tensor at input `index` has after this operator.
// The builder must add a node that writes it.
twite_status tw_tflite_next_state(const tw_tflite_op *op, size_t index, tw_tensor **next);
