#include "ops/reduce/reduce.h"

#include "ops/check.h"
#include "ops/quantized.h"
#include "ops/walk.h"

typedef enum fold { SUM, MEAN, PRODUCT, MAX, MIN, LOG_SUM_EXP } fold;

static fold fold_of(const tw_node *node) { return *(const fold *)node->op->variant; }

static twite_status read_axes(const tw_node *node, unsigned *axes, twite_error *error) {
  const tw_tensor *list = node->in[1];
  const int rank = node->in[0]->shape.rank;
  *axes = list ? 0 : (1U << rank) - 1;
  // A scalar has nothing to reduce, whichever axes are named.
  for (size_t i = 0; list && rank > 0 && i < tw_elements(list); i++) {
    int axis;
    TW_TRY(tw_axis(tw_int_at(list, i), rank, &axis, error));
    *axes |= 1U << axis;
  }
  return TWITE_OK;
}

unsigned tw_reduced_axes(const tw_node *node) {
  unsigned axes;
  return read_axes(node, &axes, NULL) == TWITE_OK ? axes : 0;
}

tw_factor tw_reduce_factor(const tw_node *node, size_t count) {
  const double in = tw_scale(node->in[0]), out = tw_scale(node->out[0]);
  // Each of a product's steps takes an equal share of the output's scale.
  if (fold_of(node) == PRODUCT) return tw_factor_of(in / pow(out, 1.0 / (double)tw_max(count, 1)));
  const tw_factor factor = tw_factor_of(in / out);
  if (fold_of(node) != MEAN || count == 0) return factor;
  const int shift = (int)tw_clamp(63 - __builtin_clzll(count), 0, 31 + factor.shift);
  return (tw_factor){(int32_t)(((uint64_t)factor.multiplier << shift) / count),
                     factor.shift - shift};
}

static twite_status reduce_check(const tw_node *node, twite_error *error) {
  const tw_tensor *in = node->in[0], *out = node->out[0];
  TW_TRY(tw_need_type(node->in[1], TW_INDICES, error));
  TW_TRY(tw_need_same_type(in, out, error));
  if (!tw_is_scaled(in) && !tw_is_scaled(out)) return TWITE_OK;
  TW_TRY(tw_need_quantized(in, error));
  return tw_need_quantized(out, error);
}

static twite_status reduce_shape(const tw_node *node, twite_error *error) {
  const tw_shape *in = &node->in[0]->shape;
  const bool keep_dims = ((const tw_reduce_attrs *)node->attrs)->keep_dims;
  unsigned axes;
  TW_TRY(read_axes(node, &axes, error));
  tw_shape out = {0};
  for (int axis = 0; axis < in->rank; axis++) {
    const bool reduced = axes >> axis & 1;
    if (!reduced || keep_dims) out.dims[out.rank++] = reduced ? 1 : in->dims[axis];
  }
  node->out[0]->shape = out;
  return TWITE_OK;
}

// The input's elements that make one output: `count` places of `walk`, counted from `first`.
typedef struct group {
  const tw_tensor *in;
  tw_walk walk;
  size_t first, count;
  bool keeps_nan;
} group;

static size_t next_place(group *g) {
  const size_t place = g->first + g->walk.at[0];
  tw_walk_next(&g->walk);
  return place;
}

static double fold_reals(group *g, fold how) {
  double y = how == MAX ? -INFINITY : how == MIN ? INFINITY : (double)(how == PRODUCT);
  for (size_t i = 0; i < g->count; i++) {
    const double x = tw_real_at(g->in, next_place(g));
    if (g->keeps_nan && isnan(x)) y = x;
    switch (how) {
    case PRODUCT: y *= x; break;
    case MAX: y = x > y ? x : y; break;
    case MIN: y = x < y ? x : y; break;
    default: y += x;
    }
  }
  return how == MEAN ? y / (double)g->count : y;
}

static int64_t fold_integers(group *g, fold how) {
  const twite_type type = g->in->type;
  int64_t y = how == MAX ? tw_type_min(type) : how == MIN ? tw_type_max(type) : how == PRODUCT;
  for (size_t i = 0; i < g->count; i++) {
    const int64_t x = tw_int_at(g->in, next_place(g));
    switch (how) {
    case PRODUCT: y = (int64_t)((uint64_t)y * (uint64_t)x); break;
    case MAX: y = x > y ? x : y; break;
    case MIN: y = x < y ? x : y; break;
    default: y = (int64_t)((uint64_t)y + (uint64_t)x);
    }
  }
  return how == MEAN && g->count ? y / (int64_t)g->count : y;
}

static int64_t sum_steps(group *g, tw_factor factor, bool rounds_once) {
  return tw_rescale_sum(fold_integers(g, SUM) - (int64_t)g->count * tw_zero_point(g->in), factor,
                        rounds_once);
}

static int64_t multiply_steps(group *g, tw_factor factor) {
  int64_t y = tw_steps_at(g->in, next_place(g));
  for (size_t i = 1; i < g->count; i++)
    y = tw_rescale_wide(y * tw_steps_at(g->in, next_place(g)), factor);
  return tw_rescale_wide(y, factor);
}

static twite_status reduce_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *in = node->in[0], *out = node->out[0];
  const unsigned axes = tw_reduced_axes(node);
  tw_shape kept = in->shape, folded = in->shape;
  for (int axis = 0; axis < kept.rank; axis++) (axes >> axis & 1 ? &kept : &folded)->dims[axis] = 1;
  tw_walk firsts = tw_walk_broadcast(&kept, &in->shape, NULL, NULL);
  group g = {.in = in,
             .walk = tw_walk_broadcast(&folded, &in->shape, NULL, NULL),
             .first = 0,
             .count = tw_count(&folded),
             .keeps_nan = ((const tw_reduce_attrs *)node->attrs)->keeps_nan};
  const fold how = fold_of(node);
  const bool scaled = tw_is_scaled(in);
  const tw_factor factor = tw_reduce_factor(node, g.count);
  for (size_t i = 0, count = tw_elements(out); i < count; i++, tw_walk_next(&firsts)) {
    g.first = firsts.at[0];
    if (scaled && (how == SUM || how == MEAN))
      tw_set_steps(out, i,
                   sum_steps(&g, factor, ((const tw_reduce_attrs *)node->attrs)->rounds_once));
    else if (scaled && how == PRODUCT && g.count)
      tw_set_steps(out, i, multiply_steps(&g, factor));
    else if (scaled || tw_is_float(in))
      tw_set_real(out, i, fold_reals(&g, how));
    else
      tw_set_int(out, i, fold_integers(&g, how));
  }
  return TWITE_OK;
}

static int reduce_rank(const tw_node *node) {
  const int data = tw_known_rank(node->in[0]), axes = tw_known_length(node->in[1]);
  if (((const tw_reduce_attrs *)node->attrs)->keep_dims) return data;
  return !node->in[1] ? 0 : axes < 0 ? TW_UNKNOWN : data - axes;
}

TW_FIELDS(reduce_fields, TW_FIELD(tw_reduce_attrs, keep_dims));

#define REDUCTION(id, title, how, more_types)                                                      \
  const tw_op tw_op_reduce_##id = {.name = (title),                                                \
                                   .attrs_size = sizeof(tw_reduce_attrs),                          \
                                   .inputs = 1,                                                    \
                                   .max_inputs = 2,                                                \
                                   .outputs = 1,                                                   \
                                   .types = (TW_NUMBERS & ~TW_TYPE(U64)) | (more_types),           \
                                   .shape_inputs = TW_INPUT(1),                                    \
                                   .variant = &(const fold){how},                                  \
                                   .check = reduce_check,                                          \
                                   .shape = reduce_shape,                                          \
                                   .reference = reduce_reference,                                  \
                                   .flags = (how) == PRODUCT ? 0 : TW_OP_STEADY,                   \
                                   .fields = reduce_fields,                                        \
                                   .rank = reduce_rank}
REDUCTION(sum, "ReduceSum", SUM, 0);
REDUCTION(mean, "ReduceMean", MEAN, 0);
REDUCTION(prod, "ReduceProd", PRODUCT, 0);
REDUCTION(max, "ReduceMax", MAX, TW_TYPE(BOOL));
REDUCTION(min, "ReduceMin", MIN, TW_TYPE(BOOL));

static twite_status cumsum_shape(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_count(node->in[1], 1, error));
  return tw_shape_of_input(node, error);
}

static double accumulate(fold how, double total, double x) {
  if (how != LOG_SUM_EXP) return how == PRODUCT ? total * x : total + x;
  return total == x ? x + M_LN2 : fmax(total, x) + log1p(exp(-fabs(total - x)));
}

static twite_status cumsum_reference(const tw_node *node, twite_error *error) {
  const tw_cumsum_attrs *attrs = node->attrs;
  const tw_tensor *in = node->in[0], *out = node->out[0];
  int axis;
  TW_TRY(tw_axis(tw_int_at(node->in[1], 0), in->shape.rank, &axis, error));
  const tw_lines lines = tw_lines_along(&in->shape, axis);
  const fold how = fold_of(node);
  for (size_t line = 0; line < lines.count; line++) {
    const size_t start = tw_line_start(lines, line);
    uint64_t whole = how == PRODUCT;
    double real = how == LOG_SUM_EXP ? -(double)INFINITY : (double)whole;
    for (size_t i = 0; i < lines.length; i++) {
      const size_t at = start + (attrs->reverse ? lines.length - 1 - i : i) * lines.step;
      if (tw_is_float(in) || tw_is_scaled(in)) {
        const double before = real;
        real = accumulate(how, real, tw_real_at(in, at));
        tw_set_real(out, at, attrs->exclusive ? before : real);
      } else {
        const uint64_t before = whole, x = (uint64_t)tw_int_at(in, at);
        whole = how == PRODUCT ? whole * x : whole + x;
        tw_set_int(out, at, (int64_t)(attrs->exclusive ? before : whole));
      }
    }
  }
  return TWITE_OK;
}

TW_FIELDS(cumsum_fields, TW_FIELD(tw_cumsum_attrs, exclusive), TW_FIELD(tw_cumsum_attrs, reverse));

#define RUNNING(id, title, how, type_set)                                                          \
  const tw_op tw_op_##id = {.name = (title),                                                       \
                            .attrs_size = sizeof(tw_cumsum_attrs),                                 \
                            .inputs = 2,                                                           \
                            .outputs = 1,                                                          \
                            .types = (type_set),                                                   \
                            .variant = &(const fold){how},                                         \
                            .check = reduce_check,                                                 \
                            .shape = cumsum_shape,                                                 \
                            .reference = cumsum_reference,                                         \
                            .fields = cumsum_fields}
RUNNING(cumsum, "CumSum", SUM, TW_NUMBERS);
RUNNING(cumprod, "CumProd", PRODUCT, TW_NUMBERS);
RUNNING(cumlogsumexp, "CumLogSumExp", LOG_SUM_EXP, TW_FLOATS);
