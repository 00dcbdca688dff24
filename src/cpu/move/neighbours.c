#include "cpu/move/neighbours.h"

#include "ops/move/rearrange.h"

bool tw_can_take_transpose(const tw_step *step, const tw_step *neighbour) {
  return !step->declined && neighbour->node.op == &tw_op_transpose && neighbour->node_count == 1 &&
         !neighbour->declined && !neighbour->is_idle && neighbour->alias.kind == TW_ALIAS_NONE;
}

// The axis of a Transpose's input that becomes this one of its output.
static int origin_of(const tw_node *transpose, int axis) {
  const int64_t given = transpose->in[1] ? tw_int_at(transpose->in[1], (size_t)axis) : -1 - axis;
  return (int)(given < 0 ? given + transpose->in[0]->shape.rank : given);
}

void tw_held_strides(const tw_step *step, int64_t data[TWITE_MAX_RANK],
                     int64_t result[TWITE_MAX_RANK]) {
  const tw_shape *in = &tw_held_data(step)->shape, *out = &step->output->shape;
  for (int axis = 0; axis < in->rank; axis++)
    data[axis] = tw_stride(in, step->producer ? origin_of(&step->producer->node, axis) : axis);
  for (int axis = 0; axis < out->rank; axis++)
    result[step->consumer ? origin_of(&step->consumer->node, axis) : axis] = tw_stride(out, axis);
}
