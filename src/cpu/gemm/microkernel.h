// Matrix products over packed panels. A panel is `panel_width` columns of the weights, or what is
// left of them rounded up to whole vectors, in the order that a tile reads them. A slim matrix is
// instead one column after another, and its vectors run along the depth.
#pragma once

#include "base/arith.h"
#include "cpu/gemm/requantize.h"
#include "graph/node.h"

enum { TW_TILE_ROWS = 6 };

// The left operand, read where it lies: each row is `segments` runs of `length` elements, and run s
// of row r begins at starts[s × stride + r].
typedef struct tw_rows {
  const void *const *starts;
  size_t count, stride, segments, length;
} tw_rows;

// out = clamp(bias + rows × weights + addend). A panel is a row of biases and then rows of weights.
typedef struct tw_gemm_f32 {
  tw_rows rows;
  const float *panels;
  size_t columns;
  float *out;
  const float *addend; // Optional. It has the output's stride, and may be the output.
  size_t out_stride;
  tw_range clamp;
} tw_gemm_f32;

// A panel of weights that are still quantised: real = (value − zero) × scale.
typedef struct tw_scaled_panel {
  const int8_t *values;
  const float *biases; // Then, for each `block` rows of values, a row of scales and one of zeros.
  size_t width, depth, block;
} tw_scaled_panel;

typedef struct tw_gemm_f32_routines {
  size_t panel_width;
  void (*multiply)(const tw_gemm_f32 *gemm);
  void (*multiply_lone)(const tw_gemm_f32 *gemm); // For one row. It adds in another order.
  void (*multiply_slim)(const tw_gemm_f32 *gemm); // Each column is its bias, then its weights.
  // For one row of one segment, which would use each widened weight only once.
  void (*multiply_scaled)(const tw_gemm_f32 *gemm, const tw_scaled_panel *panel);
  void (*dequantize)(const tw_scaled_panel *scaled, float *panel);
  // Each 64 bytes hold 64 signed values in their low halves and the next 64 in their high ones.
  void (*widen_nibbles)(const uint8_t *nibbles, size_t bytes, int8_t *values);
} tw_gemm_f32_routines;

// The bytes of a slim matrix's column of 8-bit weights, which ends in zeros.
static inline size_t tw_slim_bytes(size_t depth) { return tw_round_up(depth, TW_ALIGNMENT); }

// Four operands of one row that a centred product keeps apart; see gemm_centred.c.
typedef struct tw_outlier {
  uint16_t row, step;
  int16_t even[2], odd[2];
} tw_outlier;

static inline size_t tw_mark_words(size_t rows, size_t stride) {
  return tw_div_up(rows * stride, 256);
}

typedef struct tw_gemm_i8 {
  void *operands; // Each row needs TW_ALIGNMENT spare bytes.
  size_t stride, rows, depth;
  const int8_t *panels;
  size_t columns;
  int32_t *sums; // Written in whole vectors.
  size_t sums_stride;
  int32_t *totals; // Each row's sum of operands. Optional.
  // For a centred product.
  int32_t lift;
  uint64_t *marks;      // A bit for each four bytes of operands.
  tw_outlier *outliers; // With room for all the operands.
  size_t outlier_count;
} tw_gemm_i8;

// An 8-bit product first copies its rows into the operands that the tile wants. A panel holds
// `group` consecutive weights of a column together.
typedef struct tw_gemm_i8_routines {
  size_t panel_width, group, operand_size;
  int32_t signed_lift, unsigned_lift; // What a byte's value gains in becoming an operand.
  // Reads whole vectors past a run's end, but not across `limit`.
  void (*gather)(const tw_rows *rows, bool is_signed, const void *limit, tw_gemm_i8 *gemm);
  void (*multiply)(const tw_gemm_i8 *gemm);
  void (*multiply_slim)(const tw_gemm_i8 *gemm);
  // Both steps for a row that lies in one piece. It needs the operands, depth, panels, columns and
  // sums.
  void (*multiply_row)(const void *row, bool is_signed, const tw_gemm_i8 *gemm);
  // Optional: multiplies and requantises the first rows at once, and returns how many. They have no
  // totals.
  size_t (*multiply_to_bytes)(const tw_gemm_i8 *gemm, const tw_requantize *how, void *out,
                              size_t out_stride);
  bool is_centred; // Its panels hold the weights plus 128, and its caller chooses the lift.
} tw_gemm_i8_routines;
