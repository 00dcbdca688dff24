#include "ops/spatial/conv.h"

#include "ops/check.h"

#include <inttypes.h>

static bool is_transposed(const tw_node *node) { return node->op == &tw_op_conv_transpose; }

tw_filter tw_conv_filter(const tw_node *node) {
  const tw_conv_attrs *attrs = node->attrs;
  const tw_shape *shape = &node->in[TW_WEIGHTS]->shape;
  const tw_filter_axes axes = attrs->filter;
  const int rank = attrs->window.rank;
  tw_filter filter = {.groups = (size_t)attrs->groups,
                      .outs = (size_t)shape->dims[axes.out],
                      .ins = (size_t)shape->dims[axes.in],
                      .size = {1, 1, 1},
                      .out_stride = tw_count_after(shape, axes.out),
                      .in_stride = tw_count_after(shape, axes.in),
                      .tap_stride = tw_count_after(shape, axes.spatial + rank - 1)};
  for (int axis = 0; axis < rank; axis++)
    filter.size[TW_MAX_SPATIAL - rank + axis] = (size_t)shape->dims[axes.spatial + axis];
  if (is_transposed(node)) {
    filter.ins /= filter.groups;
    filter.group_stride = filter.ins * filter.in_stride;
  } else {
    filter.outs /= filter.groups;
    filter.group_stride = filter.outs * filter.out_stride;
  }
  return filter;
}

static bool is_channels_first(const tw_node *node) {
  return ((const tw_conv_attrs *)node->attrs)->channels_first;
}

// The shape of the data or the output, with its channels last wherever it keeps them.
static tw_shape image_shape(const tw_node *node, const tw_tensor *tensor) {
  tw_shape shape = tensor->shape;
  for (int axis = 1; is_channels_first(node) && axis < shape.rank; axis++)
    shape.dims[axis] = tensor->shape.dims[axis % (shape.rank - 1) + 1];
  return shape;
}

static void set_image_shape(const tw_node *node, const tw_shape *image) {
  tw_shape *shape = &node->out[0]->shape;
  *shape = *image;
  for (int axis = 1; is_channels_first(node) && axis < image->rank; axis++)
    shape->dims[axis % (image->rank - 1) + 1] = image->dims[axis];
}

bool tw_conv_has_few_phases(const tw_node *node) {
  enum { MOST_PHASES = 4096 };
  const tw_window *window = &((const tw_conv_attrs *)node->attrs)->window;
  size_t phases = 1;
  for (int axis = 0; is_transposed(node) && axis < window->rank; axis++) {
    if (window->stride[axis] > 1 && window->dilation[axis] > 1) return false;
    phases = tw_size_mul(phases, (size_t)window->stride[axis]);
  }
  return phases <= MOST_PHASES;
}

bool tw_conv_suits_planes(const tw_node *node) {
  return node->in[TW_DATA]->type == TWITE_F32 && node->in[TW_WEIGHTS]->type == TWITE_F32 &&
         tw_conv_has_few_phases(node);
}

bool tw_conv_has_filter(const tw_node *node) {
  const tw_conv_attrs *attrs = node->attrs;
  const tw_tensor *weights = node->in[TW_WEIGHTS];
  return weights->shape.rank == attrs->window.rank + 2 && attrs->groups > 0 &&
         tw_elements(weights) > 0;
}

bool tw_conv_has_many_pixels(const tw_node *node) {
  enum { MANY = 48, WIDE = 8 };
  const tw_tensor *image = is_transposed(node) ? node->in[TW_DATA] : node->out[0];
  const int rank = image->shape.rank;
  if (rank < 4 || (image->free_dims & ((1U << (rank - 1)) - 2))) return true;
  double pixels = 1;
  for (int axis = 1; axis < rank - 1; axis++) pixels *= (double)image->shape.dims[axis];
  return pixels >= MANY && (!is_transposed(node) || image->shape.dims[rank - 2] >= WIDE);
}

void tw_conv_spans(const tw_node *node, tw_span spans[TW_MAX_SPATIAL]) {
  const tw_conv_attrs *attrs = node->attrs;
  const tw_shape in = image_shape(node, node->in[TW_DATA]), out = image_shape(node, node->out[0]);
  const tw_shape *wide = is_transposed(node) ? &out : &in,
                 *narrow = is_transposed(node) ? &in : &out;
  const int64_t *sizes = node->in[TW_WEIGHTS]->shape.dims + attrs->filter.spatial;
  const int missing = TW_MAX_SPATIAL - attrs->window.rank;
  for (int axis = 0; axis < missing; axis++)
    spans[axis] = (tw_span){.in = 1, .out = 1, .size = 1, .stride = 1, .dilation = 1, .before = 0};
  for (int axis = 0; axis < attrs->window.rank; axis++) {
    spans[missing + axis] = tw_window_span(&attrs->window, axis, wide->dims[axis + 1], sizes[axis]);
    spans[missing + axis].out = narrow->dims[axis + 1];
    if (!attrs->crops_to_fit) continue;
    tw_span *span = &spans[missing + axis];
    const int64_t excess = (span->out - 1) * span->stride + (span->size - 1) * span->dilation + 1 +
                           attrs->output_padding[axis] - span->in;
    span->before = excess > 0 ? (excess + attrs->window.odd_first) / 2 : 0;
  }
}

static twite_status filter_fits(const tw_node *node, twite_error *error) {
  const tw_conv_attrs *attrs = node->attrs;
  const tw_tensor *weights = node->in[TW_WEIGHTS];
  TW_TRY(tw_need_rank(weights, attrs->window.rank + 2, error));
  const int grouped = is_transposed(node) ? attrs->filter.in : attrs->filter.out;
  if (attrs->groups < 1 || weights->shape.dims[grouped] % attrs->groups || !tw_elements(weights))
    return tw_fail(error, TWITE_INVALID, "a filter of %s cannot have %d groups",
                   tw_shape_text(&weights->shape).text, attrs->groups);
  const tw_filter filter = tw_conv_filter(node);
  return tw_product_fits(node, attrs->filter.out, filter.groups * filter.outs, error);
}

static twite_status conv_check(const tw_node *node, twite_error *error) {
  const tw_conv_attrs *attrs = node->attrs;
  TW_TRY(tw_product_check(node, error));
  TW_TRY(tw_window_check(&attrs->window, error));
  if (is_transposed(node)) TW_TRY(tw_need_type(node->in[TW_OUTPUT_SHAPE], TW_INDICES, error));
  // Constant weights are packed before any shape rule has run.
  return tw_product_is_fixed(node) ? filter_fits(node, error) : TWITE_OK;
}

// Checks the data against the filter, and gives the number of output channels.
static twite_status channels_fit(const tw_node *node, int64_t *channels, twite_error *error) {
  const tw_conv_attrs *attrs = node->attrs;
  const tw_tensor *data = node->in[TW_DATA];
  TW_TRY(filter_fits(node, error));
  TW_TRY(tw_need_rank(data, attrs->window.rank + 2, error));
  const tw_filter filter = tw_conv_filter(node);
  *channels = (int64_t)(filter.groups * filter.outs);
  if (image_shape(node, data).dims[data->shape.rank - 1] == (int64_t)(filter.groups * filter.ins))
    return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "the input is %s, but the filter takes %zu channels",
                 tw_shape_text(&data->shape).text, filter.groups * filter.ins);
}

static twite_status conv_shape(const tw_node *node, twite_error *error) {
  const tw_conv_attrs *attrs = node->attrs;
  int64_t channels;
  TW_TRY(channels_fit(node, &channels, error));
  const int64_t *sizes = node->in[TW_WEIGHTS]->shape.dims + attrs->filter.spatial;
  tw_tensor data = *node->in[TW_DATA];
  data.shape = image_shape(node, &data);
  tw_shape out;
  TW_TRY(tw_window_shape(&attrs->window, &data, sizes, &out, error));
  out.dims[out.rank - 1] = channels;
  set_image_shape(node, &out);
  return TWITE_OK;
}

static twite_status conv_transpose_shape(const tw_node *node, twite_error *error) {
  const tw_conv_attrs *attrs = node->attrs;
  const tw_window *window = &attrs->window;
  const tw_shape image = image_shape(node, node->in[TW_DATA]), *in = &image;
  const tw_tensor *given = node->in[TW_OUTPUT_SHAPE];
  int64_t channels;
  TW_TRY(channels_fit(node, &channels, error));
  TW_TRY(tw_need_count(given, (size_t)in->rank, error));
  tw_shape out = *in;
  out.dims[out.rank - 1] = channels;
  for (int axis = 0; axis < window->rank; axis++) {
    const int64_t size = node->in[TW_WEIGHTS]->shape.dims[attrs->filter.spatial + axis];
    const int64_t reach = (size - 1) * window->dilation[axis] + 1, stride = window->stride[axis];
    if (reach > INT32_MAX)
      return tw_fail(error, TWITE_LIMIT, "a window of %" PRId64 " is too wide", reach);
    const int64_t rest =
        window->same ? 0 : reach - stride - window->before[axis] - window->after[axis];
    out.dims[axis + 1] = given ? tw_int_at(given, (size_t)axis + 1)
                               : in->dims[axis + 1] * stride + rest + attrs->output_padding[axis];
    if (attrs->crops_to_fit)
      out.dims[axis + 1] =
          attrs->output_size[axis] ? attrs->output_size[axis] : in->dims[axis + 1] * stride;
  }
  set_image_shape(node, &out);
  return TWITE_OK;
}

// The input position that a tap of an output position reads, or −1 for none.
static int64_t source(const tw_span *span, bool transposed, int64_t out, int64_t tap) {
  if (!transposed) {
    const int64_t at = tw_span_at(span, out, tap);
    return tw_span_holds(span, at) ? at : -1;
  }
  const int64_t moved = out - tw_span_at(span, 0, tap);
  // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): shape inference refuses a stride below 1.
  if (moved < 0 || moved % span->stride || moved / span->stride >= span->out) return -1;
  return moved / span->stride;
}

// The sum for one output channel at one position of the image whose first element is `image`.
static double window_sum(const tw_product *product, const tw_filter *filter, const tw_span *spans,
                         size_t image, const int64_t *position, size_t channel) {
  const bool transposed = is_transposed(product->node);
  const size_t group = channel / filter->outs, channels = filter->groups * filter->ins;
  const bool is_planar = is_channels_first(product->node);
  const size_t channel_step = is_planar ? tw_count_after(&product->node->in[TW_DATA]->shape, 1) : 1;
  const size_t first = image + group * filter->ins * channel_step;
  const tw_shape taps = {3, {spans[0].size, spans[1].size, spans[2].size}};
  size_t weight = group * filter->group_stride + channel % filter->outs * filter->out_stride;
  int64_t tap[TWITE_MAX_RANK] = {0};
  double sum = 0;
  do {
    int64_t pixel = 0;
    for (int axis = 0; axis < TW_MAX_SPATIAL && pixel >= 0; axis++) {
      const int64_t at = source(&spans[axis], transposed, position[axis], tap[axis]);
      pixel = at < 0 ? -1 : pixel * (transposed ? spans[axis].out : spans[axis].in) + at;
    }
    if (pixel >= 0)
      sum += tw_product_sum(
          product, (tw_line){first + (size_t)pixel * (is_planar ? 1 : channels), channel_step},
          (tw_line){weight, filter->in_stride}, filter->ins, channel);
    weight += filter->tap_stride;
  } while (tw_index_next(&taps, tap));
  return sum;
}

static twite_status conv_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_filter filter = tw_conv_filter(node);
  const tw_shape *in = &node->in[TW_DATA]->shape;
  tw_span spans[TW_MAX_SPATIAL] = {0};
  tw_conv_spans(node, spans);
  tw_shape positions = {.rank = TW_MAX_SPATIAL};
  for (int axis = 0; axis < TW_MAX_SPATIAL; axis++)
    positions.dims[axis] = is_transposed(node) ? spans[axis].in : spans[axis].out;
  tw_product product = tw_product_begin(node);
  const size_t image_size = tw_count_after(in, 0);
  const size_t channels = filter.groups * filter.outs, pixels = tw_count(&positions);
  for (size_t image = 0; image < (size_t)in->dims[0]; image++) {
    tw_product_row(&product, (tw_line){image * image_size, 1}, image_size);
    int64_t position[TWITE_MAX_RANK] = {0};
    size_t pixel = 0;
    do {
      for (size_t channel = 0; channel < channels; channel++)
        tw_product_store(
            &product, window_sum(&product, &filter, spans, image * image_size, position, channel),
            channel,
            image * pixels * channels +
                (is_channels_first(node) ? channel * pixels + pixel : pixel * channels + channel));
      pixel++;
    } while (tw_index_next(&positions, position));
  }
  return TWITE_OK;
}

static uint64_t conv_multiplies(const tw_node *node) {
  const tw_shape sparse = image_shape(node, is_transposed(node) ? node->in[TW_DATA] : node->out[0]);
  return (uint64_t)tw_count_before(&sparse, sparse.rank - 1) * tw_elements(node->in[TW_WEIGHTS]);
}

// The reference tries every tap for every output.
static double conv_transpose_work(const tw_node *node) {
  const tw_filter filter = tw_conv_filter(node);
  return (double)tw_elements(node->out[0]) *
         (double)(filter.size[0] * filter.size[1] * filter.size[2]);
}

// The padding before each axis, as `same` works it out.
static size_t conv_sized_fields(const tw_node *node, twite_attribute *list) {
  const int rank = ((const tw_conv_attrs *)node->attrs)->window.rank;
  tw_span spans[TW_MAX_SPATIAL] = {0};
  tw_conv_spans(node, spans);
  *list = (twite_attribute){.name = "offset", .count = (size_t)rank};
  for (int axis = 0; axis < rank; axis++)
    list->numbers[axis] = (double)spans[TW_MAX_SPATIAL - rank + axis].before;
  return 1;
}

#define FILTER_FIELDS                                                                              \
  TW_WINDOW_FIELDS(tw_conv_attrs), TW_FIELD(tw_conv_attrs, groups),                                \
      TW_ARRAY(tw_conv_attrs, "filter_out", filter.out, 1),                                        \
      TW_ARRAY(tw_conv_attrs, "filter_in", filter.in, 1),                                          \
      TW_ARRAY(tw_conv_attrs, "filter_spatial", filter.spatial, 1)
TW_FIELDS(conv_fields, FILTER_FIELDS);
TW_FIELDS(conv_transpose_fields, FILTER_FIELDS,
          TW_SPATIAL(tw_conv_attrs, "output_padding", output_padding[0]),
          TW_FIELD(tw_conv_attrs, crops_to_fit),
          TW_SPATIAL(tw_conv_attrs, "output_size", output_size[0]));

#define CONV_ROW                                                                                   \
  .attrs_size = sizeof(tw_conv_attrs), .inputs = 2, .outputs = 1,                                  \
  .sized_fields = conv_sized_fields, .flags = TW_OP_PRODUCT | TW_OP_CLAMPS | TW_OP_PER_CHANNEL,    \
  .types = TW_FLOATS | TW_QUANTIZABLE, .weight_inputs = TW_INPUT(TW_WEIGHTS), .check = conv_check, \
  .reference = conv_reference, .multiplies = conv_multiplies

const tw_op tw_op_conv = {
    .name = "Conv", CONV_ROW, .max_inputs = 3, .shape = conv_shape, .fields = conv_fields};
const tw_op tw_op_conv_transpose = {.name = "ConvTranspose",
                                    CONV_ROW,
                                    .max_inputs = 4,
                                    .shape_inputs = TW_INPUT(TW_OUTPUT_SHAPE),
                                    .shape = conv_transpose_shape,
                                    .work = conv_transpose_work,
                                    .fields = conv_transpose_fields};
