// Convolutions, products and pools: NHWC data, and [out, height, width, in] filters.
#include "stand_in.h"

#include <math.h>

enum { N, H, W, C };

typedef struct window {
  const int64_t *stride, *dilation, *pads; // Top, bottom, left, right.
  int64_t size[2];
} window;

static const int64_t no_pads[4];

static int64_t reach(const window *w, int axis) {
  return (w->size[axis] - 1) * w->dilation[axis] + 1;
}

static OH_NN_ReturnCode check_window(const call *c, const window *w) {
  const NN_TensorDesc *in = c->in_shape[0], *out = c->out_shape;
  RULE(in->rank == 4 && out->rank == 4 && in->dims[N] == out->dims[N]);
  RULE(in->format == OH_NN_FORMAT_NHWC && out->format == OH_NN_FORMAT_NHWC);
  RULE(w->stride && w->dilation && w->pads);
  const int64_t *added = PARAMETER(int64_t, c, OH_NN_CONV2D_TRANSPOSE_OUTPUT_PADDINGS);
  for (int axis = 0; axis < 2; axis++) {
    const int64_t *pair = w->pads + (axis ? 2 : 0), length = in->dims[H + axis];
    RULE(w->size[axis] >= 1 && w->stride[axis] >= 1 && pair[0] >= 0 && pair[1] >= 0);
    RULE(w->dilation[axis] >= 1 && w->dilation[axis] <= length);
    if (c->it->type == OH_NN_OPS_CONV2D_TRANSPOSE) {
      RULE(added && added[axis] >= 0 && added[axis] < w->stride[axis]);
      RULE(out->dims[H + axis] ==
           (length - 1) * w->stride[axis] + reach(w, axis) - pair[0] - pair[1] + added[axis]);
    } else {
      RULE(length + pair[0] + pair[1] >= reach(w, axis));
      RULE(out->dims[H + axis] ==
           (length + pair[0] + pair[1] - reach(w, axis)) / w->stride[axis] + 1);
    }
  }
  return OH_NN_SUCCESS;
}

static OH_NN_ReturnCode check_filter(const call *c, window *w, int64_t groups) {
  const NN_TensorDesc *filter = c->in_shape[1], *bias = c->in_shape[2];
  RULE(filter->rank == 4 && filter->dims[C] * groups == c->in_shape[0]->dims[C]);
  RULE(filter->dims[0] == c->out_shape->dims[C] && filter->dims[0] % groups == 0);
  RULE(bias->rank == 1 && bias->dims[0] == filter->dims[0]);
  w->size[0] = filter->dims[H];
  w->size[1] = filter->dims[W];
  return check_window(c, w);
}

// The pixel of `far` that a tap reaches from a pixel of `near`. Outside it is -1, or the nearest.
static int64_t tapped(const window *w, const int32_t *near, const int32_t *far, int64_t pixel,
                      int64_t tap, bool takes_nearest) {
  int64_t y =
      pixel / near[W] % near[H] * w->stride[0] + tap / w->size[1] * w->dilation[0] - w->pads[0];
  int64_t x = pixel % near[W] * w->stride[1] + tap % w->size[1] * w->dilation[1] - w->pads[2];
  if (!takes_nearest && (y < 0 || y >= far[H] || x < 0 || x >= far[W])) return -1;
  y = y < 0 ? 0 : y < far[H] ? y : far[H] - 1;
  x = x < 0 ? 0 : x < far[W] ? x : far[W] - 1;
  return (pixel / near[W] / near[H] * far[H] + y) * far[W] + x;
}

static int64_t pixels(const int32_t *dims) { return (int64_t)dims[N] * dims[H] * dims[W]; }

static float dot(const float *a, const float *b, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; i++) sum += (double)a[i] * b[i];
  return (float)sum;
}

static void accumulate(const call *c, const window *w, int64_t groups, bool is_transposed) {
  const int32_t *in = c->in_shape[0]->dims, *out = c->out_shape->dims;
  const int32_t *near = is_transposed ? in : out, *far = is_transposed ? out : in;
  const int64_t taps = w->size[0] * w->size[1], depth = in[C] / groups, width = out[C] / groups;
  for (int64_t i = 0; i < pixels(out) * out[C]; i++) c->out[i] = c->in[2][i % out[C]];
  for (int64_t pixel = 0; pixel < pixels(near); pixel++) {
    for (int64_t tap = 0; tap < taps; tap++) {
      const int64_t other = tapped(w, near, far, pixel, tap, false);
      const int64_t from = is_transposed ? pixel : other, to = is_transposed ? other : pixel;
      for (int64_t o = 0; other >= 0 && o < out[C]; o++)
        c->out[to * out[C] + o] += dot(c->in[0] + from * in[C] + o / width * depth,
                                       c->in[1] + (o * taps + tap) * depth, depth);
    }
  }
}

OH_NN_ReturnCode convolve(const call *c) {
  enum { VALID = 1 };
  const int64_t channels = c->in_shape[0]->dims[C];
  int64_t groups = channels;
  window w = {PARAMETER(int64_t, c, OH_NN_DEPTHWISE_CONV2D_NATIVE_STRIDES),
              PARAMETER(int64_t, c, OH_NN_DEPTHWISE_CONV2D_NATIVE_DILATION),
              PARAMETER(int64_t, c, OH_NN_DEPTHWISE_CONV2D_NATIVE_PAD)};
  if (c->it->type == OH_NN_OPS_CONV2D) {
    w = (window){PARAMETER(int64_t, c, OH_NN_CONV2D_STRIDES),
                 PARAMETER(int64_t, c, OH_NN_CONV2D_DILATION),
                 PARAMETER(int64_t, c, OH_NN_CONV2D_PAD)};
    const int8_t *mode = PARAMETER(int8_t, c, OH_NN_CONV2D_PAD_MODE);
    const int64_t *given = PARAMETER(int64_t, c, OH_NN_CONV2D_GROUP);
    RULE(given && *given >= 1 && !mode != !w.pads && (!mode || *mode == VALID));
    groups = *given;
    RULE(mode || groups == 1 || c->out_shape->dims[C] == groups);
    if (mode) w.pads = no_pads;
  }
  TRY(check_filter(c, &w, groups));
  if (c->out) accumulate(c, &w, groups, false);
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode convolve_transposed(const call *c) {
  window w = {PARAMETER(int64_t, c, OH_NN_CONV2D_TRANSPOSE_STRIDES),
              PARAMETER(int64_t, c, OH_NN_CONV2D_TRANSPOSE_DILATION),
              PARAMETER(int64_t, c, OH_NN_CONV2D_TRANSPOSE_PAD)};
  TRY(check_filter(c, &w, 1));
  if (c->out) accumulate(c, &w, 1, true);
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode pool(const call *c) {
  static const int64_t adjacent[] = {1, 1};
  const bool is_mean = c->it->type == OH_NN_OPS_AVG_POOL;
  const int64_t *size =
      PARAMETER(int64_t, c, is_mean ? OH_NN_AVG_POOL_KERNEL_SIZE : OH_NN_MAX_POOL_KERNEL_SIZE);
  const int32_t *in = c->in_shape[0]->dims, *out = c->out_shape->dims;
  RULE(size && in[C] == out[C]);
  const window w = {PARAMETER(int64_t, c, is_mean ? OH_NN_AVG_POOL_STRIDE : OH_NN_MAX_POOL_STRIDE),
                    adjacent,
                    PARAMETER(int64_t, c, is_mean ? OH_NN_AVG_POOL_PAD : OH_NN_MAX_POOL_PAD),
                    {size[0], size[1]}};
  TRY(check_window(c, &w));
  for (int64_t i = 0; c->out && i < pixels(out) * out[C]; i++) {
    double sum = 0, most = -INFINITY;
    for (int64_t tap = 0; tap < size[0] * size[1]; tap++) {
      const double value =
          c->in[0][tapped(&w, out, in, i / out[C], tap, true) * in[C] + i % out[C]];
      sum += value;
      most = fmax(most, value);
    }
    c->out[i] = (float)(is_mean ? sum / (double)(size[0] * size[1]) : most);
  }
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode connect_fully(const call *c) {
  const NN_TensorDesc *weights = c->in_shape[1], *out = c->out_shape;
  const bool *has_bias = PARAMETER(bool, c, OH_NN_FULL_CONNECTION_HAS_BIAS);
  const int64_t rows = out->dims[0], width = weights->dims[0], depth = weights->dims[1];
  RULE(weights->rank == 2 && out->rank == 2 && out->dims[1] == width);
  RULE(count_of(c->in_shape[0]) == (size_t)(rows * depth));
  RULE(c->in_shape[2]->rank == 1 && c->in_shape[2]->dims[0] == width);
  for (int64_t i = 0; c->out && i < rows * width; i++)
    c->out[i] = dot(c->in[0] + i / width * depth, c->in[1] + i % width * depth, depth) +
                (has_bias && *has_bias ? c->in[2][i % width] : 0);
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode multiply_matrices(const call *c) {
  const NN_TensorDesc *a = c->in_shape[0], *b = c->in_shape[1], *out = c->out_shape;
  const bool *flips_a = PARAMETER(bool, c, OH_NN_MATMUL_TRANSPOSE_A);
  const bool *flips_b = PARAMETER(bool, c, OH_NN_MATMUL_TRANSPOSE_B);
  RULE(flips_a && flips_b && a->rank >= 2 && b->rank >= 2);
  TRY(check_broadcast(c, 2));
  const size_t rows = (size_t)out->dims[out->rank - 2], width = (size_t)out->dims[out->rank - 1];
  const size_t depth = (size_t)a->dims[a->rank - 1 - *flips_a];
  RULE((size_t)a->dims[a->rank - 2 + *flips_a] == rows);
  RULE((size_t)b->dims[b->rank - 2 + *flips_b] == depth &&
       (size_t)b->dims[b->rank - 1 - *flips_b] == width);
  for (size_t i = 0, count = c->out ? count_of(out) : 0; i < count; i++) {
    const size_t batch = i / width / rows, row = i / width % rows, column = i % width;
    const float *x = c->in[0] + broadcast_place(a, out, 2, batch) * rows * depth;
    const float *y = c->in[1] + broadcast_place(b, out, 2, batch) * depth * width;
    double sum = 0;
    for (size_t k = 0; k < depth; k++)
      sum += (double)x[*flips_a ? k * rows + row : row * depth + k] *
             y[*flips_b ? column * depth + k : k * width + column];
    c->out[i] = (float)sum;
  }
  return OH_NN_SUCCESS;
}
