// How an ONNX operator becomes canonical nodes. Each map_*.c file holds a family.
//
// A builder writes its operator as an expression, in which each call adds a node and gives its
// result. The first failure sticks: later calls add nothing and give a harmless scalar, never null,
// so a builder tests `op->status` only before it trusts a rank, a count or a constant.
//
// A node of small constants is run at once and gives a constant. Any other result has a true rank
// unless `free_rank` is set, but its extents are only a hint, which must not be baked in.
// Builders never meet float16 or bfloat16: such values arrive as float32, and a result of those
// types is widened again.
#pragma once

#include "graph/graph.h"

enum { TW_ONNX_OPERANDS = 24 }; // `in` and `out` are padded with nulls to at least so many.

// The operator being read.
typedef struct tw_onnx_op {
  struct tw_onnx_scope *scope;
  const struct tw_onnx_row *row;
  tw_graph *graph;
  twite_error *error;
  twite_status status;
  int opset;       // Of its domain.
  tw_tensor **in;  // An omitted input is null. A constant's data may be unaligned, or `stored`.
  tw_tensor **out; // Filled by the builder.
  size_t in_count, out_count;
  struct tw_onnx_node *node;
} tw_onnx_op;

typedef struct tw_onnx_row {
  const char *domain; // "" for the default one.
  const char *name;
  int since;       // The first opset that it serves. The newest row that applies is taken.
  const tw_op *op; // What it becomes, or the main node of several: the docs take its types.
  // Gives the first output, and puts any others in `op->out`. Null if the inputs go to `op` as
  // they are, with zeroed attributes. A failure with TWITE_UNSUPPORTED is listed with the model's
  // other unsupported operators.
  tw_tensor *(*build)(tw_onnx_op *op);
  uint32_t inputs; // So many leading inputs are present when `build` is called; 0 stands for 1.
  int variant;     // For a builder that serves several rows.
} tw_onnx_row;

#define TW_ONNX_NO_INPUTS UINT32_MAX
#define TW_MICROSOFT "com.microsoft"

// Each ends with a row that has no name.
extern const tw_onnx_row tw_onnx_pointwise[], tw_onnx_activation[], tw_onnx_reduction[],
    tw_onnx_algebra[], tw_onnx_shaping[], tw_onnx_movement[], tw_onnx_indexing[],
    tw_onnx_generate[], tw_onnx_control[], tw_onnx_mixing[], tw_onnx_conv[], tw_onnx_norm[],
    tw_onnx_resize[], tw_onnx_recurrent[], tw_onnx_signal[], tw_onnx_quantized[],
    tw_onnx_attention[], tw_onnx_microsoft[];
extern const tw_onnx_row *const tw_onnx_families[]; // All of them, then null.

// ---- Failing

// Records the failure unless there is one already, and gives the harmless scalar.
TW_PRINTF(3, 4) tw_tensor *tw_onnx_fail(tw_onnx_op *op, twite_status status, const char *text, ...);
// For a call that reports through `op->error`. True if nothing has failed so far.
bool tw_onnx_try(tw_onnx_op *op, twite_status status);

// ---- Attributes and operands

typedef struct tw_onnx_list {
  size_t count; // 0 if the attribute is absent.
  // Whichever the getter reads; it lasts as long as the reading.
  const int64_t *ints;
  const float *floats;
  const char *const *texts;
} tw_onnx_list;

bool tw_onnx_has(const tw_onnx_op *op, const char *name);
int64_t tw_onnx_int(tw_onnx_op *op, const char *name, int64_t fallback);
int32_t tw_onnx_i32(tw_onnx_op *op, const char *name, int32_t fallback); // Fails if it is wider.
float tw_onnx_float(tw_onnx_op *op, const char *name, float fallback);
const char *tw_onnx_text(tw_onnx_op *op, const char *name, const char *fallback);
// The place of a text among `choices`, which are parted by spaces and start with the default:
// tw_onnx_choice(op, "mode", "constant reflect edge"). Any other text is unsupported.
int tw_onnx_choice(tw_onnx_op *op, const char *name, const char *choices);
tw_onnx_list tw_onnx_ints(tw_onnx_op *op, const char *name);
tw_onnx_list tw_onnx_floats(tw_onnx_op *op, const char *name);
tw_onnx_list tw_onnx_texts(tw_onnx_op *op, const char *name);
// An attribute that holds a type's code. A type that Twite lacks is unsupported.
twite_type tw_onnx_type(tw_onnx_op *op, const char *name, twite_type fallback);
// A tensor, a number or a list of numbers as a constant; null if the attribute is absent.
tw_tensor *tw_onnx_attribute(tw_onnx_op *op, const char *name);
// What was once an attribute and is now an input: whichever is there, or null.
tw_tensor *tw_onnx_operand(tw_onnx_op *op, size_t index, const char *name);

twite_type tw_onnx_file_type(const tw_onnx_op *op, size_t input); // Tells float16 from float32.
bool tw_onnx_wants(const tw_onnx_op *op, size_t output);          // Whether the file names it.
int tw_onnx_rank(tw_onnx_op *op, const tw_tensor *tensor);        // Unsupported if it is unknown.
// Resolves an axis that may count from the end; 0 after a failure.
int tw_onnx_axis(tw_onnx_op *op, int64_t axis, int rank);
// Zeroed memory that lasts as long as the reading; null, with a failure, if there is none.
void *tw_onnx_allocate(tw_onnx_op *op, size_t count, size_t size);

// ---- Constants

// Copies `data`, or starts as zeros if that is null. Check `op->status` before filling it.
tw_tensor *tw_onnx_constant(tw_onnx_op *op, twite_type type, const tw_shape *shape,
                            const void *data);
tw_tensor *tw_onnx_scalar(tw_onnx_op *op, twite_type type, double value);
tw_tensor *tw_onnx_vector(tw_onnx_op *op, const int64_t *values, size_t count); // 1-D int64.
#define TW_INTS(op, ...)                                                                           \
  tw_onnx_vector(op, (const int64_t[]){__VA_ARGS__}, TW_LENGTH(((const int64_t[]){__VA_ARGS__})))

// ---- Nodes

// A result for tw_onnx_add. `rank` serves if the shape rule cannot tell; -1 to have it inferred.
tw_tensor *tw_onnx_result(tw_onnx_op *op, twite_type type, int rank);
// Adds a node whose outputs come from tw_onnx_result, and gives the first.
tw_tensor *tw_onnx_add(tw_onnx_op *op, tw_node node);
// Adds a node with one result, whose type is `type`, or else the first input's (but bool for a
// comparison, and the values' for a selection). Attributes may be null.
tw_tensor *tw_onnx_apply(tw_onnx_op *op, twite_type type, tw_node node);

// TW_DO(op, mul, x, TW_DO(op, logistic, x))
#define TW_DO(onnx, name, ...) TW_DO_WITH(onnx, name, NULL, __VA_ARGS__)
// TW_DO_WITH(op, softmax, &attrs, x); a compound literal with commas needs parentheses.
#define TW_DO_WITH(onnx, name, attributes, ...)                                                    \
  tw_onnx_apply(onnx, TW_NO_TYPE, (tw_node){&tw_op_##name, attributes, TW_IN(__VA_ARGS__)})
#define TW_DO_AS(onnx, type, name, attributes, ...)                                                \
  tw_onnx_apply(onnx, type, (tw_node){&tw_op_##name, attributes, TW_IN(__VA_ARGS__)})

// ---- Common expressions. Axes may count from the end.

// A binary operator whose second operand is a number: tw_onnx_by(op, &tw_op_mul, x, 0.5).
tw_tensor *tw_onnx_by(tw_onnx_op *op, const tw_op *binary, tw_tensor *x, double value);
tw_tensor *tw_onnx_cast(tw_onnx_op *op, tw_tensor *x, twite_type type); // `x` if it has the type.
tw_tensor *tw_onnx_shape(tw_onnx_op *op, tw_tensor *x);                 // int64
tw_tensor *tw_onnx_extent(tw_onnx_op *op, tw_tensor *x, int64_t axis);  // int64 [1]
// x[start:end] along one axis, as in Python. INT64_MAX is the end.
tw_tensor *tw_onnx_slice(tw_onnx_op *op, tw_tensor *x, int64_t axis, int64_t start, int64_t end);
tw_tensor *tw_onnx_concat(tw_onnx_op *op, int32_t axis, tw_tensor **parts, size_t count);
#define TW_JOIN(op, axis, ...)                                                                     \
  tw_onnx_concat(op, axis, TW_TENSORS(__VA_ARGS__), TW_TENSOR_COUNT(__VA_ARGS__))
// A 0 in `shape` copies the input's extent, and one -1 is inferred.
tw_tensor *tw_onnx_reshape(tw_onnx_op *op, tw_tensor *x, tw_tensor *shape);
tw_tensor *tw_onnx_expand(tw_onnx_op *op, tw_tensor *x, tw_tensor *shape); // Both may stretch.
tw_tensor *tw_onnx_unsqueeze(tw_onnx_op *op, tw_tensor *x, int64_t axis);
tw_tensor *tw_onnx_as_scalar(tw_onnx_op *op, tw_tensor *x); // It must have one element.
// A 0 in `shape` is an empty axis.
tw_tensor *tw_onnx_reshape_exactly(tw_onnx_op *op, tw_tensor *x, tw_tensor *shape);
// The product of the extents from axis `start` up to `end`, as int64 [1].
tw_tensor *tw_onnx_count(tw_onnx_op *op, tw_tensor *x, int64_t start, int64_t end);
tw_tensor *tw_onnx_flatten(tw_onnx_op *op, tw_tensor *x, int64_t axis); // A matrix, cut at `axis`.
// Null axes are all of them.
tw_tensor *tw_onnx_reduce(tw_onnx_op *op, const tw_op *how, tw_tensor *x, tw_tensor *axes,
                          bool keep_dims);
// 0, 1, ... below `count`, which holds one int64.
tw_tensor *tw_onnx_iota(tw_onnx_op *op, tw_tensor *count);
// The transpose that takes axis `from` to place `to`; `x` itself if they are the same.
tw_tensor *tw_onnx_move_axis(tw_onnx_op *op, tw_tensor *x, int from, int to);
// [N, C, ...] to [N, ..., C] and back. The caller gives the rank, which a filter or an attribute
// may tell even where the tensor does not.
tw_tensor *tw_onnx_channels_last(tw_onnx_op *op, tw_tensor *x, int rank);
tw_tensor *tw_onnx_channels_first(tw_onnx_op *op, tw_tensor *x, int rank);
