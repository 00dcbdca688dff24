#include "cpu/sequence/byte_gates.h"

#include "cpu/elementwise/convert.h"
#include "cpu/gemm/weights.h"
#include "ops/linear/matmul.h"

static size_t one_matrix(const tw_node *node) {
  (void)node;
  return 1;
}

static tw_matrix_view view_of(const tw_node *node, size_t index) {
  (void)index;
  const int64_t *dims = node->in[TW_WEIGHTS]->shape.dims;
  return (tw_matrix_view){.node = node,
                          .columns = (size_t)dims[0],
                          .column_stride = (size_t)dims[1],
                          .ins = (size_t)dims[1],
                          .in_stride = 1,
                          .taps = {1, 1, 1}};
}

twite_status tw_prepare_byte_gates(const tw_node *node, const tw_preparation *context, size_t slot,
                                   tw_byte_gates *gates) {
  static const tw_weight_layout layout = {.count = one_matrix, .view = view_of};
  static const tw_matmul_attrs attrs = {.product = {.rows = TW_ROWS_ASYMMETRIC},
                                        .transpose_weights = true};
  static const int32_t no_zero_point = 0;
  for (size_t gate = 0; gate < TW_GATES; gate++) {
    // As the reference reads them: signed, and with zero points only if each row has its own.
    tw_tensor *weights = tw_region_copy(context->region, node->in[slot + gate], sizeof *weights);
    if (!weights) return tw_no_memory(context->error);
    weights->type = TWITE_I8;
    weights->stored = TW_NO_TYPE;
    if (weights->quant.count == 1) weights->quant.zero_points = &no_zero_point;
    tw_tensor *bias = slot == TW_CELL_WEIGHTS ? node->in[TW_CELL_BIAS + gate] : NULL;
    const tw_node product = {.op = &tw_op_matmul,
                             .attrs = &attrs,
                             TW_IN(node->in[TW_CELL_X], weights, bias),
                             TW_OUT(node->out[0]),
                             .clamp = TW_NO_CLAMP};
    const void *prepared;
    TW_TRY(tw_prepare_weights(&layout, &product, context, &prepared));
    gates->gates[gate] = prepared;
  }
  return TWITE_OK;
}

tw_byte_gates_plan tw_plan_byte_gates(const tw_byte_gates *gates, size_t rows,
                                      size_t *scratch_bytes) {
  tw_byte_gates_plan plan = {.blocks = tw_gemm_blocks_for(gates->gates[0], rows, 1)};
  plan.bytes_at = tw_lay_out(scratch_bytes, rows, gates->gates[0]->depth);
  plan.end = *scratch_bytes;
  plan.quants_at = tw_lay_out(scratch_bytes, rows, sizeof(tw_row_quant));
  plan.gemm_at = tw_lay_out(scratch_bytes, TW_GATES, plan.blocks.bytes);
  return plan;
}

void tw_quantize_for_gates(const tw_byte_product *p, const void *const *rows,
                           const tw_row_quant *together) {
  const tw_isa *isa = p->step->isa;
  const tw_cell_attrs *attrs = p->step->node.attrs;
  const size_t depth = p->gates->gates[0]->depth;
  tw_row_quant *quants = (tw_row_quant *)(p->scratch + p->plan->quants_at);
  int8_t *bytes = (int8_t *)p->scratch + p->plan->bytes_at;
  for (size_t r = 0; r < p->rows; r++, bytes += depth) {
    if (!attrs->fits_range) {
      quants[r] = isa->requantize->quantize_row(rows[r], depth, attrs->asymmetric, bytes);
      continue;
    }
    quants[r] =
        together ? *together : tw_row_quant_to_fit(isa->requantize->measure(rows[r], depth));
    isa->convert->quantize(rows[r], depth, quants[r].scale, quants[r].zero_point, TWITE_I8, true,
                           bytes);
  }
}

void tw_multiply_gate(const tw_byte_product *p, size_t gate) {
  const tw_matrix *m = p->gates->gates[gate];
  const tw_epilogue none = {.clamp = TW_NO_CLAMP};
  const tw_gemm_pass pass = {.matrix = m,
                             .blocks = &p->plan->blocks,
                             .data = p->scratch + p->plan->bytes_at,
                             .limit = p->scratch + p->plan->end,
                             .type = TWITE_I8,
                             .row_bytes = m->depth,
                             .quants = (const tw_row_quant *)(p->scratch + p->plan->quants_at),
                             .quant_step = 1,
                             .out_stride = TW_GATES * p->padded,
                             .out_size = sizeof(float),
                             .out = (unsigned char *)(p->out + gate * p->padded),
                             .out_step = TW_GATES * p->padded,
                             .epilogue = &none,
                             .cancelled = p->step->cancelled};
  tw_gemm_run(&pass, &(tw_gemm_range){.end_row = p->rows, .end_column = m->columns},
              p->scratch + p->plan->gemm_at + gate * p->plan->blocks.bytes);
}
