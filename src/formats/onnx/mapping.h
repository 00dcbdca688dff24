// How an ONNX operator becomes canonical nodes. Each map_*.c file holds a family.
//
// A builder is an expression, as formats/builder.h describes.
// Builders never meet float16 or bfloat16: such values arrive as float32, and a result of those
// types is widened again.
//
// Nothing of a node is ignored. After its builder has run, a node is refused if it has an attribute
// that the builder did not read and unused.c does not list, or an output that it did not fill. So a
// builder reads an attribute even on a path where its value does not matter.
#pragma once

#include "formats/builder.h"

typedef struct tw_onnx_row {
  const char *domain; // "" for the default one.
  const char *name;
  int since;       // The first opset that it serves. The newest row that applies is taken.
  const tw_op *op; // What it becomes, or the main node of several: the docs take its types.
  // Gives the first output, and puts any others in `op->out`. Null if the inputs go to `op` as
  // they are, with zeroed attributes. A failure with TWITE_UNSUPPORTED is listed with the model's
  // other unsupported operators.
  tw_tensor *(*build)(tw_builder *op);
  uint32_t inputs; // So many leading inputs are present when `build` is called; 0 stands for 1.
  int variant;     // For a builder that serves several rows.
  // So many further inputs may follow, and `build` uses them. A node with any after those is
  // refused.
  uint32_t optional;
  uint32_t containers; // The inputs that may be sequences or optional values.
} tw_onnx_row;

#define TW_ONNX_NO_INPUTS UINT32_MAX
#define TW_ONNX_MANY INT32_MAX // For `optional`.
#define TW_MICROSOFT "com.microsoft"

// Each ends with a row that has no name.
extern const tw_onnx_row tw_onnx_pointwise[], tw_onnx_activation[], tw_onnx_reduction[],
    tw_onnx_algebra[], tw_onnx_shaping[], tw_onnx_movement[], tw_onnx_indexing[],
    tw_onnx_generate[], tw_onnx_control[], tw_onnx_containers[], tw_onnx_retired[],
    tw_onnx_multi_head[], tw_onnx_diffusion[], tw_onnx_mixing[], tw_onnx_conv[], tw_onnx_norm[],
    tw_onnx_resize[], tw_onnx_recurrent[], tw_onnx_signal[], tw_onnx_quantized[],
    tw_onnx_attention[], tw_onnx_group_query[], tw_onnx_blocks[], tw_onnx_microsoft[];
extern const tw_onnx_row tw_onnx_ngrams[];
extern const tw_onnx_row tw_onnx_features[], tw_onnx_linear_models[], tw_onnx_trees[]; // classical/
extern const tw_onnx_row *const tw_onnx_families[]; // All of them, then null.

// ---- Attributes and operands

// What an attribute holds, by ONNX's codes. Reading one as another kind fails.
typedef enum tw_onnx_kind {
  TW_ONNX_FLOAT = 1,
  TW_ONNX_INT,
  TW_ONNX_TEXT,
  TW_ONNX_TENSOR,
  TW_ONNX_GRAPH,
  TW_ONNX_FLOATS,
  TW_ONNX_INTS,
  TW_ONNX_TEXTS,
  TW_ONNX_SPARSE_TENSOR = 11,
  TW_ONNX_TYPE = 13,
} tw_onnx_kind;

typedef struct tw_onnx_list {
  size_t count; // 0 if the attribute is absent.
  // Whichever the getter reads; it lasts as long as the reading.
  const int64_t *ints;
  const float *floats;
  const char *const *texts;
} tw_onnx_list;

bool tw_onnx_has(const tw_builder *op, const char *name); // This does not count as reading it.
int64_t tw_onnx_int(tw_builder *op, const char *name, int64_t fallback);
int32_t tw_onnx_i32(tw_builder *op, const char *name, int32_t fallback); // Fails if it is wider.
bool tw_onnx_flag(tw_builder *op, const char *name, bool fallback);      // It must be 0 or 1.
float tw_onnx_float(tw_builder *op, const char *name, float fallback);
const char *tw_onnx_text(tw_builder *op, const char *name, const char *fallback);
// The place of a text among `choices`, which are parted by spaces and start with the default:
// tw_onnx_choice(op, "mode", "constant reflect edge"). Any other text is unsupported.
int tw_onnx_choice(tw_builder *op, const char *name, const char *choices);
tw_onnx_list tw_onnx_ints(tw_builder *op, const char *name);
tw_onnx_list tw_onnx_floats(tw_builder *op, const char *name);
tw_onnx_list tw_onnx_texts(tw_builder *op, const char *name);
twite_type tw_onnx_type_of(int64_t code); // TW_NO_TYPE for one that Twite lacks.
// An attribute that holds a type's code. A type that Twite lacks is unsupported.
twite_type tw_onnx_type(tw_builder *op, const char *name, twite_type fallback);
// A tensor, a number, a text or a list of those as a constant; null if the attribute is absent.
tw_tensor *tw_onnx_attribute(tw_builder *op, const char *name, tw_onnx_kind kind);
// What was once an attribute and is now an input: whichever is there, or null.
tw_tensor *tw_onnx_operand(tw_builder *op, size_t index, const char *name, tw_onnx_kind kind);

twite_type tw_onnx_file_type(const tw_builder *op, size_t input); // Tells float16 from float32.
bool tw_onnx_wants(const tw_builder *op, size_t output);          // Whether the file names it.

// A cast to a float of 8 or 4 bits, by the node's `saturate` and `round_mode`.
tw_tensor *tw_onnx_to_minifloat(tw_builder *op, tw_tensor *x, twite_type type);

// Makes a tensor that is like a constant another name for it.
static inline void tw_onnx_view_constant(tw_tensor *tensor, const tw_tensor *constant) {
  tensor->timing = TW_CONSTANT;
  tensor->data = constant->data;
  tensor->stored = constant->stored;
  tensor->in_file = constant->in_file;
  tensor->file_type = constant->file_type;
  tensor->is_literal = constant->is_literal;
}
