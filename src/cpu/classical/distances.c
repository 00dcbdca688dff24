// The kernel for squared distances. A block of rows goes through the epilogue while it is in the
// cache.
#include "ops/classical/distances.h"

#include "cpu/classical/distances.h"
#include "cpu/kernel.h"

enum { BLOCK_ROWS = 8 };

static bool distances_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_distances && node->in[0]->type == TWITE_F32;
}

static void measure_blocks(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tw_tensor *data = step->node.in[0], *points = step->node.in[1];
  const size_t depth = (size_t)points->shape.dims[0], count = (size_t)points->shape.dims[1];
  const size_t together = BLOCK_ROWS * (1 + 256 / count);
  end = tw_min(end * BLOCK_ROWS, (size_t)data->shape.dims[0]);
  for (size_t row = first * BLOCK_ROWS; row < end; row += together) {
    const size_t rows = tw_min(together, end - row);
    float *out = (float *)step->output->data + row * count;
    step->isa->distances->measure((const float *)data->data + row * depth, rows, depth,
                                  points->data, count, out);
    tw_run_epilogue(&step->epilogue, out, row * count, rows * count);
  }
}

static twite_status distances_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const tw_node *node = &step->node;
  const uint64_t cycles = tw_product_cycles(step->cpu, 2 * node->op->multiplies(node), false);
  tw_share_range(step, tw_div_up((size_t)node->in[0]->shape.dims[0], BLOCK_ROWS),
                 cycles + tw_elements(node->out[0]), measure_blocks);
  return TWITE_OK;
}

const tw_kernel tw_kernel_distances = {.name = "distances",
                                       .accepts = distances_accepts,
                                       .compute = distances_compute,
                                       .runs_pointwise = true};
