// Steps through a shape in row-major order, following the place in a few strided operands.
#pragma once

#include "graph/shape.h"

enum { TW_WALK_OPERANDS = 3 };

typedef struct tw_walk {
  tw_shape shape;
  int64_t strides[TW_WALK_OPERANDS][TWITE_MAX_RANK], index[TWITE_MAX_RANK];
  size_t at[TW_WALK_OPERANDS];
} tw_walk;

// Over `shape`, with operands that broadcast to it. Those not needed are null.
static inline tw_walk tw_walk_broadcast(const tw_shape *shape, const tw_shape *a, const tw_shape *b,
                                        const tw_shape *c) {
  tw_walk walk = {.shape = *shape};
  const tw_shape *operands[TW_WALK_OPERANDS] = {a, b, c};
  for (size_t k = 0; k < TW_WALK_OPERANDS; k++)
    if (operands[k]) tw_broadcast_strides(operands[k], shape->rank, walk.strides[k]);
  return walk;
}

// From the first place to another, of a shape that is not empty.
static inline void tw_walk_seek(tw_walk *walk, size_t place) {
  for (int axis = walk->shape.rank - 1; axis >= 0; place /= (size_t)walk->shape.dims[axis--]) {
    walk->index[axis] = (int64_t)(place % (size_t)walk->shape.dims[axis]);
    for (size_t k = 0; k < TW_WALK_OPERANDS; k++)
      walk->at[k] += (size_t)(walk->index[axis] * walk->strides[k][axis]);
  }
}

// After the last place it is at the first again.
static inline void tw_walk_next(tw_walk *walk) {
  for (int axis = walk->shape.rank - 1; axis >= 0; axis--) {
    const bool wraps = ++walk->index[axis] >= walk->shape.dims[axis];
    const int64_t steps = wraps ? 1 - walk->index[axis] : 1;
    for (size_t k = 0; k < TW_WALK_OPERANDS; k++)
      walk->at[k] += (size_t)(steps * walk->strides[k][axis]);
    if (!wraps) return;
    walk->index[axis] = 0;
  }
}

// The lines of a tensor along one axis: `count` of them, each of `length` elements `step` apart.
typedef struct tw_lines {
  size_t count, length, step;
} tw_lines;

// The axis must be in range, and may count from the end.
static inline tw_lines tw_lines_along(const tw_shape *shape, int64_t given) {
  const int axis = (int)(given < 0 ? given + shape->rank : given);
  const size_t step = tw_count_after(shape, axis);
  return (tw_lines){tw_count_before(shape, axis) * step, (size_t)shape->dims[axis], step};
}

static inline size_t tw_line_start(tw_lines lines, size_t line) {
  return line / lines.step * lines.step * lines.length + line % lines.step;
}
