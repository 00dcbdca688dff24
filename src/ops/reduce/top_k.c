#include "ops/reduce/top_k.h"

#include "ops/check.h"
#include "ops/quantized.h"
#include "ops/walk.h"

#include <inttypes.h>
#include <string.h>

static inline int64_t merit_at(const tw_tensor *in, size_t at, bool smallest) {
  if (tw_is_float(in)) return tw_merit_of_wide(&(double){tw_float_at(in, at)}, 0, true, smallest);
  const int64_t whole = tw_int_at(in, at) ^ (in->type == TWITE_U64 ? INT64_MIN : 0);
  return tw_merit_of_wide(&whole, 0, false, smallest);
}

static twite_status arg_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[1], TW_INDICES, error));
  return tw_need_type(node->out[0], TW_INDICES, error);
}

static twite_status arg_shape(const tw_node *node, twite_error *error) {
  const tw_shape *in = &node->in[0]->shape;
  int axis;
  TW_TRY(tw_need_count(node->in[1], 1, error));
  TW_TRY(tw_axis(tw_int_at(node->in[1], 0), in->rank, &axis, error));
  const bool keep_dims = ((const tw_arg_attrs *)node->attrs)->keep_dims;
  tw_shape out = {0};
  for (int i = 0; i < in->rank; i++)
    if (i != axis || keep_dims) out.dims[out.rank++] = i == axis ? 1 : in->dims[i];
  if (in->dims[axis] == 0 && tw_count(&out))
    return tw_fail(error, TWITE_INVALID, "axis %d is empty", axis);
  node->out[0]->shape = out;
  return TWITE_OK;
}

static twite_status arg_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *in = node->in[0];
  const tw_lines lines = tw_lines_along(&in->shape, tw_int_at(node->in[1], 0));
  for (size_t line = 0; line < lines.count; line++) {
    const size_t start = tw_line_start(lines, line);
    int64_t best = INT64_MIN;
    size_t winner = 0;
    for (size_t i = 0; i < lines.length; i++) {
      const int64_t merit = merit_at(in, start + i * lines.step, node->op == &tw_op_arg_min);
      winner = merit > best ? i : winner;
      best = merit > best ? merit : best;
    }
    tw_set_int(node->out[0], line, (int64_t)winner);
  }
  return TWITE_OK;
}

static int arg_rank(const tw_node *node) {
  return tw_known_rank(node->in[0]) - !((const tw_arg_attrs *)node->attrs)->keep_dims;
}

TW_FIELDS(arg_fields, TW_FIELD(tw_arg_attrs, keep_dims));

#define ARG(id, title)                                                                             \
  const tw_op tw_op_##id = {.name = (title),                                                       \
                            .attrs_size = sizeof(tw_arg_attrs),                                    \
                            .inputs = 2,                                                           \
                            .outputs = 1,                                                          \
                            .types = TW_NUMBERS | TW_TYPE(BOOL),                                   \
                            .shape_inputs = TW_INPUT(1),                                           \
                            .check = arg_check,                                                    \
                            .shape = arg_shape,                                                    \
                            .reference = arg_reference,                                            \
                            .fields = arg_fields,                                                  \
                            .rank = arg_rank}
ARG(arg_max, "ArgMax");
ARG(arg_min, "ArgMin");

typedef struct entry {
  int64_t merit;
  size_t index;
} entry;

static bool is_worse(entry a, entry b) {
  return a.merit < b.merit || (a.merit == b.merit && a.index > b.index);
}

// In a heap whose root is its worst, puts `item` at `hole` or below.
static void sink(entry *heap, size_t count, size_t hole, entry item) {
  for (size_t child; (child = 2 * hole + 1) < count; hole = child) {
    if (child + 1 < count && is_worse(heap[child + 1], heap[child])) child++;
    if (!is_worse(heap[child], item)) break;
    heap[hole] = heap[child];
  }
  heap[hole] = item;
}

static twite_status top_k_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[1], TW_INDICES | TW_TYPE(I16), error));
  TW_TRY(tw_need_same_type(node->in[0], node->out[0], error));
  return tw_need_type(node->out[1], TW_INDICES | TW_TYPE(I16), error);
}

static twite_status top_k_shape(const tw_node *node, twite_error *error) {
  tw_shape shape = node->in[0]->shape;
  int axis;
  TW_TRY(tw_need_count(node->in[1], 1, error));
  TW_TRY(tw_axis(((const tw_top_k_attrs *)node->attrs)->axis, shape.rank, &axis, error));
  const int64_t k = tw_int_at(node->in[1], 0);
  if (k < 0 || k > shape.dims[axis])
    return tw_fail(error, TWITE_INVALID, "k is %" PRId64 ", and the axis has %" PRId64 " values", k,
                   shape.dims[axis]);
  if (shape.dims[axis] - 1 > tw_type_max(node->out[1]->type))
    return tw_fail(error, TWITE_INVALID, "%s cannot index %" PRId64 " values",
                   twite_type_name(node->out[1]->type), shape.dims[axis]);
  shape.dims[axis] = k;
  node->out[0]->shape = node->out[1]->shape = shape;
  return TWITE_OK;
}

static size_t top_k_scratch(const tw_node *node) {
  return tw_size_mul((size_t)tw_int_at(node->in[1], 0), sizeof(entry));
}

static twite_status top_k_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_top_k_attrs *attrs = node->attrs;
  const tw_tensor *in = node->in[0], *values = node->out[0];
  const tw_lines from = tw_lines_along(&in->shape, attrs->axis);
  const tw_lines to = tw_lines_along(&values->shape, attrs->axis);
  const size_t k = to.length, size = tw_type_size(in->type);
  entry *heap = node->scratch;
  for (size_t line = 0; line < from.count; line++) {
    const size_t start = tw_line_start(from, line);
    for (size_t i = k; i-- > 0;)
      sink(heap, k, i, (entry){merit_at(in, start + i * from.step, attrs->smallest), i});
    for (size_t i = k; i < from.length; i++) {
      const int64_t merit = merit_at(in, start + i * from.step, attrs->smallest);
      if (merit > heap[0].merit) sink(heap, k, 0, (entry){merit, i});
    }
    for (size_t i = k; i-- > 0; sink(heap, i, 0, heap[i])) {
      const size_t at = tw_line_start(to, line) + i * to.step;
      memcpy((char *)values->data + at * size,
             (char *)in->data + (start + heap[0].index * from.step) * size, size);
      tw_set_int(node->out[1], at, (int64_t)heap[0].index);
    }
  }
  return TWITE_OK;
}

TW_FIELDS(top_k_fields, TW_FIELD(tw_top_k_attrs, axis), TW_FIELD(tw_top_k_attrs, smallest));

const tw_op tw_op_top_k = {.name = "TopK",
                           .attrs_size = sizeof(tw_top_k_attrs),
                           .inputs = 2,
                           .outputs = 2,
                           .types = TW_NUMBERS,
                           .shape_inputs = TW_INPUT(1),
                           .check = top_k_check,
                           .shape = top_k_shape,
                           .scratch = top_k_scratch,
                           .reference = top_k_reference,
                           .fields = top_k_fields};
