// Output rows of a float depthwise convolution of 3×3 or 5×5 taps, from input rows as they lie.
#pragma once

#include "cpu/conv/depthwise_stacks.h"

typedef struct tw_depthwise_squares_routines {
  size_t rows_at_once; // At a stride of 1. It is 0 if this set has no such routine.
  // The weights are as in tw_depthwise_row, and the padding is 0.
  void (*multiply)(const tw_stacked_rows *rows, tw_range clamp);
} tw_depthwise_squares_routines;
