#include "ops/move/move.h"

#include "ops/check.h"

#include <inttypes.h>
#include <string.h>

const tw_mover *tw_mover_of(const tw_node *node) {
  return tw_has(node, TW_OP_MOVES) ? node->op->variant : NULL;
}

twite_status tw_mover_check(const tw_node *node, twite_error *error) {
  const tw_mover *mover = node->op->variant;
  for (size_t i = 0; i < node->in_count; i++)
    TW_TRY(tw_input_in(i, mover->data_inputs) ? tw_need_same_type(node->in[i], node->out[0], error)
                                              : tw_need_type(node->in[i], TW_INDICES, error));
  return TWITE_OK;
}

twite_status tw_mover_shape(const tw_node *node, twite_error *error) {
  const tw_mover *mover = node->op->variant;
  tw_shape shape = node->in[0]->shape;
  TW_TRY(mover->describe(node, &shape, NULL, error));
  node->out[0]->shape = shape;
  return TWITE_OK;
}

twite_status tw_mover_walk(const tw_node *node, const tw_move_sink *sink, twite_error *error) {
  const tw_mover *mover = node->op->variant;
  tw_shape shape = node->in[0]->shape;
  return tw_elements(node->out[0]) ? mover->describe(node, &shape, sink, error) : TWITE_OK;
}

const void *tw_move_source(const tw_node *node, int source, int64_t *spare) {
  if (source >= 0) return node->in[source]->data;
  *spare = source == TW_FROM_ZERO_POINT ? tw_zero_point(node->out[0]) : 0;
  return spare;
}

void tw_copy_elements(const tw_tensor *to, size_t to_index, const tw_tensor *from,
                      size_t from_index, size_t count) {
  const size_t size = tw_type_size(to->type);
  if (tw_type_in(to->type, TW_SUB_BYTE))
    for (size_t i = 0; i < count; i++)
      tw_set_float(to, to_index + i, tw_float_at(from, from_index + i));
  else if (count)
    memmove((char *)to->data + to_index * size, (const char *)from->data + from_index * size,
            count * size);
}

static void copy_line(const tw_tensor *out, int64_t to, const tw_tensor *source, int64_t from,
                      int64_t count, int64_t to_step, int64_t from_step) {
  if (to_step == 1 && from_step == 1)
    tw_copy_elements(out, (size_t)to, source, (size_t)from, (size_t)count);
  else if (tw_type_bits(out->type) == 32) // Weights are rearranged so as a model opens.
    for (; count > 0; count--, to += to_step, from += from_step)
      memmove((char *)out->data + to * 4, (const char *)source->data + from * 4, 4);
  else
    for (; count > 0; count--, to += to_step, from += from_step)
      tw_copy_elements(out, (size_t)to, source, (size_t)from, 1);
}

static void copy_move(void *context, const tw_move *move) {
  const tw_node *node = context;
  int64_t spare, index[TW_MOVE_RANK] = {0};
  const tw_tensor source = {.type = node->out[0]->type,
                            .data = (void *)tw_move_source(node, move->source, &spare)};
  const int last = move->rank - 1;
  for (int axis = 0; axis >= 0;) {
    int64_t from = move->from, to = move->to;
    for (int i = 0; i < move->rank; i++) {
      from += index[i] * move->axes[i].from;
      to += index[i] * move->axes[i].to;
    }
    if (last < 0)
      tw_copy_elements(node->out[0], (size_t)to, &source, (size_t)from, 1);
    else
      copy_line(node->out[0], to, &source, from, move->axes[last].count, move->axes[last].to,
                move->axes[last].from);
    for (axis = last - 1; axis >= 0 && ++index[axis] == move->axes[axis].count; axis--)
      index[axis] = 0;
  }
}

twite_status tw_mover_reference(const tw_node *node, twite_error *error) {
  return tw_mover_walk(node, &(tw_move_sink){copy_move, (void *)node}, error);
}

tw_move tw_move_block(const tw_node *node, int source, const tw_shape *out) {
  const tw_shape *in = &node->in[source]->shape;
  tw_move move = {.source = source};
  for (int axis = 0; axis < in->rank; axis++)
    tw_move_add_axis(&move, in->dims[axis], tw_stride(in, axis), tw_stride(out, axis));
  return move;
}

void tw_move_emit(const tw_move_sink *sink, const tw_move *move) {
  for (int axis = 0; axis < move->rank; axis++)
    if (move->axes[axis].count <= 0) return;
  if (sink) sink->take(sink->context, move);
}

void tw_move_emit_in_order(const tw_move_sink *sink, tw_move *move) {
  int64_t stride = 1;
  for (int axis = move->rank - 1; sink && axis >= 0; axis--) {
    move->axes[axis].to = stride;
    stride *= move->axes[axis].count;
  }
  tw_move_emit(sink, move);
}

void tw_move_emit_fill(const tw_move_sink *sink, int source, const tw_shape *out) {
  tw_move_emit(sink,
               &(tw_move){.source = source, .rank = 1, .axes = {{(int64_t)tw_count(out), 0, 1}}});
}

twite_status tw_shape_append(tw_shape *shape, const tw_shape *from, int first, int end,
                             twite_error *error) {
  for (int axis = first; axis < end; axis++) {
    TW_TRY(tw_rank_check((size_t)shape->rank + 1, error));
    shape->dims[shape->rank++] = from->dims[axis];
  }
  return TWITE_OK;
}

twite_status tw_need_between(int64_t value, int64_t low, const char *what, twite_error *error) {
  if (value >= low && value <= INT32_MAX) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "%s cannot be %" PRId64, what, value);
}
