// Resampling. Quantised data is resampled as it is stored.
#pragma once

#include "ops/spatial/resize_attrs.h"

// Inputs: data, integer sizes or float scales, and for a region all its starts and then its ends.
extern const tw_op tw_op_resize;

// After `shape`: the most taps that make an output along an axis, or 0 if that stays as it is.
size_t tw_resize_most_taps(const tw_node *node, int axis);
// Those of `count` outputs from `first` on. Each has that much room in `taps`, and its own are in
// the order of the axis. The nearest element is a single tap.
void tw_resize_taps(const tw_node *node, int axis, size_t first, size_t count, tw_blend *blends,
                    tw_resample_tap *taps);

// Signed integers are blended with weights in these units, and floats and uint8 in float.
enum { TW_RESIZE_ONE = 1 << 10 };

// For TW_GRID_IMAGE. `axis` is 1 or 2. The nearest element is `low`.
tw_resize_tap tw_resize_tap_at(const tw_node *node, int axis, int64_t out);
