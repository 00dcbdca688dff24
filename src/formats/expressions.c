// Expressions that many builders need.
#include "formats/builder.h"

#include "ops/check.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/convert.h"
#include "ops/move/concat.h"
#include "ops/move/dictionary.h"
#include "ops/move/gather.h"
#include "ops/move/generate.h"
#include "ops/move/rearrange.h"
#include "ops/move/reshape.h"
#include "ops/move/slice.h"
#include "ops/reduce/reduce.h"

tw_tensor *tw_build_by(tw_builder *op, const tw_op *binary, tw_tensor *x, double value) {
  tw_tensor *number = tw_build_scalar(op, x->type, value);
  return tw_build_apply(op, TW_NO_TYPE, (tw_node){binary, TW_IN(x, number)});
}

tw_tensor *tw_build_cast(tw_builder *op, tw_tensor *x, twite_type type) {
  return x->type == type ? x : TW_DO_AS(op, type, cast, NULL, x);
}

tw_tensor *tw_build_shape(tw_builder *op, tw_tensor *x) {
  return TW_DO_AS(op, TWITE_I64, shape, NULL, x);
}

tw_tensor *tw_build_extent(tw_builder *op, tw_tensor *x, int64_t axis) {
  return TW_DO_WITH(op, gather, &(tw_gather_attrs){.wraps = true}, tw_build_shape(op, x),
                    TW_INTS(op, axis));
}

tw_tensor *tw_build_slice(tw_builder *op, tw_tensor *x, int64_t axis, int64_t start, int64_t end) {
  return TW_DO(op, slice, x, TW_INTS(op, start), TW_INTS(op, end), NULL, TW_INTS(op, axis));
}

tw_tensor *tw_build_concat(tw_builder *op, int32_t axis, tw_tensor **parts, size_t count) {
  return tw_build_apply(
      op, TW_NO_TYPE,
      (tw_node){&tw_op_concat, &(tw_concat_attrs){axis}, .in = parts, .in_count = count});
}

tw_tensor *tw_build_reshape(tw_builder *op, tw_tensor *x, tw_tensor *shape) {
  return TW_DO_WITH(op, reshape, &(tw_reshape_attrs){.zero_copies = true}, x, shape);
}

tw_tensor *tw_build_as_scalar(tw_builder *op, tw_tensor *x) {
  if (!x->free_rank && x->shape.rank == 0) return x;
  return tw_build_reshape(op, x, tw_build_vector(op, NULL, 0));
}

tw_tensor *tw_build_expand(tw_builder *op, tw_tensor *x, tw_tensor *shape) {
  return TW_DO_WITH(op, broadcast_to, &(tw_broadcast_to_attrs){.both_ways = true}, x, shape);
}

tw_tensor *tw_build_unsqueeze(tw_builder *op, tw_tensor *x, int64_t axis) {
  return TW_DO(op, unsqueeze, x, TW_INTS(op, axis));
}

tw_tensor *tw_build_reshape_exactly(tw_builder *op, tw_tensor *x, tw_tensor *shape) {
  return TW_DO(op, reshape, x, shape);
}

tw_tensor *tw_build_count(tw_builder *op, tw_tensor *x, int64_t start, int64_t end) {
  tw_tensor *extents = tw_build_slice(op, tw_build_shape(op, x), 0, start, end);
  return tw_build_reduce(op, &tw_op_reduce_prod, extents, NULL, true);
}

tw_tensor *tw_build_flatten(tw_builder *op, tw_tensor *x, int64_t axis) {
  if (axis == 0 || axis == 1) return tw_build_reshape(op, x, TW_INTS(op, 1 - axis, -1));
  tw_tensor *rows = tw_build_count(op, x, 0, axis),
            *columns = tw_build_count(op, x, axis, INT64_MAX);
  return tw_build_reshape_exactly(op, x, TW_JOIN(op, 0, rows, columns));
}

tw_tensor *tw_build_reduce(tw_builder *op, const tw_op *how, tw_tensor *x, tw_tensor *axes,
                           bool keep_dims) {
  return tw_build_apply(op, TW_NO_TYPE,
                        (tw_node){how, &(tw_reduce_attrs){keep_dims}, TW_IN(x, axes)});
}

// It looks up a zero in a list of one, at an index that is out of range where the rule is broken.
// An error names the node by its result, and so by the rule.
tw_tensor *tw_build_require(tw_builder *op, tw_tensor *value, tw_tensor *holds, const char *rule) {
  tw_tensor *index = TW_DO(op, select, holds, tw_build_scalar(op, TWITE_I64, 0),
                           tw_build_scalar(op, TWITE_I64, 1));
  tw_tensor *zero = TW_DO(op, gather, TW_INTS(op, 0), index);
  zero->name = rule;
  return tw_is_constant(zero) ? value : TW_DO(op, add, value, zero);
}

tw_tensor *tw_build_look_up(tw_builder *op, tw_tensor *x, const tw_tensor *keys,
                            const tw_tensor *values, tw_tensor *fallback, bool last_counts) {
  tw_tensor *table[2];
  if (!op->status) op->status = tw_need_same_type(x, keys, op->error);
  if (!op->status)
    op->status = tw_make_dictionary(op->graph, keys, values, last_counts, table, op->error);
  return op->status ? x : TW_DO(op, dictionary, x, table[0], table[1], fallback);
}

tw_tensor *tw_build_iota(tw_builder *op, tw_tensor *count) {
  return TW_DO(op, range, TW_INTS(op, 0), count, TW_INTS(op, 1));
}

static tw_tensor *move_axis(tw_builder *op, tw_tensor *x, int from, int to, int rank) {
  if (!op->status) tw_build_try(op, tw_rank_check((size_t)rank, op->error));
  from = tw_build_axis(op, from, rank);
  to = tw_build_axis(op, to, rank);
  if (from == to || op->status) return x;
  int64_t order[TWITE_MAX_RANK];
  for (int axis = 0, next = 0; axis < rank; axis++) {
    if (next == from) next++;
    order[axis] = axis == to ? from : next++;
  }
  return TW_DO(op, transpose, x, tw_build_vector(op, order, (size_t)rank));
}

tw_tensor *tw_build_move_axis(tw_builder *op, tw_tensor *x, int from, int to) {
  return from == to ? x : move_axis(op, x, from, to, tw_build_rank(op, x));
}

tw_tensor *tw_build_channels_last(tw_builder *op, tw_tensor *x, int rank) {
  return move_axis(op, x, 1, -1, rank);
}

tw_tensor *tw_build_channels_first(tw_builder *op, tw_tensor *x, int rank) {
  return move_axis(op, x, -1, 1, rank);
}
