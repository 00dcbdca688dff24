// Operators that read or write at indices, or that find indices.
#include "formats/onnx/mapping.h"

#include "ops/elementwise/binary.h"
#include "ops/move/concat.h"
#include "ops/move/elements.h"
#include "ops/move/gather.h"
#include "ops/move/generate.h"
#include "ops/move/rearrange.h"
#include "ops/move/scatter.h"
#include "ops/reduce/top_k.h"

static tw_tensor *gather(tw_builder *op, tw_tensor *table, tw_tensor *indices, int32_t axis) {
  return TW_DO_WITH(op, gather, (&(tw_gather_attrs){axis, .wraps = true}), table, indices);
}

static tw_tensor *as_vector(tw_builder *op, tw_tensor *x) {
  return tw_build_reshape(op, x, TW_INTS(op, -1));
}

static tw_tensor *build_gather(tw_builder *op) {
  return gather(op, op->in[0], op->in[1], tw_onnx_i32(op, "axis", 0));
}

static tw_tensor *build_gather_nd(tw_builder *op) {
  const tw_gather_attrs attrs = {.batch_axes = tw_onnx_i32(op, "batch_dims", 0), .wraps = true};
  return TW_DO_WITH(op, gather_nd, &attrs, op->in[0], op->in[1]);
}

// Each place of `shape`, with its index in place of the `last` coordinate, along a new axis.
static tw_tensor *coordinates(tw_builder *op, tw_tensor *indices, tw_tensor *shape, int last) {
  tw_tensor *parts[TWITE_MAX_RANK];
  for (int i = 0; i < last; i++) {
    parts[i] = tw_build_iota(op, tw_build_slice(op, shape, 0, i, i + 1));
    for (int later = i; later < last; later++) parts[i] = tw_build_unsqueeze(op, parts[i], -1);
    parts[i] = tw_build_expand(op, parts[i], shape);
  }
  parts[last] = tw_build_expand(op, tw_build_cast(op, indices, TWITE_I64), shape);
  return tw_build_apply(op, TWITE_I64,
                        (tw_node){&tw_op_concat, &(tw_concat_attrs){-1, true}, .in = parts,
                                  .in_count = (size_t)last + 1});
}

static tw_tensor *build_gather_elements(tw_builder *op) {
  const tw_elements_attrs attrs = {.axis = tw_onnx_i32(op, "axis", 0)};
  return TW_DO_WITH(op, gather_elements, &attrs, op->in[0], op->in[1]);
}

static tw_tensor *scatter(tw_builder *op, tw_combiner how, tw_tensor *data, tw_tensor *at,
                          tw_tensor *updates) {
  if (op->row->op == &tw_op_scatter_elements)
    return TW_DO_WITH(op, scatter_elements, (&(tw_elements_attrs){tw_onnx_i32(op, "axis", 0), how}),
                      data, at, updates);
  return TW_DO_WITH(op, scatter_nd, (&(tw_scatter_attrs){how, .wraps = true}), data, at, updates);
}

static tw_tensor *build_scatter(tw_builder *op) {
  enum { MEAN = TW_COMBINE_MINIMUM + 1 };
  const int how = tw_onnx_choice(op, "reduction", "none add mul max min mean");
  tw_tensor *data = op->in[0], *at = op->in[1], *updates = op->in[2];
  if (how != MEAN) return scatter(op, (tw_combiner)how, data, at, updates);
  const bool is_real = tw_type_in(data->type, TW_FLOATS);
  const twite_type wide = is_real ? TWITE_F64 : TWITE_I64;
  tw_tensor *one = tw_build_scalar(op, wide, 1), *start = tw_build_cast(op, data, wide);
  tw_tensor *sums = scatter(op, TW_COMBINE_SUM, start, at, tw_build_cast(op, updates, wide));
  tw_tensor *counts =
      scatter(op, TW_COMBINE_SUM, tw_build_expand(op, one, tw_build_shape(op, data)), at, one);
  return tw_build_cast(
      op, is_real ? TW_DO(op, div, sums, counts) : TW_DO(op, floor_div, sums, counts), data->type);
}

// The cache stays as it lies, so that only what is new need be written.
static tw_tensor *build_tensor_scatter(tw_builder *op) {
  tw_tensor *cache = op->in[0], *update = op->in[1];
  const int axis = tw_build_axis(op, tw_onnx_int(op, "axis", -2), tw_build_rank(op, cache));
  if (axis == 0) return tw_build_fail(op, TWITE_INVALID, "its axis cannot be the batch's");
  tw_tensor *starts = op->in[2] ? op->in[2] : TW_INTS(op, 0);
  for (int i = 0; i < axis; i++) starts = tw_build_unsqueeze(op, starts, -1);
  tw_tensor *places = TW_DO(op, add, starts, tw_build_iota(op, tw_build_extent(op, update, axis)));
  if (tw_onnx_choice(op, "mode", "linear circular"))
    places = TW_DO(op, floor_mod, places, tw_build_extent(op, cache, axis));
  tw_tensor *leading = tw_build_slice(op, tw_build_shape(op, update), 0, 0, axis + 1);
  return TW_DO(op, scatter_nd, cache, coordinates(op, places, leading, axis), update);
}

static tw_tensor *build_non_zero(tw_builder *op) {
  return TW_DO(op, transpose, TW_DO_AS(op, TWITE_I64, non_zero, NULL, op->in[0]),
               TW_INTS(op, 1, 0));
}

static tw_tensor *build_compress(tw_builder *op) {
  tw_tensor *kept = as_vector(op, TW_DO_AS(op, TWITE_I64, non_zero, NULL, op->in[1]));
  tw_tensor *x = tw_onnx_has(op, "axis") ? op->in[0] : as_vector(op, op->in[0]);
  return gather(op, x, kept, tw_onnx_i32(op, "axis", 0));
}

static tw_tensor *build_unique(tw_builder *op) {
  const bool has_axis = tw_onnx_has(op, "axis");
  const int32_t axis = tw_onnx_i32(op, "axis", 0);
  tw_tensor *x = has_axis ? op->in[0] : as_vector(op, op->in[0]);
  tw_tensor *keys =
      has_axis ? TW_DO(op, row_ranks, tw_build_flatten(op, tw_build_move_axis(op, x, axis, 0), 1))
               : x;
  if (keys->type == TWITE_BOOL) keys = tw_build_cast(op, keys, TWITE_U8);
  tw_tensor *distinct = tw_build_result(op, keys->type, 1),
            *places = tw_build_result(op, TWITE_I64, 1);
  tw_build_add(op, (tw_node){&tw_op_unique, TW_IN(keys), TW_OUT(distinct, places)});
  tw_tensor *count = tw_build_shape(op, distinct), *length = tw_build_shape(op, keys);
  tw_tensor *zeros = tw_build_expand(op, TW_INTS(op, 0), count);
  if (tw_onnx_flag(op, "sorted", true)) {
    tw_tensor *sorted = tw_build_result(op, keys->type, 1),
              *order = tw_build_result(op, TWITE_I64, 1);
    tw_build_add(op, (tw_node){&tw_op_top_k, &(tw_top_k_attrs){.smallest = true},
                               TW_IN(distinct, count), TW_OUT(sorted, order)});
    tw_tensor *ranks = scatter(op, TW_COMBINE_REPLACE, zeros, tw_build_unsqueeze(op, order, 1),
                               tw_build_iota(op, count));
    places = gather(op, ranks, places, 0);
  }
  tw_tensor *at = tw_build_unsqueeze(op, places, 1), *beyond = tw_build_expand(op, length, count);
  op->out[1] = scatter(op, TW_COMBINE_MINIMUM, beyond, at, tw_build_iota(op, length));
  op->out[2] = places;
  op->out[3] = scatter(op, TW_COMBINE_SUM, zeros, at, tw_build_scalar(op, TWITE_I64, 1));
  return gather(op, x, op->out[1], axis);
}

const tw_onnx_row tw_onnx_indexing[] = {
    {"", "Gather", 1, &tw_op_gather, build_gather, 2},
    {"", "GatherND", 11, &tw_op_gather_nd, build_gather_nd, 2},
    {"", "GatherElements", 11, &tw_op_gather_elements, build_gather_elements, 2},
    {"", "Scatter", 9, &tw_op_scatter_elements, build_scatter, 3},
    {"", "ScatterElements", 11, &tw_op_scatter_elements, build_scatter, 3},
    {"", "ScatterND", 11, &tw_op_scatter_nd, build_scatter, 3},
    {"", "TensorScatter", 24, &tw_op_scatter_nd, build_tensor_scatter, 2, .optional = 1},
    {"", "NonZero", 9, &tw_op_non_zero, build_non_zero},
    {"", "Compress", 9, &tw_op_gather, build_compress, 2},
    {"", "Unique", 11, &tw_op_unique, build_unique},
    {0},
};
