// The part of Resize that serves every grid but TW_GRID_IMAGE: any axes, and any filter.
#pragma once

#include "ops/spatial/resize_attrs.h"

tw_node_fn tw_resample_check, tw_resample_shape, tw_resample_reference;
double tw_resample_work(const tw_node *node);
bool tw_resample_is_planar(const tw_node *node);
tw_resize_tap tw_resample_tap_at(const tw_node *node, int axis, int64_t out);

// One axis at a time, on every grid but TW_GRID_REGION. An output's taps end with TW_NO_TAP.
enum { TW_NO_TAP = -1 };
typedef struct tw_resample_tap {
  int32_t index;
  float weight;
} tw_resample_tap;

// For one output, without its end. 0 if the axis stays as it is.
size_t tw_resample_most_taps(const tw_node *node, int axis);
// Those of the outputs from `first` up to `end`, one after another.
void tw_resample_taps(const tw_node *node, int axis, size_t first, size_t end,
                      tw_resample_tap *taps);

// Keys' cubic kernel, whose derivative at a distance of 1 is `slope`.
static inline double tw_cubic_weight(double distance, double slope) {
  const double d = distance < 0 ? -distance : distance;
  if (d <= 1) return (d - 1) * ((slope + 2) * d * d - d - 1);
  return d < 2 ? slope * (d - 1) * (d - 2) * (d - 2) : 0;
}
