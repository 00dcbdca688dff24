#include "ops/spatial/window.h"

#include "ops/check.h"

#include <inttypes.h>

twite_status tw_window_check(const tw_window *window, twite_error *error) {
  for (int axis = 0; axis < window->rank; axis++) {
    if (window->stride[axis] < 1 || window->dilation[axis] < 1)
      return tw_fail(error, TWITE_INVALID, "stride %d and dilation %d must both be positive",
                     window->stride[axis], window->dilation[axis]);
    if (window->before[axis] < 0 || window->after[axis] < 0)
      return tw_fail(error, TWITE_INVALID, "the padding is negative");
  }
  return TWITE_OK;
}

tw_span tw_window_span(const tw_window *window, int axis, int64_t in, int64_t size) {
  tw_span span = {.in = in,
                  .out = 0,
                  .size = size,
                  .stride = window->stride[axis],
                  .dilation = window->dilation[axis],
                  .before = window->before[axis]};
  const int64_t reach = (size - 1) * span.dilation + 1;
  if (window->same) {
    span.out = (in + span.stride - 1) / span.stride;
    const int64_t excess = (span.out - 1) * span.stride + reach - in;
    span.before = excess > 0 ? (excess + window->odd_first) / 2 : 0;
  } else {
    span.out = (in + span.before + window->after[axis] - reach + span.stride) / span.stride;
  }
  return span;
}

twite_status tw_window_shape(const tw_window *window, const tw_tensor *input, const int64_t *sizes,
                             tw_shape *out, twite_error *error) {
  TW_TRY(tw_need_rank(input, window->rank + 2, error));
  *out = input->shape;
  for (int axis = 0; axis < window->rank; axis++) {
    if (sizes[axis] < 1 || (sizes[axis] - 1) * window->dilation[axis] >= INT32_MAX)
      return tw_fail(error, TWITE_INVALID, "a window cannot have %" PRId64 " taps, %d apart",
                     sizes[axis], window->dilation[axis]);
    const tw_span span = tw_window_span(window, axis, input->shape.dims[axis + 1], sizes[axis]);
    if (span.out < 0 || (span.out == 0 && span.in > 0))
      return tw_fail(error, TWITE_INVALID, "a window of %" PRId64 " does not fit the input, %s",
                     sizes[axis], tw_shape_text(&input->shape).text);
    out->dims[axis + 1] = span.out;
  }
  return TWITE_OK;
}
