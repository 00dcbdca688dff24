// How Resize samples its input: its attributes, and the taps that they lead to.
#pragma once

#include "graph/graph.h"

// Where an output element lies among the input's.
typedef enum tw_grid {
  // The height and width of NHWC data in TensorFlow's arithmetic, by the first three attributes.
  TW_GRID_IMAGE,
  TW_GRID_ORIGIN,           // The first elements coincide.
  TW_GRID_ENDS,             // So do the last.
  TW_GRID_CENTRES,          // The cells' outer edges coincide at the start.
  TW_GRID_CENTRES_OR_FIRST, // The same, but a single output is the first input.
  TW_GRID_CENTRED,          // The same, but the middles of both grids coincide.
  TW_GRID_OUTPUT_CENTRES,   // Only the output's elements lie at the centres of cells.
  TW_GRID_REGION,           // The ends are those of a region, given in fractions of each axis.
} tw_grid;

typedef enum tw_nearest {
  TW_HALF_DOWN,
  TW_HALF_UP,
  TW_FLOOR,
  TW_CEILING,
  TW_FLOOR_TO_GROW, // And the ceiling on an axis that shrinks.
} tw_nearest;

// With sizes, whether one scale serves all the listed axes, and which.
typedef enum tw_aspect { TW_STRETCH, TW_FIT_INSIDE, TW_COVER } tw_aspect;

typedef struct tw_resize_attrs {
  bool linear;        // Otherwise the nearest element.
  bool align_corners; // The first and last elements of both grids coincide.
  bool half_pixel;    // An element lies at the centre of its cell, not at its corner.
  tw_grid grid;
  tw_shape axes; // The axis for each size or scale. With none, there is one for each axis.
  tw_nearest nearest;
  tw_aspect aspect;
  bool cubic, antialias;
  bool drops_outside; // Taps beyond an edge are left out, and do not repeat the edge.
  float cubic_slope;
  float outside; // The value where a region leaves the input.
  // For the grids of origin, ends and centres: places are found as MindSpore Lite finds them, by a
  // float32 division by out / in, and are never below 0. Its error can change the nearest element.
  bool float_places;
} tw_resize_attrs;

// The two input rows, or columns, that an output one blends, and the weight of the second.
typedef struct tw_resize_tap {
  int32_t low, high;
  float weight;
  int32_t fixed_weight;
} tw_resize_tap;

// Along one axis, an output is the sum of `count` taps' weighted inputs, divided by `total`.
typedef struct tw_blend {
  size_t count;
  double total;
} tw_blend;

typedef struct tw_resample_tap {
  int32_t index;
  double weight;
} tw_resample_tap;
