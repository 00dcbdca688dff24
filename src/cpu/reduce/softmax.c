// Softmax and its logarithm along any axis.
#include "cpu/reduce/softmax.h"

#include "cpu/reduce/strips.h"
#include "ops/reduce/softmax.h"

enum { TILE = 6144 }; // The floats of a strip that stays in the first cache.

static bool softmax_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  if (node->op != &tw_op_softmax && node->op != &tw_op_log_softmax) return false;
  return tw_softmax_is_fixed_point(node) ||
         (node->in[0]->type == TWITE_F32 && ((const tw_softmax_attrs *)node->attrs)->beta > 0);
}

static twite_status softmax_prepare(const tw_node *node, const tw_preparation *context,
                                    const void **prepared) {
  if (node->in[0]->type == TWITE_F32) return TWITE_OK;
  tw_softmax_tables *tables = TW_NEW(context->region, tw_softmax_tables, 1);
  if (!tables) return tw_no_memory(context->error);
  tw_softmax_tabulate(node, tables);
  *prepared = tables;
  return TWITE_OK;
}

// Whether vectors go along the lines, which are turned first if they are columns.
static bool goes_along(const tw_strips *s, size_t lanes) {
  return s->length >= lanes && s->inner <= lanes / 2;
}

static uint64_t cycles_of(const tw_step *step) {
  const tw_tensor *in = step->node.in[0];
  return (uint64_t)tw_elements(in) * (in->type == TWITE_F32 ? 1 : 5);
}

static bool softmax_resize(tw_step *step) {
  const tw_tensor *in = step->node.in[0];
  const size_t lanes = step->isa->lanes;
  tw_strips *s = step->state;
  *s = tw_strips_along(&in->shape, ((const tw_softmax_attrs *)step->node.attrs)->axis);
  const size_t fitting = tw_div_up(TILE, s->length);
  s->most = s->inner == 1 ? fitting : tw_min(tw_round_up(fitting, 2 * lanes), TW_SOFTMAX_COLUMNS);
  if (in->type != TWITE_F32) return true;
  tw_try_packing(s, lanes, TILE / 2, TW_SOFTMAX_COLUMNS);
  const size_t lines = tw_min(s->most, s->inner);
  const size_t width = s->packs                ? 2 * s->most
                       : !goes_along(s, lanes) ? tw_round_up(lines, lanes)
                       : s->inner > 1          ? lines
                                               : 0;
  tw_reserve_for_threads(step, tw_size_mul(s->length, width * sizeof(float)),
                         tw_task_count(step, cycles_of(step)));
  step->alias = (tw_alias){.kind = TW_ALIAS_OVERWRITE, .input = in};
  return true;
}

static void float_strip(const tw_step *step, tw_strip strip, float *tile) {
  const tw_isa *isa = step->isa;
  const tw_strips *s = step->state;
  const tw_softmax_call call = {s->length, ((const tw_softmax_attrs *)step->node.attrs)->beta,
                                step->node.op == &tw_op_log_softmax};
  const float *in = (const float *)step->node.in[0]->data + strip.start;
  float *out = (float *)step->node.out[0]->data + strip.start;
  const size_t length = s->length, width = strip.width;
  const bool along = goes_along(s, isa->lanes);
  if (s->packs) {
    float *packed = tile + length * s->most;
    tw_pack(isa, s, strip, length, packed, in, sizeof *in);
    isa->softmax->columns(&call, packed, width, width, tile, packed);
    tw_unpack(isa, s, strip, length, out, packed, sizeof *in);
  } else if (along && s->inner == 1) {
    isa->softmax->rows(&call, in, width, out);
  } else if (along) {
    tw_turn(isa, tile, length, in, s->inner, length, width, sizeof *in);
    isa->softmax->rows(&call, tile, width, tile);
    tw_turn(isa, out, s->inner, tile, length, width, length, sizeof *in);
  } else if (s->inner > 1) {
    isa->softmax->columns(&call, in, s->inner, width, tile, out);
  } else {
    for (size_t at = 0; at < width * length; at += length)
      isa->softmax->columns(&call, in + at, 1, 1, tile, out + at);
  }
}

static void softmax_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  for (size_t index = first; index < end; index++) {
    const tw_strip strip = tw_strip_at(step->state, index);
    if (step->prepared)
      tw_softmax_fixed_point(&step->node, step->prepared, strip.line, strip.line + strip.width);
    else
      float_strip(step, strip, (float *)tw_thread_scratch(step, worker));
  }
}

static twite_status softmax_compute(const tw_step *step, twite_error *error) {
  (void)error;
  tw_share_range(step, tw_strip_count(step->state), cycles_of(step), softmax_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_softmax = {.name = "softmax",
                                     .state_size = sizeof(tw_strips),
                                     .accepts = softmax_accepts,
                                     .prepare = softmax_prepare,
                                     .resize = softmax_resize,
                                     .compute = softmax_compute};
