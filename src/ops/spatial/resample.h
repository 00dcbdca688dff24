// The part of Resize that serves every grid but TW_GRID_IMAGE: any axes, and any filter.
#pragma once

#include "ops/spatial/resize_attrs.h"

tw_node_fn tw_resample_check, tw_resample_shape, tw_resample_reference;
double tw_resample_work(const tw_node *node);
// Rounds and saturates if the tensor holds integers.
void tw_resample_store(const tw_tensor *out, size_t index, double value);
// Whether the outputs at this index of an axis lie beyond the data, as only a region's can.
bool tw_resample_is_outside(const tw_node *node, int axis, size_t index);

// As tw_resize_most_taps and tw_resize_taps.
size_t tw_resample_most_taps(const tw_node *node, int axis);
void tw_resample_taps(const tw_node *node, int axis, size_t first, size_t count, tw_blend *blended,
                      tw_resample_tap *taps);

// Keys' cubic kernel, whose derivative at a distance of 1 is `slope`.
static inline double tw_cubic_weight(double distance, double slope) {
  const double d = distance < 0 ? -distance : distance;
  if (d <= 1) return (d - 1) * ((slope + 2) * d * d - d - 1);
  return d < 2 ? slope * (d - 1) * (d - 2) * (d - 2) : 0;
}
