// How a TFLite or Circle operator becomes canonical nodes. Each map_*.c file holds a family.
#pragma once

#include "formats/wire/flatbuffer.h"
#include "graph/graph.h"
#include "ops/spatial/window.h"

// What a builder has made use of. Once it is done, anything else that the operator has is refused,
// unless usage.c lists it as harmless.
typedef struct tw_tflite_usage {
  uint32_t options; // A bit for each slot.
  size_t inputs;    // So many, from the first on.
  bool intermediates;
  const char *unknown_choice; // An option that has a value beyond those of its enumeration.
  int unknown_value;
} tw_tflite_usage;

// The operator being read.
typedef struct tw_tflite_op {
  struct tw_tflite_scope *scope;
  const struct tw_tflite_row *row;
  tw_graph *graph;
  twite_error *error;
  tw_tflite_usage *usage;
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
  // Where the file's inputs go to `op` as they are: how many it may have beyond those `op` needs.
  size_t more_inputs;
} tw_tflite_row;

// Each ends with a row that has no name.
extern const tw_tflite_row tw_tflite_control[], tw_tflite_weighted[], tw_tflite_pointwise[],
    tw_tflite_movement[], tw_tflite_reduction[], tw_tflite_recurrent[], tw_tflite_vision[],
    tw_tflite_signal[], tw_tflite_stablehlo[], tw_tflite_shaping[], tw_tflite_circle[],
    tw_tflite_tables[];
extern const tw_tflite_row *const tw_tflite_families[]; // All of them, then null.

// Null if it is omitted or past the end.
tw_tensor *tw_tflite_input(const tw_tflite_op *op, size_t index);
// Has the operator refused, once its builder is done, for the value of the option `name`.
void tw_tflite_refuse_choice(const tw_tflite_op *op, const char *name, int value);
// An option that is an enumeration of `count` values from 0. Any other gives 0, and is refused.
uint8_t tw_tflite_choice(const tw_tflite_op *op, size_t slot, const char *name, int count);
// Fails unless the first `inputs` are present and there are exactly `outputs`. The verifier does
// this for tensors that are only passed on; a builder needs it before it looks inside one.
twite_status tw_tflite_need(const tw_tflite_op *op, size_t inputs, size_t outputs);

// Adds a node. One without an operator gets the row's, and one without a list of inputs or of
// outputs gets the file's.
twite_status tw_tflite_add(const tw_tflite_op *op, tw_node node);
// The same, with the fused activation whose code is in the options' `slot`.
twite_status tw_tflite_add_activated(const tw_tflite_op *op, tw_node node, size_t slot);
#define TW_TFLITE_NO_SLOT SIZE_MAX // For an operator that has no such option.

// For an operator whose only option repeats the type of its last output.
twite_status tw_tflite_build_typed(tw_tflite_op *op);

bool tw_tflite_pads_same(const tw_tflite_op *op); // From options that begin with the padding.
// A 2-D window from options that begin with padding, stride_w and stride_h. Its dilation is 1.
tw_window tw_tflite_window(const tw_tflite_op *op);
twite_type tw_tflite_type(int8_t code);

// A new tensor for the value that the variable tensor at input `index` has after this operator.
// The builder must add a node that writes it.
twite_status tw_tflite_next_state(const tw_tflite_op *op, size_t index, tw_tensor **next);
