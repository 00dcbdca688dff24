#include "train/graph/expressions.h"

#include "ops/elementwise/convert.h"
#include "ops/linear/matmul.h"
#include "ops/move/concat.h"
#include "ops/move/rearrange.h"
#include "ops/move/reshape.h"
#include "ops/move/slice.h"
#include "ops/reduce/reduce.h"

static tw_tensor *list_of(tw_builder *op, const tw_shape *shape) {
  return tw_build_vector(op, shape->dims, (size_t)shape->rank);
}

tw_tensor *tr_times(tw_builder *op, tw_tensor *x, double factor) {
  return factor == 1 ? x : MUL(x, NUMBER(factor));
}

tw_tensor *tr_reshape(tw_builder *op, tw_tensor *x, const tw_shape *shape) {
  return tw_shape_equal(&x->shape, shape) ? x : APPLY(reshape, x, list_of(op, shape));
}

tw_tensor *tr_transpose(tw_builder *op, tw_tensor *x, const int64_t *order) {
  if (op->status) return x;
  tw_shape shape = {x->shape.rank};
  bool moves = false;
  for (int64_t axis = 0, last = -1; axis < shape.rank; axis++) {
    shape.dims[axis] = x->shape.dims[order[axis]];
    if (shape.dims[axis] == 1) continue;
    moves |= order[axis] < last;
    last = order[axis];
  }
  return moves ? APPLY(transpose, x, tw_build_vector(op, order, (size_t)shape.rank))
               : tr_reshape(op, x, &shape);
}

tw_tensor *tr_broadcast(tw_builder *op, tw_tensor *x, const tw_shape *shape) {
  return tw_shape_equal(&x->shape, shape) ? x : APPLY(broadcast_to, x, list_of(op, shape));
}

tw_tensor *tr_sum_to(tw_builder *op, tw_tensor *x, const tw_shape *shape) {
  unsigned axes = 0;
  for (int axis = 0, extra = x->shape.rank - shape->rank; axis < x->shape.rank; axis++)
    if (x->shape.dims[axis] != (axis < extra ? 1 : shape->dims[axis - extra])) axes |= 1U << axis;
  return tr_reshape(op, tr_reduce(op, &tw_op_reduce_sum, x, axes), shape);
}

tw_tensor *tr_place(tw_builder *op, tw_tensor *x, const tw_shape *shape, const int64_t *starts,
                    const int64_t *steps) {
  tw_shape gaps = {shape->rank}, before = gaps, after = gaps;
  bool is_same = true;
  for (int axis = 0; axis < shape->rank; axis++) {
    const int64_t extent = x->shape.dims[axis], gap = steps && extent > 1 ? steps[axis] : 1;
    gaps.dims[axis] = gap;
    before.dims[axis] = starts ? starts[axis] : 0;
    after.dims[axis] =
        shape->dims[axis] - before.dims[axis] - (extent ? (extent - 1) * gap + 1 : 0);
    is_same &= gap == 1 && !before.dims[axis] && !after.dims[axis];
  }
  if (is_same) return x;
  return APPLY(dilate, x, list_of(op, &gaps), NUMBER(0), list_of(op, &before), list_of(op, &after));
}

tw_tensor *tr_join(tw_builder *op, int axis, tw_tensor **parts, size_t count) {
  return count == 1 ? parts[0] : tw_build_concat(op, axis, parts, count);
}

tw_tensor *tr_axes(tw_builder *op, unsigned axes) {
  tw_shape list = {0};
  for (int axis = 0; axis < TWITE_MAX_RANK; axis++)
    if (axes >> axis & 1) list.dims[list.rank++] = axis;
  return list_of(op, &list);
}

tw_tensor *tr_reduce(tw_builder *op, const tw_op *how, tw_tensor *x, unsigned axes) {
  return axes ? tw_build_reduce(op, how, x, tr_axes(op, axes), true) : x;
}

tw_tensor *tr_zeros(tw_builder *op, const tw_shape *shape) {
  return tr_broadcast(op, NUMBER(0), shape);
}

tw_tensor *tr_clamp(tw_builder *op, tw_tensor *x, float low, float high) {
  return TW_DO_WITH(op, clamp, (&(tw_range){low, high}), x);
}

tw_tensor *tr_matmul(tw_builder *op, tw_tensor *a, bool transposes_a, tw_tensor *b,
                     bool transposes_b) {
  const tw_matmul_attrs attrs = {.transpose_data = transposes_a, .transpose_weights = transposes_b};
  return TW_DO_WITH(op, matmul, &attrs, a, b);
}

tw_tensor *tr_transposed_copy(tw_builder *op, tw_tensor *x) {
  tw_tensor *turned = tr_transpose(op, x, (int64_t[TWITE_MAX_RANK]){1, 0});
  return APPLY(reshape, turned, list_of(op, &turned->shape));
}

void tr_split(tw_builder *op, tw_tensor *x, int axis, bool drops_axis, const int64_t *extents,
              tw_tensor **parts, size_t count) {
  for (size_t i = 0; i < count; i++) parts[i] = tw_build_result(op, x->type, TW_UNKNOWN);
  tw_build_add(op, (tw_node){&tw_op_split, &(tw_concat_attrs){axis, drops_axis},
                             TW_IN(x, extents ? tw_build_vector(op, extents, count) : NULL),
                             .out = parts, .out_count = count});
}

tw_tensor *tr_real(tw_builder *op, tw_tensor *weights) {
  if (!weights || !tw_is_quantized(weights)) return weights;
  return TW_DO_AS(op, TWITE_F32, dequantize, NULL, weights);
}
