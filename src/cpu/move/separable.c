#include "cpu/move/separable.h"

#include "ops/spatial/resample.h"

enum { USUAL_TAPS = 2048 };

static double growth(const tw_node *node, int axis) {
  return (double)node->out[0]->shape.dims[axis] / (double)node->in[0]->shape.dims[axis];
}

// The axes that shrink go first, so nothing between is larger than both the input and the output.
bool tw_separable_resize(tw_step *step, tw_separable *s) {
  const tw_node *node = &step->node;
  if (node->in[0]->type != TWITE_F32 ||
      ((const tw_resize_attrs *)node->attrs)->grid == TW_GRID_REGION)
    return false;
  *s = (tw_separable){.tap_room = USUAL_TAPS};
  tw_shape shape = node->in[0]->shape;
  for (int axis = 0; axis < shape.rank; axis++) {
    const size_t taps = tw_resample_most_taps(node, axis);
    if (taps == 0) continue;
    s->tap_room = tw_max(s->tap_room, tw_size_add(taps, 1));
    size_t at = s->count++;
    for (; at && growth(node, s->axes[at - 1]) > growth(node, axis); at--)
      s->axes[at] = s->axes[at - 1];
    s->axes[at] = axis;
  }
  size_t between[2] = {0};
  for (size_t i = 0; i + 1 < s->count; i++) {
    shape.dims[s->axes[i]] = node->out[0]->shape.dims[s->axes[i]];
    between[i % 2] = tw_max(between[i % 2], tw_count(&shape));
  }
  if (s->count == 0) return false;
  tw_lay_out(&step->scratch_bytes, tw_size_mul(s->tap_room, tw_pool_size(step->pool)),
             sizeof(tw_resample_tap));
  for (size_t i = 0; i < 2; i++)
    s->between_at[i] = tw_lay_out(&step->scratch_bytes, between[i], sizeof(float));
  return true;
}

// From [outer, in, inner] to [outer, out, inner].
typedef struct pass {
  const tw_step *step;
  int axis;
  size_t outer, in, out, inner, tasks, tap_room;
  const float *from;
  float *to;
} pass;

// One output along the axis. Returns the next one's taps.
static const tw_resample_tap *blend(const tw_resample_tap *taps, const float *from, size_t inner,
                                    float *to) {
  typedef float four __attribute__((vector_size(16), aligned(4), may_alias));
  const tw_resample_tap *tap = taps;
  size_t i = 0;
  // The sums start from −0, so that a single tap keeps a zero's sign.
  for (; i + 4 <= inner; i += 4) {
    four sum = -(four){0};
    for (tap = taps; tap->index != TW_NO_TAP; tap++)
      sum += *(const four *)(from + (size_t)tap->index * inner + i) * tap->weight;
    *(four *)(to + i) = sum;
  }
  for (; i < inner; i++) {
    float sum = -0.F;
    for (tap = taps; tap->index != TW_NO_TAP; tap++)
      sum += from[(size_t)tap->index * inner + i] * tap->weight;
    to[i] = sum;
  }
  return tap + 1;
}

static void run_part(const void *context, size_t task, size_t worker) {
  const pass p = *(const pass *)context;
  tw_resample_tap *taps = (tw_resample_tap *)p.step->node.scratch + worker * p.tap_room;
  const size_t at_once = p.tap_room / (tw_resample_most_taps(&p.step->node, p.axis) + 1);
  for (size_t first = tw_part(p.out, p.tasks, task), end = tw_part(p.out, p.tasks, task + 1);
       first < end; first += at_once) {
    const size_t count = tw_min(at_once, end - first);
    tw_resample_taps(&p.step->node, p.axis, first, first + count, taps);
    for (size_t outer = 0; outer < p.outer; outer++) {
      const tw_resample_tap *next = taps;
      const float *from = p.from + outer * p.in * p.inner;
      float *to = p.to + (outer * p.out + first) * p.inner;
      for (size_t i = 0; i < count; i++) next = blend(next, from, p.inner, to + i * p.inner);
    }
  }
}

void tw_separable_run(const tw_step *step, const tw_separable *s) {
  const tw_tensor *out = step->node.out[0];
  tw_shape shape = step->node.in[0]->shape;
  const float *from = step->node.in[0]->data;
  for (size_t i = 0; i < s->count; i++) {
    const int axis = s->axes[i];
    float *to =
        i + 1 == s->count ? out->data : (void *)((char *)step->node.scratch + s->between_at[i % 2]);
    const size_t before = (size_t)shape.dims[axis], after = (size_t)out->shape.dims[axis];
    shape.dims[axis] = (int64_t)after;
    const pass p = {.step = step,
                    .axis = axis,
                    .outer = tw_count_before(&shape, axis),
                    .in = before,
                    .out = after,
                    .inner = tw_count_after(&shape, axis),
                    .tasks = tw_min(after, tw_task_count(step, 2 * (uint64_t)tw_count(&shape))),
                    .tap_room = s->tap_room,
                    .from = from,
                    .to = to};
    tw_parallel_for(step->pool, p.tasks, run_part, &p);
    from = to;
  }
}
