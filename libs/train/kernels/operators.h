// The operators that only training has. Each is made for fixed shapes, and has a kernel in place of
// a reference.
#pragma once

#include "train/kernels/routines.h"

#include "cpu/kernel.h"

// ---- windows.c, filter_gradient.c

// A window slides over wide images to make narrow ones. Both are channels-last.
typedef struct tr_window_attrs {
  tw_shape out;
  tw_span spans[TW_MAX_SPATIAL];
  size_t images, groups, narrow_channels, wide_channels;
} tr_window_attrs;

tw_node_fn tr_window_shape;
#define TR_WINDOW_ROW                                                                              \
  .attrs_size = sizeof(tr_window_attrs), .outputs = 1, .types = TW_TYPE(F32),                      \
  .shape = tr_window_shape

// Inputs: narrow and wide. Gives [narrow channels, taps, a group's wide channels]. With one tap it
// is the product of one matrix, transposed, and another.
extern const tw_op tr_op_filter_gradient;
extern const tw_op
    tr_op_depthwise_gradient; // The same for one channel in a group: [taps, channels].
// Inputs: narrow, and optionally factors, [taps, channels]. Adds each pixel to all of its window.
extern const tw_op tr_op_spread;
// Inputs: narrow, a MaxPool's output and its input. Adds each pixel to its window's first maximum.
extern const tw_op tr_op_route;

// ---- slope.c

typedef struct tr_slope_attrs {
  tr_curve curve;
  tw_range clamp;
} tr_slope_attrs;
extern const tw_op tr_op_slope; // Inputs: a gradient, and where on the curve; see tr_slope_fn.

// ---- cell.c: their inputs and outputs are those of tr_cell_fn and tr_cell_gradient_fn, as
// matrices.

extern const tw_op tr_op_cell, tr_op_cell_gradient;

// ---- descend.c

typedef struct tr_descend_attrs {
  struct twite_trainer *trainer;
  struct tr_parameter *parameter;
} tr_descend_attrs;
extern const tw_op tr_op_descend; // Inputs: those of tr_take_gradient.
extern const tw_op tr_op_check;   // Fails the run unless its input, the loss, is finite.

// ---- The kernels

extern const tw_kernel tr_kernel_filter_gradient, tr_kernel_windows, tr_kernel_slope,
    tr_kernel_cell;
// The core's kernels for constant filters, on a filter that each run packs anew.
extern const tw_kernel tr_kernel_depthwise, tr_kernel_winograd;
