// From features to scores, and from scores to labels.
#include "formats/onnx/classical/classical.h"

#include "ops/check.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/unary.h"
#include "ops/linear/matmul.h"
#include "ops/move/gather.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/reduce/top_k.h"

tw_ml_transform tw_ml_post_transform(tw_builder *op) {
  return tw_onnx_choice(op, "post_transform", "NONE SOFTMAX LOGISTIC SOFTMAX_ZERO PROBIT");
}

// A softmax in which a score of about zero takes no part.
static tw_tensor *softmax_zero(tw_builder *op, tw_tensor *x) {
  tw_tensor *most = tw_build_reduce(op, &tw_op_reduce_max, x, TW_INTS(op, 1), true);
  tw_tensor *counts = tw_build_by(op, &tw_op_greater, TW_DO(op, abs, x), 1e-7);
  tw_tensor *powers = TW_DO(op, select, counts, TW_DO(op, exp, TW_DO(op, sub, x, most)),
                            tw_build_scalar(op, x->type, 0));
  return TW_DO(op, div, powers,
               tw_build_reduce(op, &tw_op_reduce_sum, powers, TW_INTS(op, 1), true));
}

// √2 × erf⁻¹(2p − 1), by Winitzki's approximation, as both ONNX's reference and ONNX Runtime have
// it.
static tw_tensor *probit(tw_builder *op, tw_tensor *p) {
  const double a = 0.147;
  tw_tensor *x = tw_build_by(op, &tw_op_sub, tw_build_by(op, &tw_op_mul, p, 2), 1);
  tw_tensor *rest = TW_DO(op, log1p, TW_DO(op, neg, TW_DO(op, square, x)));
  tw_tensor *v =
      tw_build_by(op, &tw_op_add, tw_build_by(op, &tw_op_mul, rest, 0.5), 2 / (M_PI * a));
  tw_tensor *root =
      TW_DO(op, sqrt, TW_DO(op, sub, TW_DO(op, square, v), tw_build_by(op, &tw_op_div, rest, a)));
  tw_tensor *size = TW_DO(op, sqrt, tw_build_by(op, &tw_op_mul, TW_DO(op, sub, root, v), 2));
  return TW_DO(op, mul, size, TW_DO(op, sign, x));
}

// A single score is left as it is by all but the probit.
tw_tensor *tw_ml_transformed(tw_builder *op, tw_tensor *scores, size_t columns,
                             tw_ml_transform how) {
  if (how == TW_ML_PROBIT) return probit(op, scores);
  if (how == TW_ML_NONE || columns == 1) return scores;
  if (how == TW_ML_LOGISTIC) return TW_DO(op, logistic, scores);
  if (how == TW_ML_SOFTMAX_ZERO) return softmax_zero(op, scores);
  return TW_DO_WITH(op, softmax, (&(tw_softmax_attrs){.axis = 1, .beta = 1}), scores);
}

tw_tensor *tw_ml_both_classes(tw_builder *op, tw_tensor *score, bool is_probability,
                              tw_ml_transform how) {
  if (how == TW_ML_PROBIT)
    return tw_build_fail(op, TWITE_UNSUPPORTED, "it has PROBIT with one score for two classes");
  const bool is_logistic = how == TW_ML_LOGISTIC;
  tw_tensor *whole = tw_build_scalar(op, score->type, is_probability && !is_logistic);
  tw_tensor *both = TW_JOIN(op, 1, TW_DO(op, sub, whole, score), score);
  return is_logistic ? TW_DO(op, logistic, both) : both;
}

tw_tensor *tw_ml_matrix(tw_builder *op, tw_tensor *x, twite_type type) {
  x = tw_build_cast(op, x, type);
  if (tw_known_rank(x) == 2) return x;
  if (tw_known_rank(x) > 2) return tw_build_flatten(op, x, 1);
  return tw_build_flatten(op, x, -1);
}

tw_tensor *tw_ml_either(tw_builder *op, const char *ints, const char *strings) {
  tw_tensor *first = tw_onnx_attribute(op, ints, TW_ONNX_INTS);
  tw_tensor *second = tw_onnx_attribute(op, strings, TW_ONNX_TEXTS);
  const bool has_first = first && tw_elements(first), has_second = second && tw_elements(second);
  if (has_first != has_second) return has_first ? first : second;
  return tw_build_fail(op, TWITE_INVALID, "it needs either %s or %s", ints, strings);
}

tw_tensor *tw_ml_rows(tw_builder *op, tw_onnx_list list, size_t rows, const char *name) {
  if (!rows || !list.count || list.count % rows)
    return tw_build_fail(op, TWITE_INVALID, "its %zu %s do not make %zu rows", list.count, name,
                         rows);
  const tw_shape shape = {2, {(int64_t)rows, (int64_t)(list.count / rows)}};
  return tw_build_constant(op, TWITE_F32, &shape, list.floats);
}

tw_tensor *tw_ml_product(tw_builder *op, tw_tensor *x, tw_tensor *weights, bool transposes_weights,
                         tw_tensor *bias) {
  const tw_matmul_attrs attrs = {.transpose_weights = transposes_weights};
  return TW_DO_WITH(op, matmul, &attrs, x, weights, bias);
}

tw_tensor *tw_ml_best(tw_builder *op, tw_tensor *scores) {
  return TW_DO_AS(op, TWITE_I32, arg_max, NULL, scores, TW_INTS(op, 1));
}

tw_tensor *tw_ml_is_over(tw_builder *op, tw_tensor *score, double threshold) {
  tw_tensor *is_over = tw_build_by(op, &tw_op_greater, score, threshold);
  return tw_build_reshape(op, tw_build_cast(op, is_over, TWITE_I32), TW_INTS(op, 0));
}

tw_tensor *tw_ml_answer(tw_builder *op, tw_tensor *labels, tw_tensor *chosen, tw_tensor *scores) {
  op->out[1] = tw_build_cast(op, scores, TWITE_F32);
  return TW_DO(op, gather, labels, chosen);
}
