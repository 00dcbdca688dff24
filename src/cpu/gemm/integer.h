// What the formats with integer sums share. They differ only in their microkernels.
#pragma once

#include "cpu/gemm/microkernel.h"

// After the panels come two arrays by padded column: the weights' zero points, lowered as the
// weights are, and each column's sum of weights less that zero point.
static inline int32_t *tw_matrix_totals(const tw_matrix *matrix) {
  return (int32_t *)(matrix->panels + matrix->bytes) - matrix->padded_columns;
}
static inline int32_t *tw_matrix_zeros(const tw_matrix *matrix) {
  return tw_matrix_totals(matrix) - matrix->padded_columns;
}

// Whether operands of this size can hold int16 data whole, with no sum overflowing.
static inline bool tw_takes_int16_whole(size_t operand_size, size_t depth) {
  return operand_size == 2 && depth <= INT32_MAX / (32768 * 128);
}

// For a tw_weight_format.
void tw_integer_pack(const tw_matrix *matrix, const tw_matrix_view *view, size_t column,
                     unsigned char *panel);
size_t tw_integer_scratch(const tw_matrix *matrix, size_t rows, size_t depth);
void tw_integer_load_rows(tw_gemm_block *block);
void tw_integer_gemm(const tw_gemm_block *block);
void tw_integer_gemv(const tw_gemm_block *block); // By way of those two.
#define TW_INTEGER_LOOPS                                                                           \
  .scratch = tw_integer_scratch, .load_rows = tw_integer_load_rows, .gemm = tw_integer_gemm
