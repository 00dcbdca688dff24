// Which 3×3 convolutions gain from Winograd's, and their filters transformed for it.
#pragma once

#include "cpu/gemm/weights.h"
#include "cpu/kernel.h"

typedef struct tw_winograd_filter {
  size_t size, places; // The side of a patch of outputs, and the pixels in a patch of data.
  size_t ins, outs, padded_outs;
  bool is_integer;
  // The filter is kept as it is, in the panels of the plain convolution, and each run transforms a
  // piece of it at a time. That is quicker than fetching a large one that has few patches to serve.
  bool is_live;
  // A packed matrix for each place, `plane` bytes apart.
  unsigned char *matrices;
  size_t plane;
  int32_t *totals; // For integers: each output's sum of weights.
  float *bias;
  tw_requantizer requantizer; // For integers, in place of the bias.
} tw_winograd_filter;

enum { TW_MOST_PATCHES = 60 }; // That go through the products together.

// The size of patch for a float or an 8-bit node, or 0 if the plain convolution should have it.
size_t tw_winograd_size(const tw_node *node, const tw_cpu *cpu);
twite_status tw_winograd_prepare(const tw_node *node, const tw_preparation *context,
                                 const void **prepared);
