// Convolutions and matrix products.
#include "lower.h"
#include "tiling.h"

#include <math.h>

enum { DATA, WEIGHTS, BIAS };

static void plan_product(gpu_lowering *l, gpu_product_arguments p, gpu_nest matrices,
                         gpu_buffer data, gpu_buffer weights, const gpu_output *output) {
  if (l->plan->status) return;
  gpu_nest_simplify(&matrices);
  p.matrices = gpu_nest_loops(&matrices);
  p.epilogue = output->epilogue;
  const size_t count = gpu_nest_steps(&matrices);
  gpu_plan_tiling(l->plan, gpu_choose_tiling(l->plan->target, &p, count), p, count,
                  (gpu_operands){data, weights, output->bias, output->residual, output->out});
}

// Rows that lie one after another, with no window.
static gpu_product_arguments plain_product(size_t rows, size_t depth, size_t columns) {
  return (gpu_product_arguments){.y = {1, 1, 1, 1, 1, 0},
                                 .x = {(int)rows, (int)rows, 1, 1, 1, 0},
                                 .rows = (int)rows,
                                 .columns = (int)columns,
                                 .quads = (int)gpu_tiles(depth, 4),
                                 .data_stride = (int)gpu_whole_quads(depth),
                                 .weight_stride = (int)gpu_whole_quads(columns),
                                 .out_stride = (int)columns};
}

// One operand's matrices. Lines are the data's rows, or the weights' columns.
typedef struct matrices {
  twite_value batch; // Only its shape.
  size_t count, lines, depth, line_stride, depth_stride;
} matrices;

static matrices matrices_of(const twite_value *value, bool depth_last) {
  if (value->rank == 1) return (matrices){{0}, 1, 1, value->elements, 0, 1};
  const size_t rank = value->rank - 2, count = gpu_extent(value, 0, rank);
  const size_t outer = (size_t)value->dims[rank], inner = (size_t)value->dims[rank + 1];
  matrices m = depth_last ? (matrices){*value, count, outer, inner, inner, 1}
                          : (matrices){*value, count, inner, outer, 1, inner};
  m.batch.rank = rank;
  return m;
}

void gpu_lower_matmul(gpu_lowering *l, const twite_operation *op, int kind) {
  (void)kind;
  const twite_value *data = op->inputs[DATA], *out = op->outputs[0];
  const matrices b = matrices_of(op->inputs[WEIGHTS], gpu_whole(op, "transpose_weights"));
  const matrices a = gpu_whole(op, "flatten")
                         ? (matrices){{0}, 1, data->elements / b.depth, b.depth, b.depth, 1}
                         : matrices_of(data, !gpu_whole(op, "transpose_data"));
  const gpu_nest data_layout = {3,
                                {{(int64_t)a.count, (int64_t)(a.lines * a.depth)},
                                 {(int64_t)a.lines, (int64_t)a.line_stride},
                                 gpu_loop_in_quads(a.depth, a.depth_stride)}};
  const gpu_nest weight_layout = {3,
                                  {{(int64_t)b.count, (int64_t)(b.lines * b.depth)},
                                   gpu_loop_in_quads(b.depth, b.depth_stride),
                                   gpu_loop_in_quads(b.lines, b.line_stride)}};
  const gpu_buffer rows = gpu_plan_packed(l->plan, data_layout, gpu_read(l, data));
  const gpu_buffer weights = gpu_read_packed(l, op->inputs[WEIGHTS], weight_layout);
  const gpu_output output = gpu_output_of(l, op, twite_operand(op, BIAS));

  // Matrices that meet the same weights are one tall matrix.
  const gpu_product_arguments p =
      plain_product(b.count == 1 ? a.count * a.lines : a.lines, a.depth, b.lines);
  const size_t rank = b.count == 1 ? 0 : a.batch.rank > b.batch.rank ? a.batch.rank : b.batch.rank;
  gpu_nest batches = {0};
  for (size_t axis = 0; axis < rank; axis++)
    gpu_nest_add(
        &batches,
        (gpu_loop){out->dims[axis],
                   gpu_broadcast_stride(&a.batch, rank, axis) * p.rows * p.data_stride,
                   gpu_broadcast_stride(&b.batch, rank, axis) * p.data_stride * p.weight_stride,
                   gpu_stride(out, axis)});
  plan_product(l, p, batches, rows, weights, &output);
}

// Channels are for one group.
typedef struct filter {
  size_t groups, ins, outs, taps;
  size_t in_stride, out_stride, tap_stride;
  gpu_span y, x;
} filter;

static filter filter_of(gpu_lowering *l, const twite_operation *op) {
  const twite_value *weights = op->inputs[WEIGHTS];
  const size_t last = weights->rank - 1, groups = (size_t)gpu_whole(op, "groups");
  const size_t spatial = (size_t)gpu_whole(op, "filter_spatial"), end = spatial + last - 1;
  filter f = {groups,
              (size_t)op->inputs[DATA]->dims[last] / groups,
              (size_t)op->outputs[0]->dims[last] / groups,
              gpu_extent(weights, spatial, end),
              (size_t)gpu_stride(weights, (size_t)gpu_whole(op, "filter_in")),
              (size_t)gpu_stride(weights, (size_t)gpu_whole(op, "filter_out")),
              (size_t)gpu_stride(weights, end - 1)};
  gpu_spans(l, op, weights->dims + spatial, &f.y, &f.x);
  return f;
}

static size_t pixels_of(const twite_value *image) { return gpu_extent(image, 0, image->rank - 1); }

// Multiplies each group's channels, padded to whole quads, by its own packed weights.
static void plan_groups(gpu_lowering *l, const twite_operation *op, const filter *f,
                        gpu_product_arguments p, gpu_nest weight_layout, const gpu_output *output) {
  const twite_value *data = op->inputs[DATA];
  const gpu_nest data_layout = {
      2, {{(int64_t)(pixels_of(data) * f->groups), (int64_t)f->ins}, gpu_loop_in_quads(f->ins, 1)}};
  const gpu_buffer rows = gpu_plan_packed(l->plan, data_layout, gpu_read(l, data));
  const gpu_buffer weights = gpu_read_packed(l, op->inputs[WEIGHTS], weight_layout);
  if (l->plan->status) return;
  const gpu_nest groups = {1,
                           {{(int64_t)f->groups, p.data_stride,
                             (int64_t)(gpu_nest_steps(&weight_layout) / f->groups), p.columns}}};
  p.data_stride *= (int)f->groups;
  p.out_stride *= (int)f->groups;
  p.bias_stride = p.columns;
  plan_product(l, p, groups, rows, weights, output);
}

static gpu_kernel depthwise_kernel(const filter *f) {
  const gpu_span *x = &f->x;
  if (f->groups % 4 || x->size != f->y.size || x->dilation > 1 || x->stride > 2)
    return gpu_kernel_depthwise;
  if (x->size == 3) return x->stride == 1 ? gpu_kernel_depthwise_3 : gpu_kernel_depthwise_3_by_2;
  if (x->size == 5) return x->stride == 1 ? gpu_kernel_depthwise_5 : gpu_kernel_depthwise_5_by_2;
  return gpu_kernel_depthwise;
}

static void plan_depthwise(gpu_lowering *l, const twite_operation *op, const filter *f,
                           const gpu_output *output) {
  const gpu_nest layout = {
      2,
      {{(int64_t)f->taps, (int64_t)f->tap_stride}, {(int64_t)f->groups, (int64_t)f->out_stride}}};
  const gpu_kernel kernel = depthwise_kernel(f);
  const size_t columns = kernel == gpu_kernel_depthwise ? 1 : GPU_DEPTHWISE_COLUMNS;
  const size_t threads = (size_t)(op->outputs[0]->dims[0] * f->y.out) *
                         gpu_tiles((size_t)f->x.out, columns) * gpu_tiles(f->groups, 4);
  const gpu_window_arguments p = {output->epilogue, f->y, f->x, (int)threads, (int)f->groups};
  const gpu_operands operands = {gpu_read(l, op->inputs[DATA]),
                                 gpu_read_packed(l, op->inputs[WEIGHTS], layout), output->bias,
                                 output->residual, output->out};
  gpu_plan_launch(l->plan, kernel, gpu_groups_for(l->plan, threads), operands, &p, sizeof p);
}

void gpu_lower_conv(gpu_lowering *l, const twite_operation *op, int kind) {
  (void)kind;
  const filter f = filter_of(l, op);
  const gpu_output output = gpu_output_of(l, op, twite_operand(op, BIAS));
  if (f.ins == 1 && f.outs == 1) {
    plan_depthwise(l, op, &f, &output);
    return;
  }
  gpu_product_arguments p = plain_product(pixels_of(op->outputs[0]), f.ins, f.outs);
  p.y = f.y;
  p.x = f.x;
  const gpu_nest layout = {4,
                           {{(int64_t)f.groups, (int64_t)(f.outs * f.out_stride)},
                            {(int64_t)f.taps, (int64_t)f.tap_stride},
                            gpu_loop_in_quads(f.ins, f.in_stride),
                            gpu_loop_in_quads(f.outs, f.out_stride)}};
  plan_groups(l, op, &f, p, layout, &output);
}

// A product makes each input pixel's patch, so that none of the zeros between strides is
// multiplied.
void gpu_lower_conv_transpose(gpu_lowering *l, const twite_operation *op, int kind) {
  (void)kind;
  const filter f = filter_of(l, op);
  const size_t rows = pixels_of(op->inputs[DATA]), columns = f.taps * gpu_whole_quads(f.outs);
  const gpu_nest layout = {4,
                           {{(int64_t)f.groups, (int64_t)(f.ins * f.in_stride)},
                            gpu_loop_in_quads(f.ins, f.in_stride),
                            {(int64_t)f.taps, (int64_t)f.tap_stride},
                            gpu_loop_in_quads(f.outs, f.out_stride)}};
  const gpu_nest all = {3, {{(int64_t)rows}, {(int64_t)f.groups}, {(int64_t)columns}}};
  const gpu_output patches = {{.low = -INFINITY, .high = INFINITY},
                              .out = gpu_plan_tensor(l->plan, gpu_nest_steps(&all))};
  plan_groups(l, op, &f, plain_product(rows, f.ins, columns), layout, &patches);

  const gpu_output output = gpu_output_of(l, op, twite_operand(op, BIAS));
  const size_t threads = pixels_of(op->outputs[0]) * f.groups * gpu_tiles(f.outs, 4);
  const gpu_window_arguments p = {output.epilogue,          f.y,        f.x, (int)threads,
                                  (int)(f.groups * f.outs), (int)f.outs};
  gpu_plan_launch(l->plan, gpu_kernel_overlap, gpu_groups_for(l->plan, threads),
                  (gpu_operands){patches.out, 0, output.bias, output.residual, output.out}, &p,
                  sizeof p);
}
