// The gradients of pools and of resampling.
#include "train/gradients/rules.h"

#include "ops/spatial/pool.h"
#include "ops/spatial/resize.h"

static tr_window_attrs windows_of(const tw_node *node) {
  const tw_shape *in = &node->in[0]->shape;
  const size_t channels = (size_t)in->dims[in->rank - 1];
  tr_window_attrs attrs = {.out = *in,
                           .images = (size_t)in->dims[0],
                           .groups = channels,
                           .narrow_channels = channels,
                           .wide_channels = channels};
  for (int axis = 0, missing = TW_MAX_SPATIAL + 2 - in->rank; axis < TW_MAX_SPATIAL; axis++)
    attrs.spans[axis] = axis < missing
                            ? (tw_span){.in = 1, .out = 1, .size = 1, .stride = 1, .dilation = 1}
                            : tw_pool_span(node, axis - missing);
  return attrs;
}

// What a mean divides by shows in its pooling of ones.
static tw_tensor *share_of_each_tap(tw_builder *op, const tw_node *node) {
  tw_shape shape = node->in[0]->shape;
  shape.dims[0] = shape.dims[shape.rank - 1] = 1;
  tw_tensor *ones = tr_broadcast(op, NUMBER(1), &shape);
  return DIV(TW_DO_WITH(op, average_pool, node->attrs, ones),
             TW_DO_WITH(op, sum_pool, node->attrs, ones));
}

static void pool_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  const tr_window_attrs attrs = windows_of(node);
  if (node->op == &tw_op_average_pool) dy = MUL(dy, share_of_each_tap(op, node));
  tr_give(op, node->in[0],
          node->op == &tw_op_max_pool ? TR_WINDOWS(route, &attrs, dy, node->out[0], node->in[0])
                                      : TR_WINDOWS(spread, &attrs, dy));
}

// What each input along an axis adds to each output: [in, out].
static tw_tensor *resampling_matrix(tw_builder *op, const tw_node *node, int axis, size_t most) {
  const int64_t in = node->in[0]->shape.dims[axis], out = node->out[0]->shape.dims[axis];
  tw_tensor *matrix = tw_build_constant(op, TWITE_F32, TR_SHAPE(in, out), NULL);
  tw_resample_tap *taps = tw_build_allocate(op, most, sizeof *taps);
  for (int64_t place = 0; place < out && !op->status; place++) {
    tw_blend blend;
    tw_resize_taps(node, axis, (size_t)place, 1, &blend, taps);
    for (size_t i = 0; i < blend.count; i++)
      ((float *)matrix->data)[taps[i].index * out + place] += (float)(taps[i].weight / blend.total);
  }
  return matrix;
}

static void resize_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  for (int axis = 0; axis < node->in[0]->shape.rank && !op->status; axis++) {
    const size_t most = tw_resize_most_taps(node, axis);
    if (!most) continue;
    tw_tensor *matrix = resampling_matrix(op, node, axis, most);
    tw_shape shape = dy->shape;
    const int64_t outer = (int64_t)tw_count_before(&shape, axis), out = shape.dims[axis];
    const int64_t inner = (int64_t)tw_count_after(&shape, axis);
    shape.dims[axis] = node->in[0]->shape.dims[axis];
    dy = inner == 1
             ? tr_matmul(op, tr_reshape(op, dy, TR_SHAPE(outer, out)), false, matrix, true)
             : tr_matmul(op, matrix, false, tr_reshape(op, dy, TR_SHAPE(outer, out, inner)), false);
    dy = tr_reshape(op, dy, &shape);
  }
  GIVE(node->in[0], dy);
}

const tr_gradient_rule tr_spatial_rules[] = {{&tw_op_average_pool, pool_rule},
                                             {&tw_op_sum_pool, pool_rule},
                                             {&tw_op_max_pool, pool_rule},
                                             {&tw_op_resize, resize_rule},
                                             {0}};
