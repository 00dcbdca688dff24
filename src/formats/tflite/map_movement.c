// Operators that move, pick and make elements without arithmetic on them.
#include "formats/tflite/mapping.h"

#include "ops/move/blocks.h"
#include "ops/move/concat.h"
#include "ops/move/gather.h"
#include "ops/move/generate.h"
#include "ops/move/rearrange.h"
#include "ops/move/scatter.h"
#include "ops/move/slice.h"

static int32_t option(const tw_tflite_op *op, size_t slot) {
  return tw_fb_i32(op->options, slot, 0);
}

static twite_status add_with(const tw_tflite_op *op, const void *attrs) {
  return tw_tflite_add(op, (tw_node){.attrs = attrs});
}

static twite_status build_concatenation(tw_tflite_op *op) {
  return tw_tflite_add_activated(op, (tw_node){.attrs = &(tw_concat_attrs){option(op, 0)}}, 1);
}

static twite_status build_pack(tw_tflite_op *op) {
  return add_with(op, &(tw_concat_attrs){option(op, 1), .new_axis = true});
}

static twite_status add_split(tw_tflite_op *op, tw_tensor *data, tw_tensor *sizes,
                              const tw_tensor *axis) {
  if (!tw_is_constant(axis) || axis->type != TWITE_I32 || tw_elements(axis) != 1)
    return tw_fail(op->error, TWITE_UNSUPPORTED, "the axis must be one constant int32");
  const tw_concat_attrs attrs = {(int32_t)tw_int_at(axis, 0)};
  return tw_tflite_add(op, (tw_node){.attrs = &attrs, TW_IN(data, sizes)});
}

static twite_status build_split(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 2, op->out_count));
  return add_split(op, op->in[1], NULL, op->in[0]);
}

static twite_status build_split_v(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 3, op->out_count));
  return add_split(op, op->in[0], op->in[1], op->in[2]);
}

static twite_status build_slice(tw_tflite_op *op) {
  return add_with(op, &(tw_slice_attrs){TW_ENDS_ARE_SIZES});
}

static twite_status build_strided_slice(tw_tflite_op *op) {
  const bool offsets = tw_fb_u8(op->options, 5, false);
  return add_with(op, &(tw_slice_attrs){.ends = offsets ? TW_ENDS_ARE_OFFSETS : TW_ENDS_ARE_INDICES,
                                        .open_starts = (uint32_t)option(op, 0),
                                        .open_ends = (uint32_t)option(op, 1),
                                        .ellipsis = (uint32_t)option(op, 2),
                                        .new_axes = (uint32_t)option(op, 3),
                                        .dropped_axes = (uint32_t)option(op, 4)});
}

static twite_status build_reverse_sequence(tw_tflite_op *op) {
  return add_with(op, &(tw_reverse_sequence_attrs){option(op, 0), option(op, 1)});
}

static twite_status build_depth(tw_tflite_op *op) {
  return add_with(op, &(tw_depth_attrs){option(op, 0)});
}

static twite_status build_one_hot(tw_tflite_op *op) {
  return add_with(op, &(tw_one_hot_attrs){option(op, 0)});
}

static twite_status add_fill(tw_tflite_op *op, tw_tensor *value, tw_tensor *shape, tw_tensor *out) {
  return tw_tflite_add(op, (tw_node){.op = &tw_op_broadcast_to, TW_IN(value, shape), TW_OUT(out)});
}

static tw_tensor *zero_bits(tw_tflite_op *op) {
  return tw_graph_add_constant(op->graph, op->out[0]->type, &(tw_shape){0}, NULL);
}

static twite_status build_fill(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 2, 1));
  return add_fill(op, op->in[1], op->in[0], op->out[0]);
}

static twite_status build_zeros_like(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 1, 1));
  tw_tensor *shape = tw_graph_add_tensor(op->graph, op->out[0]->name, TWITE_I64);
  TW_TRY(tw_tflite_add(op, (tw_node){.op = &tw_op_shape, TW_OUT(shape)}));
  return add_fill(op, zero_bits(op), shape, op->out[0]);
}

// Both of these have their indices first.
static twite_status add_scatter(tw_tflite_op *op, tw_tensor *background, tw_tensor *shape,
                                tw_tensor *updates, tw_scatter_attrs attrs) {
  tw_tensor *filled = tw_graph_add_like(op->graph, op->out[0]);
  TW_TRY(add_fill(op, background, shape, filled));
  return tw_tflite_add(op, (tw_node){.attrs = &attrs, TW_IN(filled, op->in[0], updates)});
}

static twite_status build_scatter_nd(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 3, 1));
  return add_scatter(op, zero_bits(op), op->in[2], op->in[1], (tw_scatter_attrs){TW_COMBINE_SUM});
}

static twite_status build_sparse_to_dense(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 4, 1));
  return add_scatter(op, op->in[3], op->in[1], op->in[2], (tw_scatter_attrs){.plain_list = true});
}

static twite_status build_sum(tw_tflite_op *op) {
  return add_with(op, &(tw_scatter_attrs){TW_COMBINE_SUM});
}

static twite_status build_product(tw_tflite_op *op) {
  return add_with(op, &(tw_scatter_attrs){TW_COMBINE_PRODUCT});
}

static twite_status build_maximum(tw_tflite_op *op) {
  return add_with(op, &(tw_scatter_attrs){TW_COMBINE_MAXIMUM});
}

static twite_status build_minimum(tw_tflite_op *op) {
  return add_with(op, &(tw_scatter_attrs){TW_COMBINE_MINIMUM});
}

static twite_status build_gather(tw_tflite_op *op) {
  return add_with(op, &(tw_gather_attrs){option(op, 0), option(op, 1)});
}

static twite_status build_embedding_lookup(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 2, 1));
  tw_tensor *table = op->in[1];
  // Early converters labelled their symmetric int8 tables as uint8.
  if (table->type == TWITE_U8 && op->out[0]->type != TWITE_U8 && tw_zero_point(table) == 0 &&
      tw_is_constant(table) && !table->owned.bytes && !table->quant.block) {
    table = tw_graph_add_like(op->graph, table);
    if (!table) return tw_no_memory(op->error);
    table->type = TWITE_I8;
    table->timing = TW_CONSTANT;
    table->data = op->in[1]->data;
  }
  return tw_tflite_add(op, (tw_node){TW_IN(table, op->in[0])});
}

static twite_status build_embedding_lookup_sparse(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 5, 1));
  const uint8_t combiner = tw_tflite_choice(op, 0, "combiner", TW_BAG_ROOT_SQUARES + 1);
  return tw_tflite_add(op, (tw_node){.attrs = &(tw_embedding_bag_attrs){combiner},
                                     TW_IN(op->in[4], op->in[0], op->in[1], op->in[2], op->in[3])});
}

const tw_tflite_row tw_tflite_movement[] = {
    {2, "CONCATENATION", 10, &tw_op_concat, build_concatenation},
    {5, "DEPTH_TO_SPACE", 94, &tw_op_depth_to_space, build_depth},
    {7, "EMBEDDING_LOOKUP", 0, &tw_op_gather, build_embedding_lookup},
    {26, "SPACE_TO_DEPTH", 19, &tw_op_space_to_depth, build_depth},
    {33, "EMBEDDING_LOOKUP_SPARSE", 20, &tw_op_embedding_bag, build_embedding_lookup_sparse},
    {36, "GATHER", 23, &tw_op_gather, build_gather},
    {37, "BATCH_TO_SPACE_ND", 0, &tw_op_batch_to_space},
    {38, "SPACE_TO_BATCH_ND", 0, &tw_op_space_to_batch},
    {39, "TRANSPOSE", 0, &tw_op_transpose, .more_inputs = 1},
    {45, "STRIDED_SLICE", 32, &tw_op_slice, build_strided_slice, .more_inputs = 1},
    {49, "SPLIT", 0, &tw_op_split, build_split},
    {65, "SLICE", 0, &tw_op_slice, build_slice},
    {68, "SPARSE_TO_DENSE", 0, &tw_op_scatter_nd, build_sparse_to_dense},
    {69, "TILE", 0, &tw_op_tile},
    {77, "SHAPE", 55, &tw_op_shape, tw_tflite_build_typed},
    {83, "PACK", 59, &tw_op_concat, build_pack},
    {85, "ONE_HOT", 61, &tw_op_one_hot, build_one_hot},
    {88, "UNPACK", 64, &tw_op_split, build_pack},
    {93, "ZEROS_LIKE", 0, &tw_op_broadcast_to, build_zeros_like},
    {94, "FILL", 0, &tw_op_broadcast_to, build_fill},
    {96, "RANGE", 0, &tw_op_range},
    {102, "SPLIT_V", 0, &tw_op_split, build_split_v},
    {103, "UNIQUE", 80, &tw_op_unique, tw_tflite_build_typed},
    {105, "REVERSE_V2", 0, &tw_op_reverse},
    {107, "GATHER_ND", 0, &tw_op_gather_nd},
    {109, "WHERE", 0, &tw_op_non_zero},
    {110, "RANK", 0, &tw_op_rank},
    {112, "REVERSE_SEQUENCE", 87, &tw_op_reverse_sequence, build_reverse_sequence},
    {113, "MATRIX_DIAG", 0, &tw_op_diagonal},
    {115, "MATRIX_SET_DIAG", 0, &tw_op_set_diagonal},
    {122, "SCATTER_ND", 0, &tw_op_scatter_nd, build_scatter_nd},
    {125, "SEGMENT_SUM", 0, &tw_op_segment, build_sum},
    {130, "BROADCAST_TO", 0, &tw_op_broadcast_to},
    {145, "BROADCAST_ARGS", 0, &tw_op_broadcast_shapes},
    {151, "DYNAMIC_UPDATE_SLICE", 0, &tw_op_update_slice},
    {153, "UNSORTED_SEGMENT_PROD", 0, &tw_op_segment, build_product, .more_inputs = 1},
    {154, "UNSORTED_SEGMENT_MAX", 0, &tw_op_segment, build_maximum, .more_inputs = 1},
    {155, "UNSORTED_SEGMENT_SUM", 0, &tw_op_segment, build_sum, .more_inputs = 1},
    {157, "UNSORTED_SEGMENT_MIN", 0, &tw_op_segment, build_minimum, .more_inputs = 1},
    {203, "DILATE", 0, &tw_op_dilate},
    {0},
};
