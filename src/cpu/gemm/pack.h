// Weights packed for the tiles of cpu/gemm/microkernel.h.
#pragma once

#include "base/arith.h"
#include "base/pool.h"
#include "cpu/gemm/microkernel.h"
#include "cpu/isa.h"

// A matrix among a tensor's elements, which are read as they are stored. Its depth runs over the
// taps, the rows of them first, and within each tap over `ins`.
typedef struct tw_matrix_view {
  const tw_tensor *tensor;
  size_t first;
  size_t columns, column_stride, ins, in_stride;
  size_t taps[2];
  ptrdiff_t tap_strides[2];
  size_t first_channel; // Of column 0, for the bias and the scales.
  bool may_be_slim, may_be_centred;
} tw_matrix_view;

typedef enum tw_matrix_kind {
  TW_MATRIX_F32,
  TW_MATRIX_I8,     // For the integer tiles, from 8- or 4-bit weights.
  TW_MATRIX_SCALED, // For the float tiles, but kept quantised; a panel is widened as it is used.
} tw_matrix_kind;

typedef struct tw_matrix {
  const tw_isa *isa;
  tw_matrix_kind kind;
  bool nibbles; // The values take half a byte each.
  bool is_slim; // It has too few columns to fill a vector, so each is kept whole; see gemm.h.
  size_t columns, padded_columns, depth, panel_width;
  const tw_gemm_i8_routines *integers; // For a TW_MATRIX_I8.
  int32_t lift;                        // What its data gains in becoming operands.
  size_t block;                        // TW_MATRIX_SCALED: how many rows share their scales.
  size_t panel_bytes;                  // From one panel to the next.
  size_t bytes;                        // In all; a multiple of TW_ALIGNMENT.
  unsigned char *memory;
} tw_matrix;

// The layout. The caller then sets `memory`.
tw_matrix tw_matrix_layout(const tw_isa *isa, tw_matrix_kind kind, const tw_matrix_view *view);
// The bias is optional, and is not part of a TW_MATRIX_I8.
void tw_matrix_pack(const tw_matrix *m, const tw_matrix_view *given, const tw_tensor *bias,
                    tw_pool *pool);

// TW_MATRIX_I8 keeps unsigned weights lowered into the signed range. By column: their zero point
// lowered likewise, and their sum less that zero point.
const int32_t *tw_matrix_zeros(const tw_matrix *matrix);
const int32_t *tw_matrix_totals(const tw_matrix *matrix);

// The panel that begins at `column`, as its tile wants it: in the matrix, or widened into
// `scratch`.
size_t tw_matrix_scratch(const tw_matrix *matrix);
const void *tw_matrix_panel(const tw_matrix *matrix, size_t column, unsigned char *scratch);

// The same for a TW_MATRIX_SCALED, but with its values only widened to bytes.
tw_scaled_panel tw_matrix_scaled_panel(const tw_matrix *matrix, size_t column,
                                       unsigned char *scratch);

// The bytes for each row of operands of a TW_MATRIX_I8.
static inline size_t tw_matrix_operand_stride(const tw_matrix *matrix) {
  return tw_size_add(
      tw_round_up(tw_size_mul(matrix->depth, matrix->integers->operand_size), TW_ALIGNMENT),
      TW_ALIGNMENT);
}
