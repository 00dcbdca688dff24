// Matrix products, Einstein sums and determinants.
#include "formats/onnx/scope.h"

#include "ops/elementwise/binary.h"
#include "ops/linear/determinant.h"
#include "ops/linear/matmul.h"
#include "ops/move/gather.h"
#include "ops/move/rearrange.h"
#include "ops/move/reshape.h"
#include "ops/move/slice.h"
#include "ops/reduce/reduce.h"

#include <string.h>

static tw_tensor *scaled(tw_builder *op, tw_tensor *x, float factor) {
  if (factor == 1) return x;
  tw_tensor *real = tw_type_in(x->type, TW_FLOATS) ? x : tw_build_cast(op, x, TWITE_F64);
  return tw_build_cast(op, tw_build_by(op, &tw_op_mul, real, factor), x->type);
}

// Whether `c` surely has one value for each column of the product.
static bool is_bias(const tw_tensor *c, const tw_tensor *b, bool transposed) {
  if (!tw_build_is_fixed(c) || !tw_build_is_fixed(b) || b->shape.rank != 2) return false;
  const int64_t columns = b->shape.dims[!transposed];
  return (c->shape.rank == 1 || c->shape.rank == 2) && (int64_t)tw_elements(c) == columns &&
         c->shape.dims[c->shape.rank - 1] == columns;
}

static tw_tensor *build_gemm(tw_builder *op) {
  const tw_matmul_attrs attrs = {.transpose_data = tw_onnx_int(op, "transA", 0),
                                 .transpose_weights = tw_onnx_int(op, "transB", 0)};
  const float alpha = tw_onnx_float(op, "alpha", 1), beta = tw_onnx_float(op, "beta", 1);
  tw_tensor *a = op->in[0], *b = op->in[1];
  tw_tensor *c = op->in[2] && beta != 0 ? scaled(op, op->in[2], beta) : NULL;
  if (c && alpha == 1 && is_bias(c, b, attrs.transpose_weights))
    return TW_DO_WITH(op, matmul, &attrs, a, b, tw_build_reshape(op, c, TW_INTS(op, -1)));
  tw_tensor *product = scaled(op, TW_DO_WITH(op, matmul, &attrs, a, b), alpha);
  return c ? TW_DO(op, add, product, c) : product;
}

static tw_tensor *build_grouped_matmul(tw_builder *op) {
  const tw_matmul_attrs attrs = {.transpose_weights = tw_onnx_int(op, "transB", 0)};
  tw_tensor *rows = TW_DO(op, unsqueeze, op->in[0], TW_INTS(op, 1, 2));
  tw_tensor *y = TW_DO_WITH(op, matmul, &attrs, rows, TW_DO(op, gather, op->in[1], op->in[2]));
  y = TW_DO(op, squeeze, y, TW_INTS(op, 2));
  return op->in[3] ? TW_DO(op, add, y, TW_DO(op, gather, op->in[3], op->in[2])) : y;
}

// ---- Einsum. The first labels are for the axes of "...", aligned at its end; letters follow in
// the order of their codes.

enum { FIRST_LETTER = TWITE_MAX_RANK, LABELS = FIRST_LETTER + 52 };
typedef uint64_t label_set;

typedef struct term {
  tw_tensor *tensor;
  int rank;
  unsigned char labels[TWITE_MAX_RANK];
} term;

static label_set only(int label) { return (label_set)1 << label; }

static label_set labels_of(const term *t) {
  label_set set = 0;
  for (int axis = 0; axis < t->rank; axis++) set |= only(t->labels[axis]);
  return set;
}

static void append(tw_builder *op, term *t, int label) {
  if (t->rank < TWITE_MAX_RANK)
    t->labels[t->rank++] = (unsigned char)label;
  else
    tw_build_fail(op, TWITE_LIMIT, "a term's rank is over the limit, %d", TWITE_MAX_RANK);
}

static void append_some(tw_builder *op, term *to, const term *from, label_set wanted) {
  for (int axis = 0; axis < from->rank; axis++)
    if (wanted & only(from->labels[axis])) append(op, to, from->labels[axis]);
}

// -1 for anything but a letter.
static int label_of(char c) {
  if (c >= 'A' && c <= 'Z') return FIRST_LETTER + c - 'A';
  return c >= 'a' && c <= 'z' ? FIRST_LETTER + 26 + c - 'a' : -1;
}

static int letters_in(const char *text, size_t length) {
  int letters = 0;
  for (size_t i = 0; i < length && letters <= TWITE_MAX_RANK; i++)
    letters += label_of(text[i]) >= 0;
  return letters;
}

// "..." stands for `hidden` axes.
static term parse(tw_builder *op, const char *text, size_t length, int hidden) {
  term t = {0};
  for (size_t i = 0; i < length; i++) {
    if (label_of(text[i]) >= 0) {
      append(op, &t, label_of(text[i]));
    } else if (strncmp(text + i, "...", 3) == 0) {
      for (; hidden > 0; hidden--) append(op, &t, FIRST_LETTER - hidden);
      i += 2;
    } else if (text[i] != ' ') {
      tw_build_fail(op, TWITE_INVALID, "its equation has a stray '%c'", text[i]);
    }
  }
  return t;
}

// Transposes the term to `order`, which has the same labels, each once.
static tw_tensor *arranged(tw_builder *op, const term *t, const term *order) {
  if (order->rank != t->rank || labels_of(order) != labels_of(t))
    return tw_build_fail(op, TWITE_INVALID, "its equation's result does not fit its operands");
  if (memcmp(t->labels, order->labels, (size_t)t->rank) == 0) return t->tensor;
  int64_t axes[TWITE_MAX_RANK] = {0};
  for (int axis = 0; axis < t->rank; axis++)
    while (t->labels[axes[axis]] != order->labels[axis]) axes[axis]++;
  return TW_DO(op, transpose, t->tensor, tw_build_vector(op, axes, (size_t)t->rank));
}

// Of two axes with one label, keeps the diagonal as a last axis.
static term diagonal(tw_builder *op, const term *t, int first, int second) {
  tw_tensor *x = tw_build_move_axis(op, tw_build_move_axis(op, t->tensor, second, -1), first, -1);
  term result = {0};
  for (int axis = 0; axis < t->rank; axis++)
    if (axis != first && axis != second) append(op, &result, t->labels[axis]);
  append(op, &result, t->labels[first]);
  tw_tensor *step = tw_build_by(op, &tw_op_add, tw_build_extent(op, x, -1), 1);
  tw_tensor *leading = tw_build_slice(op, tw_build_shape(op, x), 0, 0, -2);
  x = tw_build_reshape_exactly(op, x, TW_JOIN(op, 0, leading, TW_INTS(op, -1)));
  result.tensor =
      TW_DO(op, slice, x, TW_INTS(op, 0), TW_INTS(op, INT64_MAX), step, TW_INTS(op, -1));
  return result;
}

// Leaves each of the `needed` labels once, and sums over the others.
static term simplified(tw_builder *op, term t, label_set needed) {
  for (int second = 1; second < t.rank; second++) {
    const unsigned char *first = memchr(t.labels, t.labels[second], (size_t)second);
    if (!first) continue;
    t = diagonal(op, &t, (int)(first - t.labels), second);
    second = 0;
  }
  term kept = {t.tensor};
  int64_t axes[TWITE_MAX_RANK];
  size_t count = 0;
  for (int axis = 0; axis < t.rank; axis++)
    if (!(needed & only(t.labels[axis]))) axes[count++] = axis;
  append_some(op, &kept, &t, needed);
  if (count) kept.tensor = TW_DO(op, reduce_sum, t.tensor, tw_build_vector(op, axes, count));
  return kept;
}

// After `batch` axes, makes one axis of the next `rows` and another of the rest.
static tw_tensor *as_matrices(tw_builder *op, tw_tensor *x, int batch, int rows) {
  if (rows == 1 && x->shape.rank == batch + 2) return x;
  tw_tensor *leading = tw_build_slice(op, tw_build_shape(op, x), 0, 0, batch);
  tw_tensor *height = tw_build_count(op, x, batch, batch + rows);
  tw_tensor *width = tw_build_count(op, x, batch + rows, INT64_MAX);
  return tw_build_reshape_exactly(op, x, TW_JOIN(op, 0, leading, height, width));
}

static term contracted(tw_builder *op, const term *a, const term *b, label_set needed) {
  const label_set shared = labels_of(a) & labels_of(b);
  // Here each matrix would be one row or one column.
  if (labels_of(a) == labels_of(b) && a->tensor->type == TWITE_F32) {
    term products = *a;
    products.tensor = TW_DO(op, mul, a->tensor, arranged(op, b, a));
    return simplified(op, products, needed);
  }
  term batch = {0};
  append_some(op, &batch, a, shared & needed);
  term left = batch, right = batch;
  append_some(op, &left, a, ~shared);
  term result = left;
  const int rows = left.rank - batch.rank;
  append_some(op, &left, a, shared & ~needed);
  append_some(op, &right, a, shared & ~needed);
  const int depth = right.rank - batch.rank;
  append_some(op, &right, b, ~shared);
  append_some(op, &result, b, ~shared);
  tw_tensor *x = arranged(op, a, &left), *y = arranged(op, b, &right);
  tw_tensor *data = as_matrices(op, x, batch.rank, rows);
  result.tensor = TW_DO(op, matmul, data, as_matrices(op, y, batch.rank, depth));
  if (rows == 1 && result.rank == batch.rank + 2) return result;
  tw_tensor *shape =
      TW_JOIN(op, 0, tw_build_slice(op, tw_build_shape(op, result.tensor), 0, 0, batch.rank),
              tw_build_slice(op, tw_build_shape(op, x), 0, batch.rank, batch.rank + rows),
              tw_build_slice(op, tw_build_shape(op, y), 0, batch.rank + depth, INT64_MAX));
  result.tensor = tw_build_reshape_exactly(op, result.tensor, shape);
  return result;
}

// With no "->", the result has the axes of "..." and then the letters that come once.
static term parse_result(tw_builder *op, const char *text, const term *terms) {
  size_t uses[LABELS] = {0};
  for (size_t i = 0; i < op->in_count; i++)
    for (int axis = 0; axis < terms[i].rank; axis++) uses[terms[i].labels[axis]]++;
  term result = {0};
  for (int label = 0; label < FIRST_LETTER; label++)
    if (uses[label]) append(op, &result, label);
  if (strncmp(text, "->", 2) == 0) return parse(op, text + 2, strlen(text + 2), result.rank);
  if (*text) tw_build_fail(op, TWITE_INVALID, "its equation does not fit its operands");
  for (int label = FIRST_LETTER; label < LABELS; label++)
    if (uses[label] == 1) append(op, &result, label);
  return result;
}

static tw_tensor *build_einsum(tw_builder *op) {
  const char *text = tw_onnx_text(op, "equation", "");
  term *terms = tw_build_allocate(op, op->in_count, sizeof *terms);
  label_set *later = tw_build_allocate(op, op->in_count, sizeof *later);
  for (size_t i = 0; i < op->in_count && !op->status; i++) {
    if (!op->in[i]) return tw_build_fail(op, TWITE_INVALID, "input %zu is missing", i);
    const size_t length = strcspn(text, ",-");
    const int rank = tw_build_rank(op, op->in[i]);
    terms[i] = parse(op, text, length, rank - letters_in(text, length));
    terms[i].tensor = op->in[i];
    if (terms[i].rank != rank)
      tw_build_fail(op, TWITE_INVALID, "its equation does not fit input %zu, of rank %d", i, rank);
    text += length + (text[length] == ',');
  }
  if (op->status) return op->in[0];
  const term result = parse_result(op, text, terms);
  later[op->in_count - 1] = labels_of(&result);
  for (size_t i = op->in_count - 1; i > 0; i--) later[i - 1] = later[i] | labels_of(&terms[i]);
  term total = simplified(op, terms[0], later[0]);
  for (size_t i = 1; i < op->in_count && !op->status; i++) {
    const term next = simplified(op, terms[i], later[i] | labels_of(&total));
    total = contracted(op, &total, &next, later[i]);
  }
  return arranged(op, &total, &result);
}

const tw_onnx_row tw_onnx_algebra[] = {
    {"", "MatMul", 1, &tw_op_matmul},
    {"", "Gemm", 1, &tw_op_matmul, build_gemm, 2, .optional = 1},
    {"", "GroupedMatMul", 29, &tw_op_matmul, build_grouped_matmul, 3, .optional = 1},
    {"", "Einsum", 12, &tw_op_matmul, build_einsum, .optional = TW_ONNX_MANY},
    {"", "Det", 11, &tw_op_determinant},
    {0},
};
