#include "lower.h"

void gpu_lower_unary(gpu_lowering *l, const twite_operation *op, int kind) {
  const size_t count = op->outputs[0]->elements;
  const gpu_pointwise_arguments p = {
      {.low = op->low, .high = op->high}, kind, gpu_real(op, "alpha"), (int)count};
  const gpu_operands operands = {gpu_read(l, op->inputs[0]), [GPU_OUTPUT] =
                                                                 gpu_write(l, op->outputs[0])};
  gpu_plan_launch(l->plan, gpu_kernel_unary, gpu_groups_for(l->plan, count), operands, &p,
                  sizeof p);
}

void gpu_plan_binary(gpu_lowering *l, enum gpu_binary function, const twite_value *shape,
                     const twite_value *const values[2], const gpu_buffer buffers[2],
                     const gpu_output *output) {
  gpu_nest nest = {0};
  for (size_t axis = 0; axis < shape->rank; axis++)
    gpu_nest_add(&nest,
                 (gpu_loop){shape->dims[axis], gpu_broadcast_stride(values[0], shape->rank, axis),
                            gpu_broadcast_stride(values[1], shape->rank, axis)});
  gpu_nest_pack(&nest);
  gpu_nest_simplify(&nest);
  const gpu_loop inner = nest.rank ? nest.loops[--nest.rank] : (gpu_loop){1};
  const size_t threads = gpu_nest_steps(&nest) * gpu_tiles((size_t)inner.count, 4);
  const gpu_pointwise_arguments p = {output->epilogue,
                                     function,
                                     .threads = (int)threads,
                                     .width = (int)inner.count,
                                     .a = (int)inner.a,
                                     .b = (int)inner.b,
                                     .outer = gpu_nest_loops(&nest)};
  gpu_plan_launch(l->plan, gpu_kernel_binary, gpu_groups_for(l->plan, threads),
                  (gpu_operands){buffers[0], buffers[1], 0, output->residual, output->out}, &p,
                  sizeof p);
}

void gpu_lower_binary(gpu_lowering *l, const twite_operation *op, int kind) {
  const gpu_buffer buffers[2] = {gpu_read(l, op->inputs[0]), gpu_read(l, op->inputs[1])};
  const gpu_output output = gpu_output_of(l, op, NULL);
  gpu_plan_binary(l, kind, op->outputs[0], op->inputs, buffers, &output);
}
