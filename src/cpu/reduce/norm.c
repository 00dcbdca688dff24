// Layer, RMS, instance, Lp and local response norms of float32.
#include "cpu/reduce/norm.h"

#include "cpu/reduce/strips.h"

typedef struct plan {
  tw_strips strips;
  size_t piece, period[2]; // As in tw_norm_call, and in its gain and offset.
} plan;

static bool norm_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  if (node->op != &tw_op_layer_norm && node->op != &tw_op_rms_norm &&
      node->op != &tw_op_instance_norm)
    return false;
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i] && node->in[i]->type != TWITE_F32) return false;
  return true;
}

static bool norm_resize(tw_step *step) {
  const tw_node *node = &step->node;
  const tw_shape *shape = &node->in[0]->shape;
  const bool instance = node->op == &tw_op_instance_norm;
  const int given = instance ? 1 : ((const tw_norm_attrs *)node->attrs)->axis;
  const int first = given < 0 ? given + shape->rank : given;
  const size_t length = tw_count_between(shape, first, shape->rank - instance);
  const size_t inner = instance ? (size_t)shape->dims[shape->rank - 1] : 1;
  plan *p = step->state;
  p->strips = (tw_strips){.outer = tw_count(shape) / length / inner,
                          .length = length,
                          .inner = inner,
                          .most = inner > 1 ? step->isa->lanes : tw_div_up(2048, length)};
  p->piece = 0;
  for (size_t i = 0; i < 2; i++) {
    const tw_tensor *term = node->in[i + 1];
    const size_t count = p->period[i] = term ? tw_elements(term) : 1;
    if (count == 1) continue;
    const size_t run = tw_run_of_term(term, shape);
    const bool by_place = run == 1 && count <= (inner > 1 ? inner : length);
    const size_t piece = by_place ? count : run;
    if (inner > 1 ? !by_place : !run || piece > length || (p->piece && p->piece != piece))
      return false;
    if (by_place) p->period[i] = 0;
    p->piece = piece;
  }
  if (!p->piece) p->piece = length;
  step->alias = (tw_alias){.kind = TW_ALIAS_OVERWRITE, .input = node->in[0]};
  return true;
}

static tw_norm_term term_of(const tw_step *step, size_t which, tw_strip strip) {
  static const float absent[] = {1, 0};
  const plan *p = step->state;
  const tw_tensor *term = step->node.in[which + 1];
  const size_t period = p->period[which];
  const float *values = term ? term->data : &absent[which];
  if (!period) return (tw_norm_term){values + strip.line % p->strips.inner};
  return (tw_norm_term){values, period, period > 1 ? strip.start / p->piece % period : 0};
}

static void norm_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tw_node *node = &step->node;
  const plan *p = step->state;
  for (size_t index = first; index < end; index++) {
    const tw_strip strip = tw_strip_at(&p->strips, index);
    const tw_norm_call call = {.in = (const float *)node->in[0]->data + strip.start,
                               .out = (float *)node->out[0]->data + strip.start,
                               .length = p->strips.length,
                               .piece = p->piece,
                               .gain = term_of(step, 0, strip),
                               .offset = term_of(step, 1, strip),
                               .epsilon = ((const tw_norm_attrs *)node->attrs)->epsilon,
                               .centred = node->op != &tw_op_rms_norm,
                               .clamp = node->clamp};
    if (p->strips.inner == 1)
      step->isa->norm->rows(&call, strip.width);
    else
      step->isa->norm->columns(&call, strip.width, p->strips.inner);
  }
}

static twite_status norm_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const plan *p = step->state;
  tw_share_range(step, tw_strip_count(&p->strips), tw_elements(step->node.out[0]) / 2, norm_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_norm = {.name = "norm",
                                  .state_size = sizeof(plan),
                                  .accepts = norm_accepts,
                                  .resize = norm_resize,
                                  .compute = norm_compute};

enum { SHORT_ROW = 12, TILE = 2048 };

static bool unit_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return (node->op == &tw_op_lp_norm ||
          (node->op == &tw_op_l2_norm && !node->in[1] && !node->in[2])) &&
         node->in[0]->type == TWITE_F32;
}

static bool unit_resize(tw_step *step) {
  const tw_node *node = &step->node;
  const bool is_l2 = node->op == &tw_op_l2_norm;
  tw_strips *s = step->state;
  const tw_shape *shape = &node->in[0]->shape;
  *s = is_l2 ? tw_strips_from(shape, ((const tw_norm_attrs *)node->attrs)->axis)
             : tw_strips_along(shape, ((const tw_lp_norm_attrs *)node->attrs)->axis);
  if (!tw_try_packing(s, SHORT_ROW, TILE, TW_UNIT_COLUMNS))
    s->most = s->inner > 1 ? TW_UNIT_COLUMNS : tw_div_up(TILE, s->length);
  step->alias = (tw_alias){.kind = TW_ALIAS_OVERWRITE, .input = node->in[0]};
  return true;
}

static void unit_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tw_node *node = &step->node;
  const tw_isa *isa = step->isa;
  const tw_strips *s = step->state;
  const bool is_l2 = node->op == &tw_op_l2_norm;
  const tw_unit_call call = {.length = s->length,
                             .is_euclidean =
                                 is_l2 || ((const tw_lp_norm_attrs *)node->attrs)->p == 2,
                             .has_least = is_l2,
                             .least = is_l2 ? ((const tw_norm_attrs *)node->attrs)->epsilon : 0};
  for (size_t index = first; index < end; index++) {
    const tw_strip strip = tw_strip_at(s, index);
    const float *in = (const float *)node->in[0]->data + strip.start;
    float *out = (float *)node->out[0]->data + strip.start;
    if (s->packs) {
      _Alignas(TW_ALIGNMENT) float tile[TILE];
      tw_pack(isa, s, strip, s->length, tile, in, sizeof *in);
      isa->norm->unit_columns(&call, tile, strip.width, strip.width, tile);
      tw_unpack(isa, s, strip, s->length, out, tile, sizeof *in);
    } else if (s->inner > 1) {
      isa->norm->unit_columns(&call, in, strip.width, s->inner, out);
    } else {
      isa->norm->unit_rows(&call, in, strip.width, out);
    }
  }
}

static twite_status unit_compute(const tw_step *step, twite_error *error) {
  (void)error;
  tw_share_range(step, tw_strip_count(step->state), tw_elements(step->node.out[0]) / 2, unit_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_unit_norm = {.name = "unit norm",
                                       .state_size = sizeof(tw_strips),
                                       .accepts = unit_accepts,
                                       .resize = unit_resize,
                                       .compute = unit_compute};

typedef struct local_plan {
  tw_strips strips;
  tw_local_norm_attrs attrs; // With no taps that lie outside every row.
  uint64_t cycles;
} local_plan;

// With these signs no digits cancel, and squares too small for a float are lost beside the bias.
static bool local_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  if (node->op != &tw_op_local_norm || node->in[0]->type != TWITE_F32) return false;
  const tw_local_norm_attrs *attrs = node->attrs;
  return attrs->bias >= 0 && attrs->alpha >= 0 && attrs->alpha < 0x1p30F && attrs->beta >= -4 &&
         attrs->beta <= 4;
}

static bool local_resize(tw_step *step) {
  const tw_shape *shape = &step->node.in[0]->shape;
  if (shape->rank == 0) return false;
  local_plan *p = step->state;
  *p = (local_plan){tw_strips_along(shape, -1), *(const tw_local_norm_attrs *)step->node.attrs};
  const size_t length = p->strips.length;
  p->attrs.before = (int32_t)tw_min((size_t)p->attrs.before, length - 1);
  p->attrs.after = (int32_t)tw_min((size_t)p->attrs.after, length - 1);
  const size_t overhang = (size_t)p->attrs.before + (size_t)p->attrs.after;
  p->strips.most = tw_div_up(2048, length);
  p->cycles = (uint64_t)tw_count(shape) * (1 + overhang / 16);
  const size_t floats = tw_size_mul(p->strips.most, length + overhang);
  tw_reserve_for_threads(step, tw_size_mul(tw_size_add(floats, step->isa->lanes), sizeof(float)),
                         tw_task_count(step, p->cycles));
  return true;
}

static void local_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  const local_plan *p = step->state;
  for (size_t index = first; index < end; index++) {
    const tw_strip strip = tw_strip_at(&p->strips, index);
    step->isa->norm->local(&p->attrs, (const float *)step->node.in[0]->data + strip.start,
                           strip.width, p->strips.length, (float *)tw_thread_scratch(step, worker),
                           (float *)step->node.out[0]->data + strip.start);
  }
}

static twite_status local_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const local_plan *p = step->state;
  tw_share_range(step, tw_strip_count(&p->strips), p->cycles, local_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_local_norm = {.name = "local norm",
                                        .state_size = sizeof(local_plan),
                                        .accepts = local_accepts,
                                        .resize = local_resize,
                                        .compute = local_compute};
