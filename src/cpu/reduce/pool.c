// The kernel for pools. Small 2-D windows over many channels are taken one at a time, and all
// others an axis at a time (separable.c).
#include "cpu/move/neighbours.h"
#include "cpu/reduce/pool_plan.h"

static bool find_kind(const tw_op *op, tw_pool_kind *kind) {
  static const struct {
    const tw_op *op;
    tw_pool_kind kind;
  } kinds[] = {{&tw_op_max_pool, TW_POOL_MAX},
               {&tw_op_average_pool, TW_POOL_MEAN},
               {&tw_op_sum_pool, TW_POOL_SUM},
               {&tw_op_l2_pool, TW_POOL_ROOT_MEAN_SQUARE},
               {&tw_op_max_pool_indices, TW_POOL_WINNER},
               {&tw_op_max_pool_taps, TW_POOL_WINNER}};
  for (size_t i = 0; i < TW_LENGTH(kinds); i++) {
    *kind = kinds[i].kind;
    if (kinds[i].op == op) return true;
  }
  return false;
}

static bool pool_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  tw_pool_kind kind;
  if (!find_kind(node->op, &kind)) return false;
  const tw_pool_attrs *attrs = node->attrs;
  const twite_type type = node->in[0]->type;
  if (node->op == &tw_op_max_pool_indices && node->out[0]->type != TWITE_I64) return false;
  if (kind == TW_POOL_WINNER && (attrs->column_major || tw_is_clamped(node))) return false;
  if (!tw_type_in(type, TW_QUANTIZABLE)) return type == TWITE_F32;
  double taps = 1;
  for (int axis = 0; axis < attrs->window.rank; axis++) taps *= attrs->size[axis];
  return kind != TW_POOL_MEAN ||
         taps <= (type == TWITE_I16 ? TW_POOL_MAX_WORDS : TW_POOL_MAX_BYTES);
}

static bool has_empty_window(const tw_span *span) {
  // Without dilation only the first or the last can be.
  const int64_t step = span->dilation == 1 && span->out > 1 ? span->out - 1 : 1;
  for (int64_t out = 0; out < span->out; out += step) {
    const tw_taps taps = tw_span_taps(span, out, 0, span->in);
    if (taps.first >= taps.end) return true;
  }
  return false;
}

static bool suits_whole_windows(const tw_pool_plan *p, const tw_pool_attrs *attrs) {
  const tw_pool_form *form = &p->form;
  const bool is_max = form->kind == TW_POOL_MAX;
  if (attrs->window.rank > 2 || attrs->count_padding || p->channels < 8) return false;
  if (is_max ? form->type == TWITE_I16 : form->kind != TW_POOL_MEAN) return false;
  const double height = (double)p->y.size, width = (double)p->x.size;
  const double separable = height * (double)p->x.stride + width + 3;
  return p->x.out == 1 ||
         height * width <= separable * (is_max && form->type != TWITE_F32 ? 5 : 1.5);
}

static bool pools_whole_planes(const tw_pool_plan *p) {
  return p->channels == 1 && p->form.kind != TW_POOL_WINNER && tw_span_is_whole(&p->z) &&
         tw_span_is_whole(&p->y) && tw_span_is_whole(&p->x);
}

static bool plan_pool(const tw_node *node, bool is_planar, tw_pool_plan *p) {
  const tw_pool_attrs *attrs = node->attrs;
  const tw_tensor *in = node->in[0], *out = node->out[0];
  const int rank = attrs->window.rank;
  const size_t channels = (size_t)in->shape.dims[rank + 1];
  *p = (tw_pool_plan){.form = {.type = in->type,
                               .clamp = node->clamp,
                               .range = tw_quantized_range(out, node->clamp),
                               .rounding_offset = tw_pool_ties_to_larger(node) ? 128 : 0,
                               .padding = attrs->count_padding ? tw_zero_point(in) : 0},
                      .images = (size_t)in->shape.dims[0] * (is_planar ? channels : 1),
                      .channels = is_planar ? 1 : channels};
  find_kind(node->op, &p->form.kind);
  const tw_span single = {.in = 1, .out = 1, .size = 1, .stride = 1, .dilation = 1};
  tw_span *spans[] = {&p->z, &p->y, &p->x};
  for (int i = 0, axis = rank - TW_MAX_SPATIAL; i < TW_MAX_SPATIAL; i++, axis++) {
    *spans[i] = axis < 0 ? single : tw_pool_span(node, axis);
    if (has_empty_window(spans[i])) return false;
    if (axis >= 0 && attrs->count_padding)
      p->padded_end[i] =
          attrs->window.same ? INT64_MAX / 2 : spans[i]->in + attrs->window.after[axis];
  }
  if (pools_whole_planes(p)) { // They are windows side by side in one long row.
    const int64_t area = p->z.in * p->y.in * p->x.in, planes = (int64_t)p->images;
    p->x =
        (tw_span){.in = planes * area, .out = planes, .size = area, .stride = area, .dilation = 1};
    p->z = p->y = single;
    p->images = 1;
  }
  if (tw_span_is_plain(&p->y) && p->z.in == 1 && p->z.out == 1 &&
      p->form.kind != TW_POOL_WINNER) { // Each row stands alone.
    p->y.out = p->y.in * (int64_t)p->images;
    p->y.in = p->y.out;
    p->images = 1;
    p->padded_end[1] = 0;
  }
  p->is_separable = !suits_whole_windows(p, attrs);
  const uint64_t rows = (uint64_t)p->z.size * (uint64_t)p->y.size, width = (uint64_t)p->x.size;
  p->cycles = p->is_separable ? tw_elements(out) * (rows * (uint64_t)p->x.stride + width) / 8
                              : tw_bytes(out) * rows * width / 16;
  return !p->is_separable || tw_plan_separable(p);
}

static bool pool_resize(tw_step *step) {
  tw_pool_plan *p = step->state;
  if (!plan_pool(&step->node, step->producer != NULL, p)) return false;
  if (p->is_separable)
    tw_reserve_for_threads(step, tw_separable_bytes(p), tw_task_count(step, p->cycles));
  return true;
}

// Whether a tensor of this channels-last shape is held with its channels first.
static bool is_planar(const tw_shape *shape, const int64_t *strides) {
  const int last = shape->rank - 1;
  for (int axis = 0; axis <= last; axis++) {
    const size_t wanted = axis == 0      ? tw_count_after(shape, 0)
                          : axis == last ? tw_count_between(shape, 1, last)
                                         : tw_count_between(shape, axis + 1, last);
    if (shape->dims[axis] > 1 && strides[axis] != (int64_t)wanted) return false;
  }
  return true;
}

// Whether the Transposes only make the node's channels-first data look channels-last.
static bool lies_in_planes(const tw_step *step, const tw_step *producer, const tw_step *consumer,
                           tw_pool_plan *plan) {
  if (!tw_can_take_transpose(step, producer)) return false;
  const tw_step joined = {.node = step->node,
                          .producer = producer,
                          .consumer = consumer,
                          .output = (consumer ? consumer : step)->output};
  int64_t data[TWITE_MAX_RANK], result[TWITE_MAX_RANK];
  tw_held_strides(&joined, data, result);
  return is_planar(&step->node.in[0]->shape, data) &&
         is_planar(&step->node.out[0]->shape, result) && plan_pool(&step->node, true, plan);
}

// It pools the planes where they lie, unless they are many and their rows very short.
static bool pays_in_planes(const tw_step *step, const tw_pool_plan *plan) {
  const tw_shape *in = &step->node.in[0]->shape;
  return plan->x.in >= 24 || in->dims[in->rank - 1] < 8;
}

static bool pool_streams_between(const tw_step *step, const tw_step *producer,
                                 const tw_step *consumer) {
  tw_pool_plan plan;
  return tw_can_take_transpose(step, consumer) && lies_in_planes(step, producer, consumer, &plan) &&
         pays_in_planes(step, &plan);
}

// A result of one pixel is the same in both layouts.
static bool pool_streams_from(const tw_step *step, const tw_step *producer) {
  tw_pool_plan plan;
  return lies_in_planes(step, producer, NULL, &plan) && pays_in_planes(step, &plan);
}

static void pool_rows(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tw_pool_plan *s = step->state;
  const tw_pool_routines *routines = step->isa->pool;
  tw_pool_window window = {.form = s->form,
                           .row_stride = (size_t)(s->y.dilation * s->x.in) * s->channels,
                           .tap_stride = (size_t)s->x.dilation * s->channels,
                           .channels = s->channels,
                           .advance = (size_t)s->x.stride * s->channels};
  int64_t inside = s->x.out; // The windows from this one on overhang the row's end.
  while (inside > 0 && tw_span_at(&s->x, inside - 1, s->x.size - 1) >= s->x.in) inside--;
  const size_t pixel_bytes = window.channels * tw_type_size(s->form.type);
  char *out = (char *)step->node.out[0]->data + first * (size_t)s->x.out * pixel_bytes;
  for (int64_t row = (int64_t)first; row < (int64_t)end; row++) {
    const tw_taps down = tw_pool_taps(&s->y, row % s->y.out);
    const int64_t iy = row / s->y.out * s->y.in + tw_span_at(&s->y, row % s->y.out, down.first);
    const char *line = (const char *)step->node.in[0]->data + (size_t)(iy * s->x.in) * pixel_bytes;
    window.height = (size_t)(down.end - down.first);
    for (int64_t ox = 0; ox < s->x.out; ox += (int64_t)window.count) {
      const tw_taps across = tw_pool_taps(&s->x, ox);
      window.count = across.end - across.first == s->x.size ? (size_t)(inside - ox) : 1;
      window.first = line + (size_t)tw_span_at(&s->x, ox, across.first) * pixel_bytes;
      window.width = (size_t)(across.end - across.first);
      (s->form.kind == TW_POOL_MAX ? routines->max : routines->mean)(&window, out);
      out += window.count * pixel_bytes;
    }
  }
}

static twite_status pool_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const tw_pool_plan *p = step->state;
  if (p->is_separable)
    tw_pool_separably(step);
  else
    tw_share_range(step, p->images * (size_t)p->y.out, p->cycles, pool_rows);
  return TWITE_OK;
}

const tw_kernel tw_kernel_pool = {.name = "pool",
                                  .state_size = sizeof(tw_pool_plan),
                                  .accepts = pool_accepts,
                                  .resize = pool_resize,
                                  .compute = pool_compute,
                                  .streams_from = pool_streams_from,
                                  .streams_between = pool_streams_between};
