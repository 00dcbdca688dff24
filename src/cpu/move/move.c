// Kernels that are a list of strided copies: every operator of ops/move/move.h, and padding.
#include "cpu/move/copy.h"

#include "cpu/move/neighbours.h"
#include "ops/move/blocks.h"
#include "ops/move/pad.h"

enum { PLANNED = 5 }; // Enough to pad an image. Longer lists are planned as they run.
enum { FROM_OUTPUT = TW_FROM_ZERO_POINT - 1 };

typedef struct plan {
  tw_step *step; // Only while it is being made.
  size_t count;
  tw_copy copies[PLANNED];
} plan;

// Along one axis of `edge`, fills from `start` up to `end`. All modes but the constant read the
// output, in pieces that each go one way through the input.
static void emit_margin(const tw_node *node, const tw_move_sink *sink, tw_move edge, int axis,
                        int64_t start, int64_t end) {
  const tw_pad_mode mode = ((const tw_pad_attrs *)node->attrs)->mode;
  const int64_t before = tw_int_at(node->in[1], 2 * (size_t)axis), step = edge.axes[axis].to;
  const int64_t length = node->in[0]->shape.dims[axis], origin = edge.to;
  const bool is_constant = mode == TW_PAD_CONSTANT;
  edge.source = !is_constant ? FROM_OUTPUT : node->in[2] ? 2 : TW_FROM_ZERO_POINT;
  edge.from = 0;
  for (int i = 0; i < edge.rank; i++) edge.axes[i].from = is_constant ? 0 : edge.axes[i].to;
  for (int64_t count; start < end; start += count) {
    count = end - start;
    if (!is_constant) {
      const int64_t first = tw_pad_source(mode, start - before, length);
      const int64_t way = mode == TW_PAD_EDGE || length == 1                             ? 0
                          : tw_pad_source(mode, start - before + 1, length) == first - 1 ? -1
                                                                                         : 1;
      if (way) count = tw_clamp(way < 0 ? first + 1 : length - first, 1, count);
      if (way > 0 && tw_pad_source(mode, start - before + 1, length) == first) count = 1;
      edge.from = origin + (before + first) * step;
      edge.axes[axis].from = way * step;
    }
    edge.axes[axis].count = count;
    edge.to = origin + start * step;
    tw_move_emit(sink, &edge);
  }
}

// Copies what is kept of the input, and then grows the written block by one axis at a time.
static void emit_pad(const tw_node *node, const tw_move_sink *sink) {
  const tw_shape *in = &node->in[0]->shape, *out = &node->out[0]->shape;
  tw_move block = tw_move_block(node, 0, out);
  int64_t starts[TWITE_MAX_RANK] = {0};
  for (int axis = 0; axis < in->rank; axis++) {
    const int64_t before = tw_int_at(node->in[1], 2 * (size_t)axis);
    tw_move_axis *kept = &block.axes[axis];
    starts[axis] = tw_clamp(before, 0, out->dims[axis]);
    kept->count = tw_clamp(before + in->dims[axis], 0, out->dims[axis]) - starts[axis];
    if (kept->count) block.from += (starts[axis] - before) * kept->from;
    block.to += starts[axis] * kept->to;
  }
  tw_move_emit(sink, &block);
  for (int axis = in->rank - 1; axis >= 0; axis--) {
    block.to -= starts[axis] * block.axes[axis].to;
    emit_margin(node, sink, block, axis, 0, starts[axis]);
    emit_margin(node, sink, block, axis, starts[axis] + block.axes[axis].count, out->dims[axis]);
    block.axes[axis].count = out->dims[axis];
  }
}

// A margin cannot be read from the output if it repeats what has been cropped. No reader asks that.
static bool pad_is_plain(const tw_node *node) {
  if (((const tw_pad_attrs *)node->attrs)->mode == TW_PAD_CONSTANT) return true;
  for (size_t i = 0; i < tw_elements(node->in[1]); i++)
    if (tw_int_at(node->in[1], i) < 0) return false;
  return true;
}

static twite_status walk(const tw_node *node, const tw_move_sink *sink, twite_error *error) {
  if (node->op != &tw_op_pad) return tw_mover_walk(node, sink, error);
  emit_pad(node, sink);
  return TWITE_OK;
}

static bool move_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return (node->op == &tw_op_pad || tw_mover_of(node)) &&
         tw_type_in(node->out[0]->type, TW_MOVABLE);
}

// Whether the move's source is one run of the first input, in order: a slice along the outermost
// axis, say, or a transpose that moves only axes of extent 1.
static bool is_view(const tw_node *node, const tw_move *move) {
  size_t count = 1;
  for (int i = 0; i < move->rank; i++) {
    if (move->axes[i].count > 1 && move->axes[i].from != move->axes[i].to) return false;
    count *= (size_t)move->axes[i].count;
  }
  return move->source == 0 && move->to == 0 && count == tw_elements(node->out[0]);
}

// These have a single move, each of whose axes stays on one axis of the input and of the output.
static bool takes_transpose(const tw_step *step, const tw_step *neighbour) {
  const tw_op *op = step->node.op;
  return (op == &tw_op_depth_to_space || op == &tw_op_space_to_depth) &&
         tw_can_take_transpose(step, neighbour);
}

// The step that passes `offset` elements of `shape`, if its axes have these strides.
static int64_t restride(int64_t offset, const tw_shape *shape, const int64_t *strides) {
  int64_t moved = 0;
  for (int axis = shape->rank - 1; axis >= 0; offset /= shape->dims[axis--])
    moved += offset % shape->dims[axis] * strides[axis];
  return moved;
}

static void plan_between_transposes(const tw_step *step, tw_move move, tw_copy *copy) {
  int64_t from[TWITE_MAX_RANK], to[TWITE_MAX_RANK];
  tw_held_strides(step, from, to);
  for (tw_move_axis *axis = move.axes; axis < move.axes + move.rank; axis++) {
    axis->from = restride(axis->from, &step->node.in[0]->shape, from);
    axis->to = restride(axis->to, &step->node.out[0]->shape, to);
  }
  tw_copy_plan(step, &move, tw_type_size(step->output->type), copy);
}

static void keep(void *context, const tw_move *move) {
  plan *p = context;
  tw_step *step = p->step;
  if (step->producer || step->consumer) {
    plan_between_transposes(step, *move, &p->copies[p->count++]);
    return;
  }
  const size_t size = tw_type_size(step->output->type);
  step->alias = (tw_alias){.kind = p->count == 0 && is_view(&step->node, move) ? TW_ALIAS_VIEW
                                                                               : TW_ALIAS_NONE,
                           .offset = (size_t)move->from * size};
  if (p->count < PLANNED) tw_copy_plan(step, move, size, &p->copies[p->count]);
  p->count++;
}

static bool move_resize(tw_step *step) {
  const tw_mover *mover = tw_mover_of(&step->node);
  if (!mover && !pad_is_plain(&step->node)) return false;
  plan *p = step->state;
  p->step = step;
  p->count = mover && mover->follows_data ? SIZE_MAX : 0;
  return p->count || walk(&step->node, &(tw_move_sink){keep, p}, NULL) == TWITE_OK;
}

static void run_copy(const tw_step *step, const tw_copy *copy) {
  int64_t spare;
  void *output = step->output->data;
  tw_copy_run(step, copy, output,
              copy->source == FROM_OUTPUT ? output
              : step->producer            ? tw_held_data(step)->data
                                          : tw_move_source(&step->node, copy->source, &spare));
}

static void plan_and_run(void *step, const tw_move *move) {
  tw_copy copy;
  tw_copy_plan(step, move, tw_type_size(((tw_step *)step)->node.out[0]->type), &copy);
  run_copy(step, &copy);
}

static twite_status move_compute(const tw_step *step, twite_error *error) {
  const plan *p = step->state;
  if (p->count > PLANNED)
    return walk(&step->node, &(tw_move_sink){plan_and_run, (void *)step}, error);
  for (size_t i = 0; i < p->count; i++) run_copy(step, &p->copies[i]);
  return TWITE_OK;
}

const tw_kernel tw_kernel_move = {.name = "move",
                                  .state_size = sizeof(plan),
                                  .accepts = move_accepts,
                                  .resize = move_resize,
                                  .compute = move_compute,
                                  .streams_from = takes_transpose,
                                  .streams_to = takes_transpose};
