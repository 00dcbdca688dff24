// Shapes. Once tw_shape_check has passed one, no product of its dimensions overflows.
#pragma once

#include "base/error.h"

// With 32-bit addresses it is lower, so that the bytes of any tensor fit a ptrdiff_t.
#define TW_MAX_ELEMENTS ((int64_t)(SIZE_MAX > UINT32_MAX ? INT32_MAX : INT32_MAX / 8))

typedef struct tw_shape {
  int rank;
  int64_t dims[TWITE_MAX_RANK];
} tw_shape;

// The product of the dimensions from `first` up to, but without, `end`.
static inline size_t tw_count_between(const tw_shape *shape, int first, int end) {
  size_t count = 1;
  for (int axis = first; axis < end; axis++) count *= (size_t)shape->dims[axis];
  return count;
}
static inline size_t tw_count(const tw_shape *s) { return tw_count_between(s, 0, s->rank); }
static inline size_t tw_count_before(const tw_shape *s, int axis) {
  return tw_count_between(s, 0, axis);
}
static inline size_t tw_count_after(const tw_shape *s, int axis) {
  return tw_count_between(s, axis + 1, s->rank);
}

bool tw_shape_equal(const tw_shape *a, const tw_shape *b);
// Refuses a negative dimension, and more than TW_MAX_ELEMENTS even if another dimension is 0.
twite_status tw_shape_check(const tw_shape *shape, twite_error *error);
twite_status tw_rank_check(size_t rank, twite_error *error);
// A checked shape from a caller's dimensions.
twite_status tw_shape_from(const int64_t *dims, size_t rank, tw_shape *shape, twite_error *error);
// Resolves an axis that may count from the end.
twite_status tw_axis(int64_t given, int rank, int *axis, twite_error *error);

// NumPy's rule. `out` may be one of the operands.
twite_status tw_broadcast(const tw_shape *a, const tw_shape *b, tw_shape *out, twite_error *error);
// Row-major strides, in elements, for reading `shape` as if broadcast to `rank` axes: a missing
// axis, and one of extent 1, has stride 0.
void tw_broadcast_strides(const tw_shape *shape, int rank, int64_t strides[TWITE_MAX_RANK]);

// Steps `index` through `shape` in row-major order; false once it has wrapped round to zeros.
bool tw_index_next(const tw_shape *shape, int64_t index[TWITE_MAX_RANK]);
int64_t tw_index_offset(int rank, const int64_t *index, const int64_t *strides);

// "[1, 224, 224, 3]", for a message: tw_fail(..., "%s", tw_shape_text(shape).text).
typedef struct tw_shape_string {
  char text[TWITE_MAX_RANK * 22 + 2];
} tw_shape_string;
tw_shape_string tw_shape_text(const tw_shape *shape);
