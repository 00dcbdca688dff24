// Windows, and the pools.
#include "lower.h"

#include <math.h>

static size_t spatial_axes(const twite_operation *op) {
  const twite_attribute *stride = twite_find_attribute(op, "stride");
  return stride ? stride->count : 0;
}

bool gpu_accepts_window(const twite_operation *op, twite_error *why) {
  const size_t axes = spatial_axes(op);
  return axes == 1 || axes == 2 ||
         delegate_refuse(why, "the kernel takes one or two spatial axes, not %zu", axes);
}

void gpu_spans(gpu_lowering *l, const twite_operation *op, const int64_t *sizes, gpu_span *y,
               gpu_span *x) {
  const size_t axes = spatial_axes(op);
  *y = *x = (gpu_span){1, 1, 1, 1, 1, 0};
  for (size_t axis = 0; axis < axes && axis < 2; axis++) {
    const int64_t in = op->inputs[0]->dims[axis + 1], out = op->outputs[0]->dims[axis + 1];
    const double stride = twite_number(op, "stride", axis);
    const double dilation = twite_number(op, "dilation", axis);
    const double offset = twite_number(op, "offset", axis);
    const double reach = (double)(in < out ? in : out) * stride + (double)sizes[axis] * dilation +
                         fabs(offset) + twite_number(op, "after", axis);
    if (reach >= GPU_MOST_ELEMENTS) {
      gpu_plan_fail(l->plan, TWITE_LIMIT, "a window's reach is over the GPU kernels' limit");
      return;
    }
    *(axis + 1 == axes ? x : y) =
        (gpu_span){(int)in, (int)out, (int)sizes[axis], (int)stride, (int)dilation, (int)offset};
  }
}

static bool is_whole(const gpu_span *span) {
  return span->out == 1 && span->size == span->in && span->dilation == 1 && span->before == 0;
}

// Where the padding ends. The windows of `same` never overhang it.
static int padded_end(const twite_operation *op, const gpu_span *span, size_t axis) {
  if (gpu_whole(op, "same")) return (span->out - 1) * span->stride + span->size * span->dilation;
  return span->in + (int)twite_number(op, "after", axis);
}

void gpu_lower_pool(gpu_lowering *l, const twite_operation *op, int kind) {
  const twite_value *in = op->inputs[0], *out = op->outputs[0];
  const int64_t sizes[2] = {(int64_t)twite_number(op, "size", 0),
                            (int64_t)twite_number(op, "size", 1)};
  const size_t channels = (size_t)in->dims[in->rank - 1];
  gpu_window_arguments p = {{.low = op->low, .high = op->high},
                            .threads = (int)(out->elements / channels * gpu_tiles(channels, 4)),
                            .channels = (int)channels,
                            .kind = kind,
                            .counts_padding = gpu_whole(op, "count_padding")};
  gpu_spans(l, op, sizes, &p.y, &p.x);
  if (l->plan->status) return;
  p.y_end = padded_end(op, &p.y, 0);
  p.x_end = padded_end(op, &p.x, in->rank - 3);
  const gpu_operands operands = {gpu_read(l, in), [GPU_OUTPUT] = gpu_write(l, out)};
  if (kind == GPU_POOL_MEAN && is_whole(&p.y) && is_whole(&p.x)) {
    const int area = p.y.in * p.x.in;
    const gpu_line_arguments mean = {.length = area,
                                     .inner = p.channels,
                                     .kind = GPU_ADD,
                                     .scale = 1 / (float)area,
                                     .low = op->low,
                                     .high = op->high};
    gpu_plan_reduce(l->plan, (size_t)in->dims[0], mean, operands[0], operands[GPU_OUTPUT]);
    return;
  }
  gpu_plan_launch(l->plan, gpu_kernel_pool, gpu_groups_for(l->plan, (size_t)p.threads), operands,
                  &p, sizeof p);
}
