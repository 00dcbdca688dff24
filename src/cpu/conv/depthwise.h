// A depthwise convolution as a stream: input rows go into a ring, and output rows come out.
#pragma once

#include "cpu/conv/depthwise_dot.h"
#include "cpu/conv/depthwise_rows.h"
#include "cpu/conv/depthwise_squares.h"
#include "cpu/gemm/requantizer.h"
#include "cpu/kernel.h"
#include "ops/spatial/window.h"

bool tw_depthwise_accepts(const tw_node *node, const tw_cpu *cpu);

typedef struct tw_depthwise {
  tw_span y, x;
  size_t channels;
  twite_type type; // Of the input rows as they come in.
  size_t group;    // The input channels that an output reads; see depthwise_squares.h.
  size_t copies;   // A channel comes in once for each output that it has.
  bool is_whole;   // A step of a streaming model: one window of bytes, which is read where it lies.
  bool is_stacked; // Its rows are not padded, and so need not be copied into the ring.
  size_t rows_at_once; // The most that it can emit together.
  // For the dot product a slot is planes, each with a run of pixels for each phase of the stride.
  // Otherwise both are 0.
  size_t plane_bytes, phase_bytes;
  tw_depthwise_row row; // What all output rows share.
  size_t padded_width;  // Of an input row.
  size_t pair_stride,
      pairs; // For integers: the pixels from one pair to the next, and their number.
  // With a dilation and no stride, rows that are this far apart form an image of their own, and
  // go through the ring together. Otherwise 1.
  size_t row_gap;
  size_t slots, slot_bytes;
  // One thread's scratch. It begins with the pointers to a window's rows or taps, or to the ring's
  // rows, and the slot of padding follows the ring.
  size_t ring_at, line_at, sums_at, bytes;
} tw_depthwise;

void tw_depthwise_resize(const tw_step *step, tw_depthwise *d);

// One thread's way through one image.
typedef struct tw_depthwise_stream {
  const tw_step *step;
  const tw_depthwise *d;
  unsigned char *scratch;
  tw_row_quant quant; // For dynamic range.
} tw_depthwise_stream;

// Sets the padding to the stored value of zero.
void tw_depthwise_begin(const tw_depthwise_stream *stream, int32_t zero);
// Where input row `iy` goes, with its pixels `*stride` elements apart. Rows must come in order,
// `row_gap` apart.
void *tw_depthwise_inlet(const tw_depthwise_stream *stream, size_t iy, size_t *stride);
void tw_depthwise_admit(const tw_depthwise_stream *stream, size_t iy);
// In place of those two: lets the row be read where it lies, and false if it cannot be. `limit` is
// the end of the memory that holds it.
bool tw_depthwise_borrow(const tw_depthwise_stream *stream, size_t iy, const void *row,
                         const void *limit);
// Makes output row `oy`, and if there is a `second`, row `oy` + `row_gap`. It needs the rows of
// their windows to have come in, and none after them.
void tw_depthwise_emit(const tw_depthwise_stream *stream, size_t oy, void *out, void *second);
// In place of all that, for a convolution that `is_whole`.
void tw_depthwise_run_whole(const tw_depthwise_stream *stream, const void *in, void *out);
