#include "ops/classical/coupling.h"

#include "ops/check.h"

#include <string.h>

// Rows are done side by side, which hides the divisions' latency and lets the compiler use vectors.
enum { ROWS = 8, MOST_ROUNDS = 100 };
typedef float lanes __attribute__((vector_size(ROWS * sizeof(float)), aligned(sizeof(float))));

static size_t classes_of(const tw_node *node) {
  return (size_t)((const tw_coupling_attrs *)node->attrs)->classes;
}

static twite_status coupling_shape(const tw_node *node, twite_error *error) {
  const int64_t classes = ((const tw_coupling_attrs *)node->attrs)->classes;
  const tw_shape *pairs = &node->in[0]->shape;
  if (classes < 2 || pairs->rank != 2 || pairs->dims[1] != classes * (classes - 1) / 2)
    return tw_fail(error, TWITE_INVALID, "%s is not the pairs of %d classes",
                   tw_shape_text(pairs).text, (int)classes);
  node->out[0]->shape = (tw_shape){2, {pairs->dims[0], classes}};
  return TWITE_OK;
}

static size_t coupling_scratch(const tw_node *node) {
  return tw_size_mul(tw_size_mul(classes_of(node), classes_of(node) + 2), sizeof(lanes));
}

// The probabilities p are those that minimise pᵀQp and add up to 1.
static void fill_matrix(const float *pairs, size_t rows, size_t n, lanes *q) {
  const size_t stride = n * (n - 1) / 2;
  memset(q, 0, n * n * sizeof *q);
  for (size_t i = 0; i < n; i++) {
    for (size_t j = i + 1; j < n; j++, pairs++) {
      lanes wins = {0};
      for (size_t row = 0; row < ROWS; row++) wins[row] = pairs[tw_min(row, rows - 1) * stride];
      const lanes losses = 1 - wins;
      q[i * n + i] += losses * losses;
      q[j * n + j] += wins * wins;
      q[i * n + j] = q[j * n + i] = -wins * losses;
    }
  }
}

// Sets Qp and pᵀQp, and gives a positive mark to the rows that are not yet near enough. False if
// there is none.
static bool measure(const lanes *q, const lanes *p, size_t n, lanes *qp, lanes *total,
                    lanes *is_far) {
  *total = *is_far = (lanes){0};
  for (size_t i = 0; i < n; i++) {
    lanes sum = {0};
    for (size_t j = 0; j < n; j++) sum += q[i * n + j] * p[j];
    qp[i] = sum;
    *total += p[i] * sum;
  }
  const float tolerance = 0.005F / (float)n;
  for (size_t i = 0; i < n; i++) {
    const lanes gap = qp[i] - *total;
    *is_far -= __builtin_convertvector((gap >= tolerance) | (gap <= -tolerance), lanes);
  }
  bool is_any_far = false;
  for (size_t row = 0; row < ROWS; row++) {
    is_any_far |= (*is_far)[row] > 0;
  }
  return is_any_far;
}

static void solve(const lanes *q, size_t n, lanes *p, lanes *qp) {
  for (size_t i = 0; i < n; i++) p[i] = 1 / (float)n + (lanes){0};
  lanes total, is_far;
  for (int round = 0; round < MOST_ROUNDS && measure(q, p, n, qp, &total, &is_far); round++) {
    for (size_t i = 0; i < n; i++) {
      lanes step = (total - qp[i]) / q[i * n + i];
      for (size_t row = 0; row < ROWS; row++) step[row] = is_far[row] != 0 ? step[row] : 0;
      const lanes shrink = 1 / (1 + step);
      p[i] += step;
      total = (total + step * (step * q[i * n + i] + 2 * qp[i])) * shrink * shrink;
      for (size_t j = 0; j < n; j++) {
        qp[j] = (qp[j] + step * q[i * n + j]) * shrink;
        p[j] *= shrink;
      }
    }
  }
}

void tw_couple_rows(const tw_node *node, size_t first, size_t end, float *scratch) {
  const size_t n = classes_of(node);
  lanes *q = (lanes *)scratch, *p = q + n * n;
  float *out = node->out[0]->data;
  for (size_t rows; first < end; first += rows) {
    rows = tw_min(ROWS, end - first);
    fill_matrix((const float *)node->in[0]->data + first * (n * (n - 1) / 2), rows, n, q);
    solve(q, n, p, p + n);
    for (size_t row = 0; row < rows; row++)
      for (size_t i = 0; i < n; i++) out[(first + row) * n + i] = p[i][row];
  }
}

static twite_status coupling_reference(const tw_node *node, twite_error *error) {
  (void)error;
  tw_couple_rows(node, 0, (size_t)node->out[0]->shape.dims[0], node->scratch);
  return TWITE_OK;
}

static double coupling_work(const tw_node *node) {
  return (double)tw_elements(node->in[0]) * MOST_ROUNDS;
}

const tw_op tw_op_coupling = {.name = "Coupling",
                              .attrs_size = sizeof(tw_coupling_attrs),
                              .inputs = 1,
                              .outputs = 1,
                              .types = TW_TYPE(F32),
                              .check = tw_check_keeps_type,
                              .shape = coupling_shape,
                              .scratch = coupling_scratch,
                              .reference = coupling_reference,
                              .work = coupling_work};
