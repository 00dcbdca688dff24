// Pools, reductions, norms and softmax.
#include "generator.h"

#include "ops/reduce/norm.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/reduce/top_k.h"
#include "ops/spatial/pool.h"
#include "ops/walk.h"

#include <inttypes.h>

static bool sum_fits(const tw_tensor *tensor, double count) {
  return tw_is_float(tensor) || ldexp(count, (int)tw_type_bits(tensor->type)) < INT32_MAX;
}

const char *cg_lower_pool(cg *g, const tw_node *node) {
  const tw_pool_attrs *attrs = node->attrs;
  const tw_tensor *in = node->in[0], *out = node->out[0];
  const int rank = attrs->window.rank;
  if (rank > 2) return "it has three spatial axes";
  if (!tw_is_float(in) && !tw_type_in(in->type, TW_QUANTIZABLE)) return "its integers are too wide";
  if (tw_is_constant(in) || !tw_elements(in)) return "its data is constant or empty";
  tw_span spans[2] = {{1, 1, 1, 1, 1, 0}, {1, 1, 1, 1, 1, 0}};
  int64_t low[2] = {0, 0}, high[2] = {1, 1};
  // As cg_slide would, this makes rows of a line's pixels.
  const tw_span first = tw_pool_span(node, 0);
  const int skipped = rank == 2 && tw_span_is_plain(&first) && first.in == 1;
  for (int axis = skipped; axis < rank; axis++) {
    const int i = axis - skipped;
    spans[i] = tw_pool_span(node, axis);
    high[i] = spans[i].in;
    if (!attrs->count_padding) continue;
    low[i] = -spans[i].before;
    high[i] = attrs->window.same ? INT32_MAX : spans[i].in + attrs->window.after[axis];
  }
  if (!sum_fits(in, (double)spans[0].size * (double)spans[1].size))
    return "its window is too large";
  cg_step *step =
      cg_add_step(g, node, "mc_pool", cg_format(g, "mc_pool_%s", twite_type_name(in->type)));
  cg_slide(g, step, spans[0], spans[1]);
  cg_set(g, step, ".channels = %d, .fold = %s, .ties_to_larger = %d", (int)in->shape.dims[rank + 1],
         node->op == &tw_op_max_pool ? "MC_MAX" : "MC_MEAN", tw_pool_ties_to_larger(node));
  cg_set(g, step, ".top = %d, .left = %d, .bottom = %d, .right = %d", (int)low[0], (int)low[1],
         (int)tw_clamp(high[0], 0, INT32_MAX), (int)tw_clamp(high[1], 0, INT32_MAX));
  if (tw_is_float(in)) {
    cg_set(g, step, ".low = %s, .high = %s", cg_float(g, node->clamp.low),
           cg_float(g, node->clamp.high));
    return NULL;
  }
  const tw_int_range range = tw_quantized_range(out, node->clamp);
  cg_set(g, step, ".result = {%s, %" PRId32 ", %" PRId32 ", %" PRId32 "}", cg_type(out->type),
         tw_zero_point(in), range.low, range.high);
  return NULL;
}

static cg_step *begin(cg *g, const tw_node *node, const char *type, const char *kernel) {
  cg_step *step = cg_add_step(g, node, type, kernel);
  cg_reads(g, step, "in", cg_tensor(g, node->in[0]), 0);
  cg_writes(g, step, "out", cg_tensor(g, node->out[0]), 0);
  return step;
}

static const char *loops_over(cg *g, const tw_shape *shape, unsigned chosen) {
  tw_move_axis axes[TWITE_MAX_RANK + 1];
  int rank = 0;
  for (int axis = 0; axis < shape->rank; axis++)
    if (chosen >> axis & 1)
      axes[rank++] = (tw_move_axis){shape->dims[axis], tw_stride(shape, axis), 0};
  return cg_loops(g, axes, cg_merge_axes(axes, rank));
}

const char *cg_lower_reduction(cg *g, const tw_node *node) {
  const tw_reduce_attrs *attrs = node->attrs;
  const tw_tensor *in = node->in[0], *out = node->out[0];
  const size_t count = tw_elements(in) / tw_elements(out);
  const bool sums = node->op == &tw_op_reduce_sum || node->op == &tw_op_reduce_mean;
  if (!tw_is_float(in)) {
    if (!tw_is_scaled(in)) return "its integers have no scale";
    if (node->op == &tw_op_reduce_prod) return "it is quantised";
    if (sums && !sum_fits(in, (double)count)) return "it adds too many values";
    if (!sums && (!count || !tw_quant_equal(&in->quant, &out->quant))) return "it changes scale";
  }
  cg_step *step =
      begin(g, node, "mc_reduction", tw_is_float(in) ? "mc_reduce_floats" : "mc_reduce_steps");
  cg_set(g, step, ".kept = %s", loops_over(g, &in->shape, ~tw_reduced_axes(node)));
  cg_set(g, step, ".folded = %s", loops_over(g, &in->shape, tw_reduced_axes(node)));
  cg_set(g, step, ".fold = %s, .keeps_nan = %d",
         node->op == &tw_op_reduce_sum    ? "MC_SUM"
         : node->op == &tw_op_reduce_mean ? "MC_MEAN"
         : node->op == &tw_op_reduce_prod ? "MC_PRODUCT"
         : node->op == &tw_op_reduce_max  ? "MC_MAX"
                                          : "MC_MIN",
         attrs->keeps_nan);
  if (tw_is_float(in)) return NULL;
  cg_set(g, step, ".in_zero = %" PRId32 ", .result = %s", tw_zero_point(in),
         cg_result(g, out, TW_NO_CLAMP));
  if (sums)
    cg_set(g, step, ".scale = %s, .factor = %s",
           attrs->rounds_once ? "mc_rescale_once" : "tw_rescale",
           cg_factor(g, tw_reduce_factor(node, count)));
  return NULL;
}

static cg_step *along(cg *g, const tw_node *node, int64_t axis, const char *kernel) {
  const tw_lines lines = tw_lines_along(&node->in[0]->shape, axis);
  cg_step *step = begin(g, node, "mc_lines", kernel);
  cg_set(g, step, ".count = %zu, .length = %zu, .step = %zu, .in_type = %s, .out_type = %s",
         lines.count, lines.length, lines.step, cg_type(node->in[0]->type),
         cg_type(node->out[0]->type));
  return step;
}

const char *cg_lower_softmax(cg *g, const tw_node *node) {
  const tw_softmax_attrs *attrs = node->attrs;
  const bool is_log = node->op == &tw_op_log_softmax;
  if (tw_is_float(node->in[0])) {
    cg_set(g, along(g, node, attrs->axis, "mc_softmax_floats"), ".beta = %s, .is_log = %d",
           cg_float(g, attrs->beta), is_log);
    return NULL;
  }
  if (!tw_softmax_is_fixed_point(node)) return "its result does not have the usual scale";
  tw_softmax_tables *tables = CG_NEW(g, tw_softmax_tables, 1);
  tw_softmax_tabulate(node, tables);
  if (node->in[0]->type == TWITE_I16)
    cg_set(g, along(g, node, attrs->axis, "mc_softmax_words"), ".table = %s, .factor = %s",
           cg_array(g, "curves", TWITE_I16, &tables->exp, 2 * TW_LENGTH(tables->exp.knots)),
           cg_factor(g, tables->to_exponent));
  else if (is_log) // The exponents, and then their exponentials.
    cg_set(g, along(g, node, attrs->axis, "mc_log_softmax_bytes"), ".table = %s",
           cg_array(g, "exponentials", TWITE_I32, tables->exponents, 512));
  else
    cg_set(g, along(g, node, attrs->axis, "mc_softmax_bytes"), ".table = %s",
           cg_array(g, "exponentials", TWITE_I32, tables->exp_q0, 256));
  return NULL;
}

const char *cg_lower_extreme(cg *g, const tw_node *node) {
  if (node->in[0]->type == TWITE_I64) return "it has int64 values";
  cg_set(g, along(g, node, tw_int_at(node->in[1], 0), "mc_find_extreme"), ".is_least = %d",
         node->op == &tw_op_arg_min);
  return NULL;
}

// Whether a gain or an offset is absent, one constant, or a constant for each place of a row.
static bool suits_rows(const tw_tensor *factor, int axes, size_t length) {
  if (!factor) return true;
  const int rank = factor->shape.rank;
  return tw_is_constant(factor) && tw_is_float(factor) &&
         (tw_elements(factor) == 1 ||
          (tw_elements(factor) == length &&
           (rank <= axes || tw_count_before(&factor->shape, rank - axes) == 1)));
}

const char *cg_lower_norm(cg *g, const tw_node *node) {
  const tw_norm_attrs *attrs = node->attrs;
  const tw_tensor *in = node->in[0], *gain = node->in[1], *offset = node->in[2];
  const int rank = in->shape.rank, first = attrs->axis < 0 ? attrs->axis + rank : attrs->axis;
  const size_t length = tw_count_between(&in->shape, first, rank);
  const bool is_length = node->op == &tw_op_l2_norm;
  if (!tw_is_float(in) && !(is_length && tw_type_in(in->type, TW_BYTES) && !gain && !offset))
    return "it is quantised";
  if (!suits_rows(gain, rank - first, length) || !suits_rows(offset, rank - first, length))
    return "its gain or offset is not a constant for each place of a row";
  cg_step *step =
      begin(g, node, "mc_norm", tw_is_float(in) ? "mc_normalize_floats" : "mc_normalize_bytes");
  cg_set(g, step, ".count = %zu, .length = %zu, .type = %s, .in_zero = %" PRId32,
         tw_elements(in) / length, length, cg_type(in->type), tw_zero_point(in));
  if (!tw_is_float(in)) return NULL;
  cg_set(g, step, ".epsilon = %s, .low = %s, .high = %s, .is_centred = %d, .is_length = %d",
         cg_float(g, attrs->epsilon), cg_float(g, node->clamp.low), cg_float(g, node->clamp.high),
         node->op == &tw_op_layer_norm, is_length);
  if (gain)
    cg_set(g, step, ".gains = %s, .gain_step = %d", cg_tensor(g, gain).constant,
           tw_elements(gain) > 1);
  if (offset)
    cg_set(g, step, ".offsets = %s, .offset_step = %d", cg_tensor(g, offset).constant,
           tw_elements(offset) > 1);
  return NULL;
}
