// Functions of one or two values. Those of one byte have become tables before they get here.
#include "generator.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/convert.h"
#include "ops/elementwise/lookup.h"
#include "ops/elementwise/unary.h"

#include <inttypes.h>

// The functions for floats, and for scaled integers.
typedef struct function {
  const tw_op *op;
  const char *real, *steps;
} function;

// clang-format off
static const function unary[] = {
    {&tw_op_clamp}, {&tw_op_leaky_relu}, {&tw_op_elu}, {&tw_op_gelu, "mc_gelu"},
    {&tw_op_logistic, "mc_logistic"}, {&tw_op_tanh, "tanhf"}, {&tw_op_hard_swish, "mc_hard_swish"},
    {&tw_op_silu, "mc_silu"}, {&tw_op_softplus, "mc_softplus"}, {&tw_op_exp, "expf"},
    {&tw_op_log, "logf"}, {&tw_op_sqrt, "sqrtf"}, {&tw_op_rsqrt, "mc_rsqrt"}, {&tw_op_sin, "sinf"},
    {&tw_op_cos, "cosf"}, {&tw_op_square, "mc_square"}, {&tw_op_neg, "mc_negate"},
    {&tw_op_abs, "fabsf"}, {&tw_op_erf, "erff"}, {&tw_op_floor, "floorf"}, {&tw_op_ceil, "ceilf"},
    {&tw_op_round, "nearbyintf"}, {0}};
static const function binary[] = {
    {&tw_op_add, "mc_add", "tw_add_steps"}, {&tw_op_sub, "mc_sub", "tw_sub_steps"},
    {&tw_op_mul, "mc_mul", "tw_mul_steps"}, {&tw_op_div, "mc_div", "tw_div_steps"},
    {&tw_op_maximum, "mc_maximum", "mc_larger"}, {&tw_op_minimum, "mc_minimum", "mc_smaller"},
    {&tw_op_squared_difference, "mc_squared_difference", "tw_squared_difference_steps"},
    {&tw_op_prelu, "mc_prelu", "tw_prelu_steps"}, {&tw_op_pow, "mc_pow"}, {0}};
// clang-format on

static const function *find(const function *list, const tw_op *op) {
  while (list->op && list->op != op) list++;
  return list;
}

bool cg_knows_pointwise(const tw_op *op, size_t inputs) {
  return find(inputs == 1 ? unary : binary, op)->op;
}

void cg_go_in_step(cg_step *step, size_t rows) {
  step->rows = rows;
  step->window = (tw_span){(int64_t)rows, (int64_t)rows, 1, 1, 1, 0};
  step->reads_first = true;
}

static cg_step *map(cg *g, const tw_node *node, cg_operand in, cg_operand out, size_t rows,
                    size_t count, const char *line) {
  cg_step *step = cg_add_step(g, node, "mc_unary", "mc_map");
  cg_go_in_step(step, rows);
  cg_reads(g, step, "in", in, rows);
  cg_writes(g, step, "out", out, rows);
  cg_set(g, step, ".count = %zu, .line = %s", count / rows, line);
  return step;
}

void cg_look_up(cg *g, const tw_node *node, cg_operand in, cg_operand out, size_t rows,
                const uint8_t *table) {
  cg_step *step = map(g, node, in, out, rows, in.bytes, "mc_look_up");
  cg_set(g, step, ".table = %s", cg_array(g, "table", TWITE_U8, table, 256));
}

static cg_step *map_node(cg *g, const tw_node *node, const char *line) {
  const tw_tensor *in = node->in[0], *out = node->out[0];
  cg_step *step = map(g, node, cg_tensor(g, in), cg_tensor(g, out), cg_rows_of(&out->shape),
                      tw_elements(out), line);
  if (!tw_is_float(in))
    cg_set(g, step, ".in_type = %s, .in_zero = %" PRId32, cg_type(in->type), tw_zero_point(in));
  const tw_range clamp = node->op == &tw_op_clamp ? *(const tw_range *)node->attrs : TW_NO_CLAMP;
  if (!tw_is_float(out)) cg_set(g, step, ".result = %s", cg_result(g, out, clamp));
  return step;
}

static void requantize(cg *g, const tw_node *node, float slope) {
  const double in = tw_scale(node->in[0]), out = tw_scale(node->out[0]);
  cg_set(g, map_node(g, node, "mc_requantize"), ".above = %s, .below = %s",
         cg_factor(g, tw_factor_of(in / out)), cg_factor(g, tw_factor_of(in * slope / out)));
}

const char *cg_lower_conversion(cg *g, const tw_node *node) {
  const tw_tensor *in = node->in[0], *out = node->out[0];
  if (node->op == &tw_op_lookup) {
    cg_look_up(g, node, cg_tensor(g, in), cg_tensor(g, out), cg_rows_of(&out->shape),
               node->in[1]->data);
  } else if (node->op == &tw_op_cast) {
    if (tw_is_float(in) || in->type == TWITE_I64) return "it casts floats or int64";
    if (tw_is_float(out) && tw_zero_point(in)) return "it casts quantised values to floats";
    cg_set(g, map_node(g, node, tw_is_float(out) ? "mc_dequantize" : "mc_cast_integer"),
           ".alpha = 1");
  } else if (!tw_is_scaled(node->op == &tw_op_quantize ? out : in) || in->quant.count > 1 ||
             !(tw_is_float(in) || tw_is_scaled(in))) {
    return "it has 32-bit integers, or several scales";
  } else if (node->op == &tw_op_dequantize) {
    cg_set(g, map_node(g, node, "mc_dequantize"), ".alpha = %s", cg_float(g, tw_scale(in)));
  } else if (tw_is_float(in)) {
    cg_set(g, map_node(g, node, "mc_quantize"), ".alpha = %s, .ties_to_even = %d",
           cg_float(g, tw_scale(out)), ((const tw_quantize_attrs *)node->attrs)->ties_to_even);
  } else {
    requantize(g, node, 1);
  }
  return NULL;
}

static float slope_of(const tw_node *node) {
  return node->op == &tw_op_clamp ? 1 : ((const tw_slope_attrs *)node->attrs)->alpha;
}

static const char *lower_words(cg *g, const tw_node *node) {
  if (node->op == &tw_op_clamp || node->op == &tw_op_leaky_relu || node->op == &tw_op_abs) {
    requantize(g, node, node->op == &tw_op_abs ? -1 : slope_of(node));
  } else if (tw_is_q15_sigmoid(node)) {
    tw_sigmoid_curve curve;
    tw_make_sigmoid_curve(node, node->op == &tw_op_tanh, &curve);
    cg_text knots = {0};
    for (size_t i = 0; i < TW_LENGTH(curve.knots); i++)
      cg_print(g, &knots, "%s%d,", i % 14 ? "" : "\n        ", curve.knots[i]);
    g->constant_bytes += sizeof curve;
    cg_set(g, map_node(g, node, "mc_follow_sigmoid"),
           ".table = &(const tw_sigmoid_curve){%" PRId64 ", %d, %d, {%s}}", curve.multiplier,
           curve.shift, curve.is_tanh, knots.bytes);
  } else if (tw_samples_of(node)) {
    tw_curve *curve = CG_NEW(g, tw_curve, 1);
    tw_sample_curve(node, tw_samples_of(node), curve);
    cg_set(g, map_node(g, node, "mc_follow_curve"), ".table = %s",
           cg_array(g, "curve", TWITE_I16, curve->knots, TW_LENGTH(curve->knots)));
  } else {
    return "it has int16 values";
  }
  return NULL;
}

const char *cg_lower_unary(cg *g, const tw_node *node) {
  const tw_tensor *in = node->in[0];
  if (in->type == TWITE_I16 && tw_is_scaled(in)) return lower_words(g, node);
  if (!tw_is_float(in)) return "its integers have no scale";
  const char *name = find(unary, node->op)->real;
  if (node->op == &tw_op_gelu && ((const tw_gelu_attrs *)node->attrs)->approximate)
    name = "mc_gelu_by_tanh";
  if (name) {
    cg_set(g, map_node(g, node, "mc_apply"), ".function = %s", name);
    return NULL;
  }
  const tw_range clamp = node->op == &tw_op_clamp ? *(const tw_range *)node->attrs : TW_NO_CLAMP;
  cg_set(g, map_node(g, node, node->op == &tw_op_elu ? "mc_elu" : "mc_bend"),
         ".alpha = %s, .low = %s, .high = %s", cg_float(g, slope_of(node)), cg_float(g, clamp.low),
         cg_float(g, clamp.high));
  return NULL;
}

// Whether mc_add_bytes serves, once the operand with the larger scale is the first.
static bool suits_quick_add(const tw_node *node, const tw_binary_params *p) {
  const tw_tensor *out = node->out[0];
  return node->op == &tw_op_add && out->type == TWITE_I8 && p->out_factor.shift < 0 &&
         (p->a_factor.shift < 0) != (p->b_factor.shift < 0) &&
         (p->a_factor.shift < 0 ? p->b_factor : p->a_factor).multiplier == 1 << 30 &&
         tw_elements(node->in[0]) == tw_elements(out) &&
         tw_elements(node->in[1]) == tw_elements(out);
}

static void set_operands(cg *g, cg_step *step, const tw_tensor *a, const tw_tensor *b) {
  const tw_tensor *out = step->node->out[0], *operands[] = {a, b};
  int64_t strides[2][TWITE_MAX_RANK];
  size_t rows = cg_rows_of(&out->shape);
  int split = 0; // The axes before this one make the rows.
  while (tw_count_before(&out->shape, split) < rows) split++;
  // Each operand must have all of the rows, or one that serves for all.
  size_t own_rows[2] = {1, 1};
  for (size_t i = 0; i < 2; i++) {
    tw_broadcast_strides(&operands[i]->shape, out->shape.rank, strides[i]);
    for (int axis = 0; axis < split; axis++)
      if (strides[i][axis]) own_rows[i] *= (size_t)out->shape.dims[axis];
  }
  if ((own_rows[0] > 1 && own_rows[0] < rows) || (own_rows[1] > 1 && own_rows[1] < rows))
    rows = 1, split = 0;
  cg_go_in_step(step, rows);
  for (size_t i = 0; i < 2; i++) {
    const bool is_whole = tw_elements(operands[i]) == tw_elements(out);
    step->reads_first &= is_whole || tw_is_constant(operands[i]) || (rows > 1 && own_rows[i] == 1);
    cg_reads(g, step, i ? "b" : "a", cg_tensor(g, operands[i]),
             rows == 1 || own_rows[i] > 1 ? rows : 0);
  }
  cg_writes(g, step, "out", cg_tensor(g, out), rows);
  tw_move_axis axes[TWITE_MAX_RANK + 1];
  for (int axis = split; axis < out->shape.rank; axis++)
    axes[axis - split] = (tw_move_axis){out->shape.dims[axis], strides[0][axis], strides[1][axis]};
  cg_set(g, step, ".loops = %s", cg_loops(g, axes, cg_merge_axes(axes, out->shape.rank - split)));
  cg_set(g, step, ".a_type = %s, .b_type = %s, .out_type = %s", cg_type(a->type), cg_type(b->type),
         cg_type(out->type));
}

const char *cg_lower_binary(cg *g, const tw_node *node) {
  const function *f = find(binary, node->op);
  const tw_tensor *a = node->in[0], *b = node->in[1], *out = node->out[0];
  if (tw_is_float(out)) {
    cg_step *step = cg_add_step(g, node, "mc_binary", "mc_combine");
    set_operands(g, step, a, b);
    cg_set(g, step, ".line = %s, .low = %s, .high = %s", f->real, cg_float(g, node->clamp.low),
           cg_float(g, node->clamp.high));
    return NULL;
  }
  if (!tw_is_scaled(out)) return "its integers have no scale";
  tw_binary_params p = {.range = tw_quantized_range(out, TW_NO_CLAMP)};
  if (tw_computes_with_scales(node) && !tw_integer_rule(node, &p))
    return "its scales have no rule in integers";
  const bool is_quick = suits_quick_add(node, &p);
  if (is_quick && p.a_factor.shift < 0) {
    const tw_binary_params q = p;
    p.a_zero = q.b_zero, p.a_factor = q.b_factor, a = node->in[1];
    p.b_zero = q.a_zero, p.b_factor = q.a_factor, b = node->in[0];
  }
  cg_step *step = cg_add_step(g, node, "mc_binary", "mc_combine");
  set_operands(g, step, a, b);
  if (is_quick)
    cg_set(g, step, ".line = mc_add_bytes");
  else
    cg_set(g, step, ".line = mc_combine_steps, .steps = %s", f->steps);
  cg_set(g, step, ".params = {%d, %d, %d, %d, %s, %s, %s, {%d, %d}}", (int)p.a_zero, (int)p.b_zero,
         (int)p.out_zero, p.left_shift, cg_factor(g, p.a_factor), cg_factor(g, p.b_factor),
         cg_factor(g, p.out_factor), (int)p.range.low, (int)p.range.high);
  return NULL;
}
