#include "ops/linear/determinant.h"

#include "ops/check.h"

static twite_status determinant_shape(const tw_node *node, twite_error *error) {
  tw_shape shape = node->in[0]->shape;
  if (shape.rank < 2 || shape.dims[shape.rank - 1] != shape.dims[shape.rank - 2])
    return tw_fail(error, TWITE_INVALID, "%s does not end in square matrices",
                   tw_shape_text(&shape).text);
  shape.rank -= 2;
  node->out[0]->shape = shape;
  return TWITE_OK;
}

static size_t order_of(const tw_node *node) {
  return (size_t)node->in[0]->shape.dims[node->in[0]->shape.rank - 1];
}

static size_t determinant_scratch(const tw_node *node) {
  return tw_size_mul(order_of(node) * order_of(node), sizeof(double));
}

// Gaussian elimination, with each column's largest value as its pivot.
static double eliminate(double *matrix, size_t n) {
  double product = 1;
  for (size_t k = 0; k < n; k++) {
    double *top = matrix + k * n, *best = top;
    for (double *row = top + n; row < matrix + n * n; row += n)
      if (fabs(row[k]) > fabs(best[k]) || isnan(row[k])) best = row;
    if (best[k] == 0) return 0;
    product *= best == top ? best[k] : -best[k];
    for (size_t j = k; j < n; j++) {
      const double held = top[j];
      top[j] = best[j];
      best[j] = held;
    }
    for (double *row = top + n; row < matrix + n * n; row += n)
      for (size_t j = k + 1; j < n; j++) row[j] -= row[k] / top[k] * top[j];
  }
  return product;
}

static twite_status determinant_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const size_t n = order_of(node);
  double *matrix = node->scratch;
  for (size_t m = 0, count = tw_elements(node->out[0]); m < count; m++) {
    for (size_t i = 0; i < n * n; i++) matrix[i] = tw_float_at(node->in[0], m * n * n + i);
    tw_set_float(node->out[0], m, eliminate(matrix, n));
  }
  return TWITE_OK;
}

static double determinant_work(const tw_node *node) {
  return (double)tw_elements(node->in[0]) * (double)order_of(node);
}

static int determinant_rank(const tw_node *node) { return tw_known_rank(node->in[0]) - 2; }

const tw_op tw_op_determinant = {.name = "Determinant",
                                 .inputs = 1,
                                 .outputs = 1,
                                 .types = TW_FLOATS,
                                 .check = tw_check_keeps_type,
                                 .shape = determinant_shape,
                                 .scratch = determinant_scratch,
                                 .reference = determinant_reference,
                                 .work = determinant_work,
                                 .fields = tw_no_fields,
                                 .rank = determinant_rank};
