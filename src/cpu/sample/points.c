// GridSample and DeformedPatches, which read images at points, a batch of them at a time.
#include "cpu/move/neighbours.h"
#include "cpu/sample/stencils.h"

enum { IMAGES, PLACES, GAINS };

static bool points_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  if (node->op != &tw_op_grid_sample && node->op != &tw_op_deformed_patches) return false;
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i] && node->in[i]->type != TWITE_F32) return false;
  return true;
}

static bool points_resize(tw_step *step) { return tw_elements(step->node.in[IMAGES]) > 0; }

// A few points are read from channels-first planes in less time than it takes to transpose those.
static bool reads_planes(const tw_step *step, const tw_step *producer) {
  enum { PIXELS_PER_POINT = 12 };
  const tw_node *node = &step->node;
  const tw_tensor *order = producer->node.in_count > 1 ? producer->node.in[1] : NULL;
  if (node->op != &tw_op_grid_sample || !tw_can_take_transpose(step, producer) || !order)
    return false;
  const int rank = node->in[IMAGES]->shape.rank;
  for (int axis = 0; axis < rank; axis++)
    if (tw_int_at(order, (size_t)axis) != (axis ? axis % (rank - 1) + 1 : 0)) return false;
  return tw_elements(node->out[0]) < tw_elements(node->in[IMAGES]) / PIXELS_PER_POINT;
}

// Some consecutive pixels of one image of the output.
typedef struct batch {
  const float *image;
  size_t first, count; // `first` counts from the start of the whole output.
} batch;

static size_t area_of(const tw_shape *shape) { return tw_count_between(shape, 1, shape->rank - 1); }

static batch batch_at(const tw_step *step, size_t item) {
  const tw_node *node = &step->node;
  const size_t area = area_of(&node->out[0]->shape), batches = tw_div_up(area, TW_POINTS);
  const size_t image = item / batches, start = item % batches * TW_POINTS;
  return (batch){.image = (const float *)tw_held_data(step)->data +
                          image * tw_count_after(&node->in[IMAGES]->shape, 0),
                 .first = image * area + start,
                 .count = tw_min(TW_POINTS, area - start)};
}

static void sample_grid(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tw_node *node = &step->node;
  const tw_shape *images = &node->in[IMAGES]->shape;
  const size_t axes = (size_t)images->rank - 2, channels = (size_t)images->dims[axes + 1];
  const tw_grid_sample_attrs how = *(const tw_grid_sample_attrs *)node->attrs;
  const size_t planes = step->producer ? channels : 1, area = area_of(images);
  tw_shape plane = *images;
  plane.dims[axes + 1] = (int64_t)(channels / planes);
  double places[TW_MAX_SPATIAL][TW_POINTS] = {0};
  tw_stencils stencils;
  for (size_t item = first; item < end && !tw_is_cancelled(step); item++) {
    const batch b = batch_at(step, item);
    const float *grid = (const float *)node->in[PLACES]->data + b.first * axes;
    for (size_t axis = 0; axis < axes; axis++)
      for (size_t i = 0; i < b.count; i++)
        places[axis][i] =
            tw_grid_place(&how, grid[(i + 1) * axes - 1 - axis], (float)images->dims[axis + 1]);
    step->isa->stencils->surround(&how, &plane, places, &stencils);
    tw_samples out = {.to = (float *)node->out[0]->data + b.first * channels,
                      .points = b.count,
                      .step = channels,
                      .channels = channels / planes};
    for (size_t c = 0; c < planes; c++, out.to++)
      step->isa->stencils->sample(&stencils, b.image + c * area, &out);
  }
}

// Where each pixel's window starts on each axis.
static void find_corners(const tw_node *node, batch b, double corners[][TW_POINTS]) {
  const tw_patch_window_attrs *attrs = node->attrs;
  size_t inner = 1;
  for (int axis = attrs->window.rank - 1; axis >= 0; axis--) {
    const tw_span span = tw_window_span(&attrs->window, axis,
                                        node->in[IMAGES]->shape.dims[axis + 1], attrs->size[axis]);
    for (size_t i = 0; i < b.count; i++)
      corners[axis][i] =
          (double)tw_span_at(&span, (int64_t)((b.first + i) / inner % (size_t)span.out), 0);
    inner *= (size_t)span.out;
  }
}

// Samples one tap for the channels of one group of offsets, which may lie in several parts.
static void sample_group(const tw_step *step, const tw_stencils *stencils, batch b, size_t group,
                         size_t tap, size_t taps) {
  const tw_node *node = &step->node;
  const tw_patch_window_attrs *attrs = node->attrs;
  const size_t channels = (size_t)node->in[IMAGES]->shape.dims[attrs->window.rank + 1],
               groups = (size_t)attrs->groups;
  const size_t part = channels / (size_t)attrs->parts, end = (group + 1) * (channels / groups);
  float gains[TW_POINTS];
  for (size_t i = 0; node->in[GAINS] && i < b.count; i++)
    gains[i] =
        ((const float *)node->in[GAINS]->data)[((b.first + i) * groups + group) * taps + tap];
  tw_samples out = {
      .points = b.count, .step = channels * taps, .gains = node->in[GAINS] ? gains : NULL};
  for (size_t c = group * (channels / groups); c < end; c += out.channels) {
    out.channels = tw_min(end - c, part - c % part);
    out.to = (float *)node->out[0]->data + b.first * out.step + (c / part * taps + tap) * part +
             c % part;
    step->isa->stencils->sample(stencils, b.image + c, &out);
  }
}

static void sample_patches(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tw_node *node = &step->node;
  const tw_patch_window_attrs *attrs = node->attrs;
  const tw_shape window = {attrs->window.rank, {attrs->size[0], attrs->size[1], attrs->size[2]}};
  const size_t axes = (size_t)window.rank, taps = tw_count(&window),
               depth = (size_t)attrs->groups * taps * axes;
  double corners[TW_MAX_SPATIAL][TW_POINTS] = {0}, places[TW_MAX_SPATIAL][TW_POINTS] = {0};
  int64_t tap[TWITE_MAX_RANK] = {0};
  tw_stencils stencils;
  for (size_t item = first; item < end && !tw_is_cancelled(step); item++) {
    const batch b = batch_at(step, item);
    const float *offsets = (const float *)node->in[PLACES]->data + b.first * depth;
    find_corners(node, b, corners);
    for (size_t n = 0; n < (size_t)attrs->groups * taps; n++, tw_index_next(&window, tap)) {
      for (size_t axis = 0; axis < axes; axis++) {
        const double along = (double)(tap[axis] * attrs->window.dilation[axis]);
        for (size_t i = 0; i < b.count; i++)
          places[axis][i] = corners[axis][i] + along + offsets[i * depth + n * axes + axis];
      }
      step->isa->stencils->surround(&(tw_grid_sample_attrs){0}, &node->in[IMAGES]->shape, places,
                                    &stencils);
      sample_group(step, &stencils, b, n / taps, n % taps, taps);
    }
  }
}

static twite_status points_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const tw_shape *out = &step->node.out[0]->shape;
  tw_share_range(step, (size_t)out->dims[0] * tw_div_up(area_of(out), TW_POINTS),
                 tw_count(out) / 2 + 16 * (uint64_t)tw_elements(step->node.in[PLACES]),
                 step->node.op == &tw_op_grid_sample ? sample_grid : sample_patches);
  return TWITE_OK;
}

const tw_kernel tw_kernel_points = {.name = "points",
                                    .accepts = points_accepts,
                                    .resize = points_resize,
                                    .compute = points_compute,
                                    .streams_from = reads_planes};
