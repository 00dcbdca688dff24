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

// From such a place to pixels.
static inline float tw_grid_place(const tw_grid_sample_attrs *how, float place, float length) {
  return how->align_corners ? (place + 1) / 2 * (length - 1) : ((place + 1) * length - 1) / 2;
}

#define TW_SAMPLE_SLOPE (-0.75) // Of the cubic filter.
enum { TW_AXIS_TAPS = 4 };
typedef struct tw_axis_tap {
  size_t at;
  double weight;
} tw_axis_tap;

// Lists the pixels of an axis that have a weight at a place, and counts them.
size_t tw_taps_round(const tw_grid_sample_attrs *how, double place, int64_t length,
                     tw_axis_tap taps[TW_AXIS_TAPS]);

typedef struct tw_region_pool_attrs {
  int32_t size[2];
  int32_t samples; // Along each side of a bin. Unless positive, one for each pixel.
  float scale;     // From the regions' units to pixels.
  bool half_pixel;
  bool maximum; // The largest weighted tap, in place of the samples' mean.
} tw_region_pool_attrs;

// Inputs: images, regions as (left, top, right, bottom), and each region's image.
extern const tw_op tw_op_region_pool;

enum { TW_MOST_SAMPLES = 1 << 12 }; // Along a bin's side.

// One side of a region.
typedef struct tw_region_side {
  double start, bin;
  int64_t samples;
} tw_region_side;

// Gives a region's image, height and width. Fails if it has no image, or too many samples.
twite_status tw_read_region(const tw_node *node, size_t region, size_t *image,
                            tw_region_side sides[2], twite_error *error);
// How many of a bin's samples lie within a pixel of an axis of `length`, and the first of them.
int64_t tw_near_samples(const tw_region_side *s, int64_t bin, int64_t length, int64_t *first);

static inline double tw_sample_place(const tw_region_side *side, int64_t bin, int64_t nth) {
  return side->start + ((double)bin + ((double)nth + 0.5) / (double)side->samples) * side->bin;
}

typedef struct tw_patch_window_attrs {
  tw_window window;
  int32_t size[TW_MAX_SPATIAL], groups;
  int32_t parts; // Of the channels, for a convolution with as many groups.
} tw_patch_window_attrs;

// The taps of a window, each moved by an offset: a pixel of the output holds (part, tap, channel).
// Inputs: images, offsets as (group of channels, tap, axis), and optional gains as (group, tap).
extern const tw_op tw_op_deformed_patches;

// Adds up the overlapping patches [images, (channel, tap), windows] into channels-first images.
// Inputs: patches, the images' extents, and the window's size. Its attributes are a tw_window.
extern const tw_op tw_op_fold_patches;
