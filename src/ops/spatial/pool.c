#include "ops/spatial/pool.h"

#include "ops/check.h"
#include "ops/fixed_point.h"

typedef enum pool_kind {
  AVERAGE,
  MAXIMUM,
  ROOT_MEAN_SQUARE,
  TAP_OF_MAXIMUM,
  SUM,
  INDEX_OF_MAXIMUM
} pool_kind;

static pool_kind kind_of(const tw_node *node) { return *(const pool_kind *)node->op->variant; }

tw_taps tw_span_taps(const tw_span *span, int64_t out, int64_t low, int64_t high) {
  const int64_t start = tw_span_at(span, out, 0), step = span->dilation;
  // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): shape inference refuses a dilation below 1.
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
  if (node->op == &tw_op_max_pool_indices) return tw_need_type(node->out[0], TW_INDICES, error);
  return tw_check_keeps_type(node, error);
}

static twite_status pool_shape(const tw_node *node, twite_error *error) {
  const tw_pool_attrs *attrs = node->attrs;
  const int64_t sizes[TW_MAX_SPATIAL] = {attrs->size[0], attrs->size[1], attrs->size[2]};
  tw_shape *shape = &node->out[0]->shape;
  // Even the first window may overhang, by less than a stride.
  tw_window window = attrs->window;
  for (int axis = 0; attrs->round_up && axis < window.rank; axis++)
    window.after[axis] =
        (int32_t)tw_clamp((int64_t)window.after[axis] + window.stride[axis] - 1, 0, INT32_MAX);
  TW_TRY(tw_window_shape(&window, node->in[0], sizes, shape, error));
  for (int axis = 0; axis < attrs->window.rank; axis++)
    shape->dims[axis + 1] = tw_pool_span(node, axis).out;
  return TWITE_OK;
}

// The part of the input that one output element reads.
typedef struct patch {
  tw_shape taps;
  int64_t first_tap[TW_MAX_SPATIAL];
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
    p.first_tap[axis] = taps.first;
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

static double tap_number(const tw_pool_attrs *attrs, const patch *p, const int64_t *tap) {
  double number = 0;
  for (int axis = 0; axis < p->taps.rank; axis++)
    number = number * attrs->size[axis] + (double)(p->first_tap[axis] + tap[axis]);
  return number;
}

static double channels_first_index(const tw_node *node, int64_t at) {
  const tw_shape *shape = &node->in[0]->shape;
  const int last = shape->rank - 1;
  const int64_t channels = shape->dims[last], area = (int64_t)tw_count_between(shape, 1, last);
  if (at < 0) return -1;
  int64_t pixel = at / channels % area;
  if (((const tw_pool_attrs *)node->attrs)->column_major) {
    int64_t rest = pixel;
    pixel = 0;
    for (int axis = last - 1; axis > 0; rest /= shape->dims[axis--])
      pixel = pixel * shape->dims[axis] + rest % shape->dims[axis];
  }
  const int64_t plane = at / channels / area * channels + at % channels;
  return (double)(plane * area + pixel);
}

// A double holds every sum of 16-bit integers exactly.
static double pool_patch(const tw_node *node, const patch *p) {
  const pool_kind kind = kind_of(node);
  double sum = 0, maximum = -INFINITY, best_tap = 0;
  int64_t tap[TWITE_MAX_RANK] = {0}, best = -1;
  for (bool more = tw_count(&p->taps); more; more = tw_index_next(&p->taps, tap)) {
    const int64_t at = p->offset + tw_index_offset(p->taps.rank, tap, p->strides);
    const double x = tw_float_at(node->in[0], (size_t)at);
    sum += kind == ROOT_MEAN_SQUARE ? x * x : x;
    if (x > maximum || best < 0) best = at;
    if (kind == TAP_OF_MAXIMUM && x > maximum) best_tap = tap_number(node->attrs, p, tap);
    if (x > maximum) maximum = x;
  }
  if (kind == MAXIMUM) return maximum;
  if (kind == SUM) return sum;
  if (kind == INDEX_OF_MAXIMUM) return channels_first_index(node, best);
  if (kind == TAP_OF_MAXIMUM) return best_tap + 0.1F;
  sum += (p->divisor - (double)tw_count(&p->taps)) * tw_zero_point(node->in[0]); // The padding.
  const double mean = p->divisor > 0 ? sum / p->divisor : 0;
  return kind == AVERAGE ? mean : sqrt(mean);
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
    double value = pool_patch(node, &p);
    value = value < low ? low : value;
    value = value > high ? high : value;
    if (integer) value = tw_pool_ties_to_larger(node) ? floor(value + 0.5) : round(value);
    tw_set_float(output, at++, value);
  } while (tw_index_next(&output->shape, index));
  return TWITE_OK;
}

static double pool_work(const tw_node *node) {
  const tw_pool_attrs *attrs = node->attrs;
  double work = (double)tw_elements(node->out[0]);
  for (int axis = 0; axis < attrs->window.rank; axis++)
    work *= fmin(attrs->size[axis], (double)node->in[0]->shape.dims[axis + 1]);
  return work;
}

// The padding before each axis, as `same` works it out.
static size_t pool_sized_fields(const tw_node *node, twite_attribute *list) {
  const int rank = ((const tw_pool_attrs *)node->attrs)->window.rank;
  *list = (twite_attribute){.name = "offset", .count = (size_t)rank};
  for (int axis = 0; axis < rank; axis++)
    list->numbers[axis] = (double)tw_pool_span(node, axis).before;
  return 1;
}

TW_FIELDS(pool_fields, TW_WINDOW_FIELDS(tw_pool_attrs), TW_SPATIAL(tw_pool_attrs, "size", size[0]),
          TW_FIELD(tw_pool_attrs, round_up), TW_FIELD(tw_pool_attrs, count_padding),
          TW_FIELD(tw_pool_attrs, column_major));

#define POOL(title, kind, allowed)                                                                 \
  {                                                                                                \
    .name = (title), .attrs_size = sizeof(tw_pool_attrs), .inputs = 1, .outputs = 1,               \
    .flags = TW_OP_CLAMPS | ((kind) == AVERAGE || (kind) == MAXIMUM ? TW_OP_STEADY : 0),           \
    .types = (allowed), .variant = &(const pool_kind){kind}, .check = pool_check,                  \
    .shape = pool_shape, .reference = pool_reference, .work = pool_work, .fields = pool_fields,    \
    .sized_fields = pool_sized_fields                                                              \
  }

const tw_op tw_op_average_pool = POOL("AveragePool", AVERAGE, TW_FLOATS | TW_QUANTIZABLE);
const tw_op tw_op_max_pool = POOL("MaxPool", MAXIMUM, TW_FLOATS | TW_QUANTIZABLE);
const tw_op tw_op_l2_pool = POOL("L2Pool", ROOT_MEAN_SQUARE, TW_FLOATS);
const tw_op tw_op_sum_pool = POOL("SumPool", SUM, TW_FLOATS);
const tw_op tw_op_max_pool_indices =
    POOL("MaxPoolIndices", INDEX_OF_MAXIMUM, TW_FLOATS | TW_QUANTIZABLE);
const tw_op tw_op_max_pool_taps = POOL("MaxPoolTaps", TAP_OF_MAXIMUM, TW_TYPE(F32));

static twite_status unpool_shape(const tw_node *node, twite_error *error) {
  const tw_pool_attrs *attrs = node->attrs;
  TW_TRY(tw_need_rank(node->in[0], attrs->window.rank + 2, error));
  TW_TRY(tw_need_count(node->in[1], tw_elements(node->in[0]), error));
  tw_shape shape = node->in[0]->shape;
  for (int axis = 0; axis < attrs->window.rank; axis++) {
    if (attrs->size[axis] < 1)
      return tw_fail(error, TWITE_INVALID, "a window cannot have %d taps", attrs->size[axis]);
    shape.dims[axis + 1] *= attrs->size[axis];
  }
  node->out[0]->shape = shape;
  return TWITE_OK;
}

// Where the input's element at `index` goes, or -1 if its tap lies outside the output.
static int64_t unpooled_place(const tw_node *node, const int64_t *index, int64_t tap) {
  const tw_pool_attrs *attrs = node->attrs;
  const tw_shape *in = &node->in[0]->shape, *out = &node->out[0]->shape;
  if (tap < 0) return -1;
  int64_t place = index[0] * (int64_t)tw_count_after(out, 0) + index[out->rank - 1];
  for (int axis = attrs->window.rank; axis > 0; axis--) {
    const int64_t size = attrs->size[axis - 1], stride = attrs->window.stride[axis - 1];
    const int64_t excess = (in->dims[axis] - 1) * stride + size - out->dims[axis];
    const int64_t at = index[axis] * stride + tap % size - (excess > 0 ? excess / 2 : 0);
    if (at < 0 || at >= out->dims[axis]) return -1;
    place += at * (int64_t)tw_count_after(out, axis);
    tap /= size;
  }
  return tap ? -1 : place;
}

static twite_status unpool_reference(const tw_node *node, twite_error *error) {
  const float *values = node->in[0]->data;
  float *output = node->out[0]->data;
  tw_fill_zeros(node->out[0]);
  int64_t index[TWITE_MAX_RANK] = {0};
  size_t i = 0;
  do {
    const int64_t place = unpooled_place(node, index, tw_int_at(node->in[1], i));
    if (place < 0)
      return tw_fail(error, TWITE_INVALID, "index %g is outside the window or the output",
                     tw_float_at(node->in[1], i));
    output[place] = values[i++];
  } while (tw_index_next(&node->in[0]->shape, index));
  return TWITE_OK;
}

static twite_status unpool_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[1], TW_TYPE(F32) | TW_INDICES, error));
  return pool_check(node, error);
}

const tw_op tw_op_max_unpool = {.name = "MaxUnpool",
                                .attrs_size = sizeof(tw_pool_attrs),
                                .inputs = 2,
                                .outputs = 1,
                                .types = TW_TYPE(F32),
                                .check = unpool_check,
                                .shape = unpool_shape,
                                .reference = unpool_reference,
                                .fields = pool_fields};
