// Operators that only move elements.
#include "operators.h"

static void write_reshape(nnrt_builder *b, const nnrt_operator *row) {
  (void)row;
  const twite_value *data = b->op->inputs[0];
  const nnrt_tensor x = nnrt_operand(b, data, nnrt_shape_of(data));
  nnrt_set_output(b, 0, nnrt_reshape(b, x, nnrt_shape_of(b->op->outputs[0])));
}

static void write_transpose(nnrt_builder *b, const nnrt_operator *row) {
  const twite_value *listed = twite_operand(b->op, 1);
  const nnrt_tensor x = nnrt_wide_operand(b, 0, 0);
  const size_t rank = b->op->inputs[0]->rank, added = x.shape.rank - rank;
  int64_t order[TWITE_MAX_RANK] = {0, 1, 2, 3};
  if (listed && listed->elements != rank)
    nnrt_refuse(b, "its order does not fit its recorded rank");
  for (size_t i = 0; !b->status && i < rank; i++)
    order[added + i] =
        nnrt_axis(b, listed ? twite_index_at(listed, i) : -1 - (int64_t)i, rank, x.shape);
  const nnrt_tensor list = nnrt_add_indices(b, SHAPE((int64_t)x.shape.rank), order);
  nnrt_set_output(b, 0, EMIT(b, row->type, nnrt_wide_result(b), x, list));
}

static const char *concat_objection(const twite_operation *op) {
  return op->input_count > NNRT_MAX_ENDS ? "NNRt joins at most 200 tensors" : NULL;
}

static void write_concat(nnrt_builder *b, const nnrt_operator *row) {
  const twite_operation *op = b->op;
  const nnrt_shape shape = nnrt_wide_result(b);
  const int64_t axis =
      nnrt_axis(b, (int64_t)twite_number(op, "axis", 0), op->outputs[0]->rank, shape);
  size_t slice = 1, count = 0;
  for (size_t i = 0; i < shape.rank; i++) slice *= (int64_t)i == axis ? 1 : (size_t)shape.dims[i];
  nnrt_tensor parts[NNRT_MAX_ENDS];
  for (size_t i = 0; slice && i < op->input_count; i++) {
    nnrt_shape part = shape;
    part.dims[axis] = (int64_t)(op->inputs[i]->elements / slice);
    if (part.dims[axis]) parts[count++] = nnrt_operand(b, op->inputs[i], part);
  }
  if (count == 1) {
    nnrt_set_output(b, 0, nnrt_reshape(b, parts[0], shape));
    return;
  }
  SET_INTS(b, row->role, axis);
  nnrt_set_output(b, 0, nnrt_emit(b, row->type, op->outputs[0], shape, parts, count));
}

static const char *pad_objection(const twite_operation *op) {
  const twite_value *amounts = op->inputs[1], *value = twite_operand(op, 2);
  if (!twite_word_is(op, "mode", "constant")) return "only padding with a constant is written";
  if (value && (!value->data || value->type != TWITE_F32))
    return "its value is not a constant float";
  for (size_t i = 0; amounts->data && i < amounts->elements; i++)
    if (twite_index_at(amounts, i) < 0) return "NNRt's padding cannot crop";
  return NULL;
}

static void write_pad(nnrt_builder *b, const nnrt_operator *row) {
  (void)row;
  const twite_value *listed = b->op->inputs[1], *value = twite_operand(b->op, 2);
  const nnrt_tensor x = nnrt_wide_operand(b, 0, 0);
  const size_t count = 2 * b->op->inputs[0]->rank;
  int64_t amounts[2 * TWITE_MAX_RANK] = {0};
  if (listed->elements != count) nnrt_refuse(b, "its amounts do not fit its recorded rank");
  for (size_t i = 0; !b->status && i < count; i++)
    amounts[2 * x.shape.rank - count + i] = twite_index_at(listed, i);
  nnrt_set_output(b, 0, nnrt_pad(b, x, amounts, value ? *(const float *)value->data : 0));
}

static nnrt_tensor slice(nnrt_builder *b, nnrt_tensor x, const int64_t *first, nnrt_shape shape) {
  static const int64_t axes[] = {0, 1, 2, 3, 4, 5, 6, 7};
  const nnrt_shape list = SHAPE((int64_t)shape.rank);
  const nnrt_tensor starts = nnrt_add_indices(b, list, first);
  const nnrt_tensor sizes = nnrt_add_indices(b, list, shape.dims);
  nnrt_set(b, OH_NN_SLICE_AXES, OH_NN_INT64, shape.rank, axes);
  return EMIT(b, OH_NN_OPS_SLICE, shape, x, starts, sizes);
}

static const char *slice_objection(const twite_operation *op) {
  const twite_value *steps = twite_operand(op, 3);
  for (size_t i = 0; steps && i < steps->elements; i++)
    if (!steps->data || twite_index_at(steps, i) != 1) return "only steps of 1 are written";
  return NULL;
}

static void write_slice(nnrt_builder *b, const nnrt_operator *row) {
  (void)row;
  const nnrt_tensor x = nnrt_wide_operand(b, 0, 0);
  const size_t rank = b->op->inputs[0]->rank, added = x.shape.rank - rank;
  nnrt_shape shape = x.shape;
  int64_t first[TWITE_MAX_RANK] = {0};
  // The bounds are not yet worked out when the device is first asked, so it is asked of the whole.
  const bool is_known = !b->is_probe;
  for (size_t i = 0; is_known && i < rank; i++) {
    first[added + i] = (int64_t)twite_number(b->op, "first", i);
    shape.dims[added + i] = (int64_t)twite_number(b->op, "count", i);
  }
  const nnrt_tensor part = slice(b, x, first, shape);
  if (is_known)
    nnrt_set_output(b, 0, part);
  else
    b->computed[b->op->outputs[0]->id] = part;
}

static void write_split(nnrt_builder *b, const nnrt_operator *row) {
  (void)row;
  const twite_value *data = b->op->inputs[0];
  const nnrt_tensor x = nnrt_wide_operand(b, 0, 0);
  const int64_t axis = nnrt_axis(b, (int64_t)twite_number(b->op, "axis", 0), data->rank, x.shape);
  int64_t first[TWITE_MAX_RANK] = {0};
  for (size_t i = 0; !b->status && i < b->op->output_count; i++) {
    nnrt_shape shape = x.shape;
    const size_t layer = data->elements / (size_t)x.shape.dims[axis];
    shape.dims[axis] = (int64_t)(b->op->outputs[i]->elements / layer);
    nnrt_set_output(b, i, slice(b, x, first, shape));
    first[axis] += shape.dims[axis];
  }
}

const nnrt_operator nnrt_movement[] = {
    {"Identity", write_reshape, .tensors = 1, .moves = true},
    {"Squeeze", write_reshape, .tensors = 1, .moves = true},
    {"Unsqueeze", write_reshape, .tensors = 1, .moves = true},
    {"Reshape", write_reshape, .attributes = "zero_copies", .tensors = 1, .moves = true},
    {"Transpose", write_transpose, OH_NN_OPS_TRANSPOSE, .tensors = 1, .moves = true},
    {"Concat", write_concat, OH_NN_OPS_CONCAT, OH_NN_CONCAT_AXIS, "axis new_axis", 0,
     concat_objection, true},
    {"Pad", write_pad, .attributes = "mode", 1, pad_objection, true},
    {"Slice", write_slice,
     .attributes = "ends open_starts open_ends ellipsis new_axes dropped_axes", 1, slice_objection,
     true},
    {"Split", write_split, .attributes = "axis new_axis", .tensors = 1, .moves = true},
    {0},
};
