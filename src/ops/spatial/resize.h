// Resampling. Quantised data is resampled as it is stored.
#pragma once

#include "ops/spatial/resize_attrs.h"

// Inputs: data, integer sizes or float scales, and for a region all its starts and then its ends.
extern const tw_op tw_op_resize;

// After `shape`: whether it does no more than blend two rows and two columns of NHWC data.
bool tw_resize_is_planar(const tw_node *node);

// Signed integers are blended with weights in these units, and floats and uint8 in float.
enum { TW_RESIZE_ONE = 1 << 10 };

// `axis` is 1 or 2. The nearest element is `low`.
tw_resize_tap tw_resize_tap_at(const tw_node *node, int axis, int64_t out);
