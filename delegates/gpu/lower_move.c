// Operators that only move elements.
#include "lower.h"

void gpu_lower_view(gpu_lowering *l, const twite_operation *op, int kind) {
  (void)kind;
  gpu_assign(l, op->outputs[0], gpu_read(l, op->inputs[0]));
}

// For a move that reads the first input and writes the whole output in order.
static void move_in_order(gpu_lowering *l, const twite_operation *op, gpu_move move) {
  const gpu_buffer in = gpu_read(l, op->inputs[0]);
  gpu_nest_pack(&move.nest);
  gpu_plan_move(l->plan, move, in, gpu_write(l, op->outputs[0]));
}

static gpu_loop along(const twite_value *value, size_t axis) {
  return (gpu_loop){value->dims[axis], gpu_stride(value, axis)};
}

void gpu_lower_transpose(gpu_lowering *l, const twite_operation *op, int kind) {
  (void)kind;
  const twite_value *in = op->inputs[0], *order = twite_operand(op, 1);
  gpu_nest nest = {0};
  for (size_t i = 0; i < in->rank; i++)
    gpu_nest_add(
        &nest, along(in, order ? gpu_axis(twite_index_at(order, i), in->rank) : in->rank - 1 - i));
  gpu_assign(l, op->outputs[0], gpu_plan_packed(l->plan, nest, gpu_read(l, in)));
}

// Split too.
void gpu_lower_concat(gpu_lowering *l, const twite_operation *op, int joins) {
  const twite_value *whole = joins ? op->outputs[0] : op->inputs[0];
  const gpu_buffer buffer = joins ? gpu_write(l, whole) : gpu_read(l, whole);
  const size_t rows = gpu_extent(whole, 0, gpu_axis(gpu_whole(op, "axis"), whole->rank));
  const int64_t whole_row = (int64_t)(whole->elements / rows);
  int64_t at = 0;
  for (size_t i = 0; i < (joins ? op->input_count : op->output_count); i++) {
    const twite_value *part = joins ? op->inputs[i] : op->outputs[i];
    const int64_t row = (int64_t)(part->elements / rows);
    gpu_move move = {.from = joins ? 0 : at, .to = joins ? at : 0};
    gpu_nest_add(&move.nest, (gpu_loop){(int64_t)rows, .a = joins ? row : whole_row,
                                        .out = joins ? whole_row : row});
    gpu_nest_add(&move.nest, (gpu_loop){row, .a = 1, .out = 1});
    if (joins)
      gpu_plan_move(l->plan, move, gpu_read(l, part), buffer);
    else
      gpu_plan_move(l->plan, move, buffer, gpu_write(l, part));
    at += row;
  }
}

static int edge_of(const twite_operation *op) {
  static const char *const modes[] = {
      [GPU_CONSTANT] = "constant", [GPU_REFLECT] = "reflect", [GPU_SYMMETRIC] = "symmetric",
      [GPU_REPEAT] = "edge",       [GPU_WRAP] = "wrap",       NULL};
  return gpu_word(op, "mode", modes);
}

bool gpu_accepts_pad(const twite_operation *op, twite_error *why) {
  const twite_type type = op->inputs[1]->type;
  if (type != TWITE_I32 && type != TWITE_I64)
    return delegate_refuse(why, "the amounts are %s", op->inputs[1]->type_name);
  return edge_of(op) >= 0 || delegate_refuse(why, "the kernel lacks this mode");
}

void gpu_lower_pad(gpu_lowering *l, const twite_operation *op, int kind) {
  (void)kind;
  const twite_value *in = op->inputs[0], *out = op->outputs[0];
  gpu_move move = {.edge = edge_of(op), .filler = gpu_read(l, twite_operand(op, 2))};
  for (size_t axis = 0; axis < in->rank; axis++)
    gpu_nest_add(&move.nest, (gpu_loop){out->dims[axis], gpu_stride(in, axis),
                                        .before = twite_index_at(op->inputs[1], 2 * axis),
                                        .excess = in->dims[axis] - out->dims[axis]});
  move_in_order(l, op, move);
}

void gpu_lower_slice(gpu_lowering *l, const twite_operation *op, int kind) {
  (void)kind;
  gpu_move move = {0};
  for (size_t axis = 0; axis < op->inputs[0]->rank; axis++) {
    const int64_t stride = gpu_stride(op->inputs[0], axis);
    move.from += (int64_t)twite_number(op, "first", axis) * stride;
    gpu_nest_add(&move.nest, (gpu_loop){(int64_t)twite_number(op, "count", axis),
                                        (int64_t)twite_number(op, "step", axis) * stride});
  }
  move_in_order(l, op, move);
}

bool gpu_accepts_tile(const twite_operation *op, twite_error *why) {
  return op->inputs[0]->rank <= GPU_RANK / 2 ||
         delegate_refuse(why, "the kernel tiles at most %d axes", GPU_RANK / 2);
}

void gpu_lower_tile(gpu_lowering *l, const twite_operation *op, int kind) {
  (void)kind;
  gpu_move move = {0};
  for (size_t axis = 0; axis < op->inputs[0]->rank; axis++) {
    gpu_nest_add(&move.nest, (gpu_loop){twite_index_at(op->inputs[1], axis)});
    gpu_nest_add(&move.nest, along(op->inputs[0], axis));
  }
  move_in_order(l, op, move);
}

void gpu_lower_reverse(gpu_lowering *l, const twite_operation *op, int kind) {
  (void)kind;
  const twite_value *in = op->inputs[0], *axes = op->inputs[1];
  gpu_move move = {0};
  for (size_t axis = 0; axis < in->rank; axis++) gpu_nest_add(&move.nest, along(in, axis));
  for (size_t i = 0; i < axes->elements; i++) {
    gpu_loop *loop = &move.nest.loops[gpu_axis(twite_index_at(axes, i), in->rank)];
    move.from += (loop->count - 1) * loop->a;
    loop->a = -loop->a;
  }
  move_in_order(l, op, move);
}

void gpu_lower_broadcast(gpu_lowering *l, const twite_operation *op, int kind) {
  (void)kind;
  const twite_value *out = op->outputs[0];
  gpu_move move = {0};
  for (size_t axis = 0; axis < out->rank; axis++)
    gpu_nest_add(&move.nest,
                 (gpu_loop){out->dims[axis], gpu_broadcast_stride(op->inputs[0], out->rank, axis)});
  move_in_order(l, op, move);
}

void gpu_lower_depth(gpu_lowering *l, const twite_operation *op, int to_depth) {
  const twite_value *in = op->inputs[0], *out = op->outputs[0], *deep = to_depth ? out : in;
  const int64_t block = gpu_whole(op, "block"), depth = deep->dims[3], width = deep->dims[2];
  const int64_t channels = depth / block / block;
  const bool by_channel = gpu_whole(op, "channel_major");
  const int64_t place = by_channel ? 1 : channels;
  // In the wide tensor's order, with the deep one's strides.
  gpu_move move = {{5,
                    {{deep->dims[0] * deep->dims[1], width * depth},
                     {block, block * place},
                     {width, depth},
                     {block, place},
                     {channels, by_channel ? block * block : 1}}}};
  gpu_nest_pack(&move.nest);
  for (gpu_loop *loop = move.nest.loops; to_depth && loop < move.nest.loops + 5; loop++)
    *loop = (gpu_loop){loop->count, .a = loop->out, .out = loop->a};
  const gpu_buffer from = gpu_read(l, in);
  gpu_plan_move(l->plan, move, from, gpu_write(l, out));
}
