// The kernel for matrix products.
#include "ops/linear/matmul.h"

#include "cpu/gemm/product.h"
#include "cpu/move/copy.h"

typedef struct matmul_plan {
  tw_product_plan product;
  tw_matmul_batches batches;
  size_t transposed_at; // In the scratch, if the data is stored transposed.
} matmul_plan;

static bool transposes_data(const tw_node *node) {
  return ((const tw_matmul_attrs *)node->attrs)->transpose_data;
}

static size_t matrix_count(const tw_node *node) {
  const tw_matrices weights = tw_matmul_weights(node);
  return tw_count(&weights.batch);
}

static tw_matrix_view matrix_view(const tw_node *node, size_t index) {
  const tw_matrices w = tw_matmul_weights(node);
  return (tw_matrix_view){.node = node,
                          .first = index * w.lines * w.depth,
                          .columns = w.lines,
                          .column_stride = w.line_stride,
                          .ins = w.depth,
                          .in_stride = w.depth_stride,
                          .taps = {1, 1, 1}};
}

const tw_weight_layout tw_matmul_layout = {.count = matrix_count, .view = matrix_view};

static bool accepts_any(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  // Scales in blocks must run along the depth.
  return node->op == &tw_op_matmul && tw_gemm_takes_types(node) &&
         (!node->in[TW_WEIGHTS]->quant.block ||
          ((const tw_matmul_attrs *)node->attrs)->transpose_weights);
}

static bool accepts_constant(const tw_node *node, const tw_cpu *cpu) {
  if (!accepts_any(node, cpu) || !tw_product_is_fixed(node)) return false;
  const tw_matrix_view first = matrix_view(node, 0);
  return tw_gemm_can_pack(&first);
}

static twite_status matmul_prepare(const tw_node *node, const tw_preparation *context,
                                   const void **prepared) {
  return tw_prepare_weights(&tw_matmul_layout, node, context, prepared);
}

static void run_piece(const tw_product_run *run, const tw_product_piece *piece) {
  const matmul_plan *plan = run->step->state;
  const tw_product_plan *p = &plan->product;
  const tw_matmul_batches *b = &plan->batches;
  const size_t entry = piece->pass;
  const size_t matrix = entry ? tw_matmul_source(&b->shape, b->weight_strides, entry) : 0;
  const size_t source = entry ? tw_matmul_source(&b->shape, b->data_strides, entry) : 0;
  tw_gemm_pass pass;
  tw_product_aim(run, matrix, source * p->rows * p->first.depth, entry * p->rows * p->first.columns,
                 &pass);
  tw_product_run_piece(run, &pass, p->rows, piece);
}

static bool matmul_resize(tw_step *step) {
  if (!tw_product_begin_plan(step, &tw_matmul_layout)) return false;
  const tw_node *node = &step->node;
  matmul_plan *plan = step->state;
  tw_product_plan *p = &plan->product;
  const tw_matrices data = tw_matmul_data(node);
  plan->batches = tw_matmul_batches_of(node);
  const size_t entries = tw_count(&plan->batches.shape);
  p->passes = matrix_count(node) == 1 ? 1 : entries; // With one matrix, a batch is just more rows.
  p->rows = entries / p->passes * data.lines;
  p->run_piece = run_piece;
  p->quant_length = data.depth;
  p->pass.row_bytes = data.depth * tw_type_size(p->pass.type);
  p->pass.quant_step = 1;
  p->pass.out_stride = p->first.columns;
  p->blocks = tw_gemm_blocks_for(&p->first, p->rows, 1);
  tw_product_end_plan(step);
  if (transposes_data(node))
    plan->transposed_at = tw_lay_out(&step->scratch_bytes, 1, tw_bytes(node->in[TW_DATA]));
  return true;
}

static void transpose_data(const tw_step *step, void *to) {
  const tw_tensor *data = step->node.in[TW_DATA];
  const tw_matrices m = tw_matmul_data(&step->node);
  const int64_t size = (int64_t)(m.lines * m.depth);
  const tw_move move = {.rank = 3,
                        .axes = {{(int64_t)tw_count(&m.batch), size, size},
                                 {(int64_t)m.lines, (int64_t)m.line_stride, (int64_t)m.depth},
                                 {(int64_t)m.depth, (int64_t)m.depth_stride, 1}}};
  tw_copy copy;
  tw_copy_plan(step, &move, tw_type_size(data->type), &copy);
  tw_copy_run(step, &copy, to, data->data);
}

static twite_status matmul_compute(const tw_step *step, twite_error *error) {
  (void)error;
  void *data = step->node.in[TW_DATA]->data;
  if (transposes_data(&step->node)) {
    data = (char *)step->node.scratch + ((const matmul_plan *)step->state)->transposed_at;
    transpose_data(step, data);
  }
  tw_product_compute(step, data);
  return TWITE_OK;
}

#define SHARED                                                                                     \
  .runs_pointwise = true, .runs_addend = tw_product_has_float_sums,                                \
  .state_size = sizeof(matmul_plan), .resize = matmul_resize, .compute = matmul_compute
const tw_kernel tw_kernel_matmul = {
    .name = "gemm", SHARED, .packs = true, .accepts = accepts_constant, .prepare = matmul_prepare};
// For weights that the run computes: they are packed into the scratch each time.
const tw_kernel tw_kernel_matmul_packing = {
    .name = "gemm, packing", SHARED, .accepts = accepts_any};
