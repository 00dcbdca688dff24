// From a block of int32 sums to outputs: the end of every integer product.
#pragma once

#include "ops/fixed_point.h"
#include "ops/linear/dynamic_range.h"

// Rows of sums and of outputs, with strides in elements. Each row of sums is whole vectors, and one
// more sum than the last row's can be read.
typedef struct tw_sums {
  const int32_t *sums;
  size_t stride, rows, columns;
  void *out;
  size_t out_stride;
} tw_sums;

// The first two are cheaper. They need sums within ±TW_MODEST_SUM, and give way to the third for
// columns whose offset or shift is unusual.
enum { TW_MODEST_SUM = 1 << 29, TW_SHORTCUT_WORDS = 3 };
typedef enum tw_rounding {
  TW_ROUND_POSITIVE, // The clamp hides how a negative sum is rounded.
  TW_ROUND_SIGNED,
  TW_ROUND_ANY,
  TW_ROUND_FLOAT, // The multipliers hold the bits of floats, for tw_rescale_by_float.
} tw_rounding;

// out = clamp(zero + tw_rescale(sum + offset − weight zero × the row's total)). The arrays go by
// column, and are padded to a multiple of TW_PADDED_COLUMNS.
enum { TW_PADDED_COLUMNS = 16 };
typedef struct tw_requantize {
  tw_rounding rounding;
  const int32_t *offsets, *multipliers, *shifts, *weight_zeros;
  const int32_t *row_totals; // Null if the weights have no zero point.
  int32_t zero_point;
  tw_int_range range;
  bool is_signed;
  const int32_t *shortcuts; // TW_SHORTCUT_WORDS for each column.
} tw_requantize;

// 16-bit outputs by tw_rescale_wide, from (sum + 256 × high sum + offset) × factor. Doubles hold
// that exactly wherever the clamp does not hide it.
typedef struct tw_requantize_wide {
  const double *offsets, *factors;
  const int32_t *high_sums; // Optional.
  int32_t zero_point;
  tw_int_range range;
} tw_requantize_wide;

// out = clamp(bias + (sum − (row's zero + operand_offset) × column's total) × row's scale ×
// column's scale)
typedef struct tw_rescale_rows {
  const int32_t *column_totals;
  const float *scales, *biases;
  const tw_row_quant *rows;
  size_t row_step; // 0 if one quantisation serves every row.
  int32_t operand_offset;
  tw_range clamp;
  const int32_t *weight_zeros, *row_totals; // Their products come off the sums, as above.
} tw_rescale_rows;

typedef struct tw_requantize_routines {
  // For sums within ±`reach`. They start as zeros. True if every column has one.
  bool (*find_shortcuts)(const tw_requantize *how, size_t columns, int64_t reach,
                         int32_t *shortcuts);
  void (*requantize)(const tw_sums *block, const tw_requantize *how);
  // For one row with no total, whose columns all have shortcuts.
  void (*requantize_row)(const int32_t *sums, size_t columns, const tw_requantize *how, void *out);
  // Gives int32: the sums with only their offsets and the weights' zero points applied.
  void (*offset)(const tw_sums *block, const tw_requantize *how);
  void (*requantize_wide)(const tw_sums *block, const tw_requantize_wide *how);
  void (*rescale)(const tw_sums *block, const tw_rescale_rows *how);
  // The start of a dynamic-range product: as tw_row_quant_of, and tw_row_quantize for each value.
  tw_row_quant (*quantize_row)(const float *row, size_t count, bool asymmetric, int8_t *out);
  tw_range (*measure)(const float *row, size_t count); // As tw_row_range.
} tw_requantize_routines;
