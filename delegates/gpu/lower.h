// Turns a partition's operations into launches, for its present shapes.
#pragma once

#include "loops.h"

// The constants that are on the device, which all sessions share.
typedef struct gpu_constants {
  gpu_memory *by_value;     // As they are stored.
  gpu_memory *by_operation; // Its weights, packed.
} gpu_constants;

typedef struct gpu_lowering {
  gpu_plan *plan;
  gpu_queue *queue; // For uploading constants.
  gpu_constants *constants;
  const twite_partition *partition;
  struct gpu_value *values;
  bool *absorbed; // The operations that an earlier kernel's epilogue does.
  size_t index;   // The present operation's.
} gpu_lowering;

typedef void gpu_lower(gpu_lowering *l, const twite_operation *op, int kind);
typedef bool gpu_accepts(const twite_operation *op, twite_error *why);

typedef struct gpu_operator {
  const char *name;
  gpu_lower *lower;
  int kind;               // Tells apart those that share `lower`.
  size_t data_inputs;     // So many first inputs are floats on the device.
  const char *attributes; // Those that it knows.
  gpu_accepts *accepts;   // Optional.
} gpu_operator;

// Null for one that has no kernel.
const gpu_operator *gpu_operator_of(const twite_operation *op);
bool gpu_supports(const twite_operation *op, twite_error *why);

// Finishes the plan, and fills the traffic's arrays.
twite_status gpu_lower_partition(gpu_plan *plan, gpu_queue *queue, gpu_constants *constants,
                                 const twite_partition *partition, gpu_traffic *traffic);

// ---- For the operators

// Zero for an omitted operand.
gpu_buffer gpu_read(gpu_lowering *l, const twite_value *value);
// The operation's weights, rearranged. That is done only once if they are constant, so the layout
// must then depend on no other shape.
gpu_buffer gpu_read_packed(gpu_lowering *l, const twite_value *value, gpu_nest layout);
gpu_buffer gpu_write(gpu_lowering *l, const twite_value *value);
void gpu_assign(gpu_lowering *l, const twite_value *value, gpu_buffer buffer);
// Copies a table of 32-bit words to the device.
gpu_buffer gpu_table(gpu_lowering *l, const void *words, size_t bytes);

// Where a kernel writes, and its epilogue: the activation and the residual sum that follow it.
typedef struct gpu_output {
  gpu_epilogue epilogue;
  gpu_buffer bias, residual, out;
} gpu_output;

gpu_output gpu_output_of(gpu_lowering *l, const twite_operation *op, const twite_value *bias);

// The product of the extents from `first` up to, but without, `end`.
size_t gpu_extent(const twite_value *value, size_t first, size_t end);
static inline int64_t gpu_stride(const twite_value *value, size_t axis) {
  return (int64_t)gpu_extent(value, axis + 1, value->rank);
}
// Along an axis of a result of this rank, to which the value broadcasts.
int64_t gpu_broadcast_stride(const twite_value *value, size_t rank, size_t axis);
static inline size_t gpu_axis(int64_t axis, size_t rank) {
  return (size_t)(axis < 0 ? axis + (int64_t)rank : axis);
}
static inline int gpu_whole(const twite_operation *op, const char *attribute) {
  return (int)twite_number(op, attribute, 0);
}
static inline float gpu_real(const twite_operation *op, const char *attribute) {
  return (float)twite_number(op, attribute, 0);
}
// The place of an attribute's word among `words`, which a null ends, or −1.
int gpu_word(const twite_operation *op, const char *attribute, const char *const *words);

// The height and width of a window of one or two axes. `sizes` has an entry for each axis.
void gpu_spans(gpu_lowering *l, const twite_operation *op, const int64_t *sizes, gpu_span *y,
               gpu_span *x);
// Both operands broadcast to `shape`.
void gpu_plan_binary(gpu_lowering *l, enum gpu_binary function, const twite_value *shape,
                     const twite_value *const values[2], const gpu_buffer buffers[2],
                     const gpu_output *output);
// Folds the middle axis of [outer, length, inner], as `p` says.
void gpu_plan_reduce(gpu_plan *plan, size_t outer, gpu_line_arguments p, gpu_buffer in,
                     gpu_buffer out);

gpu_lower gpu_lower_conv, gpu_lower_conv_transpose, gpu_lower_matmul, gpu_lower_attention;
gpu_lower gpu_lower_pool, gpu_lower_resize, gpu_lower_unary, gpu_lower_binary;
gpu_lower gpu_lower_reduce, gpu_lower_softmax, gpu_lower_norm, gpu_lower_local_norm;
gpu_lower gpu_lower_view, gpu_lower_transpose, gpu_lower_concat, gpu_lower_pad, gpu_lower_slice,
    gpu_lower_tile, gpu_lower_reverse, gpu_lower_broadcast, gpu_lower_depth;
gpu_accepts gpu_accepts_window, gpu_accepts_resize, gpu_accepts_attention, gpu_accepts_pad,
    gpu_accepts_tile;

enum { GPU_MEAN = -1 }; // A kind of reduction; the others are a gpu_binary.
