// The layers that recurrent.c does not take: the operators' own cells, over vector products and
// activations.
#include "cpu/sequence/cell.h"

typedef struct shared_product {
  const tw_step *step;
  tw_cell_product product;
  size_t tasks;
} shared_product;

static void multiply_part(const void *context, size_t index, size_t worker) {
  (void)worker;
  const shared_product *s = context;
  s->step->isa->cell->multiply(&s->product, tw_part(s->product.columns, s->tasks, index),
                               tw_part(s->product.columns, s->tasks, index + 1));
}

static void multiply(const void *context, size_t slot, const void *in, const int32_t *zeros,
                     size_t rows, void *out) {
  const tw_step *step = context;
  const tw_tensor *weights = step->node.in[slot];
  const size_t columns = (size_t)weights->shape.dims[0], depth = (size_t)weights->shape.dims[1];
  const shared_product shared = {
      step,
      {.in = in,
       .weights = weights->data,
       .zeros = zeros,
       .rows = rows,
       .columns = columns,
       .depth = depth,
       .out = out},
      tw_task_count(step, (uint64_t)rows * columns * depth / step->isa->lanes)};
  tw_parallel_for(step->pool, shared.tasks, multiply_part, &shared);
}

static bool cell_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  const tw_op *op = node->op;
  return op == &tw_op_lstm || op == &tw_op_gru || op == &tw_op_rnn || op == &tw_op_svdf;
}

static bool cell_resize(tw_step *step) {
  step->scratch_bytes = step->node.op->scratch(&step->node);
  return true;
}

static twite_status cell_compute(const tw_step *step, twite_error *error) {
  (void)error;
  tw_cell_math math = step->isa->cell->activations;
  math.context = step;
  math.multiply = multiply;
  tw_cell_run(&step->node, &math, step->node.scratch);
  return TWITE_OK;
}

const tw_kernel tw_kernel_cell = {
    .name = "cell", .accepts = cell_accepts, .resize = cell_resize, .compute = cell_compute};
