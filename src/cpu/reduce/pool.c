// The kernels for 2-D pools, and for the quantised mean that a global pool is often written as.
#include "cpu/reduce/pool.h"

#include "cpu/kernel.h"
#include "ops/spatial/pool.h"

typedef struct pool_state {
  tw_span y, x;
  tw_pool_window window;
} pool_state;

static bool pool_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  if (node->op != &tw_op_max_pool && node->op != &tw_op_average_pool) return false;
  const tw_pool_attrs *attrs = node->attrs;
  const twite_type type = node->in[0]->type;
  if (attrs->window.rank != 2 || attrs->count_padding) return false;
  if (type == TWITE_F32) return true;
  if (node->op == &tw_op_max_pool) return tw_type_in(type, TW_BYTES);
  return tw_type_in(type, TW_QUANTIZABLE) &&
         (int64_t)attrs->size[0] * attrs->size[1] <=
             (type == TWITE_I16 ? TW_POOL_MAX_WORDS : TW_POOL_MAX_BYTES);
}

static bool has_empty_window(const tw_span *span) {
  for (int64_t out = 0; out < span->out; out++) {
    const tw_taps taps = tw_span_taps(span, out, 0, span->in);
    if (taps.first >= taps.end) return true;
  }
  return false;
}

static bool pool_resize(tw_step *step) {
  const tw_node *node = &step->node;
  const tw_tensor *out = node->out[0];
  const size_t channels = (size_t)out->shape.dims[3];
  pool_state *s = step->state;
  *s = (pool_state){tw_pool_span(node, 0), tw_pool_span(node, 1)};
  s->window = (tw_pool_window){out->type,
                               .row_stride = (size_t)(s->y.dilation * s->x.in) * channels,
                               .tap_stride = (size_t)s->x.dilation * channels,
                               .channels = channels,
                               .clamp = node->clamp,
                               .range = tw_quantized_range(out, node->clamp),
                               .rounding_offset = tw_pool_ties_to_larger(node) ? 128 : 0};
  return !has_empty_window(&s->y) && !has_empty_window(&s->x);
}

static void pool_rows(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const pool_state *s = step->state;
  const tw_pool_routines *routines = step->isa->pool;
  tw_pool_window window = s->window;
  const size_t pixel_bytes = window.channels * tw_type_size(window.type);
  char *out = (char *)step->node.out[0]->data + first * (size_t)s->x.out * pixel_bytes;
  for (int64_t row = (int64_t)first; row < (int64_t)end; row++) {
    const tw_taps down = tw_span_taps(&s->y, row % s->y.out, 0, s->y.in);
    const int64_t iy = row / s->y.out * s->y.in + tw_span_at(&s->y, row % s->y.out, down.first);
    const char *line = (const char *)step->node.in[0]->data + (size_t)(iy * s->x.in) * pixel_bytes;
    window.height = (size_t)(down.end - down.first);
    for (int64_t ox = 0; ox < s->x.out; ox++, out += pixel_bytes) {
      const bool is_inside =
          tw_span_at(&s->x, ox, 0) >= 0 && tw_span_at(&s->x, ox, s->x.size - 1) < s->x.in;
      const tw_taps across =
          is_inside ? (tw_taps){0, s->x.size} : tw_span_taps(&s->x, ox, 0, s->x.in);
      window.first = line + (size_t)tw_span_at(&s->x, ox, across.first) * pixel_bytes;
      window.width = (size_t)(across.end - across.first);
      window.divisor = window.height * window.width;
      (step->node.op == &tw_op_max_pool ? routines->max : routines->mean)(&window, out);
    }
  }
}

static twite_status pool_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const pool_state *s = step->state;
  const tw_tensor *out = step->node.out[0];
  const uint64_t cycles = (uint64_t)tw_bytes(out) * (uint64_t)s->y.size * (uint64_t)s->x.size / 16;
  tw_share_range(step, tw_count_before(&out->shape, 2), cycles, pool_rows);
  return TWITE_OK;
}

const tw_kernel tw_kernel_pool = {.name = "pool",
                                  .state_size = sizeof(pool_state),
                                  .accepts = pool_accepts,
                                  .resize = pool_resize,
                                  .compute = pool_compute};
