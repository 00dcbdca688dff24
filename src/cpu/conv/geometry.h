// The two axes of a 2-D convolution, as the kernels go through them.
#pragma once

#include "base/arith.h"
#include "ops/conv.h"

typedef struct tw_plane {
  tw_span y, x;
  bool is_turned;
} tw_plane;

// Sequences often come as images one pixel wide. Kernels work along rows, and the same bytes are
// also an image one pixel high.
static inline tw_plane tw_conv_plane(const tw_node *node, int64_t widest_gap) {
  tw_span spans[TW_MAX_SPATIAL];
  tw_conv_spans(node, spans);
  const tw_span y = spans[1], x = spans[2];
  const bool turns =
      x.in == 1 && tw_span_is_plain(&x) && y.stride <= widest_gap && y.dilation <= widest_gap;
  return turns ? (tw_plane){x, y, true} : (tw_plane){y, x, false};
}

// How many inputs, padding included, lie under the windows of `outputs` neighbouring outputs.
static inline size_t tw_span_reach(const tw_span *span, size_t outputs) {
  return tw_size_add(tw_size_mul(outputs - 1, (size_t)span->stride),
                     (size_t)((span->size - 1) * span->dilation + 1));
}

static inline bool tw_plane_is_plain(const tw_plane *plane) {
  return tw_span_is_plain(&plane->y) && tw_span_is_plain(&plane->x);
}
