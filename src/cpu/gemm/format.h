// A weight format: how a matrix of weights is packed, and the microkernels that multiply by it.
//
// Each file of formats/ defines a list of them, and the build finds those files. A product is given
// the format that ranks highest for it, once, and the loop nest of gemm.c runs any of them.
#pragma once

#include "base/pool.h"
#include "cpu/gemm/requantizer.h"
#include "cpu/tuning.h"
#include "ops/linear/product.h"

// A matrix among a product node's weights, which are read as they are stored. Its depth runs over
// the taps in row-major order, and within each tap over `ins`. Strides are in elements.
typedef struct tw_matrix_view {
  const tw_node *node;
  size_t first;
  size_t columns, column_stride, ins, in_stride;
  size_t taps[3];
  ptrdiff_t tap_strides[3];
  size_t first_channel;   // Of column 0, for the bias and the scales.
  bool has_shallower;     // Another of the node's matrices has fewer taps, and perhaps none.
  twite_type narrow_type; // A 16-bit type that holds all these float32 weights exactly, or none.
} tw_matrix_view;

static inline const tw_tensor *tw_view_weights(const tw_matrix_view *view) {
  return view->node->in[TW_WEIGHTS];
}
static inline size_t tw_view_depth(const tw_matrix_view *view) {
  return view->taps[0] * view->taps[1] * view->taps[2] * view->ins;
}
// Whether the data is bytes or int16, or is to be quantised to bytes, and the sums are integers.
static inline bool tw_view_is_integer(const tw_matrix_view *view) {
  const tw_scheme scheme = tw_product_scheme(view->node);
  return scheme == TW_QUANTIZED ||
         (scheme == TW_DYNAMIC_RANGE && !tw_view_weights(view)->quant.block);
}

// False if the shapes that the file records give the product one row for each entry of a batch.
static inline bool tw_view_has_rows(const tw_matrix_view *view) {
  const tw_tensor *out = view->node->out[0];
  return out->shape.rank == 0 || tw_count_before(&out->shape, out->shape.rank - 1) > 1 ||
         out->free_dims >> 1;
}

// Whether the data is quantised as it runs, with a zero point.
static inline bool tw_view_has_zero_point(const tw_matrix_view *view) {
  const tw_row_mode mode = ((const tw_product_attrs *)view->node->attrs)->rows;
  return mode == TW_ROWS_ASYMMETRIC || mode == TW_ROWS_TOGETHER;
}

// A panel's row of blocks; see blocks.h.
typedef struct tw_block_layout {
  size_t scales, zero_points, bytes; // Where those begin, and where the row ends.
  twite_type scale_type;
  bool has_zero_points;
  bool has_totals; // The panel ends with each column's sum of real weights.
} tw_block_layout;

// A packed matrix is panels, each of `tile_columns` columns. The last has only as many whole
// vectors as it needs, unless the format says otherwise.
typedef struct tw_matrix {
  const struct tw_weight_format *format;
  const tw_cpu *cpu;
  size_t columns, padded_columns, depth;
  size_t weight_bits;
  tw_block_layout blocks;
  size_t scale_depth;              // How many consecutive weights of a column share a scale.
  size_t column_stride, in_stride; // The view's, for a format that does not pack.
  size_t panel_bytes;              // From one panel to the next.
  size_t bytes;                    // In all; a multiple of TW_ALIGNMENT.
  // Nodes that have the same weights share these. The rest is the node's own.
  unsigned char *panels;
  const float *bias;      // For float sums, in whole vectors. Null if there is none.
  int32_t operand_offset; // For integer sums: what is added to the data as it is loaded.
  bool splits_data;       // Its int16 data goes through 8-bit tiles twice: low bytes, then high.
  tw_requantizer requantizer; // For integer sums.
} tw_matrix;

// The left operand, read where it lies. Each row is `segments` runs of `length` elements, and run s
// of row r begins `offset` elements after starts[s × stride + r].
typedef struct tw_rows {
  const void *const *starts;
  size_t count, stride, segments, offset, length;
  bool are_dense; // Each row is one run, which begins where the last one ends.
  // Optional: the runs all lie in this copy, which may be overwritten and has a vector to spare,
  // and each of a row's is `segment_bytes` after the one before.
  unsigned char *strip;
  size_t strip_bytes, segment_bytes;
} tw_rows;

// What one call of a format multiplies: some rows, by some columns, over some of the depth.
typedef struct tw_gemm_block {
  const tw_matrix *matrix;
  tw_rows rows;
  size_t first_column, columns;
  const unsigned char *panel; // The one that begins at `first_column`.
  void *out;                  // At the first row and column.
  size_t out_stride;
  unsigned char *scratch;
  size_t column_step; // The most columns in a call of `gemm`: one panel, unless `load_rows` says.

  // For float sums: out = clamp(bias + rows × weights + addend). The bias and the addend are
  // optional; the addend has the output's stride, and may be the output.
  size_t first_depth;
  const float *bias, *addend;
  tw_range clamp;
  // What the next call will want, to prefetch, and how many of its bytes for each step of depth.
  uintptr_t next;
  size_t next_step;
  bool prefetches_output, prefetches_weights;
  bool has_more_rows; // This thread goes on to as many again. Rows beyond may be another's.

  // For integer sums.
  twite_type type;            // Of the rows: int8, uint8 or int16.
  const void *limit;          // The end of the memory that holds them.
  const tw_row_quant *quants; // For dynamic range: the first row's.
  size_t quant_step;          // 1 if each row has its own.
} tw_gemm_block;

typedef struct tw_weight_format {
  const char *name; // Null ends a list.
  // The tile. `tile_depth` consecutive weights of a column lie together in a panel.
  size_t tile_rows, tile_columns, tile_depth;
  size_t weight_bits;
  // Set if the sums are integers. They are exact, so they are never blocked by depth.
  const struct tw_integer_microkernels *integers;
  // Set for the plain types other than float32. They are not blocked by depth either, take no
  // addend or clamp, and find a bias of their own type in the matrix.
  bool is_wide;
  // Set if its weights stay in registers while a block of rows, as bytes, goes past them. It takes
  // the whole depth at once, and quantises float rows itself.
  bool streams_rows;

  // 0 if it cannot take the node whose first matrix this is. Otherwise more for a better fit.
  int (*rank)(const tw_matrix_view *view, const tw_cpu *cpu);
  // Optional: fills in what the weights themselves decide, before the matrix is sized.
  void (*describe)(tw_matrix *matrix, const tw_matrix_view *view);
  // For a panel of `width` padded columns. Optional, for panels that hold more than their weights.
  size_t (*panel_bytes)(const tw_matrix *matrix, size_t width);
  // Without this, the matrix's `panels` are the weights where they lie, which must be computed.
  void (*pack)(const tw_matrix *matrix, const tw_matrix_view *view, size_t column,
               unsigned char *panel);

  // Optional: gives one column's weights back, as floats that are `step` apart.
  void (*read_column)(const tw_matrix *matrix, size_t column, float *to, size_t step);

  // One thread's bytes, for blocks of at most so many rows and so much depth. Optional.
  size_t (*scratch)(const tw_matrix *matrix, size_t rows, size_t depth);
  // Brings a block's rows into the scratch, before any of its columns. Optional.
  void (*load_rows)(tw_gemm_block *block);
  void (*gemm)(const tw_gemm_block *block);
  // Optional: in place of those two for a product of one row, and for any number of columns.
  void (*gemv)(const tw_gemm_block *block);
} tw_weight_format;

// Ranks. A general format takes whatever it can; a special one takes what it does better.
enum { TW_RANK_GENERAL = 1, TW_RANK_SPECIAL = 2, TW_RANK_NARROW = 3 };

// The padded columns of the panel that begins at `column`.
static inline size_t tw_panel_width(const tw_matrix *matrix, size_t column) {
  return tw_min(matrix->format->tile_columns, matrix->padded_columns - column);
}

static inline size_t tw_block_depth(const tw_gemm_block *block) {
  return block->rows.segments * block->rows.length;
}
