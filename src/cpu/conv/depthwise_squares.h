// Output rows of a float depthwise convolution of 3×3 or 5×5 taps, from input rows as they lie.
//
// A 3×3 one may also have small groups of channels, several to a vector. That is a depthwise
// convolution for each channel of a group: in turn t, output channel c reads input channel c ^ t.
#pragma once

#include "cpu/conv/depthwise_stacks.h"

typedef struct tw_depthwise_squares_routines {
  size_t rows_at_once; // At a stride of 1. It is 0 if this set has no such routine.
  // Each vector of channels has its biases, and then each turn's taps. The padding is 0. `group` is
  // 1 for a true depthwise convolution.
  void (*multiply)(const tw_stacked_rows *rows, size_t group, tw_range clamp);
} tw_depthwise_squares_routines;
