#include "ops/classical/forest.h"

#include "ops/check.h"

static size_t width_of(const tw_node *node) {
  return (size_t)node->in[TW_FOREST_WEIGHTS]->shape.dims[1];
}

static bool leads_on(const tw_node *node, int64_t from, int32_t to) {
  if (to < 0) return ~(uint32_t)to < tw_elements(node->in[TW_FOREST_FIRSTS]);
  return to > from && (size_t)to < tw_elements(node->in[TW_FOREST_THRESHOLDS]);
}

static bool is_sound(const tw_node *node) {
  const tw_forest_attrs *attrs = node->attrs;
  const tw_split *splits = node->in[TW_FOREST_SPLITS]->data;
  const int32_t *roots = node->in[TW_FOREST_ROOTS]->data,
                *firsts = node->in[TW_FOREST_FIRSTS]->data;
  for (size_t i = 0, count = tw_elements(node->in[TW_FOREST_THRESHOLDS]); i < count; i++)
    if (splits[i].column < 0 || splits[i].column >= attrs->columns ||
        !leads_on(node, (int64_t)i, splits[i].below) ||
        !leads_on(node, (int64_t)i, splits[i].above))
      return false;
  for (size_t i = 0, count = tw_elements(node->in[TW_FOREST_ROOTS]); i < count; i++)
    if (!leads_on(node, -1, roots[i])) return false;
  for (size_t i = 0, count = tw_elements(node->in[TW_FOREST_FIRSTS]); i < count; i++)
    if (firsts[i] < 0 || firsts[i] + (int64_t)width_of(node) > attrs->targets) return false;
  return true;
}

static twite_status forest_check(const tw_node *node, twite_error *error) {
  tw_tensor *const *in = node->in;
  for (size_t i = TW_FOREST_SPLITS; i < TW_FOREST_INPUTS; i++) {
    const twite_type type = i == TW_FOREST_THRESHOLDS ? TWITE_F64
                            : i == TW_FOREST_WEIGHTS  ? in[TW_FOREST_DATA]->type
                                                      : TWITE_I32;
    TW_TRY(tw_need_type(in[i], (tw_types)1 << type, error));
    if (!tw_is_constant(in[i])) return tw_fail(error, TWITE_INVALID, "its trees are not constant");
  }
  TW_TRY(tw_need_count(in[TW_FOREST_SPLITS], tw_size_mul(tw_elements(in[TW_FOREST_THRESHOLDS]), 4),
                       error));
  TW_TRY(tw_need_rank(in[TW_FOREST_WEIGHTS], 2, error));
  TW_TRY(tw_need_count(in[TW_FOREST_FIRSTS], (size_t)in[TW_FOREST_WEIGHTS]->shape.dims[0], error));
  if (!is_sound(node))
    return tw_fail(error, TWITE_INVALID,
                   "its trees name a column, node or target that is not there");
  return tw_check_keeps_type(node, error);
}

static twite_status forest_shape(const tw_node *node, twite_error *error) {
  const tw_forest_attrs *attrs = node->attrs;
  const tw_tensor *data = node->in[TW_FOREST_DATA];
  TW_TRY(tw_need_rank(data, 2, error));
  if (data->shape.dims[1] < attrs->columns)
    return tw_fail(error, TWITE_INVALID, "\"%.200s\" is %s, but the trees need %d columns",
                   data->name, tw_shape_text(&data->shape).text, attrs->columns);
  node->out[0]->shape = (tw_shape){2, {data->shape.dims[0], attrs->targets}};
  return TWITE_OK;
}

static size_t leaf_of(const tw_node *node, size_t row, int32_t at) {
  const tw_tensor *data = node->in[TW_FOREST_DATA];
  const tw_split *splits = node->in[TW_FOREST_SPLITS]->data;
  const double *thresholds = node->in[TW_FOREST_THRESHOLDS]->data;
  while (at >= 0) {
    const double x =
        tw_float_at(data, row * (size_t)data->shape.dims[1] + (size_t)splits[at].column);
    const bool is_above = isnan(x) ? splits[at].nan_goes_above != 0 : !(x <= thresholds[at]);
    at = is_above ? splits[at].above : splits[at].below;
  }
  return ~(uint32_t)at;
}

static twite_status forest_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_forest_combiner how = ((const tw_forest_attrs *)node->attrs)->combiner;
  const tw_tensor *out = node->out[0], *roots = node->in[TW_FOREST_ROOTS];
  const size_t count = tw_elements(out), targets = (size_t)out->shape.dims[1],
               width = width_of(node);
  for (size_t i = 0; i < count; i++) tw_set_float(out, i, how == TW_FOREST_SUM ? 0 : NAN);
  for (size_t row = 0; row < count / targets; row++) {
    for (size_t tree = 0; tree < tw_elements(roots); tree++) {
      const size_t leaf = leaf_of(node, row, (int32_t)tw_int_at(roots, tree));
      const size_t first = row * targets + (size_t)tw_int_at(node->in[TW_FOREST_FIRSTS], leaf);
      for (size_t i = 0; i < width; i++) {
        const double a = tw_float_at(out, first + i);
        const double b = tw_float_at(node->in[TW_FOREST_WEIGHTS], leaf * width + i);
        tw_set_float(out, first + i, tw_forest_combine(how, a, b));
      }
    }
  }
  for (size_t i = 0; how != TW_FOREST_SUM && i < count; i++)
    if (isnan(tw_float_at(out, i))) tw_set_float(out, i, 0);
  return TWITE_OK;
}

static double forest_work(const tw_node *node) {
  const double for_a_tree =
      ((const tw_forest_attrs *)node->attrs)->depth + (double)width_of(node) + 1;
  return (double)node->out[0]->shape.dims[0] * (double)tw_elements(node->in[TW_FOREST_ROOTS]) *
         for_a_tree;
}

const tw_op tw_op_forest = {.name = "Forest",
                            .attrs_size = sizeof(tw_forest_attrs),
                            .inputs = TW_FOREST_INPUTS,
                            .outputs = 1,
                            .types = TW_TYPE(F32) | TW_TYPE(F64),
                            .check = forest_check,
                            .shape = forest_shape,
                            .reference = forest_reference,
                            .work = forest_work};
