// Resampling the height and width of NHWC data. Quantised data is resampled as it is stored.
#pragma once

#include "graph/graph.h"

typedef struct tw_resize_attrs {
  bool linear;        // Otherwise the nearest element.
  bool align_corners; // The first and last elements of both grids coincide.
  bool half_pixel;    // An element lies at the centre of its cell, not at its corner.
} tw_resize_attrs;

extern const tw_op tw_op_resize; // Second input: the new height and width.

// Signed integers are blended with weights in these units, and floats and uint8 in float.
enum { TW_RESIZE_ONE = 1 << 10 };

// The two input rows, or columns, that an output one blends, and the weight of the second.
typedef struct tw_resize_tap {
  int32_t low, high;
  float weight;
  int32_t fixed_weight;
} tw_resize_tap;
// `axis` is 1 or 2. The nearest element is `low`.
tw_resize_tap tw_resize_tap_at(const tw_node *node, int axis, int64_t out);
