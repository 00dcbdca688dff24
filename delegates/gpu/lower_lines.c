// Reductions, softmax and norms.
#include "lower.h"

#include <math.h>

// As many threads share a line as have work, short of spoiling the reads of neighbouring lines.
static int slices_for(const gpu_plan *plan, const gpu_line_arguments *p) {
  const int lanes = p->inner == 1 ? 1 : p->inner < 16 ? 4 : 16;
  const int share = (int)gpu_tiles((size_t)p->length, (size_t)p->parts);
  int slices = 1;
  while (2 * slices * lanes <= plan->target->variant.group && 4 * slices <= share) slices *= 2;
  return slices;
}

static void launch_lines(gpu_plan *plan, gpu_kernel kernel, size_t outer, gpu_line_arguments p,
                         const gpu_operands operands) {
  p.lines = (int)outer * p.parts * p.inner;
  p.slices = slices_for(plan, &p);
  const size_t lanes = (size_t)(plan->target->variant.group / p.slices);
  gpu_plan_launch(plan, kernel, gpu_tiles((size_t)p.lines, lanes), operands, &p, sizeof p);
}

// Lines along the axes from `first` up to, but without, `end`.
static gpu_line_arguments lines_of(const twite_operation *op, size_t first, size_t end, int kind) {
  const twite_value *in = op->inputs[0];
  return (gpu_line_arguments){.length = (int)gpu_extent(in, first, end),
                              .inner = (int)gpu_extent(in, end, in->rank),
                              .parts = 1,
                              .kind = kind,
                              .low = op->low,
                              .high = op->high};
}

void gpu_plan_reduce(gpu_plan *plan, size_t outer, gpu_line_arguments p, gpu_buffer in,
                     gpu_buffer out) {
  enum { STEPS = 32 }; // A thread that would take more has its line cut, while the device has room.
  const size_t lines = outer * (size_t)p.inner;
  p.parts = 1;
  const size_t slices = (size_t)slices_for(plan, &p);
  const size_t room = (size_t)plan->target->traits.units * 2048 / (lines * slices);
  if ((size_t)p.length > STEPS * slices && room > 1) {
    const size_t wanted = (size_t)p.length / (STEPS / 4 * slices);
    gpu_line_arguments first = p;
    first.parts = (int)(wanted < room ? wanted : room);
    first.low = -INFINITY;
    first.high = INFINITY;
    const gpu_buffer parts = gpu_plan_tensor(plan, lines * (size_t)first.parts);
    // A mean's parts are means too, so that float16 can hold them.
    p.scale = p.scale < 1 ? 1 / (float)first.parts : 1;
    first.scale /= p.scale;
    launch_lines(plan, gpu_kernel_reduce, outer, first, (gpu_operands){in, [GPU_OUTPUT] = parts});
    p.length = first.parts;
    in = parts;
  }
  launch_lines(plan, gpu_kernel_reduce, outer, p, (gpu_operands){in, [GPU_OUTPUT] = out});
}

// Each run of adjacent axes takes a pass, from the last to the first.
void gpu_lower_reduce(gpu_lowering *l, const twite_operation *op, int kind) {
  const twite_value *in = op->inputs[0], *list = twite_operand(op, 1);
  bool reduced[GPU_RANK] = {0};
  for (size_t axis = 0; axis < in->rank; axis++) reduced[axis] = !list || in->dims[axis] == 1;
  for (size_t i = 0; list && in->rank && i < list->elements; i++)
    reduced[gpu_axis(twite_index_at(list, i), in->rank)] = true;
  gpu_buffer buffer = gpu_read(l, in);
  size_t inner = 1;
  for (size_t end = in->rank, first; end > 0; end = first) {
    for (first = end - 1; first > 0 && reduced[first - 1] == reduced[end - 1];) first--;
    gpu_line_arguments p = lines_of(op, first, end, kind == GPU_MEAN ? GPU_ADD : kind);
    if (!reduced[first] || p.length == 1) {
      inner *= (size_t)p.length;
      continue;
    }
    p.inner = (int)inner;
    p.scale = kind == GPU_MEAN ? 1 / (float)p.length : 1;
    const size_t outer = gpu_extent(in, 0, first);
    const gpu_buffer folded = gpu_plan_tensor(l->plan, outer * inner);
    gpu_plan_reduce(l->plan, outer, p, buffer, folded);
    buffer = folded;
  }
  gpu_assign(l, op->outputs[0], buffer);
}

void gpu_lower_softmax(gpu_lowering *l, const twite_operation *op, int kind) {
  const twite_value *in = op->inputs[0];
  const size_t axis = in->rank ? gpu_axis(gpu_whole(op, "axis"), in->rank) : 0;
  gpu_line_arguments p = lines_of(op, axis, in->rank ? axis + 1 : 0, kind);
  p.scale = gpu_real(op, "beta");
  const gpu_operands operands = {gpu_read(l, in), [GPU_OUTPUT] = gpu_write(l, op->outputs[0])};
  launch_lines(l->plan, gpu_kernel_softmax, gpu_extent(in, 0, axis), p, operands);
}

// Whether a gain or offset, if there is one, has just the data's axes from `first` on.
static bool covers_from(const twite_value *value, const twite_value *data, size_t first) {
  if (!value) return true;
  for (size_t axis = 0; axis < first; axis++)
    if (gpu_broadcast_stride(value, data->rank, axis)) return false;
  return value->elements == gpu_extent(data, first, data->rank);
}

void gpu_lower_norm(gpu_lowering *l, const twite_operation *op, int kind) {
  const twite_value *in = op->inputs[0];
  const twite_value *const extras[2] = {twite_operand(op, 1), twite_operand(op, 2)};
  const bool instance = strcmp(op->op, "InstanceNorm") == 0;
  const size_t first = instance ? 1 : gpu_axis(gpu_whole(op, "axis"), in->rank);
  const size_t end = in->rank - instance, outer = gpu_extent(in, 0, first);
  gpu_line_arguments p = lines_of(op, first, end, kind);
  p.epsilon = gpu_real(op, "epsilon");
  p.by_inner = instance;
  const size_t own = instance ? end : first;
  const bool fused = covers_from(extras[0], in, own) && covers_from(extras[1], in, own);
  gpu_operands operands = {gpu_read(l, in), [GPU_OUTPUT] = gpu_write(l, op->outputs[0])};
  if (fused) {
    p.has_gain = (operands[1] = gpu_read(l, extras[0])) != 0;
    p.has_offset = (operands[2] = gpu_read(l, extras[1])) != 0;
  } else {
    p.low = -INFINITY;
    p.high = INFINITY;
  }
  launch_lines(l->plan, gpu_kernel_normalise, outer, p, operands);
  for (size_t i = 0; i < 2 && !fused; i++) {
    if (!extras[i]) continue;
    const gpu_buffer buffers[2] = {gpu_read(l, op->outputs[0]), gpu_read(l, extras[i])};
    const bool last = i == 1 || !extras[1];
    const gpu_output output = {{.low = last ? op->low : p.low, .high = last ? op->high : p.high},
                               .out = gpu_write(l, op->outputs[0])};
    gpu_plan_binary(l, i ? GPU_ADD : GPU_MUL, in, (const twite_value *[]){in, extras[i]}, buffers,
                    &output);
  }
}

void gpu_lower_local_norm(gpu_lowering *l, const twite_operation *op, int kind) {
  (void)kind;
  const twite_value *in = op->inputs[0];
  const gpu_local_norm_arguments p = {
      (int)in->elements,       in->rank ? (int)in->dims[in->rank - 1] : 1,
      gpu_whole(op, "before"), gpu_whole(op, "after"),
      gpu_real(op, "bias"),    gpu_real(op, "alpha"),
      gpu_real(op, "beta")};
  const gpu_operands operands = {gpu_read(l, in), [GPU_OUTPUT] = gpu_write(l, op->outputs[0])};
  gpu_plan_launch(l->plan, gpu_kernel_local_norm, gpu_groups_for(l->plan, in->elements), operands,
                  &p, sizeof p);
}
