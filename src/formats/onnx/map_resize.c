// Resize, and its forerunner Upsample.
#include "formats/onnx/networks.h"

#include "ops/spatial/resize.h"

enum { SCALES_ONLY, FULL };

static tw_resize_attrs full_attrs(tw_builder *op) {
  static const tw_grid grids[] = {
      TW_GRID_CENTRES, TW_GRID_ORIGIN,         TW_GRID_ENDS,  TW_GRID_CENTRES_OR_FIRST,
      TW_GRID_CENTRED, TW_GRID_OUTPUT_CENTRES, TW_GRID_REGION};
  const int mode = tw_onnx_choice(op, "mode", "nearest linear cubic");
  tw_resize_attrs attrs = {
      .linear = mode == 1,
      .cubic = mode == 2,
      .grid = grids[tw_onnx_choice(op, "coordinate_transformation_mode",
                                   "half_pixel asymmetric align_corners pytorch_half_pixel "
                                   "half_pixel_symmetric tf_half_pixel_for_nn tf_crop_and_resize")],
      .nearest = (tw_nearest)tw_onnx_choice(op, "nearest_mode",
                                            "round_prefer_floor round_prefer_ceil floor ceil"),
      .aspect = (tw_aspect)tw_onnx_choice(op, "keep_aspect_ratio_policy",
                                          "stretch not_larger not_smaller"),
      .antialias = tw_onnx_flag(op, "antialias", false),
      .drops_outside = tw_onnx_flag(op, "exclude_outside", false),
      .cubic_slope = tw_onnx_float(op, "cubic_coeff_a", -0.75F),
      .outside = tw_onnx_float(op, "extrapolation_value", 0)};
  const tw_onnx_list axes = tw_onnx_ints(op, "axes");
  if (tw_build_try(op, tw_rank_check(axes.count, op->error)))
    for (size_t i = 0; i < axes.count; i++) attrs.axes.dims[attrs.axes.rank++] = axes.ints[i];
  return attrs;
}

// A guess, which decides only the speed.
static bool changes_channels(const tw_resize_attrs *attrs, const tw_tensor *x,
                             const tw_tensor *amounts) {
  if (attrs->axes.rank || !tw_is_constant(amounts) || tw_elements(amounts) < 2) return false;
  if (amounts->type == TWITE_F32) return tw_float_at(amounts, 1) != 1;
  return amounts->type == TWITE_I64 && !x->free_dims && tw_int_at(amounts, 1) != x->shape.dims[1];
}

static tw_tensor *resize(tw_builder *op) {
  const bool is_full = op->row->variant == FULL;
  tw_resize_attrs attrs = {.grid = TW_GRID_ORIGIN, .nearest = TW_FLOOR_TO_GROW};
  if (is_full)
    attrs = full_attrs(op);
  else
    attrs.linear = tw_onnx_choice(op, "mode", "nearest linear bilinear");
  // An operand that is not meant may be there, but empty.
  const bool has_sizes = op->in[3] && !(tw_is_constant(op->in[3]) && !tw_elements(op->in[3]));
  tw_tensor *amounts =
      is_full ? op->in[2 + has_sizes] : tw_onnx_operand(op, 1, "scales", TW_ONNX_FLOATS);
  tw_tensor *x = op->in[0], *region = attrs.grid == TW_GRID_REGION ? op->in[1] : NULL;
  if (!amounts && op->opset < 7) {
    const float scales[] = {1, 1, tw_onnx_float(op, "height_scale", 1),
                            tw_onnx_float(op, "width_scale", 1)};
    amounts = tw_build_constant(op, TWITE_F32, &(tw_shape){1, {4}}, scales);
  }
  if (!amounts) return tw_build_fail(op, TWITE_INVALID, "it has neither scales nor sizes");
  const int rank = x->shape.rank;
  if (x->free_rank || rank < 3 || rank > 4 || changes_channels(&attrs, x, amounts))
    return TW_DO_WITH(op, resize, &attrs, x, amounts, region);

  // Signals and images are resized channels-last, where the fast kernel and their neighbours are.
  if (!attrs.axes.rank) attrs.axes = (tw_shape){rank, {0, 1, 2, 3}};
  for (int i = 0; i < attrs.axes.rank; i++) {
    const int axis = tw_build_axis(op, attrs.axes.dims[i], rank);
    attrs.axes.dims[i] = axis == 0 ? 0 : axis == 1 ? 3 : axis + 3 - rank;
  }
  tw_tensor *image = tw_onnx_to_image(op, x, rank - 2);
  tw_tensor *y = tw_build_add(op, (tw_node){&tw_op_resize, &attrs, TW_IN(image, amounts, region),
                                            TW_OUT(tw_build_result(op, x->type, 4))});
  return tw_onnx_from_image(op, y, rank - 2);
}

const tw_onnx_row tw_onnx_resize[] = {
    {"", "Resize", 10, &tw_op_resize, resize, 2, SCALES_ONLY},
    {"", "Resize", 11, &tw_op_resize, resize, 1, FULL, .optional = 3},
    {"", "Upsample", 1, &tw_op_resize, resize, 1, SCALES_ONLY, .optional = 1},
    {0},
};
