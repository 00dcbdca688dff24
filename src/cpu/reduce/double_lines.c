// Softmax and the norms on float64, a line at a time.
#include "cpu/reduce/double_lines.h"

#include "cpu/reduce/strips.h"
#include "ops/reduce/norm.h"
#include "ops/reduce/softmax.h"

#include <math.h>

enum { COLUMNS = 8 }; // A cache line of them is turned into rows.

static bool is_softmax(const tw_node *node) {
  return node->op == &tw_op_softmax || node->op == &tw_op_log_softmax;
}

static bool doubles_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  if (!is_softmax(node) && node->op != &tw_op_lp_norm && node->op != &tw_op_layer_norm &&
      node->op != &tw_op_rms_norm)
    return false;
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i] && node->in[i]->type != TWITE_F64) return false;
  return is_softmax(node) ? ((const tw_softmax_attrs *)node->attrs)->beta > 0
                          : !tw_is_clamped(node);
}

// Whether a gain or an offset has one value, one for each place in a line, or one for each line.
static bool suits_lines(const tw_tensor *term, const tw_shape *data, size_t length) {
  if (!term || tw_elements(term) == 1) return true;
  const size_t run = tw_run_of_term(term, data);
  return run == length || (run == 1 && tw_elements(term) == length);
}

static bool doubles_resize(tw_step *step) {
  const tw_node *node = &step->node;
  const tw_shape *shape = &node->in[0]->shape;
  tw_strips *s = step->state;
  if (is_softmax(node)) {
    *s = tw_strips_along(shape, ((const tw_softmax_attrs *)node->attrs)->axis);
  } else if (node->op == &tw_op_lp_norm) {
    *s = tw_strips_along(shape, ((const tw_lp_norm_attrs *)node->attrs)->axis);
  } else {
    *s = tw_strips_from(shape, ((const tw_norm_attrs *)node->attrs)->axis);
    if (!suits_lines(node->in[1], shape, s->length) || !suits_lines(node->in[2], shape, s->length))
      return false;
  }
  s->most = COLUMNS;
  if (s->inner > 1)
    tw_reserve_for_threads(step, s->length * tw_min(s->inner, COLUMNS) * sizeof(double),
                           tw_task_count(step, tw_count(shape)));
  step->alias = (tw_alias){.kind = TW_ALIAS_OVERWRITE, .input = node->in[0]};
  return true;
}

static tw_double_term term_of(const tw_node *node, size_t input, size_t line, size_t length) {
  static const double absent[] = {1, -0.0};
  const tw_tensor *term = node->op == &tw_op_lp_norm ? NULL : node->in[input];
  if (!term) return (tw_double_term){&absent[input - 1], true};
  const size_t count = tw_elements(term);
  if (count > 1 && tw_run_of_term(term, &node->in[0]->shape) != length)
    return (tw_double_term){term->data, false};
  return (tw_double_term){(const double *)term->data + line % count, true};
}

static void do_line(const tw_step *step, size_t line, const double *in, double *out) {
  const tw_node *node = &step->node;
  const struct tw_double_lines_routines *routines = step->isa->double_lines;
  const size_t length = ((const tw_strips *)step->state)->length;
  if (is_softmax(node)) {
    routines->softmax(in, length, ((const tw_softmax_attrs *)node->attrs)->beta,
                      node->op == &tw_op_log_softmax, out);
    return;
  }
  double centre = 0, size;
  if (node->op == &tw_op_lp_norm) {
    const int p = ((const tw_lp_norm_attrs *)node->attrs)->p;
    const double sum = routines->sum(in, length, 0, p);
    size = sum == 0 ? 1 : p == 1 ? sum : sqrt(sum);
  } else {
    if (node->op == &tw_op_layer_norm) centre = routines->sum(in, length, 0, 0) / (double)length;
    size = sqrt(routines->sum(in, length, centre, 2) / (double)length +
                ((const tw_norm_attrs *)node->attrs)->epsilon);
  }
  routines->scale(in, length, centre, size, term_of(node, 1, line, length),
                  term_of(node, 2, line, length), out);
}

static void doubles_range(const tw_step *step, size_t first, size_t end, size_t worker) {
  const tw_strips *s = step->state;
  const size_t length = s->length;
  double *tile = s->inner > 1 ? (double *)tw_thread_scratch(step, worker) : NULL;
  for (size_t index = first; index < end; index++) {
    const tw_strip strip = tw_strip_at(s, index);
    const double *in = (const double *)step->node.in[0]->data + strip.start;
    double *out = (double *)step->node.out[0]->data + strip.start;
    if (tile) tw_turn(step->isa, tile, length, in, s->inner, length, strip.width, sizeof *in);
    for (size_t i = 0; i < strip.width; i++)
      do_line(step, strip.line + i, (tile ? tile : in) + i * length,
              (tile ? tile : out) + i * length);
    if (tile) tw_turn(step->isa, out, s->inner, tile, length, strip.width, length, sizeof *in);
  }
}

static twite_status doubles_compute(const tw_step *step, twite_error *error) {
  (void)error;
  tw_share_range(step, tw_strip_count(step->state), tw_elements(step->node.in[0]), doubles_range);
  return TWITE_OK;
}

const tw_kernel tw_kernel_double_lines = {.name = "double lines",
                                          .state_size = sizeof(tw_strips),
                                          .accepts = doubles_accepts,
                                          .resize = doubles_resize,
                                          .compute = doubles_compute};
