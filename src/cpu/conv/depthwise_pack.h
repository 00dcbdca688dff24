// A depthwise filter, packed as floats, as pairs of 16 bits, as fours of bytes for a dot product,
// or as stacks.
#pragma once

#include "cpu/gemm/requantizer.h"
#include "cpu/kernel.h"

typedef struct tw_depthwise_weights {
  const void *weights, *turned; // The second is for a plane that is turned.
  tw_requantizer requantizer;
  bool is_for_dots, is_stacked;
  bool has_halves; // See tw_stacked_rows.
} tw_depthwise_weights;

// Whether a convolution is one of the grouped ones of depthwise_squares.h.
bool tw_has_small_groups(const tw_node *node, const tw_isa *isa);

twite_status tw_depthwise_prepare(const tw_node *node, const tw_preparation *context,
                                  const void **prepared);
