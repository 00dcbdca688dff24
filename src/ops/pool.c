#include "ops/pool.h"

#include "ops/check.h"
#include "ops/fixed_point.h"

typedef enum pool_kind { AVERAGE, MAXIMUM, ROOT_MEAN_SQUARE } pool_kind;

static pool_kind kind_of(const tw_node *node) { return *(const pool_kind *)node->op->variant; }

tw_taps tw_span_taps(const tw_span *span, int64_t out, int64_t low, int64_t high) {
  const int64_t start = tw_span_at(span, out, 0), step = span->dilation;
  const int64_t first = tw_clamp((low - start + step - 1) / step, 0, span->size);
  return (tw_taps){first, tw_clamp((high - start + step - 1) / step, first, span->size)};
}

tw_span tw_pool_span(const tw_node *node, int axis) {
  const tw_pool_attrs *attrs = node->attrs;
  const tw_window *window = &attrs->window;
  tw_span span = tw_window_span(window, axis, node->in[0]->shape.dims[axis + 1], attrs->size[axis]);
  if (attrs->round_up && !window->same) {
    const int64_t covered = tw_span_at(&span, span.out - 1, span.size - 1) + 1;
    span.out += covered < span.in + window->after[axis] && tw_span_at(&span, span.out, 0) < span.in;
  }
  return span;
}

static twite_status pool_check(const tw_node *node, twite_error *error) {
  const tw_pool_attrs *attrs = node->attrs;
  TW_TRY(tw_window_check(&attrs->window, error));
  return tw_check_keeps_type(node, error);
}

static twite_status pool_shape(const tw_node *node, twite_error *error) {
  const tw_pool_attrs *attrs = node->attrs;
  const int64_t sizes[TW_MAX_SPATIAL] = {attrs->size[0], attrs->size[1], attrs->size[2]};
  tw_shape *shape = &node->out[0]->shape;
  TW_TRY(tw_window_shape(&attrs->window, node->in[0], sizes, shape, error));
  for (int axis = 0; axis < attrs->window.rank; axis++)
    shape->dims[axis + 1] = tw_pool_span(node, axis).out;
  return TWITE_OK;
}

// The part of the input that one output element reads.
typedef struct patch {
  tw_shape taps;
  int64_t offset, strides[TW_MAX_SPATIAL];
  double divisor;
} patch;

static patch patch_at(const tw_node *node, const tw_span *spans, const int64_t *index) {
  const tw_pool_attrs *attrs = node->attrs;
  const tw_shape *input = &node->in[0]->shape;
  patch p = {.taps.rank = attrs->window.rank, .divisor = 1};
  p.offset = index[0] * (int64_t)tw_count_after(input, 0) + index[input->rank - 1];
  for (int axis = 0; axis < p.taps.rank; axis++) {
    const tw_span *span = &spans[axis];
    const int64_t out = index[axis + 1], stride = (int64_t)tw_count_after(input, axis + 1);
    tw_taps taps = tw_span_taps(span, out, 0, span->in);
    p.taps.dims[axis] = taps.end - taps.first;
    p.strides[axis] = stride * span->dilation;
    if (taps.end > taps.first) p.offset += stride * tw_span_at(span, out, taps.first);
    if (attrs->count_padding) {
      const int64_t end = attrs->window.same ? INT64_MAX / 2 : span->in + attrs->window.after[axis];
      taps = tw_span_taps(span, out, -span->before, end);
    }
    p.divisor *= (double)(taps.end - taps.first);
  }
  return p;
}

// A double holds every sum of 16-bit integers exactly.
static double pool_patch(pool_kind kind, const tw_tensor *input, const patch *p) {
  double total = kind == MAXIMUM ? -INFINITY : 0;
  if (tw_count(&p->taps) == 0) return total;
  int64_t tap[TWITE_MAX_RANK] = {0};
  do {
    const double x =
        tw_float_at(input, (size_t)(p->offset + tw_index_offset(p->taps.rank, tap, p->strides)));
    if (kind == MAXIMUM)
      total = x > total ? x : total;
    else
      total += kind == AVERAGE ? x : x * x;
  } while (tw_index_next(&p->taps, tap));
  if (kind == MAXIMUM) return total;
  return kind == AVERAGE ? total / p->divisor : sqrt(total / p->divisor);
}

static twite_status pool_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *output = node->out[0];
  tw_span spans[TW_MAX_SPATIAL] = {0};
  for (int axis = 0; axis < output->shape.rank - 2; axis++) spans[axis] = tw_pool_span(node, axis);
  const bool integer = tw_type_in(output->type, TW_QUANTIZABLE);
  double low = node->clamp.low, high = node->clamp.high;
  if (integer) {
    const tw_int_range range = tw_quantized_range(output, node->clamp);
    low = range.low;
    high = range.high;
  }
  int64_t index[TWITE_MAX_RANK] = {0};
  size_t at = 0;
  do {
    const patch p = patch_at(node, spans, index);
    double value = pool_patch(kind_of(node), node->in[0], &p);
    value = value < low ? low : value;
    value = value > high ? high : value;
    tw_set_float(output, at++, integer ? round(value) : value);
  } while (tw_index_next(&output->shape, index));
  return TWITE_OK;
}

#define POOL(title, kind, allowed)                                                                 \
  {                                                                                                \
    .name = (title), .attrs_size = sizeof(tw_pool_attrs), .inputs = 1, .outputs = 1,               \
    .flags = TW_OP_CLAMPS, .types = (allowed), .variant = &(const pool_kind){kind},                \
    .check = pool_check, .shape = pool_shape, .reference = pool_reference                          \
  }

const tw_op tw_op_average_pool = POOL("AveragePool", AVERAGE, TW_FLOATS | TW_QUANTIZABLE);
const tw_op tw_op_max_pool = POOL("MaxPool", MAXIMUM, TW_FLOATS | TW_QUANTIZABLE);
const tw_op tw_op_l2_pool = POOL("L2Pool", ROOT_MEAN_SQUARE, TW_FLOATS);
