#include "train/kernels/operators.h"

enum { SUMS, BEFORE, OF_STATE, OF_MEMORY };

static twite_status cell_shape(const tw_node *node, twite_error *error) {
  (void)error;
  node->out[0]->shape = node->in[node->op == &tr_op_cell ? BEFORE : SUMS]->shape;
  node->out[1]->shape = node->in[BEFORE]->shape;
  return TWITE_OK;
}

#define ROW .outputs = 2, .types = TW_TYPE(F32), .shape = cell_shape
const tw_op tr_op_cell = {.name = "Cell", .inputs = 2, ROW};
const tw_op tr_op_cell_gradient = {.name = "CellGradient", .inputs = 4, ROW};

static bool accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tr_op_cell || node->op == &tr_op_cell_gradient;
}

static float *row_of(const tw_tensor *matrix, size_t row) {
  return (float *)matrix->data + row * (size_t)matrix->shape.dims[1];
}

static void run_rows(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  tw_tensor *const *in = step->node.in, *const *out = step->node.out;
  const tr_routines *routines = tr_routines_of(step->isa);
  const size_t cells = (size_t)in[BEFORE]->shape.dims[1];
  for (size_t r = first; r < end; r++)
    if (step->node.op == &tr_op_cell)
      routines->cell(cells, row_of(in[SUMS], r), row_of(in[BEFORE], r), row_of(out[0], r),
                     row_of(out[1], r));
    else
      routines->cell_gradient(cells, row_of(in[SUMS], r), row_of(in[BEFORE], r),
                              row_of(in[OF_STATE], r), row_of(in[OF_MEMORY], r), row_of(out[0], r),
                              row_of(out[1], r));
}

static twite_status compute(const tw_step *step, twite_error *error) {
  (void)error;
  const tw_tensor *sums = step->node.in[SUMS];
  tw_share_range(step, (size_t)sums->shape.dims[0], 2 * tw_elements(sums), run_rows);
  return TWITE_OK;
}

const tw_kernel tr_kernel_cell = {.name = "cell", .accepts = accepts, .compute = compute};
