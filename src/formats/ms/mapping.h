// How a MindSpore Lite operator becomes canonical nodes. Each map_*.c file holds a family.
//
// Builders are expressions, as formats/builder.h describes. They meet float32 in place of float16,
// and in place of weights that are quantised only to be small.
#pragma once

#include "formats/builder.h"
#include "formats/wire/flatbuffer.h"
#include "ops/spatial/window.h"

// Whether a builder gets quantised inputs as they are. If not, it gets them dequantised, and its
// results are quantised again.
typedef enum tw_ms_integers {
  TW_MS_AS_FLOATS,
  TW_MS_SAME_SCALE, // If they and the results all have one scale and zero point.
  TW_MS_ANY_SCALE,  // If the result is quantised too. The builder ends with tw_ms_emit.
  TW_MS_ALWAYS,
} tw_ms_integers;

typedef struct tw_ms_node {
  const struct tw_ms_row *row;
  tw_fb_table options;
  tw_fb_table first_inputs[2]; // The file's tables for these tensors.
  const tw_tensor *results;    // The type, quantisation and name that the file gives each output.
} tw_ms_node;

typedef struct tw_ms_row {
  int tag; // In the union of primitives.
  const char *name;
  const tw_op *op; // What it becomes, or the main node of several: the docs take its types.
  // Gives the first output, and puts any others in `op->out`. Null if the inputs go to `op` as they
  // are.
  tw_tensor *(*build)(tw_builder *op, const tw_ms_node *node);
  size_t inputs; // So many are present when `build` is called; 0 stands for 1, or for `op`'s.
  tw_ms_integers integers;
  size_t more_inputs; // So many may follow those, or TW_MANY. Any other is refused.
} tw_ms_row;

// Each ends with a row that has no name.
extern const tw_ms_row tw_ms_layers[], tw_ms_pointwise[], tw_ms_movement[], tw_ms_lists[];
extern const tw_ms_row *const tw_ms_families[]; // All of them, then null.

// The tags that the weights' decoder must know.
enum { TW_MS_CONV_TRANSPOSE = 36, TW_MS_GATHER = 69, TW_MS_MATMUL = 89, TW_MS_QUANT_CAST = 113 };

enum { TW_MS_PARTIAL = 108, TW_MS_SWITCH = 154, TW_MS_CALL = 190 }; // These have no rows.

// Adds a node with one result. If its first input is quantised, the result is as the file says.
tw_tensor *tw_ms_emit(tw_builder *op, const tw_ms_node *node, tw_node last);
// The same, and then the activation whose code is in the options' `slot`.
tw_tensor *tw_ms_emit_activated(tw_builder *op, const tw_ms_node *node, tw_node last, size_t slot);
tw_tensor *tw_ms_activate(tw_builder *op, const tw_ms_node *node, tw_tensor *x, size_t slot);
tw_tensor *tw_ms_to_float(tw_builder *op, tw_tensor *x); // `x` itself unless it is quantised.
tw_tensor *tw_ms_round(tw_builder *op, tw_tensor *x);    // Ties go away from zero.

int32_t tw_ms_int(tw_builder *op, const tw_ms_node *node, size_t slot,
                  int32_t absent); // An int64 field.
// A list of int64 as a constant, or null if it is empty.
tw_tensor *tw_ms_list(tw_builder *op, tw_fb_table table, size_t slot);
tw_tensor *tw_ms_nested_list(tw_builder *op, tw_fb_table table, size_t slot); // Of pairs.
// An option that is an enumeration of `count` values from 0. Any other gives 0, and is refused.
uint8_t tw_ms_choice(tw_builder *op, const tw_ms_node *node, size_t slot, const char *name,
                     int count);

// tensor.c
twite_type tw_ms_type(int64_t code);
// A tensor's format is only a label: its dims are always in the stored order.
enum { TW_MS_NCHW, TW_MS_NHWC, TW_MS_KHWC = 7 };
int32_t tw_ms_format(tw_fb_table tensor);

// names.c: not terminated, and empty for an unknown tag.
const char *tw_ms_primitive_name(int tag, size_t *length);
