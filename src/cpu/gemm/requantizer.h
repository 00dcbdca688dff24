// What turns the int32 sums of some output channels into a product node's outputs, whichever its
// scheme. The matrix and the depthwise kernels share it.
#pragma once

#include "cpu/gemm/requantize.h"
#include "cpu/isa.h"

typedef enum tw_requantizer_kind {
  TW_TO_BYTES,  // 8-bit data to 8-bit outputs.
  TW_TO_FLOATS, // Dynamic range.
  TW_TO_INT16,  // 16-bit data to 16-bit outputs, with ordinary factors.
  TW_TO_SUMS,   // 8-bit data to the bare sums.
  TW_TO_ANY,    // The rest that have 16-bit data, or 16-bit outputs.
} tw_requantizer_kind;

typedef struct tw_requantizer {
  const tw_isa *isa;
  tw_requantizer_kind kind;
  twite_type type;
  bool wide_rule, needs_row_totals;
  bool is_ordinary; // Bytes, with no row totals and a shortcut for every column.
  tw_requantize bytes;
  tw_requantize_wide int16;
  tw_rescale_rows floats;
  const int64_t *wide_offsets;
} tw_requantizer;

// The sums are of (data + operand_offset) × weights. `totals` holds each channel's sum of weights
// less their zero points. `zeros` holds those zero points, or is null if the sums are already net
// of them.
typedef struct tw_requantizer_source {
  size_t first_channel, channels, depth;
  int32_t operand_offset;
  const int32_t *totals,
      *zeros; // Padded to whole vectors, and kept for as long as the requantizer.
} tw_requantizer_source;

bool tw_weights_are_symmetric(const tw_tensor *weights);

size_t tw_requantizer_bytes(const tw_node *node, size_t channels);
tw_requantizer tw_requantizer_make(const tw_isa *isa, const tw_node *node,
                                   const tw_requantizer_source *source, void *memory);

// The rule of a TW_TO_BYTES from `column` on, which is a multiple of the vector's lanes.
static inline tw_requantize tw_requantizer_rule_from(const tw_requantizer *requantizer,
                                                     size_t column) {
  tw_requantize how = requantizer->bytes;
  how.offsets += column;
  how.multipliers += column;
  how.shifts += column;
  if (how.weight_zeros) how.weight_zeros += column;
  if (how.shortcuts) how.shortcuts += column * TW_SHORTCUT_WORDS;
  return how;
}

// What a requantizer may need to know about a block's rows.
typedef struct tw_requantizer_rows {
  const int32_t *totals;
  const tw_row_quant *quants;
  size_t quant_step;
  const int32_t *high_sums; // Of int16 data's high bytes, which weigh 256 times its low ones.
} tw_requantizer_rows;

// The block's first column is the requantizer's `column`, a multiple of the vector's lanes.
void tw_requantizer_run(const tw_requantizer *requantizer, size_t column, const tw_sums *block,
                        const tw_requantizer_rows *rows);

// For all the columns of one row, with no total. `quant` is for dynamic range.
static inline void tw_requantizer_run_row(const tw_requantizer *requantizer, const int32_t *sums,
                                          size_t columns, const tw_row_quant *quant, void *out) {
  if (requantizer->is_ordinary)
    requantizer->isa->requantize->requantize_row(sums, columns, &requantizer->bytes, out);
  else
    tw_requantizer_run(
        requantizer, 0,
        &(tw_sums){.sums = sums, .stride = 0, .rows = 1, .columns = columns, .out = out},
        &(tw_requantizer_rows){.quants = quant});
}
