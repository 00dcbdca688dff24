// Layer, RMS and instance norms of float32.
#include "cpu/reduce/norm.h"

#include "cpu/reduce/lines.h"
#include "ops/reduce/norm.h"
#include "ops/walk.h"

typedef struct plan {
  tw_lines lines;
  // For the gain and the offset: after how many lines they repeat if they have a value for each
  // line, and 0 if they have one for each place in a line.
  size_t period[2];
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

// Whether a term has the data's extents on some axes just before `end`, and 1 on all others.
static bool ends_at(const tw_tensor *term, const tw_shape *data, int end) {
  const int lacking = data->rank - term->shape.rank;
  size_t count = 1;
  for (int axis = end - 1; axis >= lacking && term->shape.dims[axis - lacking] == data->dims[axis];
       axis--)
    count *= (size_t)data->dims[axis];
  return count == tw_elements(term);
}

static bool norm_resize(tw_step *step) {
  const tw_node *node = &step->node;
  const tw_shape *shape = &node->in[0]->shape;
  const bool instance = node->op == &tw_op_instance_norm;
  const int given = instance ? 1 : ((const tw_norm_attrs *)node->attrs)->axis;
  const int first = given < 0 ? given + shape->rank : given;
  const size_t length = tw_count_between(shape, first, shape->rank - instance);
  plan *p = step->state;
  p->lines = (tw_lines){tw_count(shape) / length, length,
                        instance ? (size_t)shape->dims[shape->rank - 1] : 1};
  for (size_t i = 0; i < 2; i++) {
    const tw_tensor *term = node->in[i + 1];
    const size_t count = term ? tw_elements(term) : 1;
    p->period[i] = count;
    if (count == 1) continue;
    if (count == (instance ? p->lines.step : length) && ends_at(term, shape, shape->rank))
      p->period[i] = 0;
    else if (instance || !ends_at(term, shape, first))
      return false;
  }
  step->alias = (tw_alias){.kind = TW_ALIAS_OVERWRITE, .input = node->in[0]};
  return true;
}

static tw_norm_term term_of(const tw_step *step, size_t which, size_t line) {
  static const float absent[] = {1, 0};
  const plan *p = step->state;
  const tw_tensor *term = step->node.in[which + 1];
  const size_t period = p->period[which];
  const float *values = term ? term->data : &absent[which];
  return (tw_norm_term){values + line % (period ? period : p->lines.step), period > 0};
}

// Threads share columns in whole vectors.
static size_t piece_width(const tw_step *step) {
  return tw_min(((const plan *)step->state)->lines.step, step->isa->lanes);
}

static void norm_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  (void)worker;
  const tw_node *node = &step->node;
  const tw_lines lines = ((const plan *)step->state)->lines;
  const size_t width = piece_width(step), across = tw_div_up(lines.step, width);
  for (size_t piece = first; piece < end; piece++) {
    const size_t column = piece % across * width, line = piece / across * lines.step + column;
    const size_t at = tw_line_start(lines, line);
    const tw_norm_call call = {.in = (const float *)node->in[0]->data + at,
                               .out = (float *)node->out[0]->data + at,
                               .length = lines.length,
                               .gain = term_of(step, 0, line),
                               .offset = term_of(step, 1, line),
                               .epsilon = ((const tw_norm_attrs *)node->attrs)->epsilon,
                               .centred = node->op != &tw_op_rms_norm,
                               .clamp = node->clamp};
    if (lines.step == 1)
      step->isa->norm->row(&call);
    else
      step->isa->norm->columns(&call, tw_min(width, lines.step - column), lines.step);
  }
}

static twite_status norm_compute(const tw_step *step, twite_error *error) {
  (void)error;
  const tw_lines lines = ((const plan *)step->state)->lines;
  tw_share_range(step, lines.count / lines.step * tw_div_up(lines.step, piece_width(step)),
                 tw_elements(step->node.out[0]) / 2, norm_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_norm = {.name = "norm",
                                  .state_size = sizeof(plan),
                                  .accepts = norm_accepts,
                                  .resize = norm_resize,
                                  .compute = norm_compute};
