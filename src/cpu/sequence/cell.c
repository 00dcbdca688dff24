// LSTM, GRU, RNN and SVDF: the operators' own cells, over vector products and activations.
#include "cpu/sequence/cell.h"

typedef struct shared_product {
  const tw_job *job;
  tw_cell_product product;
  size_t tasks;
} shared_product;

static void multiply_part(const void *context, size_t index, size_t worker) {
  (void)worker;
  const shared_product *s = context;
  s->job->isa->cell->multiply(&s->product, tw_part(s->product.columns, s->tasks, index),
                              tw_part(s->product.columns, s->tasks, index + 1));
}

static void multiply(const void *context, size_t slot, const void *in, const int32_t *zeros,
                     size_t rows, void *out) {
  const tw_job *job = context;
  const tw_tensor *weights = job->node.in[slot];
  const size_t columns = (size_t)weights->shape.dims[0], depth = (size_t)weights->shape.dims[1];
  const shared_product shared = {
      job,
      {in, weights->data, zeros, rows, columns, depth, out},
      tw_task_count(job, (uint64_t)rows * columns * depth / job->isa->lanes)};
  tw_parallel_for(job->pool, shared.tasks, multiply_part, &shared);
}

static bool cell_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  const tw_op *op = node->op;
  return op == &tw_op_lstm || op == &tw_op_gru || op == &tw_op_rnn || op == &tw_op_svdf;
}

static bool cell_resize(tw_job *job) {
  job->scratch_bytes = job->node.op->scratch(&job->node);
  return true;
}

static twite_status cell_compute(const tw_job *job, twite_error *error) {
  (void)error;
  tw_cell_math math = job->isa->cell->activations;
  math.context = job;
  math.multiply = multiply;
  tw_cell_run(&job->node, &math, job->node.scratch);
  return TWITE_OK;
}

const tw_kernel tw_kernel_cell = {
    .name = "cell", .accepts = cell_accepts, .resize = cell_resize, .compute = cell_compute};
