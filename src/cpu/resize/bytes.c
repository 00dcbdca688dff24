#include "cpu/resize/bytes.h"

#include "cpu/kernel.h"

#include <string.h>

// The scratch holds the columns' taps, a row of weights, and two stretched rows for each thread.
typedef struct layout {
  size_t tap_bytes, row_bytes, tasks;
} layout;

typedef struct work {
  const tw_step *step;
  tw_resize_row row;
  size_t pixel; // In bytes.
} work;

static bool resize_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  const tw_resize_attrs *attrs = node->attrs;
  return node->op == &tw_op_resize && attrs->grid == TW_GRID_IMAGE && attrs->linear &&
         tw_type_in(node->in[0]->type, TW_BYTES);
}

static bool resize_resize(tw_step *step) {
  layout *l = step->state;
  const tw_shape *out = &step->node.out[0]->shape;
  l->tap_bytes =
      tw_round_up(tw_size_mul((size_t)out->dims[2], sizeof(tw_resize_tap)), TW_ALIGNMENT);
  l->row_bytes = tw_size_mul(tw_round_up(tw_count_after(out, 1), TW_ALIGNMENT), sizeof(float));
  l->tasks = tw_min(tw_count_before(out, 2), tw_task_count(step, tw_count(out) / 4));
  const size_t rows = 1 + 2 * tw_pool_size(step->pool);
  step->scratch_bytes = tw_size_add(l->tap_bytes, tw_size_mul(rows, l->row_bytes));
  return true;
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
  const struct tw_resize_bytes_routines *all = w->step->isa->resize_bytes;
  const tw_resize_pair *pair = in->type == TWITE_I8 ? &all->i8 : &all->u8;
  const size_t height = (size_t)out->shape.dims[1], rows = tw_count_before(&out->shape, 2);
  const size_t in_row = (size_t)in->shape.dims[2] * w->pixel, out_row = w->row.columns * w->pixel;
  cache c = {0};
  for (size_t i = 0; i < 2; i++)
    c.rows[i] = (char *)node->scratch + l->tap_bytes + (1 + 2 * worker + i) * l->row_bytes;
  for (size_t r = tw_part(rows, l->tasks, task); r < tw_part(rows, l->tasks, task + 1); r++) {
    const tw_resize_tap y = tw_resize_tap_at(node, 1, (int64_t)(r % height));
    const int64_t top = (int64_t)(r / height) * in->shape.dims[1];
    const char *image = (const char *)in->data + (size_t)top * in_row;
    const char *low = image + (size_t)y.low * in_row, *high = image + (size_t)y.high * in_row;
    char *to = (char *)out->data + r * out_row;
    const char *first = stretched(w, pair, &c, low, high);
    pair->blend(&w->row, first, stretched(w, pair, &c, high, low), y, to);
  }
}

static twite_status resize_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const tw_node *node = &step->node;
  const layout *l = step->state;
  const tw_tensor *out = node->out[0];
  const size_t columns = (size_t)out->shape.dims[2], channels = (size_t)out->shape.dims[3];
  tw_resize_tap *taps = node->scratch;
  float *weights = (float *)((char *)node->scratch + l->tap_bytes);
  for (size_t x = 0; x < columns; x++) taps[x] = tw_resize_tap_at(node, 2, (int64_t)x);
  if (out->type == TWITE_U8) {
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

const tw_kernel tw_kernel_resize_bytes = {.name = "resize",
                                          .state_size = sizeof(layout),
                                          .accepts = resize_accepts,
                                          .resize = resize_resize,
                                          .compute = resize_compute};
