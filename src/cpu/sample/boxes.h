// The inner loops of non-maximum suppression.
#pragma once

#include "ops/spatial/detection.h"

// The boxes that are kept, a side at a time. Each list has room for whole vectors past its end.
typedef struct tw_kept_boxes {
  float *top, *left, *bottom, *right;
  size_t count;
} tw_kept_boxes;

struct tw_boxes_routines {
  // Lists the places of the scores that exceed `least`, and counts them.
  size_t (*find_above)(const float *scores, size_t count, float least, uint32_t *places);
  // Whether the box overlaps any of them by more than `limit`, or by as much if `or_equal`.
  bool (*overlaps)(const tw_kept_boxes *kept, const tw_box *box, float limit, bool or_equal);
};
