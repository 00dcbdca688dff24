// ScatterND, ScatterElements and Segment. Each thread owns a part of the output, and applies the
// updates that fall in it in their order.
#include "cpu/index/combine.h"
#include "cpu/index/places.h"
#include "cpu/move/copy.h"
#include "ops/move/elements.h"

#include <stdatomic.h>

static tw_combiner combiner_of(const tw_node *node) {
  return node->op == &tw_op_scatter_elements ? ((const tw_elements_attrs *)node->attrs)->combiner
                                             : ((const tw_scatter_attrs *)node->attrs)->combiner;
}

static bool scatter_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return (node->op == &tw_op_scatter_nd || node->op == &tw_op_scatter_elements ||
          node->op == &tw_op_segment) &&
         tw_combine_routine(node->out[0]->type, combiner_of(node));
}

typedef struct scatter_state {
  tw_places places;
  tw_even_places even;
  tw_combine_fn *combine;
  size_t tasks;
  atomic_bool has_failed;
} scatter_state;

static const tw_tensor *updates_of(const tw_node *node) {
  return node->in[node->op == &tw_op_segment ? 0 : 2];
}

static bool scatter_resize(tw_step *step) {
  enum { LONG_ROW = 16 }; // Each thread reads all the indices, which shorter rows do not repay.
  const tw_node *node = &step->node;
  scatter_state *s = step->state;
  *s = (scatter_state){.places = tw_places_of(node),
                       .combine = tw_combine_routine(node->out[0]->type, combiner_of(node)),
                       .tasks = 1};
  if (combiner_of(node) == TW_COMBINE_REPLACE && node->op == &tw_op_scatter_nd &&
      updates_of(node)->shape.rank)
    s->even = tw_find_even_places(step, &s->places);
  if (s->places.width >= LONG_ROW)
    s->tasks = tw_min(tw_pool_size(step->pool),
                      tw_task_count(step, (uint64_t)s->places.count * s->places.width / 4));
  return true;
}

// With no task, it only checks the indices.
static twite_status apply_updates(const tw_step *step, const size_t *task, twite_error *error) {
  const scatter_state *s = step->state;
  const tw_tensor *out = step->node.out[0], *values = updates_of(&step->node);
  const size_t low = task ? tw_part(tw_elements(out), s->tasks, *task) : 0;
  const size_t high = task ? tw_part(tw_elements(out), s->tasks, *task + 1) : 0;
  uint32_t offsets[TW_PLACES_ROOM];
  tw_updates u = {.offsets = offsets,
                  .width = s->places.width,
                  .pitch = values->shape.rank ? s->places.width : 0,
                  .low = (uint32_t)low,
                  .span = (uint32_t)(high - low)};
  for (size_t first = 0; first < s->places.count; first += u.count) {
    u.count = tw_min(TW_PLACES_CHUNK, s->places.count - first);
    u.values = (const char *)values->data + first * u.pitch * tw_type_size(out->type);
    TW_TRY(tw_locate(step, &s->places, first, u.count, offsets, error));
    s->combine(out->data, &u);
  }
  return TWITE_OK;
}

static void scatter_part(const void *context, size_t task, size_t worker) {
  (void)worker;
  const tw_step *step = context;
  if (apply_updates(step, &task, NULL))
    atomic_store_explicit(&((scatter_state *)step->state)->has_failed, true, memory_order_relaxed);
}

static twite_status scatter_compute(const tw_step *step, twite_error *error) {
  scatter_state *s = step->state;
  const tw_node *node = &step->node;
  const tw_tensor *out = node->out[0];
  const size_t size = tw_type_size(out->type);
  if (node->op == &tw_op_segment) {
    int64_t start = 0;
    tw_set_float(&(tw_tensor){.type = out->type, .data = &start}, 0, tw_segment_start(node));
    tw_fill(step->isa, out->data, &start, size, tw_elements(out));
  } else if (out->data != node->in[0]->data) {
    tw_copy_in_parallel(step->pool, out->data, node->in[0]->data, tw_bytes(out));
  }
  if (s->even.count) {
    const size_t run = s->even.length * size;
    tw_copy_rows(
        (char *)out->data + s->even.first * size, updates_of(node)->data,
        (tw_copy_axis){(ptrdiff_t)s->even.count, (ptrdiff_t)run, (ptrdiff_t)(s->even.pitch * size)},
        run);
    return TWITE_OK;
  }
  if (s->tasks == 1) return apply_updates(step, &(size_t){0}, error);
  atomic_store_explicit(&s->has_failed, false, memory_order_relaxed);
  tw_parallel_for(step->pool, s->tasks, scatter_part, step);
  return atomic_load_explicit(&s->has_failed, memory_order_relaxed)
             ? apply_updates(step, NULL, error)
             : TWITE_OK;
}

const tw_kernel tw_kernel_scatter = {.name = "scatter",
                                     .state_size = sizeof(scatter_state),
                                     .accepts = scatter_accepts,
                                     .resize = scatter_resize,
                                     .compute = scatter_compute};
