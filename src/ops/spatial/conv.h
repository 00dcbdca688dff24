// Convolution and its transpose, over two or three spatial axes. Depthwise is a matter of groups.
#pragma once

#include "ops/linear/product.h"
#include "ops/spatial/window.h"

enum { TW_OUTPUT_SHAPE = 3 }; // A transposed convolution's optional fourth input.

// Where the filter keeps its axes, so that no file's filter needs to be moved. The spatial axes
// are adjacent.
typedef struct tw_filter_axes {
  int out, in, spatial;
} tw_filter_axes;

typedef struct tw_conv_attrs {
  tw_product_attrs product;
  tw_window window;
  // `in` has one group's channels and `out` has all; for a transposed filter it is the reverse.
  tw_filter_axes filter;
  int32_t groups;
  int32_t output_padding[TW_MAX_SPATIAL]; // Added to a transposed output that is not given.
  // A transposed output is the full result with its padding, cropped evenly to `output_size`, or
  // where that is 0 to stride × the input. The window's `odd_first` places an odd element.
  bool crops_to_fit;
  int32_t output_size[TW_MAX_SPATIAL];
  // The data and the output have their channels on axis 1. Only passes/keep_channels_first.c sets
  // this, after delegates have taken their nodes, and only if tw_conv_suits_planes.
  bool channels_first;
} tw_conv_attrs;

extern const tw_op tw_op_conv, tw_op_conv_transpose;

// A verified filter's extents, and its strides in elements. A 2-D one has a depth of 1.
typedef struct tw_filter {
  size_t groups, outs, ins; // Channels are for one group.
  size_t size[TW_MAX_SPATIAL];
  size_t group_stride, out_stride, in_stride, tap_stride; // Taps count in row-major order.
} tw_filter;

tw_filter tw_conv_filter(const tw_node *node);
// Depth, height and width once the shapes are set. A transposed convolution's spans are those of
// the convolution that it reverses, so their `in` is its output.
void tw_conv_spans(const tw_node *node, tw_span spans[TW_MAX_SPATIAL]);

// For choosing a kernel at open.
// Whether it is ordinary, or can be cut into a bounded number of ordinary ones, a stride apart.
bool tw_conv_has_few_phases(const tw_node *node);
bool tw_conv_suits_planes(const tw_node *node); // That, and float32 data and weights.
// These go by the recorded shapes.
bool tw_conv_has_filter(const tw_node *node);      // Whether tw_conv_filter can be asked.
bool tw_conv_has_many_pixels(const tw_node *node); // Enough to fill a few vectors.
