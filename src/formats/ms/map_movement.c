// Shapes, and operators that move or make elements.
#include "formats/ms/mapping.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/unary.h"
#include "ops/move/blocks.h"
#include "ops/move/concat.h"
#include "ops/move/gather.h"
#include "ops/move/generate.h"
#include "ops/move/pad.h"
#include "ops/move/rearrange.h"
#include "ops/move/reshape.h"
#include "ops/move/scatter.h"
#include "ops/move/slice.h"
#include "ops/reduce/reduce.h"

#include <string.h>

// What is an option in some files and an input in others.
static tw_tensor *input_or_list(tw_builder *op, const tw_ms_node *node, size_t input, size_t slot) {
  tw_tensor *list = tw_ms_list(op, node->options, slot);
  return op->in[input] ? op->in[input] : list;
}

static tw_tensor *input_or_pairs(tw_builder *op, const tw_ms_node *node, size_t input,
                                 size_t slot) {
  tw_tensor *pairs = tw_ms_nested_list(op, node->options, slot);
  return op->in[input] ? op->in[input] : pairs;
}

static int32_t constant_int(tw_builder *op, const tw_tensor *tensor) {
  if (tw_is_constant(tensor) && tw_elements(tensor) == 1)
    return (int32_t)tw_clamp(tw_int_at(tensor, 0), INT32_MIN, INT32_MAX);
  tw_build_fail(op, TWITE_UNSUPPORTED, "its axis is not a constant");
  return 0;
}

static tw_tensor *build_with_list(tw_builder *op, const tw_ms_node *node) {
  return tw_build_apply(op, TW_NO_TYPE,
                        (tw_node){node->row->op, TW_IN(op->in[0], input_or_list(op, node, 1, 0))});
}

// The converter can put an image's transposes round data of another rank. Cancelling them would
// hide that.
static tw_tensor *build_transpose(tw_builder *op, const tw_ms_node *node) {
  (void)node;
  const tw_tensor *x = op->in[0], *order = op->in[1];
  if (order && tw_is_constant(order) && !x->free_rank &&
      tw_elements(order) != (size_t)x->shape.rank)
    return tw_build_fail(op, TWITE_INVALID,
                         "it orders %zu axes, but its data has %d: the conversion went wrong",
                         tw_elements(order), x->shape.rank);
  return TW_DO(op, transpose, op->in[0], op->in[1]);
}

static tw_tensor *build_identity(tw_builder *op, const tw_ms_node *node) {
  (void)node;
  return op->in[0];
}

static tw_tensor *build_reshape(tw_builder *op, const tw_ms_node *node) {
  (void)node;
  return tw_build_reshape(op, op->in[0], op->in[1]);
}

static tw_tensor *product_of(tw_builder *op, tw_tensor *list) {
  return tw_build_reduce(op, &tw_op_reduce_prod, list, NULL, true);
}

static tw_tensor *build_flatten(tw_builder *op, const tw_ms_node *node) {
  const int32_t axis = tw_ms_int(op, node, 0, 1);
  tw_tensor *shape = tw_build_shape(op, op->in[0]),
            *rows = product_of(op, tw_build_slice(op, shape, 0, 0, axis));
  tw_tensor *columns = product_of(op, tw_build_slice(op, shape, 0, axis, INT64_MAX));
  return TW_DO(op, reshape, op->in[0], TW_JOIN(op, 0, rows, columns));
}

static tw_tensor *build_measure(tw_builder *op, const tw_ms_node *node) {
  return tw_build_apply(op, TWITE_I32, (tw_node){node->row->op, TW_IN(op->in[0])});
}

static tw_tensor *build_size(tw_builder *op, const tw_ms_node *node) {
  return tw_build_reduce(op, &tw_op_reduce_prod, build_measure(op, node), NULL, false);
}

// The runtime gives a list of one float, whatever the input's type.
static tw_tensor *build_rank(tw_builder *op, const tw_ms_node *node) {
  tw_tensor *rank = tw_build_unsqueeze(op, build_measure(op, node), 0);
  return node->results->type == TWITE_I32 ? rank : tw_build_cast(op, rank, TWITE_F32);
}

static tw_tensor *build_concat(tw_builder *op, const tw_ms_node *node) {
  const tw_concat_attrs attrs = {tw_ms_int(op, node, 0, 0), strcmp(node->row->name, "Stack") == 0};
  return tw_ms_emit(
      op, node,
      (tw_node){.op = &tw_op_concat, .attrs = &attrs, .in = op->in, .in_count = op->in_count});
}

static tw_tensor *split(tw_builder *op, tw_concat_attrs attrs, tw_tensor *sizes) {
  for (size_t i = 0; i < op->out_count; i++) {
    op->out[i] = tw_build_result(op, op->in[0]->type, -1);
    if (!op->status) op->out[i]->quant = op->in[0]->quant;
  }
  return tw_build_add(op, (tw_node){&tw_op_split, &attrs, TW_IN(op->in[0], sizes), .out = op->out,
                                    .out_count = op->out_count});
}

// Each part but the last has the length divided by their number, rounded up.
static tw_tensor *even_sizes(tw_builder *op, int32_t axis) {
  const int64_t parts = (int64_t)op->out_count;
  tw_tensor *length =
      tw_build_by(op, &tw_op_add, tw_build_extent(op, op->in[0], axis), (double)(parts - 1));
  tw_tensor *each = tw_build_by(op, &tw_op_div, length, (double)parts);
  return TW_JOIN(op, 0, TW_DO(op, broadcast_to, each, TW_INTS(op, parts - 1)), TW_INTS(op, -1));
}

// Sizes that are all 0 stand for equal parts.
static tw_tensor *build_split(tw_builder *op, const tw_ms_node *node) {
  const int32_t axis = tw_ms_int(op, node, 2, 0);
  tw_tensor *sizes = input_or_list(op, node, 1, 1);
  bool is_even = !sizes || tw_is_constant(sizes);
  for (size_t i = 0; is_even && sizes && i < tw_elements(sizes); i++)
    is_even = !tw_int_at(sizes, i);
  return split(op, (tw_concat_attrs){axis}, is_even ? even_sizes(op, axis) : sizes);
}

static tw_tensor *build_unstack(tw_builder *op, const tw_ms_node *node) {
  return split(op, (tw_concat_attrs){tw_ms_int(op, node, 0, 0), true}, NULL);
}

static tw_tensor *build_slice(tw_builder *op, const tw_ms_node *node) {
  tw_tensor *axes = tw_ms_list(op, node->options, 0);
  return TW_DO_WITH(op, slice, &(tw_slice_attrs){TW_ENDS_ARE_SIZES}, op->in[0], op->in[1],
                    op->in[2], NULL, axes);
}

// With five inputs it is ONNX's: starts, ends, axes and steps. To the runtime an ellipsis stands
// for exactly one axis.
static tw_tensor *build_strided_slice(tw_builder *op, const tw_ms_node *node) {
  enum { OPEN_STARTS, OPEN_ENDS, ELLIPSIS, NEW_AXES, DROPPED_AXES, MASKS };
  uint32_t masks[MASKS], any = 0;
  for (size_t i = 0; i < MASKS; i++) any |= masks[i] = (uint32_t)tw_fb_i64(node->options, i, 0);
  if (op->in_count == 5)
    return any ? tw_build_fail(op, TWITE_UNSUPPORTED, "it has both masks and axes")
               : TW_DO(op, slice, op->in[0], op->in[1], op->in[2], op->in[4], op->in[3]);
  const tw_slice_attrs attrs = {.open_starts = masks[OPEN_STARTS] | masks[ELLIPSIS],
                                .open_ends = masks[OPEN_ENDS] | masks[ELLIPSIS],
                                .new_axes = masks[NEW_AXES],
                                .dropped_axes = masks[DROPPED_AXES]};
  return TW_DO_WITH(op, slice, &attrs, op->in[0], op->in[1], op->in[2], op->in[3]);
}

// Caffe's: to the second input's extents, from the axis on.
static tw_tensor *build_crop(tw_builder *op, const tw_ms_node *node) {
  const int rank = tw_build_rank(op, op->in[0]),
            first = tw_build_axis(op, tw_ms_int(op, node, 0, 0), rank);
  const tw_fb_vector offsets = tw_fb_list(node->options, 1, 8);
  int64_t starts[TWITE_MAX_RANK], axes[TWITE_MAX_RANK];
  const size_t count = (size_t)(rank - first);
  for (size_t i = 0; i < count; i++) {
    starts[i] = offsets.count ? tw_fb_int_at(offsets, offsets.count > 1 ? i : 0) : 0;
    axes[i] = first + (int64_t)i;
  }
  tw_tensor *sizes = tw_build_slice(op, tw_build_shape(op, op->in[1]), 0, first, INT64_MAX);
  return TW_DO_WITH(op, slice, &(tw_slice_attrs){TW_ENDS_ARE_SIZES}, op->in[0],
                    tw_build_vector(op, starts, count), sizes, NULL,
                    tw_build_vector(op, axes, count));
}

static tw_tensor *build_pad(tw_builder *op, const tw_ms_node *node) {
  const uint8_t mode = tw_ms_choice(op, node, 1, "padding_mode", TW_PAD_SYMMETRIC + 1);
  tw_tensor *x = op->in[0], *value = op->in[2];
  const float constant = tw_fb_f32(node->options, 2, 0);
  if (!value && constant != 0) {
    const tw_int_range stored = tw_quantized_range(x, (tw_range){constant, constant});
    value = tw_build_scalar(op, x->type, tw_is_quantized(x) ? stored.low : (double)constant);
  }
  tw_tensor *amounts = input_or_pairs(op, node, 1, 0);
  return TW_DO_WITH(op, pad, &(tw_pad_attrs){(tw_pad_mode)mode}, x, amounts, value);
}

static tw_tensor *build_gather(tw_builder *op, const tw_ms_node *node) {
  const tw_gather_attrs attrs = {op->in[2] ? constant_int(op, op->in[2]) : 0, .wraps = true};
  return tw_build_apply(op, TW_NO_TYPE,
                        (tw_node){node->row->op, &attrs, TW_IN(op->in[0], op->in[1])});
}

static tw_tensor *build_broadcast(tw_builder *op, const tw_ms_node *node) {
  tw_tensor *shape = input_or_list(op, node, 1, 0);
  if (!shape) return op->in[0];
  return tw_build_expand(op, op->in[0], TW_DO(op, abs, shape)); // −1 keeps an extent, as 1 does.
}

static tw_tensor *build_tile(tw_builder *op, const tw_ms_node *node) {
  const tw_fb_vector axes = tw_fb_list(node->options, 0, 8);
  const int rank = tw_build_rank(op, op->in[0]);
  bool in_order = axes.count == (size_t)rank;
  for (size_t i = 0; in_order && i < axes.count; i++)
    in_order = tw_fb_int_at(axes, i) == (int64_t)i;
  if (axes.count == 0 || in_order) return TW_DO(op, tile, op->in[0], op->in[1]);
  int64_t copies[TWITE_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
  if (!tw_is_constant(op->in[1]) || tw_elements(op->in[1]) != axes.count)
    return tw_build_fail(op, TWITE_UNSUPPORTED,
                         "its copies along some of the axes are not a constant");
  for (size_t i = 0; i < axes.count; i++)
    copies[tw_build_axis(op, tw_fb_int_at(axes, i), rank)] = tw_int_at(op->in[1], i);
  return TW_DO(op, tile, op->in[0], tw_build_vector(op, copies, (size_t)rank));
}

static tw_tensor *build_fill(tw_builder *op, const tw_ms_node *node) {
  (void)node;
  return TW_DO(op, broadcast_to, TW_DO(op, squeeze, op->in[0]), op->in[1]);
}

static tw_tensor *build_constant_of_shape(tw_builder *op, const tw_ms_node *node) {
  const tw_fb_vector values = tw_fb_list(node->options, 1, 4);
  const int32_t code = tw_ms_int(op, node, 0, 0);
  const twite_type type = tw_ms_type(code);
  if ((code && !type) || values.count > 1)
    return tw_build_fail(op, TWITE_UNSUPPORTED,
                         "its data_type is unknown, or it has several values");
  tw_tensor *value = tw_build_scalar(op, type && type != TWITE_F16 ? type : TWITE_F32,
                                     values.count ? tw_fb_f32_at(values, 0) : 0);
  return TW_DO(op, broadcast_to, value, op->in[0]);
}

static tw_tensor *build_like(tw_builder *op, const tw_ms_node *node) {
  tw_tensor *value = tw_build_scalar(op, op->in[0]->type, strcmp(node->row->name, "OnesLike") == 0);
  return TW_DO(op, broadcast_to, value, tw_build_shape(op, op->in[0]));
}

static tw_tensor *build_one_hot(tw_builder *op, const tw_ms_node *node) {
  tw_tensor *indices = op->in[0], *depth = op->in[1], *on = op->in[2], *off = op->in[3];
  if (!off) { // ONNX's form: a pair of off and on, and indices that may count from the end.
    tw_tensor *period = tw_build_cast(op, tw_build_as_scalar(op, depth), indices->type);
    indices = TW_DO(op, select, tw_build_by(op, &tw_op_less, indices, 0),
                    TW_DO(op, add, indices, period), indices);
    off = tw_build_slice(op, on, 0, 0, 1);
    on = tw_build_slice(op, on, 0, 1, 2);
  }
  return TW_DO_AS(op, on->type, one_hot, &(tw_one_hot_attrs){tw_ms_int(op, node, 0, 0)}, indices,
                  depth, on, off);
}

static tw_tensor *coordinates(tw_builder *op) {
  return tw_build_cast(op, TW_DO_AS(op, TWITE_I64, non_zero, NULL, op->in[0]), TWITE_I32);
}

static tw_tensor *build_where(tw_builder *op, const tw_ms_node *node) {
  (void)node;
  return op->in_count == 1 ? coordinates(op) : TW_DO(op, select, op->in[0], op->in[1], op->in[2]);
}

static tw_tensor *build_non_zero(tw_builder *op, const tw_ms_node *node) {
  (void)node;
  return TW_DO(op, transpose, coordinates(op));
}

static tw_tensor *build_depth(tw_builder *op, const tw_ms_node *node) {
  const char *mode = node->row->op == &tw_op_depth_to_space ? tw_fb_text(node->options, 2) : "";
  const bool channel_major = strcmp(mode, "CRD") == 0;
  if (*mode && !channel_major && strcmp(mode, "DCR") != 0)
    return tw_build_fail(op, TWITE_UNSUPPORTED, "its mode is %.40s", mode);
  return tw_build_apply(op, TW_NO_TYPE,
                        (tw_node){node->row->op,
                                  &(tw_depth_attrs){tw_ms_int(op, node, 0, 0), channel_major},
                                  TW_IN(op->in[0])});
}

static tw_tensor *build_batch_blocks(tw_builder *op, const tw_ms_node *node) {
  tw_tensor *blocks = input_or_list(op, node, 1, 0);
  tw_tensor *margins = input_or_pairs(op, node, 2, 1);
  return tw_build_apply(op, TW_NO_TYPE,
                        (tw_node){node->row->op, TW_IN(op->in[0], blocks, margins)});
}

static tw_tensor *build_reverse_sequence(tw_builder *op, const tw_ms_node *node) {
  const tw_reverse_sequence_attrs attrs = {tw_ms_int(op, node, 0, 0), tw_ms_int(op, node, 1, 0)};
  return TW_DO_WITH(op, reverse_sequence, &attrs, op->in[0], op->in[1]);
}

// Indices, updates, and the shape of the zeros that they are written into. The last of equal
// indices wins.
static tw_tensor *build_scatter(tw_builder *op, const tw_ms_node *node) {
  (void)node;
  tw_tensor *zeros = TW_DO(op, broadcast_to, tw_build_scalar(op, op->in[1]->type, 0), op->in[2]);
  return TW_DO(op, scatter_nd, zeros, op->in[0], op->in[1]);
}

const tw_ms_row tw_ms_movement[] = {
    {21, "BatchToSpace", &tw_op_batch_to_space, build_batch_blocks, 1, TW_MS_SAME_SCALE,
     .more_inputs = 2},
    {22, "BatchToSpaceND", &tw_op_batch_to_space, build_batch_blocks, 1, TW_MS_SAME_SCALE,
     .more_inputs = 2},
    {27, "BroadcastTo", &tw_op_broadcast_to, build_broadcast, 1, TW_MS_SAME_SCALE,
     .more_inputs = 1},
    {31, "Concat", &tw_op_concat, build_concat, 1, TW_MS_ANY_SCALE, .more_inputs = TW_MANY},
    {38, "ConstantOfShape", &tw_op_broadcast_to, build_constant_of_shape},
    {39, "Crop", &tw_op_slice, build_crop, 2, TW_MS_SAME_SCALE},
    {44, "Depend", &tw_op_identity, build_identity, .more_inputs = TW_MANY},
    {45, "DepthToSpace", &tw_op_depth_to_space, build_depth, 1, TW_MS_SAME_SCALE},
    {49, "Dropout", &tw_op_identity, build_identity, 1, TW_MS_SAME_SCALE},
    {56, "ExpandDims", &tw_op_unsqueeze, NULL, 2, TW_MS_SAME_SCALE},
    {61, "Flatten", &tw_op_reshape, build_flatten, 1, TW_MS_SAME_SCALE},
    {62, "FlattenGrad", &tw_op_reshape, build_reshape, 2, TW_MS_SAME_SCALE},
    {66, "Fill", &tw_op_broadcast_to, build_fill, 2},
    {TW_MS_GATHER, "Gather", &tw_op_gather, build_gather, 2, TW_MS_SAME_SCALE, .more_inputs = 1},
    {70, "GatherNd", &tw_op_gather_nd, build_gather, 2, TW_MS_SAME_SCALE},
    {105, "OneHot", &tw_op_one_hot, build_one_hot, 3, .more_inputs = 1},
    {106, "OnesLike", &tw_op_broadcast_to, build_like},
    {107, "PadFusion", &tw_op_pad, build_pad, 1, TW_MS_SAME_SCALE, .more_inputs = 2},
    {114, "Rank", &tw_op_rank, build_rank, 1, TW_MS_ALWAYS},
    {115, "Range", &tw_op_range, NULL, 3},
    {119, "Reshape", &tw_op_reshape, build_reshape, 2, TW_MS_SAME_SCALE},
    {121, "ReverseSequence", &tw_op_reverse_sequence, build_reverse_sequence, 2},
    {122, "ReverseV2", &tw_op_reverse, build_with_list, 1, TW_MS_SAME_SCALE, .more_inputs = 1},
    {128, "ScatterNd", &tw_op_scatter_nd, build_scatter, 3},
    {130, "Shape", &tw_op_shape, build_measure, 1, TW_MS_ALWAYS},
    {135, "SliceFusion", &tw_op_slice, build_slice, 3, TW_MS_SAME_SCALE},
    {140, "SpaceToBatch", &tw_op_space_to_batch, build_batch_blocks, 1, TW_MS_SAME_SCALE,
     .more_inputs = 2},
    {141, "SpaceToBatchND", &tw_op_space_to_batch, build_batch_blocks, 1, TW_MS_SAME_SCALE,
     .more_inputs = 2},
    {142, "SpaceToDepth", &tw_op_space_to_depth, build_depth, 1, TW_MS_SAME_SCALE},
    {145, "Split", &tw_op_split, build_split, 1, TW_MS_SAME_SCALE, .more_inputs = 1},
    {147, "Squeeze", &tw_op_squeeze, build_with_list, 1, TW_MS_SAME_SCALE, .more_inputs = 1},
    {150, "Stack", &tw_op_concat, build_concat, 1, TW_MS_ANY_SCALE, .more_inputs = TW_MANY},
    {151, "StridedSlice", &tw_op_slice, build_strided_slice, 3, TW_MS_SAME_SCALE, .more_inputs = 2},
    {160, "TileFusion", &tw_op_tile, build_tile, 2, TW_MS_SAME_SCALE},
    {162, "Transpose", &tw_op_transpose, build_transpose, 1, TW_MS_SAME_SCALE, .more_inputs = 1},
    {165, "Unsqueeze", &tw_op_unsqueeze, build_with_list, 1, TW_MS_SAME_SCALE, .more_inputs = 1},
    {166, "Unstack", &tw_op_split, build_unstack, 1, TW_MS_SAME_SCALE},
    {168, "Where", &tw_op_select, build_where, .more_inputs = 2},
    {169, "ZerosLike", &tw_op_broadcast_to, build_like},
    {171, "ScatterNdUpdate", &tw_op_scatter_nd, NULL, 3},
    {173, "NonZero", &tw_op_non_zero, build_non_zero},
    {175, "Size", &tw_op_shape, build_size, 1, TW_MS_ALWAYS},
    {0},
};
