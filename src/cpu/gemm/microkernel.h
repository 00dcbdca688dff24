// The tiles that weight formats share, and that Winograd's convolution calls too.
#pragma once

#include "cpu/gemm/format.h"

typedef struct tw_gemm_f32_routines {
  size_t tile_rows, tile_columns;
  // Multiplies a block of at most one panel, from `first_row` on. `weights` has a row of whole
  // vectors for each step of the block's depth.
  void (*multiply)(const tw_gemm_block *block, const float *weights, size_t first_row);
} tw_gemm_f32_routines;

// The bytes of a narrow matrix's column of 8-bit weights, which ends in zeros.
static inline size_t tw_narrow_column_bytes(size_t depth) {
  return tw_round_up(depth, TW_ALIGNMENT);
}

// Four operands of one row that a centred product keeps apart; see formats/int8_centred.simd.c.
typedef struct tw_outlier {
  uint16_t row, step;
  int16_t even[2], odd[2];
} tw_outlier;

static inline size_t tw_mark_words(size_t rows, size_t stride) {
  return tw_div_up(rows * stride, 256);
}

// An integer product first copies its rows into the operands that the tile wants.
typedef struct tw_gemm_i8 {
  void *operands; // Each row needs TW_ALIGNMENT spare bytes.
  size_t stride, rows, depth;
  const int8_t *panels;
  size_t columns;
  int32_t *sums; // Written in whole vectors.
  size_t sums_stride;
  int32_t *totals; // Each row's sum of operands. Optional.
  // Optional, in place of `operands`: the rows in a strip, for `multiply_to_bytes` alone; or on
  // NEON, runs of whole vectors wherever they lie.
  const tw_rows *runs;
  // For a centred product.
  int32_t operand_offset;
  uint64_t *marks;      // A bit for each four bytes of operands.
  tw_outlier *outliers; // With room for all the operands.
  size_t outlier_count;
} tw_gemm_i8;

typedef struct tw_integer_microkernels {
  size_t operand_size;
  bool has_outliers;
  size_t fewest_runs; // The fewest rows that it takes as `runs`; 0 if it takes none.
  int32_t (*operand_offset)(const tw_matrix *matrix, const tw_tensor *data); // See tw_matrix.
  // Reads whole vectors past a run's end, but not across `limit`.
  void (*gather)(const tw_rows *rows, bool is_signed, const void *limit, tw_gemm_i8 *gemm);
  // Optional, for int16 data. If `gemm` has twice the rows, it makes two rows of operands of
  // each: those of the low bytes, and after all of them those of the high bytes.
  void (*gather_int16)(const tw_rows *rows, tw_gemm_i8 *gemm);
  void (*multiply)(const tw_gemm_i8 *gemm);
  // Optional: multiplies and requantises the first panels at once, and returns how many columns
  // they have. It needs no room for sums.
  size_t (*multiply_to_bytes)(const tw_gemm_i8 *gemm, const tw_requantize *how, void *out,
                              size_t out_stride);
  // Optional: unpacks a panel of 4-bit weights for `multiply`.
  void (*widen)(const uint8_t *nibbles, size_t bytes, int8_t *values);
} tw_integer_microkernels;

// Whether a matrix's tiles can read runs of this length from a strip.
static inline bool tw_takes_runs(const tw_matrix *m, size_t length) {
  const tw_requantizer *r = &m->requantizer;
  return m->format->integers && m->format->integers->fewest_runs &&
         length % m->format->tile_depth == 0 && r->kind == TW_TO_BYTES && !r->needs_row_totals &&
         (r->is_ordinary || r->bytes.rounding == TW_ROUND_FLOAT);
}
