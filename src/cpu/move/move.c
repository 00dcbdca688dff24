// Kernels that are a list of strided copies: every operator of ops/move/move.h, and padding.
#include "cpu/move/copy.h"

#include "ops/move/pad.h"

enum { PLANNED = 5 }; // Enough to pad an image. Longer lists are planned as they run.
enum { FROM_OUTPUT = TW_FROM_ZERO_POINT - 1 };

typedef struct plan {
  tw_step *step; // Only while it is being made.
  size_t count;
  tw_copy copies[PLANNED];
} plan;

// Along one axis of `edge`, fills `count` elements from `start` on. A mirror reads the output.
static void emit_margin(const tw_node *node, const tw_move_sink *sink, tw_move edge, int axis,
                        int64_t start, int64_t count) {
  const tw_pad_mode mode = ((const tw_pad_attrs *)node->attrs)->mode;
  const int64_t before = tw_int_at(node->in[1], 2 * (size_t)axis), step = edge.axes[axis].to;
  if (count == 0) return;
  edge.axes[axis].count = count;
  edge.source = node->in[2] ? 2 : TW_FROM_ZERO_POINT;
  for (int i = 0; i < edge.rank; i++) edge.axes[i].from = 0;
  if (mode != TW_PAD_CONSTANT) {
    const int64_t first = tw_pad_source(mode, start - before, node->in[0]->shape.dims[axis]);
    edge.source = FROM_OUTPUT;
    edge.from = edge.to + (before + first) * step;
    for (int i = 0; i < edge.rank; i++) edge.axes[i].from = i == axis ? -step : edge.axes[i].to;
  }
  edge.to += start * step;
  tw_move_emit(sink, &edge);
}

// Copies the input, and then grows the written block by one axis at a time.
static void emit_pad(const tw_node *node, const tw_move_sink *sink) {
  const tw_shape *in = &node->in[0]->shape, *out = &node->out[0]->shape;
  tw_move block = tw_move_block(node, 0, out);
  for (int axis = 0; axis < in->rank; axis++)
    block.to += tw_int_at(node->in[1], 2 * (size_t)axis) * block.axes[axis].to;
  tw_move_emit(sink, &block);
  for (int axis = in->rank - 1; axis >= 0; axis--) {
    const int64_t before = tw_int_at(node->in[1], 2 * (size_t)axis), end = before + in->dims[axis];
    block.to -= before * block.axes[axis].to;
    emit_margin(node, sink, block, axis, 0, before);
    emit_margin(node, sink, block, axis, end, out->dims[axis] - end);
    block.axes[axis].count = out->dims[axis];
  }
}

// Crops, and margins that reflect more than once, are left to the reference.
static bool pad_is_plain(const tw_node *node) {
  const tw_pad_mode mode = ((const tw_pad_attrs *)node->attrs)->mode;
  if (mode == TW_PAD_EDGE || mode == TW_PAD_WRAP) return false;
  for (size_t i = 0; i < tw_elements(node->in[1]); i++) {
    const int64_t amount = tw_int_at(node->in[1], i);
    const int64_t most = node->in[0]->shape.dims[i / 2] - (mode == TW_PAD_REFLECT);
    if (amount < 0 || (mode != TW_PAD_CONSTANT && amount > most)) return false;
  }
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

static void keep(void *context, const tw_move *move) {
  plan *p = context;
  tw_step *step = p->step;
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
  void *output = step->node.out[0]->data;
  tw_copy_run(step, copy, output,
              copy->source == FROM_OUTPUT ? output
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
                                  .compute = move_compute};
