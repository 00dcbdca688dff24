// Choosing among overlapping boxes. Of equal scores, the lower index comes first.
#pragma once

#include "graph/graph.h"

// Inputs: boxes as two opposite corners, scores, the most to keep, the overlap at which a box is
// dropped, the score that it must exceed, and optionally a sigma that makes overlap lower scores.
// Outputs: the kept indices padded with zeros, their number, and optionally their scores.
extern const tw_op tw_op_non_max_suppression;

typedef struct tw_class_suppression_attrs {
  bool centred; // A box is its centre and its size.
} tw_class_suppression_attrs;

// The same for each class of each image, where a box is dropped only above the overlap. Inputs:
// boxes [images, n, 4], scores [images, classes, n], the most to keep of a class, the overlap, and
// optionally the score. Outputs: rows of (image, class, box) padded with zeros, and their number.
extern const tw_op tw_op_class_suppression;

typedef struct tw_box {
  float top, left, bottom, right;
} tw_box;
// One of the boxes of either suppression, counted through all the images.
tw_box tw_box_at(const tw_node *node, size_t index);

typedef struct tw_detection_attrs {
  int32_t classes; // The scores may have one more, for the background, in front.
  int32_t max_detections, classes_per_detection, detections_per_class;
  bool by_class; // Suppress within each class, not once by each box's best score.
  float min_score, max_overlap;
  float scales[4]; // Divide a box's encoding: centre y, centre x, height and width.
} tw_detection_attrs;

// The end of a single-shot detector. Inputs: box encodings, class scores and anchors, which may be
// quantised. Outputs, all float and padded with zeros: boxes, classes, scores and their number.
extern const tw_op tw_op_detection;
