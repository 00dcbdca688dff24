// The gradients of operators that only move elements.
#include "train/gradients/rules.h"

#include "ops/move/blocks.h"
#include "ops/move/concat.h"
#include "ops/move/elements.h"
#include "ops/move/gather.h"
#include "ops/move/pad.h"
#include "ops/move/rearrange.h"
#include "ops/move/reshape.h"
#include "ops/move/slice.h"
#include "ops/move/triangle.h"
#include "passes/rewrite.h"

// The node is run on the places of one input's elements, from 1 on, and on zeros for its other
// data. That tells where each result came from.
static void trace_back(tw_builder *op, const tw_node *node, size_t input, tw_tensor *dy) {
  const tw_tensor *x = node->in[input];
  const int64_t count = (int64_t)tw_elements(x);
  tw_tensor **in = tw_build_allocate(op, node->in_count, sizeof(tw_tensor *));
  if (!in) return;
  for (size_t i = 0; i < node->in_count; i++)
    in[i] = node->in[i] && node->in[i]->type == TWITE_F32
                ? tr_broadcast(op, tw_build_scalar(op, TWITE_I64, 0), &node->in[i]->shape)
                : node->in[i];
  in[input] = tr_reshape(op, tw_build_by(op, &tw_op_add, tw_build_iota(op, TW_INTS(op, count)), 1),
                         &x->shape);
  tw_tensor *sources = tw_build_apply(
      op, TWITE_I64, (tw_node){node->op, node->attrs, .in = in, .in_count = node->in_count});
  const int64_t results = (int64_t)tw_elements(dy);
  tw_tensor *sums = TW_DO_WITH(
      op, scatter_nd, &(tw_scatter_attrs){TW_COMBINE_SUM}, tr_zeros(op, TR_SHAPE(count + 1)),
      tr_reshape(op, sources, TR_SHAPE(results, 1)), tr_reshape(op, dy, TR_SHAPE(results)));
  tr_give(op, x,
          tr_reshape(op, tr_place(op, sums, TR_SHAPE(count), (int64_t[]){-1}, NULL), &x->shape));
}

void tr_selection_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  for (size_t i = 0; i < node->in_count; i++)
    if (tr_wants(op, node->in[i])) trace_back(op, node, i, dy);
}

static void view_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  GIVE(node->in[0], tr_reshape(op, dy, &node->in[0]->shape));
}

static void broadcast_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  GIVE(node->in[0], dy);
}

static void transpose_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  tw_order order;
  int64_t back[TWITE_MAX_RANK];
  if (!tw_order_of(node, &order)) {
    tr_selection_rule(op, node, dy);
    return;
  }
  for (int axis = 0; axis < order.rank; axis++) back[order.axes[axis]] = axis;
  tr_give(op, node->in[0], tr_transpose(op, dy, back));
}

// For operators that are their own reverse, or each other's.
static void reversible_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  const tw_op *back = node->op == &tw_op_space_to_depth   ? &tw_op_depth_to_space
                      : node->op == &tw_op_depth_to_space ? &tw_op_space_to_depth
                                                          : node->op;
  tw_tensor *in[] = {dy, node->in_count > 1 ? node->in[1] : NULL};
  const tw_node reverse = {back, node->attrs, .in = in, .in_count = node->in_count};
  tr_give(op, node->in[0], tw_build_apply(op, TWITE_F32, reverse));
}

static void slice_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  const tw_tensor *x = node->in[0];
  if (!tw_elements(dy)) return;
  tw_slice_range ranges[TWITE_MAX_RANK];
  tw_slice_ranges(node, ranges);
  tw_shape taken = {x->shape.rank};
  int64_t starts[TWITE_MAX_RANK], steps[TWITE_MAX_RANK];
  unsigned backwards = 0;
  for (int axis = 0; axis < taken.rank; axis++) {
    const tw_slice_range r = ranges[axis];
    const bool turns = r.step < 0 && r.count > 1;
    taken.dims[axis] = r.count;
    starts[axis] = turns ? r.start + (r.count - 1) * r.step : r.start;
    steps[axis] = turns ? -r.step : r.step;
    backwards |= (unsigned)turns << axis;
  }
  dy = tr_reshape(op, dy, &taken);
  if (backwards) dy = APPLY(reverse, dy, tr_axes(op, backwards));
  tr_give(op, x, tr_place(op, dy, &x->shape, starts, steps));
}

static void update_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  const tw_shape *block = &node->in[1]->shape;
  if (!tw_is_constant(node->in[2])) {
    tr_selection_rule(op, node, dy);
    return;
  }
  int64_t starts[TWITE_MAX_RANK];
  for (int axis = 0; axis < block->rank; axis++)
    starts[axis] = -tw_clamp(tw_int_at(node->in[2], (size_t)axis), 0,
                             dy->shape.dims[axis] - block->dims[axis]);
  GIVE(node->in[1], tr_place(op, dy, block, starts, NULL));
  GIVE(node->in[0], APPLY(update_slice, dy, tr_zeros(op, block), node->in[2]));
}

static void pad_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  const tw_tensor *x = node->in[0];
  if (((const tw_pad_attrs *)node->attrs)->mode != TW_PAD_CONSTANT || tr_wants(op, node->in[2]) ||
      !tw_is_constant(node->in[1])) {
    tr_selection_rule(op, node, dy);
    return;
  }
  int64_t starts[TWITE_MAX_RANK];
  for (int axis = 0; axis < x->shape.rank; axis++)
    starts[axis] = -tw_int_at(node->in[1], 2 * (size_t)axis);
  tr_give(op, x, tr_place(op, dy, &x->shape, starts, NULL));
}

static void concat_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  const tw_concat_attrs *attrs = node->attrs;
  const int axis = tr_axis(attrs->axis, dy);
  tw_tensor **parts = tw_build_allocate(op, node->in_count, sizeof(tw_tensor *));
  int64_t *extents = tw_build_allocate(op, node->in_count, sizeof *extents);
  if (!parts || !extents) return;
  for (size_t i = 0; i < node->in_count && !attrs->new_axis; i++)
    extents[i] = node->in[i]->shape.dims[axis];
  tr_split(op, dy, axis, attrs->new_axis, attrs->new_axis ? NULL : extents, parts, node->in_count);
  for (size_t i = 0; i < node->in_count; i++) GIVE(node->in[i], parts[i]);
}

static void split_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  (void)dy;
  tw_tensor **parts = tw_build_allocate(op, node->out_count, sizeof(tw_tensor *));
  if (!parts) return;
  for (size_t i = 0; i < node->out_count; i++) {
    parts[i] = tr_gradient_of(op, node->out[i]);
    if (!parts[i]) parts[i] = tr_zeros(op, &node->out[i]->shape);
  }
  const tw_node join = {&tw_op_concat, node->attrs, .in = parts, .in_count = node->out_count};
  tr_give(op, node->in[0], tw_build_apply(op, TWITE_F32, join));
}

static void gather_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  tw_tensor *table = node->in[0], *indices = node->in[1];
  const tw_gather_attrs *attrs = node->attrs;
  if (attrs->batch_axes) {
    tr_selection_rule(op, node, dy);
    return;
  }
  const tw_gather_loops loops = tw_gather_loops_of(node);
  const int64_t blocks = (int64_t)loops.blocks, picks = (int64_t)loops.picks,
                length = (int64_t)loops.length, width = (int64_t)loops.width;
  tr_note *note = tr_note_of(op, table);
  dy = tr_reshape(op, dy, TR_SHAPE(blocks, picks, width));
  if (note->parameter && table->uses == 1 && tr_axis(attrs->axis, table) == 0 &&
      note->parameter->pieces ==
          loops.length) { // An embedding learns only in the rows that are read.
    note->gradient = dy;
    note->rows = indices;
    return;
  }
  tw_tensor *sums;
  if (picks == 1 && tw_is_constant(indices)) {
    const int64_t starts[] = {0, (tw_int_at(indices, 0) + length) % length, 0};
    sums = tr_place(op, dy, TR_SHAPE(blocks, length, width), starts, NULL);
  } else {
    const int64_t swap[] = {1, 0, 2};
    const tw_scatter_attrs scatter = {.combiner = TW_COMBINE_SUM, .wraps = true};
    sums = TW_DO_WITH(op, scatter_nd, &scatter, tr_zeros(op, TR_SHAPE(length, blocks, width)),
                      tr_reshape(op, indices, TR_SHAPE(picks, 1)), tr_transpose(op, dy, swap));
    sums = tr_transpose(op, sums, swap);
  }
  tr_give(op, table, tr_reshape(op, sums, &table->shape));
}

static void scatter_rule(tw_builder *op, const tw_node *node, tw_tensor *dy) {
  const bool is_nd = node->op == &tw_op_scatter_nd;
  const tw_scatter_attrs *nd = node->attrs;
  const tw_combiner combiner =
      is_nd ? nd->combiner : ((const tw_elements_attrs *)node->attrs)->combiner;
  if (combiner == TW_COMBINE_REPLACE) {
    tr_selection_rule(op, node, dy);
  } else if (combiner != TW_COMBINE_SUM || (is_nd && nd->plain_list)) {
    tr_refuse(op, node);
  } else {
    GIVE(node->in[0], dy);
    GIVE(node->in[2],
         is_nd ? TW_DO_WITH(op, gather_nd, &(tw_gather_attrs){.wraps = true}, dy, node->in[1])
               : TW_DO_WITH(op, gather_elements, node->attrs, dy, node->in[1]));
  }
}

const tr_gradient_rule tr_move_rules[] = {
    {&tw_op_identity, view_rule},
    {&tw_op_reshape, view_rule},
    {&tw_op_squeeze, view_rule},
    {&tw_op_unsqueeze, view_rule},
    {&tw_op_broadcast_to, broadcast_rule},
    {&tw_op_transpose, transpose_rule},
    {&tw_op_reverse, reversible_rule},
    {&tw_op_reverse_sequence, reversible_rule},
    {&tw_op_triangle, reversible_rule},
    {&tw_op_space_to_depth, reversible_rule},
    {&tw_op_depth_to_space, reversible_rule},
    {&tw_op_slice, slice_rule},
    {&tw_op_update_slice, update_rule},
    {&tw_op_pad, pad_rule},
    {&tw_op_concat, concat_rule},
    {&tw_op_split, split_rule},
    {&tw_op_gather, gather_rule},
    {&tw_op_gather_nd, tr_selection_rule},
    {&tw_op_gather_elements, tr_selection_rule},
    {&tw_op_scatter_nd, scatter_rule},
    {&tw_op_scatter_elements, scatter_rule},
    {0},
};
