// An LSTM's gates with 8-bit weights. Each is a dynamic-range product, on the same quantised rows.
#pragma once

#include "cpu/gemm/gemm.h"
#include "ops/sequence/cell_attrs.h"

typedef struct tw_byte_gates {
  const tw_matrix *gates[TW_GATES];
} tw_byte_gates;

// `slot` is the first gate's weights. Those of the input get the biases.
twite_status tw_prepare_byte_gates(const tw_node *node, const tw_preparation *context, size_t slot,
                                   tw_byte_gates *gates);

typedef struct tw_byte_gates_plan {
  tw_gemm_blocks blocks;
  size_t bytes_at, end, quants_at,
      gemm_at; // In the scratch. Each gate has its own for the product.
} tw_byte_gates_plan;

// For up to so many rows. Adds its pieces to the `scratch_bytes`.
tw_byte_gates_plan tw_plan_byte_gates(const tw_byte_gates *gates, size_t rows,
                                      size_t *scratch_bytes);

typedef struct tw_byte_product {
  const tw_step *step;
  const tw_byte_gates *gates;
  const tw_byte_gates_plan *plan;
  unsigned char *scratch;
  size_t rows;
  float *out; // Gates are `padded` apart, and rows TW_GATES times that.
  size_t padded;
} tw_byte_product;

// `together` is optional: the one quantisation for every row.
void tw_quantize_for_gates(const tw_byte_product *product, const void *const *rows,
                           const tw_row_quant *together);
void tw_multiply_gate(const tw_byte_product *product, size_t gate);
