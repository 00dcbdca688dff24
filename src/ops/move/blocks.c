#include "ops/move/blocks.h"

#include "base/arith.h"
#include "ops/check.h"

#include <inttypes.h>

static twite_status divide(int64_t *extent, int64_t block, twite_error *error) {
  if (*extent % block)
    return tw_fail(error, TWITE_INVALID, "an axis of %" PRId64 " is not made of blocks of %" PRId64,
                   *extent, block);
  *extent /= block;
  return TWITE_OK;
}

static twite_status multiply(int64_t *extent, int64_t block, twite_error *error) {
  *extent *= block;
  return tw_need_between(*extent, 0, "an extent", error);
}

// The same copy, the other way round.
static void invert(tw_move *move) {
  const int64_t from = move->from;
  move->from = move->to;
  move->to = from;
  for (tw_move_axis *axis = move->axes; axis < move->axes + move->rank; axis++)
    *axis = (tw_move_axis){axis->count, axis->to, axis->from};
}

static twite_status swap_depth(const tw_node *node, tw_shape *shape, const tw_move_sink *sink,
                               twite_error *error) {
  const tw_depth_attrs *attrs = node->attrs;
  const int64_t block = attrs->block;
  const bool to_depth = node->op == &tw_op_space_to_depth;
  TW_TRY(tw_need_rank(node->in[0], 4, error));
  TW_TRY(tw_need_between(block, 1, "a block", error));
  for (int axis = 1; axis <= 2; axis++) {
    TW_TRY(divide(&shape->dims[to_depth ? axis : 3], block, error));
    TW_TRY(multiply(&shape->dims[to_depth ? 3 : axis], block, error));
  }
  if (!sink) return TWITE_OK;
  const tw_shape *in = &node->in[0]->shape, *wide = to_depth ? in : shape;
  const tw_shape *deep = to_depth ? shape : in;
  const int64_t channels = wide->dims[3], row = tw_stride(wide, 1);
  const int64_t place = attrs->channel_major ? 1 : channels;
  tw_move move = {0};
  tw_move_add_axis(&move, deep->dims[0], tw_stride(wide, 0), tw_stride(deep, 0));
  tw_move_add_axis(&move, deep->dims[1], block * row, tw_stride(deep, 1));
  tw_move_add_axis(&move, deep->dims[2], block * channels, deep->dims[3]);
  tw_move_add_axis(&move, block, row, block * place);
  tw_move_add_axis(&move, block, channels, place);
  tw_move_add_axis(&move, channels, 1, attrs->channel_major ? block * block : 1);
  if (!to_depth) invert(&move);
  tw_move_emit(sink, &move);
  return TWITE_OK;
}

TW_FIELDS(depth_fields, TW_FIELD(tw_depth_attrs, block), TW_FIELD(tw_depth_attrs, channel_major));

const tw_op tw_op_space_to_depth = {.name = "SpaceToDepth",
                                    .attrs_size = sizeof(tw_depth_attrs),
                                    .inputs = 1,
                                    TW_MOVER(swap_depth, TW_INPUT(0)),
                                    .fields = depth_fields};
const tw_op tw_op_depth_to_space = {.name = "DepthToSpace",
                                    .attrs_size = sizeof(tw_depth_attrs),
                                    .inputs = 1,
                                    TW_MOVER(swap_depth, TW_INPUT(0)),
                                    .fields = depth_fields};

// Copies the elements at one place in every block of `wide` to their images in `tall`.
static tw_move move_place(const tw_node *node, const tw_shape *wide, const tw_shape *tall,
                          const tw_shape *blocks, const int64_t *place) {
  tw_move move = {0};
  tw_move_add_axis(&move, wide->dims[0], tw_stride(wide, 0), tw_stride(tall, 0));
  for (int i = 0; i < blocks->rank; i++) {
    const int64_t block = blocks->dims[i], count = tall->dims[i + 1];
    const int64_t start = place[i] - tw_int_at(node->in[2], 2 * (size_t)i);
    const int64_t first = tw_clamp((block - 1 - start) / block, 0, count);
    const int64_t end = tw_clamp((wide->dims[i + 1] - start + block - 1) / block, first, count);
    const int64_t from = tw_stride(wide, i + 1), to = tw_stride(tall, i + 1);
    tw_move_add_axis(&move, end - first, end - first > 1 ? block * from : from, to);
    if (end == first) continue;
    move.from += (start + first * block) * from;
    move.to += first * to;
  }
  tw_move_add_axis(&move, tw_stride(wide, blocks->rank), 1, 1);
  return move;
}

static twite_status swap_batch(const tw_node *node, tw_shape *shape, const tw_move_sink *sink,
                               twite_error *error) {
  const bool to_batch = node->op == &tw_op_space_to_batch;
  tw_shape blocks;
  TW_TRY(tw_read_list(node->in[1], &blocks, error));
  TW_TRY(tw_need_count(node->in[2], 2 * (size_t)blocks.rank, error));
  if (blocks.rank >= shape->rank)
    return tw_fail(error, TWITE_INVALID, "%s has no %d spatial axes", tw_shape_text(shape).text,
                   blocks.rank);
  int64_t margins = 0;
  for (int i = 0; i < blocks.rank; i++) {
    const int64_t before = tw_int_at(node->in[2], 2 * (size_t)i);
    const int64_t after = tw_int_at(node->in[2], 2 * (size_t)i + 1);
    TW_TRY(tw_need_between(blocks.dims[i], 1, "a block", error));
    TW_TRY(tw_need_between(before, 0, "a margin", error));
    TW_TRY(tw_need_between(after, 0, "a margin", error));
    margins += before + after;
    if (to_batch) shape->dims[i + 1] += before + after;
    TW_TRY(divide(&shape->dims[to_batch ? i + 1 : 0], blocks.dims[i], error));
    TW_TRY(multiply(&shape->dims[to_batch ? 0 : i + 1], blocks.dims[i], error));
    if (!to_batch) shape->dims[i + 1] -= before + after;
  }
  if (!sink) return TWITE_OK;
  if (to_batch && margins) tw_move_emit_fill(sink, TW_FROM_ZERO_POINT, shape);
  const tw_shape *in = &node->in[0]->shape, *wide = to_batch ? in : shape;
  const tw_shape *tall = to_batch ? shape : in;
  int64_t place[TWITE_MAX_RANK] = {0}, image = 0;
  do {
    tw_move move = move_place(node, wide, tall, &blocks, place);
    move.to += image++ * wide->dims[0] * tw_stride(tall, 0);
    if (!to_batch) invert(&move);
    tw_move_emit(sink, &move);
  } while (tw_index_next(&blocks, place));
  return TWITE_OK;
}

const tw_op tw_op_space_to_batch = {.name = "SpaceToBatch",
                                    .inputs = 3,
                                    .shape_inputs = TW_INPUT(1) | TW_INPUT(2),
                                    TW_MOVER(swap_batch, TW_INPUT(0)),
                                    .fields = tw_no_fields};
const tw_op tw_op_batch_to_space = {.name = "BatchToSpace",
                                    .inputs = 3,
                                    .shape_inputs = TW_INPUT(1) | TW_INPUT(2),
                                    TW_MOVER(swap_batch, TW_INPUT(0)),
                                    .fields = tw_no_fields};
