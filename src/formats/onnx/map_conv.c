// Convolutions, pools, and the operators that sample images.
#include "formats/onnx/networks.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/move/reshape.h"
#include "ops/move/scatter.h"
#include "ops/reduce/reduce.h"
#include "ops/spatial/pool.h"
#include "ops/spatial/sample.h"

#include <inttypes.h>
#include <string.h>

enum { NOT_SET, VALID, SAME_UPPER, SAME_LOWER };

static int checked_rank(tw_builder *op, int64_t rank) {
  if (rank >= 1 && rank <= TW_MAX_SPATIAL) return (int)rank;
  tw_build_fail(op, TWITE_UNSUPPORTED, "it has %" PRId64 " spatial axes, and not 1 to %d", rank,
                TW_MAX_SPATIAL);
  return 2;
}

// As the window's size tells, or else the filter, which has two more axes.
static int spatial_rank(tw_builder *op, const tw_tensor *filter) {
  const tw_onnx_list size = tw_onnx_ints(op, "kernel_shape");
  if (size.count && tw_is_constant(filter) &&
      (size.count + 2 != (size_t)filter->shape.rank ||
       memcmp(size.ints, filter->shape.dims + 2, size.count * sizeof *size.ints) != 0))
    tw_build_fail(op, TWITE_INVALID, "its kernel_shape does not fit its weights, %s",
                  tw_shape_text(&filter->shape).text);
  return checked_rank(op, size.count ? (int64_t)size.count : tw_build_rank(op, filter) - 2);
}

// Reads an attribute with a value for each axis into `first`, and any second round into `second`.
static void read_axes(tw_builder *op, const char *name, int rank, int32_t fallback, int32_t *first,
                      int32_t *second) {
  const tw_onnx_list list = tw_onnx_ints(op, name);
  const size_t axes = (size_t)rank, wanted = second ? 2 * axes : axes;
  for (int axis = 0; axis < TW_MAX_SPATIAL; axis++) first[axis] = fallback;
  if (list.count && list.count != wanted)
    tw_build_fail(op, TWITE_INVALID, "%s has %zu values, and needs %zu", name, list.count, wanted);
  for (size_t i = 0; i < list.count && !op->status; i++) {
    if (list.ints[i] < 0 || list.ints[i] > INT32_MAX)
      tw_build_fail(op, TWITE_INVALID, "%s cannot hold %" PRId64, name, list.ints[i]);
    else
      (second && i >= axes ? second : first)[i % axes + (rank == 1)] = (int32_t)list.ints[i];
  }
}

tw_window tw_onnx_window(tw_builder *op, int rank) {
  const int padding = *tw_onnx_text(op, "auto_pad", "")
                          ? tw_onnx_choice(op, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER")
                          : NOT_SET;
  tw_window window = {rank + (rank == 1), padding >= SAME_UPPER,
                      .odd_first = padding == SAME_LOWER};
  read_axes(op, "strides", rank, 1, window.stride, NULL);
  read_axes(op, "dilations", rank, 1, window.dilation, NULL);
  if (padding == NOT_SET)
    read_axes(op, "pads", rank, 0, window.before, window.after);
  else
    (void)tw_onnx_ints(op, "pads"); // Exporters write both, and `auto_pad` then decides.
  return window;
}

static tw_tensor *scaled_like(tw_tensor *result, const tw_tensor *like) {
  result->quant = like->quant;
  return result;
}

static tw_tensor *with_height(tw_builder *op, tw_tensor *x, int rank) {
  if (rank > 1) return x;
  if (!tw_is_constant(x) || x->shape.rank != 3)
    return scaled_like(TW_DO(op, unsqueeze, x, TW_INTS(op, 2)), x);
  tw_tensor *tall = tw_onnx_alias(op, x);
  const int64_t *dims = x->shape.dims;
  if (!op->status) tall->shape = (tw_shape){4, {dims[0], dims[1], 1, dims[2]}};
  return tall;
}

tw_tensor *tw_onnx_to_image(tw_builder *op, tw_tensor *x, int rank) {
  tw_tensor *moved = scaled_like(tw_build_channels_last(op, x, rank + 2), x);
  return rank > 1 ? moved : scaled_like(TW_DO(op, unsqueeze, moved, TW_INTS(op, 1)), x);
}

tw_tensor *tw_onnx_from_image(tw_builder *op, tw_tensor *x, int rank) {
  if (rank == 1) x = scaled_like(TW_DO(op, squeeze, x, TW_INTS(op, 1)), x);
  return scaled_like(tw_build_channels_first(op, x, rank + 2), x);
}

static tw_tensor *image_result(tw_builder *op, twite_type type, int rank) {
  return tw_build_result(op, type, rank + (rank == 1) + 2);
}

tw_tensor *tw_onnx_convolve(tw_builder *op, tw_tensor *x, tw_tensor *filter, tw_tensor *bias,
                            const tw_tensor *like) {
  const int rank = spatial_rank(op, filter);
  const tw_conv_attrs attrs = {.product = {.float_rescale = true},
                               .window = tw_onnx_window(op, rank),
                               .filter = {0, 1, 2},
                               .groups = tw_onnx_i32(op, "group", 1)};
  tw_tensor *image = tw_onnx_to_image(op, x, rank);
  tw_tensor *y = tw_build_add(
      op, (tw_node){&tw_op_conv, &attrs, TW_IN(image, with_height(op, filter, rank), bias),
                    TW_OUT(scaled_like(image_result(op, like->type, rank), like))});
  return tw_onnx_from_image(op, y, rank);
}

static tw_tensor *conv(tw_builder *op) {
  return tw_onnx_convolve(op, op->in[0], op->in[1], op->in[2], op->in[0]);
}

static tw_tensor *conv_transpose(tw_builder *op) {
  const int rank = spatial_rank(op, op->in[1]);
  tw_conv_attrs attrs = {.product = {0},
                         .window = tw_onnx_window(op, rank),
                         .filter = {1, 0, 2},
                         .groups = tw_onnx_i32(op, "group", 1)};
  read_axes(op, "output_padding", rank, 0, attrs.output_padding, NULL);
  const tw_onnx_list size = tw_onnx_ints(op, "output_shape"); // It may start with N and C.
  if (size.count && size.count != (size_t)rank && size.count != (size_t)rank + 2)
    return tw_build_fail(op, TWITE_INVALID, "output_shape has %zu values", size.count);
  for (int axis = 0; size.count && axis < rank; axis++) {
    const int64_t extent = size.ints[size.count - (size_t)(rank - axis)];
    if (extent < 1 || extent > INT32_MAX)
      return tw_build_fail(op, TWITE_INVALID, "output_shape cannot hold %" PRId64, extent);
    attrs.output_size[axis + (rank == 1)] = (int32_t)extent;
  }
  attrs.crops_to_fit = size.count || attrs.window.same;
  attrs.window.odd_first |= !attrs.window.same;
  attrs.window.same = false;
  tw_tensor *image = tw_onnx_to_image(op, op->in[0], rank);
  tw_tensor *y =
      tw_build_add(op, (tw_node){&tw_op_conv_transpose, &attrs,
                                 TW_IN(image, with_height(op, op->in[1], rank), op->in[2]),
                                 TW_OUT(image_result(op, image->type, rank))});
  return tw_onnx_from_image(op, y, rank);
}

static tw_tensor *deform_conv(tw_builder *op) {
  tw_tensor *filter = op->in[1];
  const int rank = spatial_rank(op, filter);
  tw_patch_window_attrs attrs = {tw_onnx_window(op, rank),
                                 .groups = tw_onnx_i32(op, "offset_group", 1),
                                 .parts = tw_onnx_i32(op, "group", 1)};
  const bool is_listed = tw_onnx_has(op, "kernel_shape");
  if (rank == 1 || !(is_listed || tw_is_constant(filter)))
    return tw_build_fail(op, TWITE_UNSUPPORTED, "it needs two or three axes of a fixed size");
  read_axes(op, "kernel_shape", rank, 1, attrs.size, NULL);
  for (int axis = 0; axis < rank && !is_listed; axis++)
    attrs.size[axis] = (int32_t)filter->shape.dims[axis + 2];
  tw_tensor *patches =
      TW_DO_WITH(op, deformed_patches, &attrs, tw_onnx_to_image(op, op->in[0], rank),
                 tw_onnx_to_image(op, op->in[2], rank),
                 op->in[4] ? tw_onnx_to_image(op, op->in[4], rank) : NULL);
  const tw_conv_attrs pointwise = {
      .product = {0},
      .window = {.rank = rank, .same = false, .stride = {1, 1, 1}, .dilation = {1, 1, 1}},
      .filter = {0, 1, 2},
      .groups = attrs.parts};
  filter = tw_build_reshape(op, tw_build_channels_last(op, filter, rank + 2),
                            tw_build_vector(op, (int64_t[]){0, -1, 1, 1, 1}, (size_t)rank + 2));
  return tw_onnx_from_image(op, TW_DO_WITH(op, conv, &pointwise, patches, filter, op->in[3]), rank);
}

// ---- Pools

tw_tensor *tw_onnx_pool(tw_builder *op, const tw_op *how, tw_tensor *x) {
  const int rank = checked_rank(op, (int64_t)tw_onnx_ints(op, "kernel_shape").count);
  tw_pool_attrs attrs = {tw_onnx_window(op, rank), .round_up = tw_onnx_flag(op, "ceil_mode", false),
                         .count_padding = op->row->op == &tw_op_average_pool &&
                                          tw_onnx_flag(op, "count_include_pad", false),
                         .column_major = op->row->op == &tw_op_max_pool &&
                                         tw_onnx_flag(op, "storage_order", false)};
  read_axes(op, "kernel_shape", rank, 1, attrs.size, NULL);
  // ONNX's reference counts the taps that overhang the padding, and ONNX Runtime does not. PyTorch,
  // whose exports settle that against counting them, has no dilated mean.
  for (int axis = 0; attrs.round_up && attrs.count_padding && axis < attrs.window.rank; axis++)
    if (attrs.window.dilation[axis] > 1)
      tw_build_fail(
          op, TWITE_UNSUPPORTED,
          "a dilated window with both ceil_mode and count_include_pad has no agreed divisor");
  // QLinearAveragePool does count them, and so always divides by the whole window.
  const bool counts_all = *op->row->domain && attrs.round_up && attrs.count_padding;
  tw_tensor *y = image_result(op, how == &tw_op_max_pool_indices ? TWITE_I64 : x->type, rank);
  y = tw_build_add(op, (tw_node){counts_all ? &tw_op_sum_pool : how, &attrs,
                                 TW_IN(tw_onnx_to_image(op, x, rank)), TW_OUT(y)});
  if (counts_all)
    y = tw_build_by(op, &tw_op_div, y, (double)attrs.size[0] * attrs.size[1] * attrs.size[2]);
  return tw_onnx_from_image(op, y, rank);
}

tw_tensor *tw_onnx_pool_globally(tw_builder *op, const tw_op *reduction, tw_tensor *x) {
  const int rank = tw_build_rank(op, x);
  if (rank < 3) return x;
  tw_tensor *axes = tw_build_vector(op, (int64_t[]){1, 2, 3, 4, 5, 6}, (size_t)rank - 2);
  return tw_build_channels_first(
      op, tw_build_reduce(op, reduction, tw_build_channels_last(op, x, rank), axes, true), rank);
}

enum { GLOBAL = 1, NORM = 2 };

static tw_tensor *pool(tw_builder *op) {
  const int variant = op->row->variant;
  const double p = !(variant & NORM) ? 2
                   : op->opset < 2   ? (double)tw_onnx_float(op, "p", 2)
                                     : tw_onnx_i32(op, "p", 2);
  tw_tensor *x = op->in[0];
  if (variant & NORM) x = tw_build_by(op, &tw_op_pow, TW_DO(op, abs, x), p);
  if (op->row->op == &tw_op_max_pool && tw_onnx_wants(op, 1))
    op->out[1] = tw_onnx_pool(op, &tw_op_max_pool_indices, x);
  x = (variant & GLOBAL ? tw_onnx_pool_globally : tw_onnx_pool)(op, op->row->op, x);
  if (p < 1) return tw_build_fail(op, TWITE_INVALID, "p cannot be %g", p);
  return variant & NORM ? tw_build_by(op, &tw_op_pow, x, 1 / p) : x;
}

static tw_tensor *max_pool_channels_last(tw_builder *op) {
  const int rank = checked_rank(op, (int64_t)tw_onnx_ints(op, "kernel_shape").count) + 2;
  tw_tensor *x = tw_build_channels_first(op, op->in[0], rank);
  return tw_build_channels_last(op, tw_onnx_pool(op, &tw_op_max_pool, x), rank);
}

static tw_tensor *unpooled_shape(tw_builder *op) {
  tw_tensor *size = tw_onnx_attribute(op, "kernel_shape", TW_ONNX_INTS),
            *pads = tw_onnx_attribute(op, "pads", TW_ONNX_INTS);
  tw_tensor *strides = tw_onnx_attribute(op, "strides", TW_ONNX_INTS),
            *shape = tw_build_shape(op, op->in[0]);
  if (!size) return tw_build_fail(op, TWITE_INVALID, "kernel_shape is missing");
  tw_tensor *extents = tw_build_by(op, &tw_op_sub, tw_build_slice(op, shape, 0, 2, INT64_MAX), 1);
  extents = TW_DO(op, add, strides ? TW_DO(op, mul, extents, strides) : extents, size);
  if (pads) {
    pads = tw_build_reshape(op, pads, TW_INTS(op, 2, -1));
    extents = TW_DO(op, sub, extents,
                    tw_build_reduce(op, &tw_op_reduce_sum, pads, TW_INTS(op, 0), false));
  }
  return TW_JOIN(op, 0, tw_build_slice(op, shape, 0, 0, 2), extents);
}

static tw_tensor *max_unpool(tw_builder *op) {
  tw_tensor *shape = unpooled_shape(op);
  if (op->in[2]) shape = op->in[2];
  tw_tensor *zeros = tw_build_expand(op, tw_build_scalar(op, op->in[0]->type, 0),
                                     tw_build_reduce(op, &tw_op_reduce_prod, shape, NULL, true));
  tw_tensor *flat =
      TW_DO(op, scatter_nd, zeros, tw_build_reshape(op, op->in[1], TW_INTS(op, -1, 1)),
            tw_build_reshape(op, op->in[0], TW_INTS(op, -1)));
  return TW_DO(op, reshape, flat, shape);
}

// ---- Sampling

// The length of a list, which the file must declare because it decides a rank.
static int listed_rank(tw_builder *op, const tw_tensor *list, int others) {
  if (list->shape.rank != 1 || list->free_dims)
    tw_build_fail(op, TWITE_UNSUPPORTED, "only a run can tell the length of \"%.200s\"",
                  list->name);
  return checked_rank(op, list->shape.dims[0] - others);
}

static tw_tensor *col2im(tw_builder *op) {
  const int rank = listed_rank(op, op->in[1], 0);
  const tw_window window = tw_onnx_window(op, rank);
  if (rank > 1) return TW_DO_WITH(op, fold_patches, &window, op->in[0], op->in[1], op->in[2]);
  tw_tensor *one = TW_INTS(op, 1);
  tw_tensor *y = TW_DO_WITH(op, fold_patches, &window, op->in[0], TW_JOIN(op, 0, one, op->in[1]),
                            TW_JOIN(op, 0, one, op->in[2]));
  return TW_DO(op, squeeze, y, TW_INTS(op, 2));
}

static tw_tensor *grid_sample(tw_builder *op) {
  const int rank = tw_build_rank(op, op->in[op->in[0]->free_rank]);
  const tw_grid_sample_attrs attrs = {
      (tw_filtering)(tw_onnx_choice(op, "mode", "linear nearest cubic bilinear nearest bicubic") %
                     3),
      (tw_beyond)tw_onnx_choice(op, "padding_mode", "zeros border reflection"),
      tw_onnx_flag(op, "align_corners", false)};
  checked_rank(op, rank - 2);
  tw_tensor *images = tw_build_channels_last(op, op->in[0], rank);
  return tw_build_channels_first(op, TW_DO_WITH(op, grid_sample, &attrs, images, op->in[1]), rank);
}

// The places of `count` pixels between −1 and 1.
static tw_tensor *even_places(tw_builder *op, tw_tensor *count, twite_type type) {
  tw_tensor *steps = tw_build_cast(op, tw_build_iota(op, count), type);
  tw_tensor *span = tw_build_cast(op, count, type);
  if (tw_onnx_flag(op, "align_corners", false))
    span = tw_build_by(op, &tw_op_maximum, tw_build_by(op, &tw_op_sub, span, 1), 1);
  else
    steps = tw_build_by(op, &tw_op_add, steps, 0.5);
  return tw_build_by(op, &tw_op_sub, TW_DO(op, div, TW_DO(op, add, steps, steps), span), 1);
}

// In doubles, because the terms often cancel. The coordinates go last only at the end, so that the
// sums run along whole rows, and only the last sum has the grid's size.
static tw_tensor *affine_grid(tw_builder *op) {
  const int rank = listed_rank(op, op->in[1], 2);
  tw_tensor *theta = tw_build_cast(op, op->in[0], TWITE_F64);
  tw_tensor *shape = tw_build_vector(op, (int64_t[]){0, rank, 1, 1, 1}, (size_t)rank + 2);
  tw_tensor *grid = tw_build_reshape(op, tw_build_slice(op, theta, 2, rank, rank + 1), shape);
  for (int k = 0; k < rank; k++) {
    tw_tensor *factor = tw_build_reshape(op, tw_build_slice(op, theta, 2, k, k + 1), shape);
    tw_tensor *count = tw_build_slice(op, op->in[1], 0, rank + 1 - k, rank + 2 - k);
    tw_tensor *places =
        tw_onnx_along(op, even_places(op, count, TWITE_F64), rank + 1 - k, rank + 2);
    grid = TW_DO(op, add, grid, TW_DO(op, mul, factor, places));
  }
  return tw_build_channels_last(op, tw_build_cast(op, grid, op->in[0]->type), rank + 2);
}

static tw_tensor *roi_align(tw_builder *op) {
  const tw_region_pool_attrs attrs = {
      .size = {tw_onnx_i32(op, "output_height", 1), tw_onnx_i32(op, "output_width", 1)},
      .samples = tw_onnx_i32(op, "sampling_ratio", 0),
      .scale = tw_onnx_float(op, "spatial_scale", 1),
      .half_pixel = op->opset >= 16 && !tw_onnx_choice(op, "coordinate_transformation_mode",
                                                       "half_pixel output_half_pixel"),
      .maximum = tw_onnx_choice(op, "mode", "avg max")};
  tw_tensor *images = tw_onnx_to_image(op, op->in[0], 2);
  return tw_onnx_from_image(op, TW_DO_WITH(op, region_pool, &attrs, images, op->in[1], op->in[2]),
                            2);
}

const tw_onnx_row tw_onnx_conv[] = {
    {"", "AffineGrid", 20, &tw_op_mul, affine_grid, 2},
    {"", "AveragePool", 1, &tw_op_average_pool, pool},
    {"", "Col2Im", 18, &tw_op_fold_patches, col2im, 3},
    {"", "Conv", 1, &tw_op_conv, conv, 2, .optional = 1},
    {"", "ConvTranspose", 1, &tw_op_conv_transpose, conv_transpose, 2, .optional = 1},
    {"", "DeformConv", 19, &tw_op_deformed_patches, deform_conv, 3, .optional = 2},
    {"", "GlobalAveragePool", 1, &tw_op_reduce_mean, pool, 1, GLOBAL},
    {"", "GlobalLpPool", 1, &tw_op_reduce_sum, pool, 1, GLOBAL | NORM},
    {"", "GlobalMaxPool", 1, &tw_op_reduce_max, pool, 1, GLOBAL},
    {"", "GridSample", 16, &tw_op_grid_sample, grid_sample, 2},
    {"", "LpPool", 1, &tw_op_sum_pool, pool, 1, NORM},
    {"", "MaxPool", 1, &tw_op_max_pool, pool},
    {"", "MaxUnpool", 9, &tw_op_scatter_nd, max_unpool, 2, .optional = 1},
    {"", "RoiAlign", 10, &tw_op_region_pool, roi_align, 3},
    {TW_MICROSOFT, "GridSample", 1, &tw_op_grid_sample, grid_sample, 2},
    {TW_MICROSOFT, "NhwcMaxPool", 1, &tw_op_max_pool, max_pool_channels_last},
    {0},
};
