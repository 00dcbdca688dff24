// A Gather of the rows of a table that is quantised in blocks. The table is packed as a product's
// weights are, so an output layer that shares it needs no second copy.
#include "cpu/gemm/blocks.h"
#include "cpu/gemm/weights.h"
#include "ops/linear/matmul.h"
#include "ops/move/gather.h"

// The product that has the table's rows as its columns.
typedef struct product {
  tw_tensor data, *in[TW_BIAS + 1];
  tw_node node;
} product;

static const tw_node *product_of(const tw_node *gather, product *p) {
  static const tw_matmul_attrs attrs = {.transpose_weights = true};
  *p = (product){.data.type = TWITE_F32,
                 .in = {&p->data, gather->in[0]},
                 .node = {.op = &tw_op_matmul, .attrs = &attrs, .in = p->in, .out = gather->out}};
  return &p->node;
}

static bool accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  if (node->op != &tw_op_gather || node->out[0]->type != TWITE_F32) return false;
  const tw_gather_attrs *attrs = node->attrs;
  const tw_tensor *table = node->in[0];
  if (!tw_is_constant(table) || table->shape.rank != 2 || attrs->axis || attrs->batch_axes)
    return false;
  product p;
  const tw_matrix_view view = tw_matmul_layout.view(product_of(node, &p), 0);
  return tw_is_in_blocks(&view) && tw_gemm_can_pack(&view);
}

static twite_status prepare(const tw_node *node, const tw_preparation *context,
                            const void **prepared) {
  product p;
  return tw_prepare_weights(&tw_matmul_layout, product_of(node, &p), context, prepared);
}

static twite_status compute(const tw_step *step, twite_error *error) {
  const tw_matrix *table = step->prepared;
  const tw_tensor *indices = step->node.in[1];
  const bool wraps = ((const tw_gather_attrs *)step->node.attrs)->wraps;
  for (size_t i = 0, count = tw_elements(indices), row; i < count && !tw_is_cancelled(step); i++) {
    TW_TRY(tw_resolve_index(tw_int_at(indices, i), table->columns, wraps, &row, error));
    tw_blocks_read_column(table, row, (float *)step->output->data + i * table->depth);
  }
  return TWITE_OK;
}

const tw_kernel tw_kernel_table = {.name = "packed table",
                                   .packs = true,
                                   .accepts = accepts,
                                   .prepare = prepare,
                                   .compute = compute};
