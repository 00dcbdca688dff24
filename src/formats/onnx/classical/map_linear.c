// Linear models and support vector machines, as matrix products.
#include "formats/onnx/classical/classical.h"

#include "ops/classical/coupling.h"
#include "ops/classical/distances.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/unary.h"
#include "ops/move/gather.h"
#include "ops/reduce/reduce.h"

// A list of floats that must have `count` items.
static tw_tensor *list_of(tw_builder *op, const char *name, size_t count) {
  const tw_onnx_list list = tw_onnx_floats(op, name);
  if (list.count != count)
    return tw_build_fail(op, TWITE_INVALID, "its %s has %zu items, not %zu", name, list.count,
                         count);
  return tw_build_constant(op, TWITE_F32, &(tw_shape){1, {(int64_t)count}}, list.floats);
}

static tw_tensor *linear_scores(tw_builder *op, size_t columns, tw_tensor *bias) {
  tw_tensor *weights = tw_ml_rows(op, tw_onnx_floats(op, "coefficients"), columns, "coefficients");
  return tw_ml_product(op, tw_ml_matrix(op, op->in[0], TWITE_F32), weights, true, bias);
}

static tw_tensor *intercepts(tw_builder *op, size_t count) {
  return tw_onnx_floats(op, "intercepts").count ? list_of(op, "intercepts", count) : NULL;
}

static tw_tensor *linear_regressor(tw_builder *op) {
  const size_t targets = (size_t)tw_clamp(tw_onnx_int(op, "targets", 1), 0, INT32_MAX);
  tw_tensor *scores = linear_scores(op, targets, intercepts(op, targets));
  return tw_ml_transformed(op, scores, targets, tw_ml_post_transform(op));
}

static tw_tensor *linear_classifier(tw_builder *op) {
  tw_tensor *labels = tw_ml_either(op, "classlabels_ints", "classlabels_strings");
  const tw_ml_transform how = tw_ml_post_transform(op);
  tw_onnx_int(op, "multi_class", 0); // It only tells how the model was trained.
  const bool has_one_score =
      tw_elements(labels) == 2 && tw_onnx_floats(op, "intercepts").count == 1;
  const size_t columns = has_one_score ? 1 : tw_elements(labels);
  tw_tensor *scores = linear_scores(op, columns, intercepts(op, columns));
  if (has_one_score)
    return tw_ml_answer(op, labels, tw_ml_is_over(op, scores, 0),
                        tw_ml_both_classes(op, scores, true, how));
  return tw_ml_answer(op, labels, tw_ml_best(op, scores),
                      tw_ml_transformed(op, scores, columns, how));
}

// ---- Support vector machines

typedef struct machine {
  enum { LINEAR, POLYNOMIAL, RADIAL, SIGMOID } kernel;
  float gamma, offset, degree;
  tw_tensor *x;
  tw_tensor *vectors;      // [count, features]
  tw_tensor *coefficients; // [rows, count]
} machine;

static machine read_machine(tw_builder *op, size_t count, size_t rows) {
  machine m = {.kernel = tw_onnx_choice(op, "kernel_type", "LINEAR POLY RBF SIGMOID")};
  const tw_onnx_list params = tw_onnx_floats(op, "kernel_params");
  const tw_onnx_list vectors = tw_onnx_floats(op, "support_vectors");
  if (params.count == 3) {
    m.gamma = params.floats[0];
    m.offset = params.floats[1];
    m.degree = params.floats[2];
  } else if (params.count) {
    tw_build_fail(op, TWITE_INVALID, "its kernel_params has %zu items, not 3", params.count);
  }
  if (!count) return m;
  m.x = tw_ml_matrix(op, op->in[0], TWITE_F32);
  m.vectors = tw_ml_rows(op, vectors, count, "support_vectors");
  m.coefficients = tw_ml_rows(op, tw_onnx_floats(op, "coefficients"), rows, "coefficients");
  if (!op->status && (size_t)m.coefficients->shape.dims[1] != count)
    tw_build_fail(op, TWITE_INVALID, "its coefficients do not match its %zu vectors", count);
  return m;
}

static tw_tensor *kernel_values(tw_builder *op, const machine *m, tw_tensor *vectors) {
  if (m->kernel == RADIAL) {
    tw_tensor *distances = TW_DO(op, distances, m->x, tw_build_move_axis(op, vectors, 0, 1));
    return TW_DO(op, exp, tw_build_by(op, &tw_op_mul, distances, -m->gamma));
  }
  tw_tensor *dots =
      tw_build_by(op, &tw_op_mul, tw_ml_product(op, m->x, vectors, true, NULL), m->gamma);
  dots = tw_build_by(op, &tw_op_add, dots, m->offset);
  return m->kernel == SIGMOID ? TW_DO(op, tanh, dots)
                              : tw_build_by(op, &tw_op_pow, dots, m->degree);
}

// The kernel's values for the vectors, summed with each row of coefficients. For a linear kernel,
// the vectors are summed as the model opens.
static tw_tensor *weighted_sums(tw_builder *op, const machine *m, tw_tensor *vectors,
                                tw_tensor *coefficients, tw_tensor *bias) {
  if (m->kernel != LINEAR)
    return tw_ml_product(op, kernel_values(op, m, vectors), coefficients, true, bias);
  tw_tensor *weights = tw_ml_product(op, coefficients, vectors, false, NULL);
  return tw_ml_product(op, m->x, weights, true, bias);
}

static tw_tensor *svm_regressor(tw_builder *op) {
  const size_t count = (size_t)tw_clamp(tw_onnx_int(op, "n_supports", 0), 0, INT32_MAX);
  const machine m = read_machine(op, count, 1);
  tw_tensor *bias = list_of(op, "rho", 1);
  tw_tensor *score =
      count ? weighted_sums(op, &m, m.vectors, m.coefficients, bias) : linear_scores(op, 1, bias);
  if (tw_ml_post_transform(op) == TW_ML_PROBIT)
    return tw_build_fail(op, TWITE_UNSUPPORTED, "its post_transform is PROBIT");
  if (!tw_onnx_flag(op, "one_class", false)) return score;
  return TW_DO(op, select, tw_build_by(op, &tw_op_greater, score, 0),
               tw_build_scalar(op, TWITE_F32, 1), tw_build_scalar(op, TWITE_F32, -1));
}

// A score for each pair of classes i < j. The vectors of class i have a row of coefficients for
// each other class, and the pair adds up i's sum for j and j's sum for i.
static tw_tensor *pair_scores(tw_builder *op, const machine *m, tw_onnx_list counts, size_t pairs) {
  const size_t classes = counts.count;
  tw_tensor *bias = list_of(op, "rho", pairs);
  if (classes == 2) return weighted_sums(op, m, m->vectors, m->coefficients, bias);
  tw_tensor **parts = tw_build_allocate(op, classes, sizeof(tw_tensor *));
  int64_t *firsts = tw_build_allocate(op, 2 * pairs, sizeof *firsts);
  if (op->status) return bias;
  int64_t *seconds = firsts + pairs, start = 0;
  for (size_t i = 0, pair = 0; i < classes; start += counts.ints[i++]) {
    const int64_t end = start + counts.ints[i];
    parts[i] = weighted_sums(op, m, tw_build_slice(op, m->vectors, 0, start, end),
                             tw_build_slice(op, m->coefficients, 1, start, end), NULL);
    for (size_t j = i + 1; j < classes; j++, pair++) {
      firsts[pair] = (int64_t)(i * (classes - 1) + j - 1);
      seconds[pair] = (int64_t)(j * (classes - 1) + i);
    }
  }
  tw_tensor *sums = tw_build_concat(op, 1, parts, classes);
  const tw_gather_attrs columns = {.axis = 1};
  tw_tensor *first = TW_DO_WITH(op, gather, &columns, sums, tw_build_vector(op, firsts, pairs));
  tw_tensor *second = TW_DO_WITH(op, gather, &columns, sums, tw_build_vector(op, seconds, pairs));
  return TW_DO(op, add, TW_DO(op, add, first, second), bias);
}

// A pair's vote goes to its first class if its score is positive. Class j starts with the votes of
// its j pairs with earlier classes, and a product moves them.
static tw_tensor *most_voted(tw_builder *op, tw_tensor *scores, size_t classes, size_t pairs) {
  tw_tensor *moves =
      tw_build_constant(op, TWITE_F32, &(tw_shape){2, {(int64_t)pairs, (int64_t)classes}}, NULL);
  tw_tensor *starts = tw_build_constant(op, TWITE_F32, &(tw_shape){1, {(int64_t)classes}}, NULL);
  for (size_t i = 0, pair = 0; i < classes && !op->status; i++) {
    tw_set_float(starts, i, (double)i);
    for (size_t j = i + 1; j < classes; j++, pair++) {
      tw_set_float(moves, pair * classes + i, 1);
      tw_set_float(moves, pair * classes + j, -1);
    }
  }
  tw_tensor *wins = tw_build_cast(op, tw_build_by(op, &tw_op_greater, scores, 0), TWITE_F32);
  return tw_ml_best(op, tw_ml_product(op, wins, moves, false, starts));
}

// Platt's sigmoid for each pair, and then their coupling.
static tw_tensor *probabilities(tw_builder *op, tw_tensor *scores, size_t classes, size_t pairs) {
  tw_tensor *slopes = TW_DO(op, neg, list_of(op, "prob_a", pairs));
  tw_tensor *wins = TW_DO(
      op, logistic, TW_DO(op, sub, TW_DO(op, mul, scores, slopes), list_of(op, "prob_b", pairs)));
  wins = TW_DO_WITH(op, clamp, (&(tw_range){1e-7F, 1 - 1e-7F}), wins);
  return TW_DO_WITH(op, coupling, &(tw_coupling_attrs){(int32_t)classes}, wins);
}

// Without support vectors, each class has a row of weights.
static tw_tensor *svm_without_vectors(tw_builder *op, tw_tensor *labels, bool has_probabilities) {
  const size_t classes = tw_elements(labels);
  const tw_onnx_list rho = tw_onnx_floats(op, "rho"), weights = tw_onnx_floats(op, "coefficients");
  if (!rho.count) return tw_build_fail(op, TWITE_INVALID, "its rho is missing");
  tw_tensor *scores = tw_build_by(op, &tw_op_add, linear_scores(op, classes, NULL), rho.floats[0]);
  tw_tensor *chosen = tw_ml_best(op, scores);
  if (classes == 2 && !has_probabilities) { // Either score can choose the second class.
    bool are_positive = true;
    for (size_t i = 0; i < weights.count; i++) are_positive &= weights.floats[i] >= 0;
    tw_tensor *most = tw_build_reduce(op, &tw_op_reduce_max, scores, TW_INTS(op, 1), true);
    chosen =
        TW_DO(op, maximum, chosen, tw_ml_is_over(op, most, are_positive ? nextafterf(0.5F, 0) : 0));
  }
  return tw_ml_answer(op, labels, chosen,
                      tw_ml_transformed(op, scores, classes, tw_ml_post_transform(op)));
}

static tw_tensor *svm_classifier(tw_builder *op) {
  tw_tensor *labels = tw_ml_either(op, "classlabels_ints", "classlabels_strings");
  const tw_onnx_list counts = tw_onnx_ints(op, "vectors_per_class");
  const size_t classes = tw_elements(labels);
  size_t count = 0;
  for (size_t i = 0; i < counts.count; i++)
    count = counts.ints[i] < 0 || counts.ints[i] > INT32_MAX
                ? SIZE_MAX
                : tw_size_add(count, (size_t)counts.ints[i]);
  const machine m = read_machine(op, count, classes - 1);
  const bool has_probabilities =
      tw_onnx_floats(op, "prob_a").count + tw_onnx_floats(op, "prob_b").count;
  if (!count) return svm_without_vectors(op, labels, has_probabilities);
  if (counts.count != classes || classes > UINT16_MAX)
    tw_build_fail(op, TWITE_INVALID, "it has %zu labels, and vectors for %zu classes", classes,
                  counts.count);
  if (op->status) return labels;
  const tw_ml_transform how = tw_ml_post_transform(op);
  const size_t pairs = classes * (classes - 1) / 2;
  tw_tensor *scores = pair_scores(op, &m, counts, pairs);
  tw_tensor *chosen = most_voted(op, scores, classes, pairs);
  if (has_probabilities)
    scores = tw_ml_transformed(op, probabilities(op, scores, classes, pairs), classes, how);
  else if (classes == 2)
    scores = tw_ml_both_classes(op, scores, how != TW_ML_NONE, how);
  else
    scores = tw_ml_transformed(op, scores, pairs, how);
  return tw_ml_answer(op, labels, chosen, scores);
}

// From each row of the first input to each row of the second, as for nearest neighbours.
static tw_tensor *pairwise_distances(tw_builder *op) {
  tw_tensor *squares = TW_DO(op, distances, op->in[0], tw_build_move_axis(op, op->in[1], 0, 1));
  return tw_onnx_choice(op, "metric", "sqeuclidean euclidean") ? TW_DO(op, sqrt, squares) : squares;
}

const tw_onnx_row tw_onnx_linear_models[] = {
    {TW_MICROSOFT, "CDist", 1, &tw_op_distances, pairwise_distances, 2},
    {TW_ML, "LinearClassifier", 1, NULL, linear_classifier},
    {TW_ML, "LinearRegressor", 1, NULL, linear_regressor},
    {TW_ML, "SVMClassifier", 1, NULL, svm_classifier},
    {TW_ML, "SVMRegressor", 1, NULL, svm_regressor},
    {0},
};
