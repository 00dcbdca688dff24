// The sliding window of convolutions and pools. Their data is channels-last: NHWC, or NDHWC.
#pragma once

#include "graph/graph.h"

enum { TW_MAX_SPATIAL = 3 };

// One value for each spatial axis, outermost first. VALID is explicit padding of zero.
typedef struct tw_window {
  int rank;  // How many spatial axes.
  bool same; // Pad so that out = ceil(in / stride), with the odd element at the end.
  int32_t stride[TW_MAX_SPATIAL], dilation[TW_MAX_SPATIAL];
  int32_t before[TW_MAX_SPATIAL], after[TW_MAX_SPATIAL];
  bool odd_first; // `same` puts the odd element at the start instead.
} tw_window;

// A window along one axis of a given input. Tap k of output o reads the input at
// o × stride + k × dilation − before.
typedef struct tw_span {
  int64_t in, out, size, stride, dilation, before;
} tw_span;

twite_status tw_window_check(const tw_window *window, twite_error *error);
// A window that does not fit gives `out` of 0 or less.
tw_span tw_window_span(const tw_window *window, int axis, int64_t in, int64_t size);
// For a shape rule: the input's shape with its spatial extents replaced by the output's.
twite_status tw_window_shape(const tw_window *window, const tw_tensor *input, const int64_t *sizes,
                             tw_shape *out, twite_error *error);

static inline int64_t tw_span_at(const tw_span *span, int64_t out, int64_t tap) {
  return out * span->stride + tap * span->dilation - span->before;
}
static inline bool tw_span_holds(const tw_span *span, int64_t at) {
  return at >= 0 && at < span->in;
}
static inline bool tw_span_overhangs(const tw_span *span) {
  return span->before > 0 || tw_span_at(span, span->out - 1, span->size - 1) >= span->in;
}
// Whether there is one output, which reads the whole input and nothing else.
static inline bool tw_span_is_whole(const tw_span *span) {
  return span->out == 1 && span->size == span->in && span->before == 0 && !tw_span_overhangs(span);
}
// Whether each output reads just the input at its own place.
static inline bool tw_span_is_plain(const tw_span *span) {
  return span->size == 1 && span->stride == 1 && span->before == 0 && span->in == span->out;
}

// For an operator whose attributes, of `type`, have a member `window`.
// clang-format off
#define TW_SPATIAL(type, title, first) \
  {TW_MEMBER(type, title, first), .count_offset = offsetof(type, window.rank)}
#define TW_WINDOW_FIELDS(type) \
  TW_SPATIAL(type, "stride", window.stride[0]), TW_SPATIAL(type, "dilation", window.dilation[0]), \
  TW_SPATIAL(type, "before", window.before[0]), TW_SPATIAL(type, "after", window.after[0]), \
  TW_ARRAY(type, "same", window.same, 1), TW_ARRAY(type, "odd_first", window.odd_first, 1)
// clang-format on
