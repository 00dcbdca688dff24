// How kernels go through the lines of a tensor along one axis.
#pragma once

#include "cpu/move/copy.h"

// Vectors are wasted on short rows and on narrow columns, so kernels turn one into the other. This
// transposes `rows` × `columns` elements of `size` bytes. The strides are in elements.
static inline void tw_turn(const tw_isa *isa, void *to, size_t to_stride, const void *from,
                           size_t from_stride, size_t rows, size_t columns, size_t size) {
  const tw_copy_axis down = {(ptrdiff_t)columns, (ptrdiff_t)size, (ptrdiff_t)(to_stride * size)};
  const tw_copy_axis across = {(ptrdiff_t)rows, (ptrdiff_t)(from_stride * size), (ptrdiff_t)size};
  tw_copy_plane(isa, to, from, down, across, size);
}

// Threads share the lines of an [outer, length, inner] tensor as strips: up to `most` neighbouring
// lines. Those are columns of one of the `outer` matrices, or rows if `inner` is 1.
typedef struct tw_strips {
  size_t outer, length, inner, most;
} tw_strips;

// `start` counts elements, and `line` and `width` count lines.
typedef struct tw_strip {
  size_t start, line, width;
} tw_strip;

static inline tw_strips tw_strips_along(const tw_shape *shape, int64_t given) {
  const int axis = (int)(given < 0 ? given + shape->rank : given);
  return (tw_strips){.outer = tw_count_before(shape, axis),
                     .length = (size_t)shape->dims[axis],
                     .inner = tw_count_after(shape, axis),
                     .most = 1};
}

static inline size_t tw_strip_count(const tw_strips *s) {
  return s->inner == 1 ? tw_div_up(s->outer, s->most) : s->outer * tw_div_up(s->inner, s->most);
}

static inline tw_strip tw_strip_at(const tw_strips *s, size_t index) {
  if (s->inner == 1) {
    const size_t row = index * s->most;
    return (tw_strip){row * s->length, row, tw_min(s->most, s->outer - row)};
  }
  const size_t across = s->inner <= s->most ? 1 : tw_div_up(s->inner, s->most);
  const size_t matrix = index / across, column = index % across * s->most;
  return (tw_strip){matrix * s->length * s->inner + column, matrix * s->inner + column,
                    tw_min(s->most, s->inner - column)};
}
