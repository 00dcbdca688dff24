// FoldPatches. Each tap's windows are added to a plane in turn, in the reference's order.
//
// With a stride across, each row is summed as that many phases, in each of which the windows are
// neighbours. A transpose then interleaves the phases.
#include "cpu/move/copy.h"
#include "cpu/sample/stencils.h"

#include <string.h>

enum { PATCHES, EXTENTS, SIZE };

// As depth, height and width.
typedef struct spans {
  tw_span of[TW_MAX_SPATIAL];
  int64_t phases, phase_length;
} spans;

static bool fold_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_fold_patches && node->in[PATCHES]->type == TWITE_F32;
}

static bool fold_resize(tw_step *step) {
  const tw_node *node = &step->node;
  const tw_window *window = node->attrs;
  spans *s = step->state;
  for (int i = 0, axis = window->rank - TW_MAX_SPATIAL; i < TW_MAX_SPATIAL; i++, axis++)
    s->of[i] = axis < 0 ? (tw_span){.in = 1, .out = 1, .size = 1, .stride = 1, .dilation = 1}
                        : tw_window_span(window, axis, tw_int_at(node->in[EXTENTS], (size_t)axis),
                                         tw_int_at(node->in[SIZE], (size_t)axis));
  s->phases = tw_clamp(s->of[2].stride, 1, s->of[2].in);
  s->phase_length = (s->of[2].in + s->phases - 1) / s->phases + TW_FOLD_SPARE;
  const size_t lines = (size_t)(s->of[0].in * s->of[1].in * s->phases);
  tw_reserve_for_threads(step, tw_size_mul(lines, (size_t)s->phase_length * sizeof(float)),
                         tw_pool_size(step->pool));
  return tw_elements(node->in[PATCHES]) > 0;
}

// The windows whose tap lies inside the image, and where the first one's does.
typedef struct inside {
  int64_t first, count, at;
} inside;

static inside inside_of(const tw_span *span, int64_t tap) {
  const int64_t start = tw_span_at(span, 0, tap), stride = span->stride;
  const int64_t first = tw_clamp((stride - 1 - start) / stride, 0, span->out);
  const int64_t end = tw_clamp((span->in - start + stride - 1) / stride, first, span->out);
  return (inside){first, end - first, start + first * stride};
}

static void add_tap(const tw_step *step, const float *from, float *plane, const int64_t *tap) {
  const spans *s = step->state;
  const tw_span *of = s->of;
  const inside z = inside_of(&of[0], tap[0]), y = inside_of(&of[1], tap[1]),
               x = inside_of(&of[2], tap[2]);
  const int64_t width = s->phases * s->phase_length,
                column = x.at % s->phases * s->phase_length + x.at / s->phases;
  const tw_folded_rows rows = {.count = (size_t)y.count,
                               .length = (size_t)x.count,
                               .from_pitch = (size_t)of[2].out,
                               .to_pitch = (size_t)(of[1].stride * width)};
  for (int64_t i = 0; i < z.count && y.count && x.count; i++)
    step->isa->stencils->add_rows(
        plane + ((z.at + i * of[0].stride) * of[1].in + y.at) * width + column,
        from + ((z.first + i) * of[1].out + y.first) * of[2].out + x.first, &rows);
}

static void interleave_phases(const tw_step *step, const float *from, float *to) {
  const spans *s = step->state;
  const ptrdiff_t size = sizeof *to, phases = (ptrdiff_t)s->phases,
                  length = (ptrdiff_t)s->phase_length;
  const ptrdiff_t width = (ptrdiff_t)s->of[2].in, whole = width / phases;
  if (phases == 1) {
    const tw_copy_axis rows = {(ptrdiff_t)(s->of[0].in * s->of[1].in), length * size, width * size};
    tw_copy_plane(step->isa, to, from, (tw_copy_axis){1}, rows, (size_t)(width * size));
    return;
  }
  for (int64_t row = 0; row < s->of[0].in * s->of[1].in;
       row++, from += phases * length, to += width) {
    tw_copy_plane(step->isa, to, from, (tw_copy_axis){whole, size, phases * size},
                  (tw_copy_axis){phases, length * size, size}, sizeof *to);
    for (ptrdiff_t i = 0; whole * phases + i < width; i++)
      to[whole * phases + i] = from[i * length + whole];
  }
}

static void fold_planes(const tw_step *step, size_t first, size_t end, size_t worker) {
  const tw_tensor *in = step->node.in[PATCHES], *out = step->node.out[0];
  const spans *s = step->state;
  const tw_span *of = s->of;
  const tw_shape taps = {TW_MAX_SPATIAL, {of[0].size, of[1].size, of[2].size}};
  const size_t area = tw_count_after(&out->shape, 1), windows = (size_t)in->shape.dims[2];
  const float *from = (const float *)in->data + first * tw_count(&taps) * windows;
  int64_t tap[TWITE_MAX_RANK] = {0};
  for (size_t plane = first; plane < end; plane++) {
    float *to = (float *)out->data + plane * area;
    float *sums = (float *)tw_thread_scratch(step, worker);
    memset(sums, 0, (size_t)(of[0].in * of[1].in * s->phases * s->phase_length) * sizeof *sums);
    do {
      add_tap(step, from, sums, tap);
      from += windows;
    } while (tw_index_next(&taps, tap));
    interleave_phases(step, sums, to);
  }
}

static twite_status fold_compute(const tw_step *step, twite_error *error) {
  (void)error;
  tw_share_range(step, tw_count_before(&step->node.out[0]->shape, 2),
                 tw_elements(step->node.in[PATCHES]) / 2, fold_planes);
  return TWITE_OK;
}

const tw_kernel tw_kernel_fold = {.name = "fold",
                                  .state_size = sizeof(spans),
                                  .accepts = fold_accepts,
                                  .resize = fold_resize,
                                  .compute = fold_compute};
