// Convolution with neighbouring pixels in the lanes, where the other kernels have channels. It
// suits filters with few channels in a group, and data that is channels-first.
//
// A patch of the input is copied into padded planes, in such a way that each tap of each channel
// reads consecutive floats for consecutive outputs. The convolution is then a sum of shifted runs.
#pragma once

#include "cpu/kernel.h"

// out[row][i] = clamp(start + Σ weights[row][k] × planes[offsets[k] + i]), for i below `count`.
typedef struct tw_shifted_sum {
  const float *planes; // Read up to a whole vector past `count`.
  const size_t *offsets;
  const float *weights;
  const float *biases; // Spaced like the rows of weights. Without them it starts from `out`.
  size_t rows, depth, count, weight_stride, out_stride;
  float *out;
  tw_range clamp;
} tw_shifted_sum;

struct tw_planar_routines {
  void (*sum)(const tw_shifted_sum *sum);
  // Copies `count` floats that are `stride` apart.
  void (*gather)(const float *from, size_t stride, size_t count, float *to);
  // Interleaves `count` floats of each.
  void (*zip)(const float *even, const float *odd, size_t count, float *to);
};
