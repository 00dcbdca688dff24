// The two ways to pool: a window at a time over all channels, or an axis at a time.
#pragma once

#include "ops/fixed_point.h"

// A mean's division is exact for windows of up to this many bytes, or 16-bit values.
enum { TW_POOL_MAX_BYTES = 65535, TW_POOL_MAX_WORDS = 255 };

typedef enum tw_pool_kind {
  TW_POOL_MAX,
  TW_POOL_MEAN,
  TW_POOL_SUM,
  TW_POOL_ROOT_MEAN_SQUARE,
  TW_POOL_WINNER, // The number of the first tap that holds the maximum.
} tw_pool_kind;

typedef struct tw_pool_form {
  twite_type type; // f32, i8, u8 or i16.
  tw_pool_kind kind;
  tw_range clamp;
  tw_int_range range;
  int32_t rounding_offset; // Added to each integer for the mean's rounding, and then taken off.
  int32_t padding;         // What an integer mean takes its padding to hold.
} tw_pool_form;

// `count` windows side by side, each `advance` further on. Strides are in elements, and a window is
// not empty.
typedef struct tw_pool_window {
  tw_pool_form form;
  const void *first;
  size_t height, width, row_stride, tap_stride, channels, count, advance;
} tw_pool_window;

// The input rows under a row of windows, `count` elements of each; and likewise under `lines` − 1
// more rows of windows, each `advance` further on. Strides are in elements.
typedef struct tw_pool_rows {
  const void *first;
  size_t count, depth, height, plane_stride, row_stride;
  size_t lines, advance, pitch; // The results are `pitch` apart.
  size_t fresh, ahead; // The last rows, which the line before did not read, and how many bytes
                       // after them to fetch.
  int32_t number, plane_number, row_number; // For a winner: the first row's, and its steps.
} tw_pool_rows;

// Rows of `count` results, `pitch` apart. A mean divides each by `across` at its place times
// `down`.
typedef struct tw_pool_results {
  const float *values, *across;
  size_t lines, count, pitch;
  float down;
} tw_pool_results;

// `count` windows, `stride` pixels apart, along a line of floats that includes its padding.
typedef struct tw_pool_line {
  size_t count, channels, taps, stride, dilation;
  size_t group;       // If not 0, so many taps are combined first, for all windows to share.
  int32_t tap_number; // For a winner: what each tap adds.
} tw_pool_line;

// A line's arrays have room for this many more values. For a winner there are numbers beside them.
enum { TW_POOL_SLACK = 128 };
typedef struct tw_pool_values {
  float *values;
  int32_t *numbers;
} tw_pool_values;

typedef struct tw_pool_routines {
  void (*max)(const tw_pool_window *window, void *out);
  void (*mean)(const tw_pool_window *window, void *out);
} tw_pool_routines;

// The number of a tap in the padding, which never wins.
enum { TW_POOL_NO_TAP = 1 << 30 };

struct tw_separable_routines {
  // Combines the rows into lines of floats, and fills their last vector with padding.
  void (*down)(const tw_pool_form *form, const tw_pool_rows *rows, tw_pool_values to);
  // Combines the taps of each window. `spare` is as long as the line, and so is `to`.
  void (*along)(tw_pool_kind kind, const tw_pool_line *line, tw_pool_values from, float *spare,
                tw_pool_values to);
  void (*finish)(const tw_pool_form *form, const tw_pool_results *results, void *out);
};
