// What turns the int32 sums of some output channels into a product node's outputs, whichever its
// scheme. The matrix and the depthwise kernels share it.
#pragma once

#include "cpu/gemm/requantize.h"
#include "cpu/isa.h"

typedef enum tw_outlet_kind {
  TW_OUTLET_BYTES,  // 8-bit data to 8-bit outputs.
  TW_OUTLET_FLOATS, // Dynamic range.
  TW_OUTLET_HALVES, // 16-bit data to 16-bit outputs, with ordinary factors.
  TW_OUTLET_WIDE,   // The rest that have 16-bit data, or 16- or 32-bit outputs.
} tw_outlet_kind;

typedef struct tw_outlet {
  const tw_isa *isa;
  tw_outlet_kind kind;
  twite_type type;
  bool wide_rule, needs_row_totals;
  bool is_ordinary; // Bytes, with no row totals and a shortcut for every column.
  tw_requantize bytes;
  tw_requantize_wide halves;
  tw_rescale_rows floats;
  const int64_t *wide_offsets;
} tw_outlet;

// The sums are of (data + lift) × weights. `totals` holds each channel's sum of weights less their
// zero points. `zeros` holds those zero points, or is null if the sums are already net of them.
typedef struct tw_outlet_source {
  size_t first_channel, channels, depth;
  int32_t lift;
  const int32_t *totals, *zeros; // Padded to whole vectors, and kept for as long as the outlet.
} tw_outlet_source;

size_t tw_outlet_bytes(const tw_node *node, size_t channels);
tw_outlet tw_outlet_make(const tw_isa *isa, const tw_node *node, const tw_outlet_source *source,
                         void *memory);

// The rule of a TW_OUTLET_BYTES from `column` on, which is a multiple of the vector's lanes.
static inline tw_requantize tw_outlet_bytes_from(const tw_outlet *outlet, size_t column) {
  tw_requantize how = outlet->bytes;
  how.offsets += column;
  how.multipliers += column;
  how.shifts += column;
  how.shortcuts += column * TW_SHORTCUT_WORDS;
  return how;
}

// What an outlet may need to know about a block's rows.
typedef struct tw_outlet_rows {
  const int32_t *totals;
  const tw_row_quant *quants;
  size_t quant_step;
  const int32_t *high_sums; // Count 256 times: 16-bit data goes through 8-bit tiles in two halves.
} tw_outlet_rows;

// The block's first column is the outlet's `column`, a multiple of the vector's lanes.
void tw_outlet_run(const tw_outlet *outlet, size_t column, const tw_sums *block,
                   const tw_outlet_rows *rows);

// For all the columns of one row, with no total. `quant` is for dynamic range.
static inline void tw_outlet_run_row(const tw_outlet *outlet, const int32_t *sums, size_t columns,
                                     const tw_row_quant *quant, void *out) {
  if (outlet->is_ordinary)
    outlet->isa->finish->requantize_row(sums, columns, &outlet->bytes, out);
  else
    tw_outlet_run(outlet, 0, &(tw_sums){sums, 0, 1, columns, out},
                  &(tw_outlet_rows){.quants = quant});
}
