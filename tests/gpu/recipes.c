#include "recipes.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/move/blocks.h"
#include "ops/move/concat.h"
#include "ops/move/pad.h"
#include "ops/move/rearrange.h"
#include "ops/move/slice.h"
#include "ops/reduce/norm.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/sequence/attention.h"
#include "ops/spatial/pool.h"
#include "ops/spatial/resize.h"

static const scheme floats = {TWITE_F32, TWITE_F32};

#define ADD(b, op, attrs, ...)                                                                     \
  add_node(b, (tw_node){op, attrs, TW_IN(__VA_ARGS__), TW_OUT(add_value(b, TWITE_F32, 0)),         \
                        .clamp = (op)->flags & TW_OP_CLAMPS ? some_clamp(b) : TW_NO_CLAMP})
#define SOME_OP(b, ...) ONE_OF(b, const tw_op *, __VA_ARGS__)

void give_delegate(twite_model *model, const twite_delegation *delegation) {
  model->host = TW_NEW(&model->module.region, tw_host, 1);
  assert_ok(tw_host_open(model->host, delegation, &model->module.region, &error));
}

static tw_tensor *add_list(builder *b, const int64_t *values, int count) {
  return tw_graph_add_ints(b->graph, values, (size_t)count);
}

// Often with a last axis of whole quads, and sometimes with one long axis.
static tw_tensor *some_input(builder *b, int least_rank, int most_rank) {
  tw_shape shape = {(int)between(b, least_rank, most_rank)};
  for (int axis = 0; axis < shape.rank; axis++)
    shape.dims[axis] = between(b, 1, 12 / shape.rank + 1);
  if (shape.rank && one_in(b, 2)) shape.dims[shape.rank - 1] = 4 * between(b, 1, 5);
  if (shape.rank && shape.rank < 4 && one_in(b, 4))
    shape.dims[between(b, 0, shape.rank - 1)] = between(b, 100, 300);
  return add_input(b, TWITE_F32, shape);
}

// What a kernel's epilogue may take in, and in orders that it may not.
static void add_epilogue(builder *b, tw_tensor *x) {
  for (int64_t links = between(b, 0, 3); links > 0; links--) {
    const tw_op *op = SOME_OP(b, &tw_op_add, &tw_op_add, &tw_op_clamp, &tw_op_hard_swish,
                              &tw_op_silu, &tw_op_logistic, &tw_op_leaky_relu, &tw_op_gelu);
    if (one_in(b, 6)) add_output(b, x);
    if (op == &tw_op_add) {
      tw_tensor *other = add_input(b, TWITE_F32, one_in(b, 4) ? SHAPE(1) : x->shape);
      x = one_in(b, 2) ? ADD(b, op, NULL, x, other) : ADD(b, op, NULL, other, x);
    } else {
      const tw_range range = {-0.25F, 1};
      x = ADD(b, op, op == &tw_op_gelu ? NULL : &range, x);
    }
  }
  add_output(b, x);
}

void make_large_product(builder *b) {
  const tw_shape shape = SHAPE(1, between(b, 1, 13), between(b, 1, 13), between(b, 1, 40));
  const int64_t outs = one_in(b, 4) ? between(b, 1, 140) : 4 * between(b, 1, 35);
  tw_tensor *x = add_input(b, TWITE_F32, shape);
  add_epilogue(b, add_conv(b, floats, x, outs, one_in(b, 4) ? 2 : 1, 1, some_clamp(b)));
}

// Deep enough to go round every stage of a tile's pipeline, with channels of any alignment.
void make_deep_product(builder *b) {
  const tw_shape shape =
      SHAPE(1, between(b, 1, 6), between(b, 3, 7), ONE_OF(b, int64_t, 3, 20, 24, 64));
  const int64_t outs = ONE_OF(b, int64_t, 8, 12, 30, 72);
  add_epilogue(b, add_conv(b, floats, add_input(b, TWITE_F32, shape), outs, 3,
                           (int)between(b, 1, 2), some_clamp(b)));
}

void make_square_depthwise(builder *b) {
  const tw_shape shape =
      SHAPE(between(b, 1, 2), between(b, 1, 9), between(b, 1, 9), 4 * between(b, 1, 5));
  tw_tensor *x = add_input(b, TWITE_F32, shape);
  const int size = one_in(b, 2) ? 3 : 5, stride = one_in(b, 2) ? 1 : 2;
  add_epilogue(b, add_conv(b, floats, x, 0, size, stride, some_clamp(b)));
}

static tw_window any_window(builder *b) {
  tw_window window = {(int)between(b, 1, 2), one_in(b, 3), .odd_first = one_in(b, 2)};
  for (int axis = 0; axis < window.rank; axis++) {
    window.stride[axis] = (int32_t)between(b, 1, 3);
    window.dilation[axis] = (int32_t)between(b, 1, 2);
    window.before[axis] = (int32_t)between(b, 0, 2);
    window.after[axis] = (int32_t)between(b, 0, 2);
  }
  return window;
}

static tw_tensor *add_planes(builder *b, int rank, int64_t channels) {
  const int64_t batch = between(b, 1, 2), height = between(b, 7, 9), width = between(b, 7, 9);
  return add_input(b, TWITE_F32,
                   rank == 1 ? SHAPE(batch, width, channels)
                             : SHAPE(batch, height, width, channels));
}

// As ONNX lays its filter out, which is sometimes an input.
void make_grouped_transposed(builder *b) {
  const tw_conv_attrs attrs = {{0}, any_window(b), {1, 0, 2}, (int32_t)between(b, 1, 3)};
  const int64_t ins = between(b, 1, 5) * attrs.groups, outs = between(b, 1, 6);
  tw_shape filter = SHAPE(ins, outs, between(b, 1, 3), between(b, 1, 3));
  filter.rank = attrs.window.rank + 2;
  tw_tensor *x = add_planes(b, attrs.window.rank, ins);
  tw_tensor *weights =
      one_in(b, 3) ? add_input(b, TWITE_F32, filter) : add_random(b, TWITE_F32, filter, 1);
  tw_tensor *bias = add_bias(b, floats, outs * attrs.groups);
  add_epilogue(b, ADD(b, &tw_op_conv_transpose, &attrs, x, weights, bias));
}

// Each graph takes several functions, so that a few seeds reach them all.
void make_float_unary(builder *b) {
  static const tw_op *const ops[] = {&tw_op_elu,   &tw_op_softplus, &tw_op_expm1, &tw_op_log1p,
                                     &tw_op_sign,  &tw_op_erf,      &tw_op_floor, &tw_op_ceil,
                                     &tw_op_round, &tw_op_sin,      &tw_op_cos,   &tw_op_tan,
                                     &tw_op_asin,  &tw_op_acos,     &tw_op_atan,  &tw_op_sinh,
                                     &tw_op_cosh,  &tw_op_asinh,    &tw_op_acosh, &tw_op_atanh};
  tw_tensor *x = some_input(b, 0, 3);
  for (int64_t first = 5 * between(b, 0, 3), i = first; i < first + 5; i++)
    add_output(b, ADD(b, ops[i], &(tw_slope_attrs){0.7F}, x));
}

void make_power(builder *b) {
  tw_tensor *x = some_input(b, 0, 8);
  tw_shape shape = x->shape;
  for (int axis = 0; axis < shape.rank; axis++)
    if (one_in(b, 2)) shape.dims[axis] = 1;
  tw_tensor *y = add_input(b, TWITE_F32, shape);
  add_output(b, ADD(b, &tw_op_pow, NULL, x, y));
  add_output(b, ADD(b, &tw_op_atan2, NULL, y, x));
}

void make_float_pool(builder *b) {
  const tw_op *op =
      SOME_OP(b, &tw_op_average_pool, &tw_op_max_pool, &tw_op_l2_pool, &tw_op_sum_pool);
  tw_pool_attrs attrs = {any_window(b),
                         {(int32_t)between(b, 1, 4), (int32_t)between(b, 1, 4)},
                         one_in(b, 2),
                         one_in(b, 2)};
  tw_tensor *x = add_planes(b, attrs.window.rank, between(b, 1, 12));
  if (one_in(b, 5)) {
    const int64_t *dims = x->shape.dims;
    attrs = (tw_pool_attrs){{attrs.window.rank, false, {1, 1}, {1, 1}},
                            {(int32_t)dims[1], (int32_t)dims[2]}};
    op = &tw_op_average_pool;
  }
  add_output(b, ADD(b, op, &attrs, x));
}

void make_resize(builder *b) {
  tw_resize_attrs attrs = {one_in(b, 2), .grid = one_in(b, 3) ? TW_GRID_IMAGE : between(b, 1, 6)};
  if (attrs.grid == TW_GRID_IMAGE) {
    *(one_in(b, 2) ? &attrs.align_corners : &attrs.half_pixel) = !one_in(b, 3);
    tw_tensor *x = add_planes(b, 2, between(b, 1, 9));
    tw_tensor *sizes = add_list(b, (int64_t[]){between(b, 1, 20), between(b, 1, 20)}, 2);
    add_output(b, ADD(b, &tw_op_resize, &attrs, x, sizes));
    return;
  }
  attrs.nearest = between(b, TW_HALF_DOWN, TW_FLOOR_TO_GROW);
  attrs.drops_outside = one_in(b, 2);
  tw_tensor *x = some_input(b, 1, 4);
  if (one_in(b, 3)) attrs.axes = SHAPE(between(b, -x->shape.rank, x->shape.rank - 1));
  const int count = attrs.axes.rank ? 1 : x->shape.rank;
  float scales[4];
  int64_t sizes[4];
  for (int i = 0; i < count; i++) {
    scales[i] =
        ONE_OF(b, float, 1, 1, 2, 1.3F, !attrs.axes.rank && x->shape.dims[i] > 1 ? 0.6F : 3);
    sizes[i] = one_in(b, 3) ? x->shape.dims[i] : between(b, 1, 9);
  }
  tw_tensor *amounts = one_in(b, 2)
                           ? add_list(b, sizes, count)
                           : tw_graph_add_constant(b->graph, TWITE_F32, &SHAPE(count), scales);
  add_output(b, ADD(b, &tw_op_resize, &attrs, x, amounts));
}

void make_reduction(builder *b) {
  if (one_in(b, 4)) { // Long enough to be cut.
    tw_tensor *x = add_input(b, TWITE_F32, SHAPE(between(b, 2100, 3000), between(b, 4, 6)));
    const tw_op *op = SOME_OP(b, &tw_op_reduce_mean, &tw_op_reduce_mean, &tw_op_reduce_max);
    add_output(b, ADD(b, op, NULL, x, one_in(b, 2) ? NULL : add_list(b, (int64_t[]){0}, 1)));
    return;
  }
  tw_tensor *x = some_input(b, 1, 5);
  int64_t axes[3];
  for (int i = 0; i < 3; i++) axes[i] = between(b, -x->shape.rank, x->shape.rank - 1);
  const tw_op *op = SOME_OP(b, &tw_op_reduce_mean, &tw_op_reduce_max, &tw_op_reduce_min,
                            tw_elements(x) < 200 ? &tw_op_reduce_sum : &tw_op_reduce_mean,
                            tw_elements(x) < 15 ? &tw_op_reduce_prod : &tw_op_reduce_max);
  const tw_reduce_attrs attrs = {one_in(b, 2)};
  add_output(b, ADD(b, op, &attrs, x, add_list(b, axes, (int)between(b, 0, 3))));
}

void make_softmax(builder *b) {
  tw_tensor *x = some_input(b, 1, 4);
  const tw_softmax_attrs attrs = {(int)between(b, -x->shape.rank, x->shape.rank - 1),
                                  ONE_OF(b, float, 1, 1, 0.5F, -2, 60)};
  const tw_op *op = SOME_OP(b, &tw_op_softmax, &tw_op_log_softmax);
  add_output(b, ADD(b, op, &attrs, x));
}

// It has the data's last axes, or any that broadcast.
static tw_tensor *some_gain(builder *b, const tw_shape *data) {
  tw_shape shape = {(int)between(b, 0, data->rank)};
  for (int axis = 0; axis < shape.rank; axis++)
    shape.dims[axis] = one_in(b, 5) ? 1 : data->dims[data->rank - shape.rank + axis];
  return one_in(b, 3) ? NULL : add_random(b, TWITE_F32, shape, 1);
}

void make_any_norm(builder *b) {
  tw_tensor *x = some_input(b, 3, 4);
  const tw_op *op =
      SOME_OP(b, &tw_op_layer_norm, &tw_op_rms_norm, &tw_op_instance_norm, &tw_op_l2_norm);
  const tw_norm_attrs attrs = {(int)between(b, -3, 2), 0.05F};
  tw_tensor *gain = some_gain(b, &x->shape), *offset = some_gain(b, &x->shape);
  add_output(b, ADD(b, op, &attrs, x, gain, offset));
  const tw_local_norm_attrs local = {(int32_t)between(b, 0, 3), (int32_t)between(b, 0, 3), 1, 0.3F,
                                     0.75F};
  add_output(b, ADD(b, &tw_op_local_norm, &local, x));
}

static tw_tensor *add_heads(builder *b, tw_head_order order, tw_shape by_role) {
  tw_shape shape = by_role;
  for (int role = 0; role < 4; role++) shape.dims[tw_head_axis(order, role)] = by_role.dims[role];
  return add_input(b, TWITE_F32, shape);
}

void make_any_attention(builder *b) {
  const tw_attention_attrs attrs = {{between(b, 0, 1), between(b, 0, 2), between(b, 0, 1)},
                                    between(b, 0, 1),
                                    .soft_cap = one_in(b, 3) ? 2 : 0,
                                    .causal = one_in(b, 2)};
  const int64_t batch = between(b, 1, 2), shared = one_in(b, 2) ? 1 : 2, size = between(b, 1, 9);
  const int64_t queries = between(b, 1, 6), keys = between(b, 1, one_in(b, 3) ? 140 : 9);
  const int64_t value_size = between(b, 1, one_in(b, 4) ? 80 : 9);
  tw_tensor *query = add_heads(b, attrs.order[0], SHAPE(batch, 2 * shared, queries, size));
  tw_tensor *key = add_heads(b, attrs.order[1], SHAPE(1, shared, keys, size));
  tw_tensor *value = add_heads(b, attrs.order[2], SHAPE(batch, shared, keys, value_size));
  tw_tensor *mask = NULL;
  if (one_in(b, 2)) {
    mask = add_random(b, TWITE_F32, SHAPE(batch, 1, queries, one_in(b, 3) ? 1 : keys), 1);
    for (size_t i = 0; i < tw_elements(mask); i++)
      if (one_in(b, 3)) tw_set_float(mask, i, -INFINITY);
  }
  add_output(b, ADD(b, &tw_op_attention, &attrs, query, key, value, mask));
}

static tw_tensor *add_transpose(builder *b, tw_tensor *x) {
  int64_t order[TWITE_MAX_RANK] = {0};
  for (int i = 0; i < x->shape.rank; i++) {
    const int64_t other = between(b, 0, i);
    order[i] = order[other];
    order[other] = i;
  }
  return ADD(b, &tw_op_transpose, NULL, x, one_in(b, 6) ? NULL : add_list(b, order, x->shape.rank));
}

static tw_tensor *add_slice(builder *b, tw_tensor *x) {
  int64_t starts[TWITE_MAX_RANK], ends[TWITE_MAX_RANK], steps[TWITE_MAX_RANK];
  const int count = (int)between(b, 1, x->shape.rank);
  for (int i = 0; i < count; i++) {
    steps[i] = ONE_OF(b, int64_t, 1, 1, 2, -1, -3);
    starts[i] = between(b, 0, x->shape.dims[i] - 1);
    ends[i] = steps[i] > 0 ? starts[i] + between(b, 1, 9) : INT32_MIN;
  }
  return ADD(b, &tw_op_slice, NULL, x, add_list(b, starts, count), add_list(b, ends, count),
             add_list(b, steps, count));
}

void make_move(builder *b) {
  add_output(b, add_transpose(b, some_input(b, 1, 8)));
  add_output(b, add_slice(b, some_input(b, 1, 6)));
  tw_tensor *x = some_input(b, 1, 4);
  const int rank = x->shape.rank;
  int64_t copies[4];
  tw_shape wider = {rank + 1, {2}};
  for (int axis = 0; axis < rank; axis++) {
    copies[axis] = between(b, 1, 2);
    wider.dims[axis + 1] = x->shape.dims[axis] == 1 ? 3 : x->shape.dims[axis];
  }
  add_output(b, ADD(b, &tw_op_tile, NULL, x, add_list(b, copies, rank)));
  add_output(b, ADD(b, &tw_op_broadcast_to, NULL, x, add_list(b, wider.dims, wider.rank)));
  tw_tensor *axis = add_list(b, (int64_t[]){between(b, -rank, rank - 1)}, 1);
  add_output(b, ADD(b, &tw_op_reverse, NULL, x, axis));
  const tw_depth_attrs depth = {(int32_t)between(b, 1, 3), one_in(b, 2)};
  x = add_input(b, TWITE_F32, SHAPE(2, 2 * depth.block, 3 * depth.block, between(b, 1, 4)));
  add_output(b, x = ADD(b, &tw_op_space_to_depth, &depth, x));
  add_output(b, ADD(b, &tw_op_depth_to_space, (&(tw_depth_attrs){depth.block, one_in(b, 2)}), x));
}

void make_float_pad(builder *b) {
  tw_tensor *x = some_input(b, 1, 4);
  int64_t amounts[8];
  for (int i = 0; i < 2 * x->shape.rank; i++)
    amounts[i] = one_in(b, 2) ? 0 : between(b, x->shape.dims[i / 2] > 2 ? -1 : 0, 5);
  const tw_pad_attrs attrs = {between(b, TW_PAD_CONSTANT, TW_PAD_WRAP)};
  tw_tensor *value = one_in(b, 2) ? NULL : add_input(b, TWITE_F32, SHAPE(1));
  add_output(b, ADD(b, &tw_op_pad, &attrs, x, add_list(b, amounts, 2 * x->shape.rank), value));
}

void make_join(builder *b) {
  tw_tensor *x = some_input(b, 1, 4);
  const int32_t axis = (int32_t)between(b, 0, x->shape.rank - 1);
  const tw_concat_attrs attrs = {axis, one_in(b, 3)};
  tw_shape other = x->shape;
  if (!attrs.new_axis) other.dims[axis] = between(b, 0, 8);
  tw_tensor *whole = ADD(b, &tw_op_concat, &attrs, x, add_random(b, TWITE_F32, other, 1), x);
  add_output(b, whole);
  tw_tensor *head = add_value(b, TWITE_F32, 0), *rest = add_value(b, TWITE_F32, 0);
  tw_tensor *extents = add_list(b, (int64_t[]){between(b, 1, whole->shape.dims[axis] - 1), -1}, 2);
  add_node(b, (tw_node){&tw_op_split, &(tw_concat_attrs){axis}, TW_IN(whole, extents),
                        TW_OUT(head, rest)});
  add_output(b, head);
  add_output(b, rest);
}
