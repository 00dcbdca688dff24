// A Gather from a table that is packed as a product's weights are, so that an output layer that
// shares it needs no second copy. It serves such tables of floats, and all that are in blocks.
#include "cpu/gemm/blocks.h"
#include "cpu/gemm/weights.h"
#include "ops/linear/matmul.h"
#include "ops/move/gather.h"

// The product whose columns are what the Gather picks.
typedef struct product {
  tw_tensor data, *in[TW_BIAS + 1];
  tw_matmul_attrs attrs;
  tw_node node;
} product;

static const tw_node *product_of(const tw_node *gather, product *p) {
  *p =
      (product){.data.type = TWITE_F32,
                .attrs.transpose_weights = ((const tw_gather_attrs *)gather->attrs)->axis == 0,
                .in = {&p->data, gather->in[0]},
                .node = {.op = &tw_op_matmul, .attrs = &p->attrs, .in = p->in, .out = gather->out}};
  return &p->node;
}

static bool accepts(const tw_node *node, const tw_cpu *cpu) {
  if (node->op != &tw_op_gather || node->out[0]->type != TWITE_F32) return false;
  const tw_gather_attrs *attrs = node->attrs;
  const tw_tensor *table = node->in[0];
  if (!tw_is_constant(table) || table->shape.rank != 2 || (uint32_t)attrs->axis > 1 ||
      attrs->batch_axes)
    return false;
  product p;
  const tw_matrix_view view = tw_matmul_layout.view(product_of(node, &p), 0);
  return tw_gemm_can_pack(&view) &&
         ((table->is_tied && tw_matrix_for(cpu, &view).format->read_column) ||
          (tw_is_in_blocks(&view) && !attrs->axis));
}

static twite_status prepare(const tw_node *node, const tw_preparation *context,
                            const void **prepared) {
  product p;
  return tw_prepare_weights(&tw_matmul_layout, product_of(node, &p), context, prepared);
}

static twite_status compute(const tw_step *step, twite_error *error) {
  const tw_matrix *table = step->prepared;
  const tw_tensor *indices = step->node.in[1];
  const tw_gather_attrs *attrs = step->node.attrs;
  for (size_t i = 0, count = tw_elements(indices), row; i < count && !tw_is_cancelled(step); i++) {
    TW_TRY(tw_resolve_index(tw_int_at(indices, i), table->columns, attrs->wraps, &row, error));
    table->format->read_column(table, row,
                               (float *)step->output->data + i * (attrs->axis ? 1 : table->depth),
                               attrs->axis ? count : 1);
  }
  return TWITE_OK;
}

const tw_kernel tw_kernel_table = {.name = "packed table",
                                   .packs = true,
                                   .accepts = accepts,
                                   .prepare = prepare,
                                   .compute = compute};
