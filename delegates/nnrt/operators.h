// How each of Twite's operators is written in NNRt's.
#pragma once

#include "builder.h"

typedef struct nnrt_operator {
  const char *name;
  void (*write)(nnrt_builder *b, const struct nnrt_operator *row);
  OH_NN_OperationType type;
  OH_NN_TensorType role;  // Of its activation, or else of its one parameter.
  const char *attributes; // Those that `write` knows.
  size_t tensors;         // How many operands come before those that are indices; 0 for all.
  // Optional: why it cannot be written whatever the shapes, or null.
  const char *(*objection)(const twite_operation *op);
  bool moves; // It acts on stored values, so its tensors must share their scales.
} nnrt_operator;

// Each table ends with a null name.
extern const nnrt_operator nnrt_layers[], nnrt_arithmetic[], nnrt_movement[];

// Whether an Add and the Mul that feeds it scale and shift along one axis.
bool nnrt_is_scale(const twite_operation *mul, const twite_operation *add);
// Writes both as one, while the builder is at the Add.
void nnrt_write_scale(nnrt_builder *b, const twite_operation *mul);

// The place, among `wide`'s, of an axis of a tensor of this rank.
static inline int64_t nnrt_axis(nnrt_builder *b, int64_t axis, size_t rank, nnrt_shape wide) {
  if (axis < 0) axis += (int64_t)rank;
  if (axis >= 0 && axis < (int64_t)rank) return axis + (int64_t)(wide.rank - rank);
  nnrt_refuse(b, "an axis is outside its recorded rank");
  return 0;
}

// An operand with its own shape, at the rank that the way asks for.
static inline nnrt_tensor nnrt_wide_operand(nnrt_builder *b, size_t index, size_t rank) {
  const twite_value *value = b->op->inputs[index];
  return nnrt_operand(b, value, nnrt_widened(b, nnrt_shape_of(value), rank));
}

static inline nnrt_shape nnrt_wide_result(const nnrt_builder *b) {
  return nnrt_widened(b, nnrt_shape_of(b->op->outputs[0]), 0);
}
