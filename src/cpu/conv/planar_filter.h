// A filter as the planar kernel reads it.
//
// A transposed convolution with a stride of s is s ordinary ones, its phases, which read the same
// inputs and give every s-th output. An ordinary convolution has one phase.
#pragma once

#include "ops/spatial/conv.h"

typedef struct tw_planar_filter {
  tw_filter stored;
  bool is_transposed;
  size_t phases[TW_MAX_SPATIAL], taps[TW_MAX_SPATIAL]; // The most taps of any phase.
  size_t phase_count;
  bool is_even; // Every phase has all the taps.
  // A row is a bias, and then the weights of each input channel's taps. There is one for each
  // output channel of each phase of each group.
  size_t row_length;
} tw_planar_filter;

tw_planar_filter tw_planar_filter_of(const tw_node *node);
size_t tw_planar_filter_bytes(const tw_planar_filter *filter);
void tw_planar_pack(const tw_node *node, const tw_planar_filter *filter, float *rows);

// Along each axis: a phase's own number, and its first tap. It lacks those before.
typedef struct tw_phase {
  size_t number[TW_MAX_SPATIAL], first_tap[TW_MAX_SPATIAL];
  size_t taps; // In all.
} tw_phase;
tw_phase tw_phase_at(const tw_planar_filter *filter, size_t index);
