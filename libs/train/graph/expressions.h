// Short ways to add float32 nodes to a graph whose shapes are all facts. Each needs a builder named
// `op`, whose first failure sticks; see formats/builder.h.
#pragma once

#include "formats/builder.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/unary.h"

#define NUMBER(value) tw_build_scalar(op, TWITE_F32, value)
#define APPLY(name, ...) TW_DO(op, name, __VA_ARGS__)
#define ADD(a, b) APPLY(add, a, b)
#define SUB(a, b) APPLY(sub, a, b)
#define MUL(a, b) APPLY(mul, a, b)
#define DIV(a, b) APPLY(div, a, b)
#define SELECT(condition, yes, no) APPLY(select, condition, yes, no)

// These give `x` itself where there is nothing to do.
tw_tensor *tr_times(tw_builder *op, tw_tensor *x, double factor);
tw_tensor *tr_reshape(tw_builder *op, tw_tensor *x, const tw_shape *shape);
#define TR_SHAPE(...)                                                                              \
  (&(tw_shape){TW_LENGTH(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}}) // NOLINT(bugprone-sizeof-*)
// `order` has the input's axis for each of the output's.
tw_tensor *tr_transpose(tw_builder *op, tw_tensor *x, const int64_t *order);
tw_tensor *tr_broadcast(tw_builder *op, tw_tensor *x, const tw_shape *shape);
// The sum over the axes along which `shape` would broadcast to that of `x`.
tw_tensor *tr_sum_to(tw_builder *op, tw_tensor *x, const tw_shape *shape);
// Puts the elements of `x` into zeros of `shape`, from `starts` on and `steps` apart, as far as
// they fit. Null stands for zeros, and for ones.
tw_tensor *tr_place(tw_builder *op, tw_tensor *x, const tw_shape *shape, const int64_t *starts,
                    const int64_t *steps);
tw_tensor *tr_join(tw_builder *op, int axis, tw_tensor **parts, size_t count);

// `axes` has a bit for each. A reduction keeps them, with an extent of 1.
tw_tensor *tr_axes(tw_builder *op, unsigned axes);
tw_tensor *tr_reduce(tw_builder *op, const tw_op *how, tw_tensor *x, unsigned axes);
static inline int tr_axis(int64_t given, const tw_tensor *x) {
  return (int)(given < 0 ? given + x->shape.rank : given);
}
static inline unsigned tr_axes_from(int first, const tw_tensor *x) {
  return (1U << x->shape.rank) - (1U << tr_axis(first, x));
}

tw_tensor *tr_zeros(tw_builder *op, const tw_shape *shape);
tw_tensor *tr_clamp(tw_builder *op, tw_tensor *x, float low, float high);
tw_tensor *tr_matmul(tw_builder *op, tw_tensor *a, bool transposes_a, tw_tensor *b,
                     bool transposes_b);
// A matrix's transpose, as a copy that no pass hands back to the products that read it.
tw_tensor *tr_transposed_copy(tw_builder *op, tw_tensor *x);
// Cuts `x` into `count` parts: equal ones, or with `extents` those.
void tr_split(tw_builder *op, tw_tensor *x, int axis, bool drops_axis, const int64_t *extents,
              tw_tensor **parts, size_t count);
// Weights that are stored quantised, as floats. Null stays null.
tw_tensor *tr_real(tw_builder *op, tw_tensor *weights);
