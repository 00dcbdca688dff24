// Writing an operator of a file as an expression, in which each call adds a node and gives its
// result. The readers of formats that record few shapes use it, since it works out ranks as it
// goes.
//
// The first failure sticks: later calls add nothing and give a harmless scalar, never null, so a
// caller tests `op->status` only before it trusts a rank, a count or a constant.
//
// A node of small constants is run at once and gives a constant. Any other result has a true rank
// unless `free_rank` is set, but its extents are only a hint, which must not be baked in.
#pragma once

#include "graph/graph.h"

enum { TW_BUILD_OPERANDS = 24 }; // `in` and `out` are padded with nulls to at least so many.

// What the builders of one file share.
typedef struct tw_workspace {
  tw_region temporary; // Lasts as long as the reading.
  tw_graph *refused;   // A stand-in for each operator that cannot run; null while there is none.
  const tw_tensor *unranked; // The last whose rank a builder needed, and could not have.
  tw_tensor harmless;
  int64_t harmless_data;
} tw_workspace;

// What messages call the operator being read, and the name of its results.
typedef struct tw_label {
  const char *kind, *name;
} tw_label;

typedef struct tw_builder {
  tw_workspace *workspace;
  const tw_label *label;
  tw_graph *graph;
  twite_error *error;
  twite_status status;
  tw_tensor **in;  // An omitted input is null. A constant's data may be unaligned, or `stored`.
  tw_tensor **out; // Filled by the reader's row.
  size_t in_count, out_count;
  // The ONNX reader's own.
  struct tw_onnx_scope *scope;
  struct tw_onnx_node *node;
  const struct tw_onnx_row *row;
  int opset; // Of its domain.
} tw_builder;

// At the end of the reading, takes away the values that were only hints.
void tw_forget_hints(const tw_module *module);

// ---- Failing

// Records the failure unless there is one already, and gives the harmless scalar.
TW_PRINTF(3, 4)
tw_tensor *tw_build_fail(tw_builder *op, twite_status status, const char *text, ...);
// For a call that reports through `op->error`. True if nothing has failed so far.
bool tw_build_try(tw_builder *op, twite_status status);

// Lists the operator, as `kind`, among those that the verifier will refuse together.
twite_status tw_build_refuse(const tw_builder *op, const char *kind, const char *reason);

int tw_build_rank(tw_builder *op, const tw_tensor *tensor); // Unsupported if it is unknown.
// Resolves an axis that may count from the end; 0 after a failure.
int tw_build_axis(tw_builder *op, int64_t axis, int rank);
// Zeroed memory that lasts as long as the reading; null, with a failure, if there is none.
void *tw_build_allocate(tw_builder *op, size_t count, size_t size);

// Whether its extents are facts and not hints. The reader keeps `free_dims` to tell.
static inline bool tw_build_is_fixed(const tw_tensor *tensor) {
  return !tensor->free_dims && !tensor->free_rank;
}
// Makes its extents hints.
static inline void tw_build_loosen(tw_tensor *tensor) {
  tensor->free_dims = (uint8_t)((1U << tensor->shape.rank) - 1);
}

// ---- Constants

// Copies `data`, or starts as zeros if that is null. Check `op->status` before filling it.
tw_tensor *tw_build_constant(tw_builder *op, twite_type type, const tw_shape *shape,
                             const void *data);
tw_tensor *tw_build_scalar(tw_builder *op, twite_type type, double value);
tw_tensor *tw_build_string(tw_builder *op, const void *bytes, size_t size);      // A scalar.
tw_tensor *tw_build_vector(tw_builder *op, const int64_t *values, size_t count); // 1-D int64.
#define TW_INTS(op, ...)                                                                           \
  tw_build_vector(op, (const int64_t[]){__VA_ARGS__}, TW_LENGTH(((const int64_t[]){__VA_ARGS__})))

// ---- Nodes

// A result for tw_build_add. `rank` serves if the shape rule cannot tell; -1 to have it inferred.
tw_tensor *tw_build_result(tw_builder *op, twite_type type, int rank);
// Adds a node whose outputs come from tw_build_result, and gives the first.
tw_tensor *tw_build_add(tw_builder *op, tw_node node);
// Adds a node with one result, whose type is `type`, or else the first input's (but bool for a
// comparison, and the values' for a selection). Attributes may be null.
tw_tensor *tw_build_apply(tw_builder *op, twite_type type, tw_node node);

// TW_DO(op, mul, x, TW_DO(op, logistic, x))
#define TW_DO(op, name, ...) TW_DO_WITH(op, name, NULL, __VA_ARGS__)
// TW_DO_WITH(op, softmax, &attrs, x); a compound literal with commas needs parentheses.
#define TW_DO_WITH(op, name, attributes, ...)                                                      \
  tw_build_apply(op, TW_NO_TYPE, (tw_node){&tw_op_##name, attributes, TW_IN(__VA_ARGS__)})
#define TW_DO_AS(op, type, name, attributes, ...)                                                  \
  tw_build_apply(op, type, (tw_node){&tw_op_##name, attributes, TW_IN(__VA_ARGS__)})

// ---- Common expressions. Axes may count from the end.

// A binary operator whose second operand is a number: tw_build_by(op, &tw_op_mul, x, 0.5).
tw_tensor *tw_build_by(tw_builder *op, const tw_op *binary, tw_tensor *x, double value);
tw_tensor *tw_build_cast(tw_builder *op, tw_tensor *x, twite_type type); // `x` if it has the type.
tw_tensor *tw_build_shape(tw_builder *op, tw_tensor *x);                 // int64
tw_tensor *tw_build_extent(tw_builder *op, tw_tensor *x, int64_t axis);  // int64 [1]
// x[start:end] along one axis, as in Python. INT64_MAX is the end.
tw_tensor *tw_build_slice(tw_builder *op, tw_tensor *x, int64_t axis, int64_t start, int64_t end);
tw_tensor *tw_build_concat(tw_builder *op, int32_t axis, tw_tensor **parts, size_t count);
#define TW_JOIN(op, axis, ...)                                                                     \
  tw_build_concat(op, axis, TW_TENSORS(__VA_ARGS__), TW_TENSOR_COUNT(__VA_ARGS__))
// A 0 in `shape` copies the input's extent, and one -1 is inferred.
tw_tensor *tw_build_reshape(tw_builder *op, tw_tensor *x, tw_tensor *shape);
tw_tensor *tw_build_expand(tw_builder *op, tw_tensor *x, tw_tensor *shape); // Both may stretch.
tw_tensor *tw_build_unsqueeze(tw_builder *op, tw_tensor *x, int64_t axis);
tw_tensor *tw_build_as_scalar(tw_builder *op, tw_tensor *x); // It must have one element.
// A 0 in `shape` is an empty axis.
tw_tensor *tw_build_reshape_exactly(tw_builder *op, tw_tensor *x, tw_tensor *shape);
// The product of the extents from axis `start` up to `end`, as int64 [1].
tw_tensor *tw_build_count(tw_builder *op, tw_tensor *x, int64_t start, int64_t end);
tw_tensor *tw_build_flatten(tw_builder *op, tw_tensor *x, int64_t axis); // A matrix, cut at `axis`.
// Null axes are all of them.
tw_tensor *tw_build_reduce(tw_builder *op, const tw_op *how, tw_tensor *x, tw_tensor *axes,
                           bool keep_dims);
// Gives the int64 `value` on, but fails the run unless all of `holds`, which broadcasts to it, is
// true. The error quotes `rule`, which must outlast the model.
tw_tensor *tw_build_require(tw_builder *op, tw_tensor *value, tw_tensor *holds, const char *rule);
// The value of each element of `x` among constant keys; see tw_make_dictionary.
tw_tensor *tw_build_look_up(tw_builder *op, tw_tensor *x, const tw_tensor *keys,
                            const tw_tensor *values, tw_tensor *fallback, bool last_counts);
// 0, 1, ... below `count`, which holds one int64.
tw_tensor *tw_build_iota(tw_builder *op, tw_tensor *count);
// The transpose that takes axis `from` to place `to`; `x` itself if they are the same.
tw_tensor *tw_build_move_axis(tw_builder *op, tw_tensor *x, int from, int to);
// [N, C, ...] to [N, ..., C] and back. The caller gives the rank, which a filter or an attribute
// may tell even where the tensor does not.
tw_tensor *tw_build_channels_last(tw_builder *op, tw_tensor *x, int rank);
tw_tensor *tw_build_channels_first(tw_builder *op, tw_tensor *x, int rank);
