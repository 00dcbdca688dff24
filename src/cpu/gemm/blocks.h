// Weights of 2, 4 or 8 bits with a scale for each block of a column's depth. Two formats multiply
// by the same panels: formats/blocks_f32.simd.c and formats/blocks_i8.dot.c.
//
// A panel is one stream, with every column's first block, then every column's second, and so on.
// Such a row of blocks holds rows of 32-bit words, one word for each column, then the scales, and
// then the zero points as bytes if any is not the middle of the range. Weights are unsigned. Weight
// k of a word lies in byte k mod 4, so a shift and a mask give four neighbours as bytes.
#pragma once

#include "cpu/gemm/format.h"

// Whether those formats take the matrix.
bool tw_is_in_blocks(const tw_matrix_view *view);

// For a tw_weight_format.
void tw_blocks_describe(tw_matrix *matrix, const tw_matrix_view *view);
size_t tw_blocks_panel_bytes(const tw_matrix *matrix, size_t width);
void tw_blocks_pack(const tw_matrix *matrix, const tw_matrix_view *view, size_t column,
                    unsigned char *panel);
void tw_blocks_read_column(const tw_matrix *matrix, size_t column, float *to, size_t step);
#define TW_BLOCK_PANELS                                                                            \
  .describe = tw_blocks_describe, .panel_bytes = tw_blocks_panel_bytes, .pack = tw_blocks_pack,    \
  .read_column = tw_blocks_read_column

// Where a weight begins in its word.
static inline size_t tw_block_shift(size_t bits, size_t k) { return k % 4 * 8 + k / 4 * bits; }

// A unit of one row of data, quantised to bytes. A short unit ends in zeros.
typedef struct tw_byte_unit {
  int8_t values[TW_LONGEST_UNIT];
  float scale;
  // The values' sum, as the weights' zero points need it: times minus the one that all blocks
  // share, or as a float if each has its own.
  union {
    int32_t start;
    float total;
  };
} tw_byte_unit;

typedef struct tw_quantizing {
  size_t unit, units; // Their length, and their number in a row.
  size_t stride;      // From one of a row's units to its next, in units.
  int32_t zero_point; // For `start`.
  bool wants_total;
} tw_quantizing;

struct tw_blocks_routines {
  // Fills in the words of a panel from `columns` rows of bytes, `stride` apart.
  void (*pack_words)(const tw_matrix *matrix, const unsigned char *from, size_t stride,
                     size_t columns, bool is_signed, unsigned char *panel);
  // Each column's sum of real weights.
  void (*add_up)(const tw_matrix *matrix, const unsigned char *panel, float *totals);
  void (*quantize)(const tw_quantizing *how, const float *row, tw_byte_unit *to);
};
