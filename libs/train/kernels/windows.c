// The gradients of pools and depthwise convolutions. Their channels are independent, and so are
// shared among the threads. A row of narrow pixels is taken with one tap at a time.
#include "train/kernels/operators.h"

#include <string.h>

enum { UNIT = 16 }; // A cache line of channels.

twite_status tr_window_shape(const tw_node *node, twite_error *error) {
  (void)error;
  node->out[0]->shape = ((const tr_window_attrs *)node->attrs)->out;
  return TWITE_OK;
}

const tw_op tr_op_depthwise_gradient = {.name = "DepthwiseGradient", TR_WINDOW_ROW, .inputs = 2};
const tw_op tr_op_spread = {.name = "Spread", TR_WINDOW_ROW, .inputs = 1, .max_inputs = 2};
const tw_op tr_op_route = {.name = "Route", TR_WINDOW_ROW, .inputs = 3};

static bool accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tr_op_depthwise_gradient || node->op == &tr_op_spread ||
         node->op == &tr_op_route;
}

// Routing uses up a row of the narrow gradient, and so needs a copy.
static bool resize(tw_step *step) {
  const tr_window_attrs *a = step->node.attrs;
  if (step->node.op == &tr_op_route)
    tw_lay_out(&step->scratch_bytes, (size_t)a->spans[2].out * a->wide_channels, sizeof(float));
  return true;
}

typedef struct walk {
  const tw_step *step;
  const tr_window_attrs *attrs;
  const tr_routines *routines;
  size_t first, channels; // This thread's.
  size_t cleared;         // How many rows of a wide output are.
} walk;

static const float *input(const walk *w, size_t index, size_t pixel) {
  const tw_tensor *in = w->step->node.in[index];
  return in ? (const float *)in->data + pixel * w->attrs->wide_channels + w->first : NULL;
}

static float *place(const walk *w, void *image, size_t pixel) {
  return (float *)image + pixel * w->attrs->wide_channels + w->first;
}

static void clear(const walk *w, size_t first, size_t end) {
  const size_t run = w->channels == w->attrs->wide_channels ? end - first : 1;
  for (size_t pixel = first; pixel < end; pixel += run)
    memset(place(w, w->step->output->data, pixel), 0, run * w->channels * sizeof(float));
}

// A wide output is cleared just ahead of the rows that are added to it.
static void clear_up_to(walk *w, size_t end_row) {
  const size_t width = (size_t)w->attrs->spans[2].in;
  if (end_row <= w->cleared) return;
  clear(w, w->cleared * width, end_row * width);
  w->cleared = end_row;
}

static void run_taps(const walk *w, size_t narrow_row, size_t wide_row, size_t first_tap) {
  const tw_span *x = &w->attrs->spans[2];
  const tw_op *op = w->step->node.op;
  void *out = w->step->output->data;
  for (int64_t tap = 0; tap < x->size; tap++) {
    const int64_t start = tw_span_at(x, 0, tap);
    const int64_t first = start < 0 ? (x->stride - 1 - start) / x->stride : 0;
    const int64_t end = tw_clamp((x->in - start + x->stride - 1) / x->stride, 0, x->out);
    if (first >= end) continue;
    const tr_tap_row row = {.count = (size_t)(end - first),
                            .channels = w->channels,
                            .narrow_step = w->attrs->wide_channels,
                            .wide_step = w->attrs->wide_channels * (size_t)x->stride};
    const size_t narrow = narrow_row * (size_t)x->out + (size_t)first;
    const size_t wide = wide_row * (size_t)x->in + (size_t)tw_span_at(x, first, tap);
    if (op == &tr_op_depthwise_gradient)
      w->routines->correlate(&row, input(w, 0, narrow), input(w, 1, wide),
                             place(w, out, first_tap + (size_t)tap));
    else if (op == &tr_op_spread)
      w->routines->spread(&row, input(w, 0, narrow), input(w, 1, first_tap + (size_t)tap),
                          place(w, out, wide));
    else
      w->routines->route(&row, input(w, 1, narrow), input(w, 2, wide),
                         place(w, w->step->node.scratch, (size_t)first), place(w, out, wide));
  }
}

static void run_row(walk *w, size_t narrow_row) {
  const tw_span *z = &w->attrs->spans[0], *y = z + 1, *x = z + 2;
  const int64_t oy = (int64_t)narrow_row % y->out, oz = (int64_t)narrow_row / y->out % z->out;
  const int64_t image = (int64_t)narrow_row / y->out / z->out;
  for (size_t ox = 0; w->step->node.op == &tr_op_route && ox < (size_t)x->out; ox++)
    memcpy(place(w, w->step->node.scratch, ox), input(w, 0, narrow_row * (size_t)x->out + ox),
           w->channels * sizeof(float));
  for (int64_t kz = 0; kz < z->size; kz++)
    for (int64_t ky = 0; ky < y->size; ky++) {
      const int64_t iz = tw_span_at(z, oz, kz), iy = tw_span_at(y, oy, ky);
      if (!tw_span_holds(z, iz) || !tw_span_holds(y, iy)) continue;
      const size_t wide_row = (size_t)((image * z->in + iz) * y->in + iy);
      if (w->step->node.op != &tr_op_depthwise_gradient) clear_up_to(w, wide_row + 1);
      run_taps(w, narrow_row, wide_row, (size_t)((kz * y->size + ky) * x->size));
    }
}

static void run_channels(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tr_window_attrs *a = step->node.attrs;
  walk w = {.step = step,
            .attrs = a,
            .routines = tr_routines_of(step->isa),
            .first = first * UNIT,
            .channels = tw_min(end * UNIT, a->wide_channels) - first * UNIT};
  const bool gives_filter = step->node.op == &tr_op_depthwise_gradient;
  if (gives_filter) clear(&w, 0, tw_elements(step->output) / a->wide_channels);
  for (size_t row = 0; row < a->images * (size_t)(a->spans[0].out * a->spans[1].out); row++)
    run_row(&w, row);
  if (!gives_filter) clear_up_to(&w, a->images * (size_t)(a->spans[0].in * a->spans[1].in));
}

static void run_task(const void *context, size_t task, size_t worker) {
  const tw_step *step = context;
  const size_t units = tw_div_up(((const tr_window_attrs *)step->node.attrs)->wide_channels, UNIT);
  const size_t tasks = *(const size_t *)step->state;
  run_channels(step, tw_part(units, tasks, task), tw_part(units, tasks, task + 1), worker);
}

static twite_status compute(const tw_step *step, twite_error *error) {
  (void)error;
  const tr_window_attrs *a = step->node.attrs;
  const uint64_t taps = (uint64_t)(a->spans[0].size * a->spans[1].size * a->spans[2].size);
  const size_t wanted = tw_task_count(step, tw_elements(step->node.in[0]) * taps / 4);
  size_t *tasks = step->state; // Each takes as many channels as it can, for whole cache lines.
  *tasks = tw_min(tw_min(wanted, tw_pool_size(step->pool)), tw_div_up(a->wide_channels, UNIT));
  tw_parallel_for(step->pool, *tasks, run_task, step);
  return TWITE_OK;
}

const tw_kernel tr_kernel_windows = {.name = "window gradient",
                                     .state_size = sizeof(size_t),
                                     .accepts = accepts,
                                     .resize = resize,
                                     .compute = compute};
