#include "cpu/move/resize.h"

#include "cpu/move/copy.h"
#include "cpu/move/separable.h"

#include <string.h>

// The scratch holds the columns' taps, a row of weights, and two stretched rows for each thread.
typedef struct layout {
  size_t tap_bytes, row_bytes, tasks;
  tw_separable separable; // Instead, if it has axes.
} layout;

typedef struct work {
  const tw_step *step;
  tw_resize_row row;
  size_t pixel; // In bytes.
} work;

static bool is_linear(const tw_node *node) {
  return ((const tw_resize_attrs *)node->attrs)->linear;
}

static bool resize_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_resize &&
         (!is_linear(node) || tw_type_in(node->in[0]->type, TW_TYPE(F32) | TW_BYTES));
}

static bool resize_resize(tw_step *step) {
  layout *l = step->state;
  *l = (layout){0};
  if (!tw_resize_is_planar(&step->node)) return tw_separable_resize(step, &l->separable);
  const tw_shape *out = &step->node.out[0]->shape;
  l->tap_bytes =
      tw_round_up(tw_size_mul((size_t)out->dims[2], sizeof(tw_resize_tap)), TW_ALIGNMENT);
  l->row_bytes = tw_size_mul(tw_round_up(tw_count_after(out, 1), TW_ALIGNMENT), sizeof(float));
  l->tasks = tw_min(tw_count_before(out, 2), tw_task_count(step, tw_count(out) / 4));
  const size_t rows = is_linear(&step->node) ? 1 + 2 * tw_pool_size(step->pool) : 0;
  step->scratch_bytes = tw_size_add(l->tap_bytes, tw_size_mul(rows, l->row_bytes));
  return true;
}

static void nearest_row(const work *w, const char *from, char *to) {
  for (size_t x = 0, pixel = w->pixel; x < w->row.columns; x++)
    tw_copy_bytes(to + x * pixel, from + (size_t)w->row.taps[x].low * pixel, pixel);
}

// Two stretched rows, and the input rows that they came from.
typedef struct cache {
  char *rows[2];
  const char *sources[2];
} cache;

// Gives `source` stretched, without evicting `other`.
static const char *stretched(const work *w, const tw_resize_pair *pair, cache *c,
                             const char *source, const char *other) {
  if (c->sources[0] == source || c->sources[1] == source) return c->rows[c->sources[1] == source];
  const size_t slot = c->sources[0] == other;
  pair->stretch(&w->row, source, c->rows[slot]);
  c->sources[slot] = source;
  return c->rows[slot];
}

static void resize_rows(const void *context, size_t task, size_t worker) {
  const work *w = context;
  const tw_node *node = &w->step->node;
  const layout *l = w->step->state;
  const tw_tensor *in = node->in[0], *out = node->out[0];
  const struct tw_resize_routines *all = w->step->isa->resize;
  const tw_resize_pair *pair = in->type == TWITE_F32  ? &all->f32
                               : in->type == TWITE_I8 ? &all->i8
                                                      : &all->u8;
  const size_t height = (size_t)out->shape.dims[1], rows = tw_count_before(&out->shape, 2);
  const size_t in_row = (size_t)in->shape.dims[2] * w->pixel, out_row = w->row.columns * w->pixel;
  cache c = {0};
  for (size_t i = 0; i < 2 && is_linear(node); i++)
    c.rows[i] = (char *)node->scratch + l->tap_bytes + (1 + 2 * worker + i) * l->row_bytes;
  int64_t previous = -1;
  for (size_t r = tw_part(rows, l->tasks, task); r < tw_part(rows, l->tasks, task + 1); r++) {
    const tw_resize_tap y = tw_resize_tap_at(node, 1, (int64_t)(r % height));
    const int64_t top = (int64_t)(r / height) * in->shape.dims[1], source = top + y.low;
    const char *image = (const char *)in->data + (size_t)top * in_row;
    const char *low = image + (size_t)y.low * in_row, *high = image + (size_t)y.high * in_row;
    char *to = (char *)out->data + r * out_row;
    if (is_linear(node)) {
      const char *first = stretched(w, pair, &c, low, high);
      pair->blend(&w->row, first, stretched(w, pair, &c, high, low), y, to);
    } else if (source == previous) {
      memcpy(to, to - out_row, out_row);
    } else {
      nearest_row(w, low, to);
    }
    previous = source;
  }
}

static twite_status resize_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const tw_node *node = &step->node;
  const layout *l = step->state;
  if (l->separable.count) {
    tw_separable_run(step, &l->separable);
    return TWITE_OK;
  }
  const tw_tensor *out = node->out[0];
  const size_t columns = (size_t)out->shape.dims[2], channels = (size_t)out->shape.dims[3];
  tw_resize_tap *taps = node->scratch;
  float *weights = (float *)((char *)node->scratch + l->tap_bytes);
  for (size_t x = 0; x < columns; x++) taps[x] = tw_resize_tap_at(node, 2, (int64_t)x);
  if (is_linear(node) && out->type == TWITE_U8) {
    memset(weights, 0, l->row_bytes);
    for (size_t x = 0; x < columns; x++)
      for (size_t c = 0; c < channels; c++) weights[x * channels + c] = taps[x].weight;
  }
  const work w = {step,
                  {.taps = taps, .weights = weights, .columns = columns, .channels = channels},
                  channels * tw_type_size(out->type)};
  tw_parallel_for(step->pool, l->tasks, resize_rows, &w);
  return TWITE_OK;
}

const tw_kernel tw_kernel_resize = {.name = "resize",
                                    .state_size = sizeof(layout),
                                    .accepts = resize_accepts,
                                    .resize = resize_resize,
                                    .compute = resize_compute};
