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
// lines. Those are columns of one of the `outer` matrices, or rows if `inner` is 1. Or, if it
// `packs`, they are all the lines of some small matrices, and `most` is a multiple of `inner`.
typedef struct tw_strips {
  size_t outer, length, inner, most;
  bool packs;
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

// Rows that take in all the axes from one on.
static inline tw_strips tw_strips_from(const tw_shape *shape, int64_t axis) {
  const tw_strips s = tw_strips_along(shape, axis);
  return (tw_strips){s.outer, s.length * s.inner, 1, 1};
}

// Makes the strips packed if their matrices are narrow, and enough of them fit in a tile of so many
// `elements` and `lines`. Rows are packed if they are under `short_row`.
static inline bool tw_try_packing(tw_strips *s, size_t short_row, size_t elements, size_t lines) {
  enum { NARROW = 8, UNIT = 16 };
  if (s->inner == 1 ? s->length >= short_row : s->inner >= NARROW) return false;
  const size_t matrices = tw_min(elements / s->length, lines) / tw_max(s->inner, 1) / UNIT * UNIT;
  s->packs = matrices > 0 && s->outer >= NARROW;
  if (s->packs) s->most = matrices * s->inner;
  return s->packs;
}

// Turns a packed strip of lines of `length` into a tile of `length` rows and a column for each
// line. Column c of matrix m goes to c × the matrices + m.
static inline void tw_pack(const tw_isa *isa, const tw_strips *s, tw_strip strip, size_t length,
                           void *tile, const void *from, size_t size) {
  const size_t matrices = strip.width / s->inner, area = length * s->inner;
  tw_turn(isa, tile, matrices, from, area, matrices, area, size);
}

static inline void tw_unpack(const tw_isa *isa, const tw_strips *s, tw_strip strip, size_t length,
                             void *to, const void *tile, size_t size) {
  const size_t matrices = strip.width / s->inner, area = length * s->inner;
  tw_turn(isa, to, area, tile, matrices, area, matrices, size);
}

static inline size_t tw_strip_count(const tw_strips *s) {
  const bool spans_matrices = s->inner == 1 || s->packs;
  const size_t lines = spans_matrices ? s->outer * s->inner : s->inner;
  // Small steps notice a division.
  return (spans_matrices ? 1 : s->outer) *
         (lines <= s->most ? 1 : tw_div_up(lines, tw_max(s->most, 1)));
}

static inline tw_strip tw_strip_at(const tw_strips *s, size_t index) {
  if (s->inner == 1 || s->packs) {
    const size_t line = index * s->most;
    return (tw_strip){line * s->length, line, tw_min(s->most, s->outer * s->inner - line)};
  }
  if (s->inner <= s->most)
    return (tw_strip){index * s->length * s->inner, index * s->inner, s->inner};
  const size_t across = tw_div_up(s->inner, s->most);
  const size_t matrix = index / across, column = index % across * s->most;
  return (tw_strip){matrix * s->length * s->inner + column, matrix * s->inner + column,
                    tw_min(s->most, s->inner - column)};
}

// How many of the data's elements in a row take each value of a gain or an offset. 0 unless the
// term has the data's extents on adjacent axes, and 1 on all others.
static inline size_t tw_run_of_term(const tw_tensor *term, const tw_shape *data) {
  const int lacking = data->rank - term->shape.rank;
  int end = data->rank;
  while (end > lacking && term->shape.dims[end - 1 - lacking] == 1) end--;
  size_t count = 1;
  for (int axis = end - 1; axis >= lacking && term->shape.dims[axis - lacking] == data->dims[axis];
       axis--)
    count *= (size_t)data->dims[axis];
  return count == tw_elements(term) ? tw_count_between(data, end, data->rank) : 0;
}
