// Reading channels-last images between their pixels, at places that arrive as data.
#pragma once

#include "graph/node.h"
#include "ops/spatial/window.h"

typedef enum tw_filtering { TW_SAMPLE_LINEAR, TW_SAMPLE_NEAREST, TW_SAMPLE_CUBIC } tw_filtering;
typedef enum tw_beyond { TW_BEYOND_ZEROS, TW_BEYOND_EDGE, TW_BEYOND_MIRROR } tw_beyond;

typedef struct tw_grid_sample_attrs {
  tw_filtering filtering;
  tw_beyond beyond;
  bool align_corners; // −1 and 1 are the outer pixels' centres, and not their edges.
} tw_grid_sample_attrs;

// Inputs: images with one to three spatial axes, and for each output pixel its place from −1 to 1
// along each, innermost first.
extern const tw_op tw_op_grid_sample;

typedef struct tw_region_pool_attrs {
  int32_t size[2];
  int32_t samples; // Along each side of a bin. Unless positive, one for each pixel.
  float scale;     // From the regions' units to pixels.
  bool half_pixel;
  bool maximum; // The largest weighted tap, in place of the samples' mean.
} tw_region_pool_attrs;

// Inputs: images, regions as (left, top, right, bottom), and each region's image.
extern const tw_op tw_op_region_pool;

typedef struct tw_patch_window_attrs {
  tw_window window;
  int32_t size[TW_MAX_SPATIAL], groups;
} tw_patch_window_attrs;

// The taps of a window, each moved by an offset: a pixel of the output holds (channel, tap).
// Inputs: images, offsets as (group of channels, tap, axis), and optional gains as (group, tap).
extern const tw_op tw_op_deformed_patches;

// Adds up the overlapping patches [images, (channel, tap), windows] into channels-first images.
// Inputs: patches, the images' extents, and the window's size. Its attributes are a tw_window.
extern const tw_op tw_op_fold_patches;
