// Matrix products over packed panels. A panel is `panel_width` columns of the weights, or what is
// left of them rounded up to whole vectors, in the order that a tile reads them.
#pragma once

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

typedef struct tw_gemm_f32_routines {
  size_t panel_width;
  void (*multiply)(const tw_gemm_f32 *gemm);
  // `count` rows of (value − zero) × scale. `scales` is `width` scales, then as many zeros.
  void (*dequantize)(const int8_t *values, const float *scales, size_t width, size_t count,
                     float *panel);
  // Each 64 bytes hold 64 signed values in their low halves and the next 64 in their high ones.
  void (*widen_nibbles)(const uint8_t *nibbles, size_t bytes, int8_t *values);
} tw_gemm_f32_routines;

// An 8-bit product first copies its rows into the operands that the tile wants. A panel holds
// `group` consecutive weights of a column together.
typedef struct tw_gemm_i8_routines {
  size_t panel_width, group, operand_size;
  int32_t signed_lift, unsigned_lift; // What a byte's value gains in becoming an operand.
  // Reads whole vectors past a run's end, but not across `limit`. Each row of operands needs
  // TW_ALIGNMENT spare bytes. `totals`, if not null, gets each row's sum.
  void (*gather)(const tw_rows *rows, bool is_signed, const void *limit, void *operands,
                 size_t stride, int32_t *totals);
  // One panel's sums, with rows `panel_width` apart.
  void (*multiply)(const void *operands, size_t stride, size_t rows, size_t depth,
                   const int8_t *panel, size_t columns, int32_t *sums);
} tw_gemm_i8_routines;
