// The spatial axes of a convolution, as the kernels go through them. Those that it lacks have one
// place.
#pragma once

#include "base/arith.h"
#include "ops/spatial/conv.h"

typedef struct tw_conv_geometry {
  tw_span z, y, x;
  bool is_turned;
} tw_conv_geometry;

// Sequences often come as images one pixel wide. Kernels work along rows, and the same bytes are
// also an image one pixel high.
static inline tw_conv_geometry tw_conv_geometry_of(const tw_node *node, int64_t widest_gap) {
  tw_span spans[TW_MAX_SPATIAL];
  tw_conv_spans(node, spans);
  const tw_span y = spans[1], x = spans[2];
  const bool turns =
      x.in == 1 && tw_span_is_plain(&x) && y.stride <= widest_gap && y.dilation <= widest_gap;
  return (tw_conv_geometry){
      .z = spans[0], .y = turns ? x : y, .x = turns ? y : x, .is_turned = turns};
}

// How many inputs, padding included, lie under the windows of `outputs` neighbouring outputs.
static inline size_t tw_span_reach(const tw_span *span, size_t outputs) {
  return tw_size_add(tw_size_mul(outputs - 1, (size_t)span->stride),
                     (size_t)((span->size - 1) * span->dilation + 1));
}

// Whether each output reads just the pixel at its own place.
static inline bool tw_conv_is_pointwise(const tw_conv_geometry *g) {
  return tw_span_is_plain(&g->z) && tw_span_is_plain(&g->y) && tw_span_is_plain(&g->x);
}
