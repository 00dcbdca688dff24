#include "graph/shape.h"

#include <inttypes.h>
#include <stdio.h>

bool tw_shape_equal(const tw_shape *a, const tw_shape *b) {
  if (a->rank != b->rank) return false;
  for (int axis = 0; axis < a->rank; axis++)
    if (a->dims[axis] != b->dims[axis]) return false;
  return true;
}

twite_status tw_shape_check(const tw_shape *shape, twite_error *error) {
  int64_t count = 1;
  for (int axis = 0; axis < shape->rank; axis++) {
    const int64_t dim = shape->dims[axis];
    if (dim < 0)
      return tw_fail(error, TWITE_INVALID, "shape %s has a negative dimension",
                     tw_shape_text(shape).text);
    if (dim && (__builtin_mul_overflow(count, dim, &count) || count > TW_MAX_ELEMENTS))
      return tw_fail(error, TWITE_LIMIT, "shape %s is over the limit of %" PRId64 " elements",
                     tw_shape_text(shape).text, TW_MAX_ELEMENTS);
  }
  return TWITE_OK;
}

twite_status tw_rank_check(size_t rank, twite_error *error) {
  if (rank <= TWITE_MAX_RANK) return TWITE_OK;
  return tw_fail(error, TWITE_LIMIT, "rank %zu is over the limit, %d", rank, TWITE_MAX_RANK);
}

twite_status tw_shape_from(const int64_t *dims, size_t rank, tw_shape *shape, twite_error *error) {
  TW_TRY(tw_rank_check(rank, error));
  tw_shape given = {.rank = (int)rank};
  for (size_t axis = 0; axis < rank; axis++) given.dims[axis] = dims[axis];
  TW_TRY(tw_shape_check(&given, error));
  *shape = given;
  return TWITE_OK;
}

twite_status tw_axis(int64_t given, int rank, int *axis, twite_error *error) {
  if (given < -rank || given >= rank)
    return tw_fail(error, TWITE_INVALID, "axis %" PRId64 " is outside rank %d", given, rank);
  *axis = (int)(given < 0 ? given + rank : given);
  return TWITE_OK;
}

twite_status tw_broadcast(const tw_shape *a, const tw_shape *b, tw_shape *out, twite_error *error) {
  tw_shape result = {.rank = a->rank > b->rank ? a->rank : b->rank};
  for (int back = 1; back <= result.rank; back++) {
    const int64_t x = back <= a->rank ? a->dims[a->rank - back] : 1;
    const int64_t y = back <= b->rank ? b->dims[b->rank - back] : 1;
    if (x != y && x != 1 && y != 1)
      return tw_fail(error, TWITE_INVALID, "shapes %s and %s do not broadcast",
                     tw_shape_text(a).text, tw_shape_text(b).text);
    result.dims[result.rank - back] = x == 1 ? y : x;
  }
  *out = result;
  return TWITE_OK;
}

void tw_broadcast_strides(const tw_shape *shape, int rank, int64_t strides[TWITE_MAX_RANK]) {
  int64_t stride = 1;
  for (int back = 1; back <= rank; back++) {
    const int64_t dim = back <= shape->rank ? shape->dims[shape->rank - back] : 1;
    strides[rank - back] = dim == 1 ? 0 : stride;
    stride *= dim;
  }
}

bool tw_index_next(const tw_shape *shape, int64_t index[TWITE_MAX_RANK]) {
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    if (++index[axis] < shape->dims[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

int64_t tw_index_offset(int rank, const int64_t *index, const int64_t *strides) {
  int64_t offset = 0;
  for (int axis = 0; axis < rank; axis++) offset += index[axis] * strides[axis];
  return offset;
}

tw_shape_string tw_shape_text(const tw_shape *shape) {
  tw_shape_string string = {"["};
  size_t used = 1;
  for (int axis = 0; axis < shape->rank; axis++)
    used += (size_t)snprintf(string.text + used, sizeof string.text - used, "%s%" PRId64,
                             axis ? ", " : "", shape->dims[axis]);
  string.text[used] = ']';
  return string;
}
