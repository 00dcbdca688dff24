// A tensor of a graph, or a session's copy of one, and access to its elements whatever its type.
#pragma once

#include "base/memory.h"
#include "graph/shape.h"
#include "graph/type.h"

// real = scale × (stored − zero point). Verified scales are positive and finite, though a
// constant's may be 0, and verified zero points lie in the type's range.
typedef struct tw_quant {
  size_t count; // Of scales and of zero points: 0 for none, 1 for the whole tensor.
  const float *scales;
  const int32_t *zero_points;
  int axis; // With several scales and no blocks, there is one for each index on this axis.
  // If not 0, each run of this many elements along the last axis has a scale, in row-major order.
  size_t block;
  // Until a weight in blocks is settled, this may stand for both arrays, which are then null.
  const struct tw_stored_blocks *stored;
} tw_quant;

// When a tensor's values are known.
typedef enum tw_timing { TW_AT_RUN, TW_AT_RESIZE, TW_CONSTANT } tw_timing;

// Whose memory holds a tensor's values.
typedef enum tw_storage {
  TW_IN_ARENA,   // The session's arena, while the plan needs it; or a view of another tensor.
  TW_IN_MODEL,   // A constant.
  TW_IN_SESSION, // Its `owned` buffer, which lasts from run to run: an input, or a fed-back output.
  TW_IN_VARIABLE, // Variable number `slot`, which is read and updated where it lies.
  TW_IN_CALLER,   // The buffer that the caller has bound to an input, or to output number `slot`.
  TW_IN_CACHE,    // Where input number `slot` lies, to which it is linked.
} tw_storage;

// What a tensor holds if it stands for a sequence or an optional value; see ops/move/items.h.
enum { TW_NO_ITEMS = -1 };
typedef struct tw_container {
  uint8_t kind; // TWITE_IS_SEQUENCE, TWITE_IS_OPTIONAL, both, or 0 for a plain tensor.
  uint8_t type; // The items'.
  int8_t rank;  // The items': TW_NO_ITEMS if it surely has none, and lower if only a run can tell.
} tw_container;

typedef struct twite_tensor {
  const char *name; // Never null.
  twite_type type;
  // In a graph this is what the file records or the declared inputs lead to. Inputs can be
  // resized, so only a constant's shape is a fact; any other may guide speed but not results.
  tw_shape shape;
  tw_quant quant;
  void *data;
  tw_timing timing;

  // A weight stays a view of the file until it is packed or settled: `data` may be unaligned, and
  // holds `stored` elements if that is set. Reference kernels see only settled tensors.
  twite_type stored;
  tw_buffer owned; // Holds `data` when neither the file nor an arena does.
  // For training: where a file holds this constant as plain elements, and of which type.
  const void *in_file;
  twite_type file_type;
  bool is_literal; // It is written into a node, and not listed among the weights.
  bool is_passing; // A constant only while a kernel prepares it: nothing may depend on its values.

  const struct tw_strings *strings; // What its strings stand for, if the API shows it.

  tw_storage storage; // Set once the model is built.
  uint32_t slot;
  // If not 0, it is a linked cache, [batch, heads, tokens, size], and each head has room for so
  // many tokens. Only Append and Attention meet such a tensor.
  size_t room;

  uint32_t id;       // Its place in the graph's list.
  uint8_t free_dims; // A bit for each axis that the file leaves open.
  bool free_rank;    // The file does not tell a scalar from an unknown rank.
  // For passes/subnormals.c: a later node could tell a subnormal in it from zero; it is a packed
  // constant with very large values.
  bool is_magnified, is_huge;
  bool needs_subnormals; // See TWITE_NEEDS_SUBNORMALS.
  bool is_tied;          // A Gather's table that a product packs too.
  bool guides_plan;      // Planning needs its values, for a shape or for a delegate.
  tw_container container;
  const struct tw_contents *contents; // While a file is read: what a sequence is known to hold.
  // Kept by tw_graph_link. Each place among the graph's outputs is a use too. Once the model is
  // built, a use of a computed tensor's shape alone no longer counts.
  uint32_t uses;
  struct tw_node *producer;
} tw_tensor;

// Scales and zero points as a file holds them, which is a fraction of the size of the arrays.
typedef struct tw_stored_blocks {
  tw_region *region;             // For those arrays.
  tw_tensor scales, zero_points; // Only their types and data are set.
  size_t per_row, pitch;         // A row's blocks, and how many zero points it takes up.
  int32_t zero_point;            // Of every block, if `zero_points` has no data.
} tw_stored_blocks;

static inline size_t tw_elements(const tw_tensor *t) { return tw_count(&t->shape); }
static inline bool tw_is_constant(const tw_tensor *t) { return t->timing == TW_CONSTANT; }
static inline twite_type tw_stored_type(const tw_tensor *t) {
  return t->stored ? t->stored : t->type;
}
static inline size_t tw_room(const tw_tensor *t) {
  return t->room ? t->room : (size_t)t->shape.dims[2];
}
// For a reader: makes a constant of its `type` a view of the file's bytes.
static inline void tw_view_file(tw_tensor *t, const void *bytes) {
  t->in_file = t->data = (void *)bytes;
  t->file_type = t->type;
}
size_t tw_bytes(const tw_tensor *tensor);        // As `type`; SIZE_MAX if a size_t cannot hold it.
size_t tw_stored_bytes(const tw_tensor *tensor); // As `data` holds it.

static inline bool tw_is_quantized(const tw_tensor *t) { return t->quant.count > 0; }
// Of a tensor with at most one scale.
static inline float tw_scale(const tw_tensor *t) { return t->quant.count ? t->quant.scales[0] : 1; }
static inline int32_t tw_zero_point(const tw_tensor *t) {
  return t->quant.count ? t->quant.zero_points[0] : 0;
}
// Which scale and zero point belong to an element.
size_t tw_quant_index(const tw_tensor *tensor, size_t element);
// These serve a tensor that is not settled too.
float tw_scale_at(const tw_tensor *tensor, size_t index);
int32_t tw_zero_point_at(const tw_tensor *tensor, size_t index);
bool tw_quant_equal(const tw_quant *a, const tw_quant *b);

// Stored values, with no scale applied; a complex number gives its real part. A float becomes an
// integer by truncation, sticking at int64's ends, with NaN as 0. A u64 keeps its bits as an int64.
int64_t tw_int_at(const tw_tensor *tensor, size_t index);
double tw_float_at(const tw_tensor *tensor, size_t index);
// An integer wraps to the type's width; a bool is whether the value is not zero.
void tw_set_int(const tw_tensor *tensor, size_t index, int64_t value);
void tw_set_float(const tw_tensor *tensor, size_t index, double value);

// Fills with real zeros: the zero point, if it is quantised.
void tw_fill_zeros(const tw_tensor *tensor);
// Points `data` at `owned`, grown to fit the shape.
twite_status tw_tensor_own(tw_tensor *tensor, tw_heap *heap, twite_error *error);
// Gives back the part of `owned` that the shape does not need.
void tw_tensor_shrink(tw_tensor *tensor, tw_heap *heap);
// Gives a tensor with `stored` blocks its arrays of scales and zero points.
twite_status tw_settle_blocks(tw_tensor *tensor, twite_error *error);
// That, and makes a constant's `data` plain aligned elements of its `type`, by copying if it must.
twite_status tw_tensor_settle(tw_tensor *tensor, tw_heap *heap, twite_error *error);
