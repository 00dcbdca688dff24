#include "ops/move/rearrange.h"

#include "ops/check.h"

#include <inttypes.h>

static twite_status transpose(const tw_node *node, tw_shape *shape, const tw_move_sink *sink,
                              twite_error *error) {
  const tw_shape *in = &node->in[0]->shape;
  const tw_tensor *order = node->in[1];
  TW_TRY(tw_need_count(order, (size_t)in->rank, error));
  tw_move move = {0};
  unsigned seen = 0;
  for (int i = 0, axis; i < in->rank; i++) {
    TW_TRY(tw_axis(order ? tw_int_at(order, (size_t)i) : -1 - i, in->rank, &axis, error));
    if (seen >> axis & 1) return tw_fail(error, TWITE_INVALID, "axis %d is named twice", axis);
    seen |= 1U << axis;
    shape->dims[i] = in->dims[axis];
    tw_move_add_axis(&move, in->dims[axis], tw_stride(in, axis), 0);
  }
  tw_move_emit_in_order(sink, &move);
  return TWITE_OK;
}

static int transpose_rank(const tw_node *node) {
  const int data = tw_known_rank(node->in[0]);
  return data >= 0 ? data : tw_known_length(node->in[1]);
}

static int64_t transpose_extent(const tw_node *node, int axis) {
  const tw_tensor *order = node->in[1];
  int from = 0;
  if (axis >= tw_known_length(order) || !tw_is_constant(order) ||
      tw_axis(tw_int_at(order, (size_t)axis), node->out[0]->shape.rank, &from, NULL))
    return TW_UNKNOWN;
  return tw_known_extent(node->in[0], from);
}

const tw_op tw_op_transpose = {.name = "Transpose",
                               .inputs = 1,
                               .max_inputs = 2,
                               .shape_inputs = TW_INPUT(1),
                               TW_MOVER(transpose, TW_INPUT(0)),
                               .fields = tw_no_fields,
                               .rank = transpose_rank,
                               .extent = transpose_extent};

static twite_status tile(const tw_node *node, tw_shape *shape, const tw_move_sink *sink,
                         twite_error *error) {
  const tw_shape *in = &node->in[0]->shape;
  TW_TRY(tw_need_count(node->in[1], (size_t)in->rank, error));
  tw_move move = {0};
  for (int axis = 0; axis < in->rank; axis++) {
    const int64_t copies = tw_int_at(node->in[1], (size_t)axis);
    TW_TRY(tw_need_between(copies, 0, "the number of copies", error));
    shape->dims[axis] *= copies;
    tw_move_add_axis(&move, copies, 0, 0);
    tw_move_add_axis(&move, in->dims[axis], tw_stride(in, axis), 0);
  }
  tw_move_emit_in_order(sink, &move);
  return TWITE_OK;
}

const tw_op tw_op_tile = {.name = "Tile",
                          .inputs = 2,
                          .shape_inputs = TW_INPUT(1),
                          TW_MOVER(tile, TW_INPUT(0)),
                          .fields = tw_no_fields};

static void flip(tw_move *move, int axis) {
  move->from += (move->axes[axis].count - 1) * move->axes[axis].from;
  move->axes[axis].from = -move->axes[axis].from;
}

static twite_status reverse(const tw_node *node, tw_shape *shape, const tw_move_sink *sink,
                            twite_error *error) {
  tw_shape axes;
  TW_TRY(tw_read_list(node->in[1], &axes, error));
  tw_move move = tw_move_block(node, 0, shape);
  for (int i = 0, axis; i < axes.rank; i++) {
    TW_TRY(tw_axis(axes.dims[i], shape->rank, &axis, error));
    if (move.axes[axis].from < 0)
      return tw_fail(error, TWITE_INVALID, "axis %d is named twice", axis);
    flip(&move, axis);
  }
  tw_move_emit(sink, &move);
  return TWITE_OK;
}

const tw_op tw_op_reverse = {.name = "Reverse",
                             .inputs = 2,
                             .shape_inputs = TW_INPUT(1),
                             TW_MOVER(reverse, TW_INPUT(0)),
                             .fields = tw_no_fields};

static twite_status broadcast_to(const tw_node *node, tw_shape *shape, const tw_move_sink *sink,
                                 twite_error *error) {
  const tw_broadcast_to_attrs *attrs = node->attrs;
  const tw_shape *in = &node->in[0]->shape;
  tw_shape wanted;
  TW_TRY(tw_read_list(node->in[1], &wanted, error));
  TW_TRY(tw_broadcast(in, &wanted, shape, error));
  if (!attrs->both_ways && !tw_shape_equal(shape, &wanted))
    return tw_fail(error, TWITE_INVALID, "%s does not broadcast to %s", tw_shape_text(in).text,
                   tw_shape_text(&wanted).text);
  int64_t strides[TWITE_MAX_RANK];
  tw_broadcast_strides(in, shape->rank, strides);
  tw_move move = {0};
  for (int axis = 0; axis < shape->rank; axis++)
    tw_move_add_axis(&move, shape->dims[axis], strides[axis], 0);
  tw_move_emit_in_order(sink, &move);
  return TWITE_OK;
}

static int broadcast_to_rank(const tw_node *node) {
  return tw_higher_rank(tw_known_rank(node->in[0]), tw_known_length(node->in[1]));
}

TW_FIELDS(broadcast_to_fields, TW_FIELD(tw_broadcast_to_attrs, both_ways));

const tw_op tw_op_broadcast_to = {.name = "BroadcastTo",
                                  .attrs_size = sizeof(tw_broadcast_to_attrs),
                                  .inputs = 2,
                                  .shape_inputs = TW_INPUT(1),
                                  TW_MOVER(broadcast_to, TW_INPUT(0)),
                                  .fields = broadcast_to_fields,
                                  .rank = broadcast_to_rank};

static twite_status reverse_sequence(const tw_node *node, tw_shape *shape, const tw_move_sink *sink,
                                     twite_error *error) {
  const tw_reverse_sequence_attrs *attrs = node->attrs;
  int time, batch;
  TW_TRY(tw_axis(attrs->time_axis, shape->rank, &time, error));
  TW_TRY(tw_axis(attrs->batch_axis, shape->rank, &batch, error));
  if (time == batch) return tw_fail(error, TWITE_INVALID, "axis %d is both time and batch", time);
  TW_TRY(tw_need_count(node->in[1], (size_t)shape->dims[batch], error));
  const tw_move whole = tw_move_block(node, 0, shape);
  tw_move_emit(sink, &whole);
  for (int64_t i = 0; sink && i < shape->dims[batch]; i++) {
    const int64_t length = tw_int_at(node->in[1], (size_t)i);
    if (length < 0 || length > shape->dims[time])
      return tw_fail(error, TWITE_INVALID, "length %" PRId64 " is outside an axis of %" PRId64,
                     length, shape->dims[time]);
    tw_move move = whole;
    move.from = move.to = i * whole.axes[batch].to;
    move.axes[batch].count = 1;
    move.axes[time].count = length;
    flip(&move, time);
    tw_move_emit(sink, &move);
  }
  return TWITE_OK;
}

TW_FIELDS(reverse_sequence_fields, TW_FIELD(tw_reverse_sequence_attrs, time_axis),
          TW_FIELD(tw_reverse_sequence_attrs, batch_axis));

const tw_op tw_op_reverse_sequence = {.name = "ReverseSequence",
                                      .attrs_size = sizeof(tw_reverse_sequence_attrs),
                                      .inputs = 2,
                                      TW_MOVER(reverse_sequence, TW_INPUT(0), .follows_data = true),
                                      .fields = reverse_sequence_fields};

static int64_t diagonal_length(const tw_shape *matrices) {
  const int64_t *dims = matrices->dims + matrices->rank - 2;
  return dims[0] < dims[1] ? dims[0] : dims[1];
}

static void emit_diagonals(const tw_move_sink *sink, int source, const tw_shape *out) {
  const int64_t length = diagonal_length(out), columns = out->dims[out->rank - 1];
  tw_move move = {.source = source};
  tw_move_add_axis(&move, (int64_t)tw_count_before(out, out->rank - 2), length,
                   out->dims[out->rank - 2] * columns);
  tw_move_add_axis(&move, length, 1, columns + 1);
  tw_move_emit(sink, &move);
}

static twite_status diagonal(const tw_node *node, tw_shape *shape, const tw_move_sink *sink,
                             twite_error *error) {
  const tw_shape *in = &node->in[0]->shape;
  if (in->rank == 0) return tw_fail(error, TWITE_INVALID, "a diagonal cannot be a scalar");
  TW_TRY(tw_shape_append(shape, in, in->rank - 1, in->rank, error));
  tw_move_emit_fill(sink, TW_FROM_ZERO_BITS, shape);
  emit_diagonals(sink, 0, shape);
  return TWITE_OK;
}

const tw_op tw_op_diagonal = {.name = "Diagonal",
                              .inputs = 1,
                              TW_MOVER(diagonal, TW_INPUT(0)),
                              .fields = tw_no_fields,
                              .rank = tw_rank_one_higher};

static twite_status set_diagonal(const tw_node *node, tw_shape *shape, const tw_move_sink *sink,
                                 twite_error *error) {
  if (shape->rank < 2)
    return tw_fail(error, TWITE_INVALID, "%s has no diagonal", tw_shape_text(shape).text);
  const size_t matrices = tw_count_before(shape, shape->rank - 2);
  TW_TRY(tw_need_count(node->in[1], matrices * (size_t)diagonal_length(shape), error));
  const tw_move whole = tw_move_block(node, 0, shape);
  tw_move_emit(sink, &whole);
  emit_diagonals(sink, 1, shape);
  return TWITE_OK;
}

const tw_op tw_op_set_diagonal = {.name = "SetDiagonal",
                                  .inputs = 2,
                                  TW_MOVER(set_diagonal, TW_INPUT(0) | TW_INPUT(1)),
                                  .fields = tw_no_fields};
