// Operators as they were before opset 7, and the experimental ones that ONNX dropped in opset 10.
#include "formats/onnx/networks.h"
#include "formats/onnx/scope.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/convert.h"
#include "ops/elementwise/unary.h"
#include "ops/move/rearrange.h"
#include "ops/move/reshape.h"
#include "ops/move/scatter.h"
#include "ops/move/slice.h"
#include "ops/reduce/reduce.h"

// `y` with so many more axes at its end that its first is the axis `axis` of `x`.
static tw_tensor *aligned_at(tw_builder *op, tw_tensor *x, tw_tensor *y, int64_t axis) {
  const int rank = tw_build_rank(op, x), own = tw_build_rank(op, y);
  for (int end = own ? tw_build_axis(op, axis, rank) + own : rank; end < rank; end++)
    y = tw_build_unsqueeze(op, y, -1);
  return y;
}

static tw_tensor *build_binary(tw_builder *op) {
  tw_tensor *x = op->in[0], *y = op->in[1];
  const int64_t axis = tw_onnx_int(op, "axis", 0);
  if (tw_onnx_flag(op, "broadcast", false) && tw_onnx_has(op, "axis"))
    y = aligned_at(op, x, y, axis);
  return tw_build_apply(op, TW_NO_TYPE, (tw_node){op->row->op, TW_IN(x, y)});
}

// A list of slopes is for the channels.
static tw_tensor *build_prelu(tw_builder *op) {
  tw_tensor *x = op->in[0], *slope = op->in[1];
  const bool by_channel = tw_build_rank(op, slope) == 1 && tw_build_rank(op, x) > 2;
  return TW_DO(op, prelu, x, by_channel ? aligned_at(op, x, slope, 1) : slope);
}

// The names are in the order of their codes.
static tw_tensor *build_cast(tw_builder *op) {
  const twite_type type =
      tw_onnx_type_of(tw_onnx_choice(op, "to",
                                     "UNDEFINED FLOAT UINT8 INT8 UINT16 INT16 INT32 INT64 STRING "
                                     "BOOL FLOAT16 DOUBLE UINT32 UINT64"));
  if (!tw_type_in(type, TW_NUMBERS | TW_TYPE(BOOL)))
    return tw_build_fail(op, TWITE_UNSUPPORTED, "it names no type of number");
  op->node->float_type = type;
  return tw_build_cast(op, op->in[0], type);
}

static tw_tensor *build_tile(tw_builder *op) {
  tw_tensor *x = op->in[0],
            *ones = tw_build_expand(op, TW_INTS(op, 1), tw_build_shape(op, tw_build_shape(op, x)));
  tw_tensor *count = tw_build_reshape(op, tw_build_cast(op, op->in[1], TWITE_I64), TW_INTS(op, 1));
  tw_tensor *axis =
      tw_build_reshape(op, tw_build_cast(op, op->in[2], TWITE_I64), TW_INTS(op, 1, 1));
  return TW_DO(op, tile, x,
               TW_DO_WITH(op, scatter_nd, &(tw_scatter_attrs){.wraps = true}, ones, axis, count));
}

// ---- The experimental operators

static tw_tensor *times(tw_builder *op, tw_tensor *x, const char *factor) {
  return tw_build_by(op, &tw_op_mul, x, tw_onnx_float(op, factor, 1));
}

static tw_tensor *build_scale(tw_builder *op) { return times(op, op->in[0], "scale"); }

static tw_tensor *build_affine(tw_builder *op) {
  return tw_build_by(op, &tw_op_add, times(op, op->in[0], "alpha"), tw_onnx_float(op, "beta", 0));
}

// alpha × f(beta × x)
static tw_tensor *build_scaled_curve(tw_builder *op) {
  tw_tensor *x = times(op, op->in[0], "beta");
  return times(op, tw_build_apply(op, TW_NO_TYPE, (tw_node){op->row->op, TW_IN(x)}), "alpha");
}

static tw_tensor *build_image_scaler(tw_builder *op) {
  tw_tensor *y = build_scale(op), *bias = tw_onnx_attribute(op, "bias", TW_ONNX_FLOATS);
  if (!bias || !tw_elements(bias)) return y;
  return TW_DO(op, add, y, tw_onnx_along(op, tw_build_cast(op, bias, y->type), 1, 4));
}

// The border is left, top, right and bottom. A size replaces the last two.
static tw_tensor *build_crop(tw_builder *op) {
  const tw_onnx_list border = tw_onnx_ints(op, "border"), size = tw_onnx_ints(op, "scale");
  if (border.count != 4 || (size.count != 0 && size.count != 2))
    return tw_build_fail(op, TWITE_INVALID, "its border needs 4 values, and its scale 2");
  tw_tensor *x = op->in[0], *starts = TW_INTS(op, border.ints[1], border.ints[0]);
  tw_tensor *room =
      TW_DO(op, sub, tw_build_slice(op, tw_build_shape(op, x), 0, 2, INT64_MAX), starts);
  tw_tensor *sizes = size.count ? tw_build_vector(op, size.ints, 2)
                                : TW_DO(op, sub, room, TW_INTS(op, border.ints[3], border.ints[2]));
  sizes = tw_build_require(op, sizes, tw_build_by(op, &tw_op_greater_equal, sizes, 0),
                           "the border must fit the image");
  return TW_DO_WITH(op, slice, &(tw_slice_attrs){TW_ENDS_ARE_SIZES}, x, starts, sizes, NULL,
                    TW_INTS(op, 2, 3));
}

static tw_tensor *build_dynamic_slice(tw_builder *op) {
  return TW_DO(op, slice, op->in[0], op->in[1], op->in[2], NULL, op->in[3]);
}

static tw_tensor *build_mean_variance_norm(tw_builder *op) {
  tw_tensor *axes =
      tw_onnx_flag(op, "across_channels", false) ? TW_INTS(op, 0, 1, 2, 3) : TW_INTS(op, 0, 2, 3);
  tw_tensor *centred =
      TW_DO(op, sub, op->in[0], tw_build_reduce(op, &tw_op_reduce_mean, op->in[0], axes, true));
  if (!tw_onnx_flag(op, "normalize_variance", true)) return centred;
  return TW_DO(
      op, div, centred,
      TW_DO(op, sqrt,
            tw_build_reduce(op, &tw_op_reduce_mean, TW_DO(op, square, centred), axes, true)));
}

const tw_onnx_row tw_onnx_retired[] = {
    {"", "Add", 1, &tw_op_add, build_binary, 2},
    {"", "Sub", 1, &tw_op_sub, build_binary, 2},
    {"", "Mul", 1, &tw_op_mul, build_binary, 2},
    {"", "Div", 1, &tw_op_div, build_binary, 2},
    {"", "Pow", 1, &tw_op_pow, build_binary, 2},
    {"", "Equal", 1, &tw_op_equal, build_binary, 2},
    {"", "Less", 1, &tw_op_less, build_binary, 2},
    {"", "Greater", 1, &tw_op_greater, build_binary, 2},
    {"", "And", 1, &tw_op_and, build_binary, 2},
    {"", "Or", 1, &tw_op_or, build_binary, 2},
    {"", "Xor", 1, &tw_op_xor, build_binary, 2},
    {"", "PRelu", 1, &tw_op_prelu, build_prelu, 2},
    {"", "Cast", 1, &tw_op_cast, build_cast},
    {"", "Tile", 1, &tw_op_tile, build_tile, 3},
    {"", "Affine", 1, &tw_op_mul, build_affine},
    {"", "Crop", 1, &tw_op_slice, build_crop},
    {"", "DynamicSlice", 1, &tw_op_slice, build_dynamic_slice, 3, .optional = 1},
    {"", "ImageScaler", 1, &tw_op_mul, build_image_scaler},
    {"", "MeanVarianceNormalization", 1, &tw_op_reduce_mean, build_mean_variance_norm},
    {"", "ParametricSoftplus", 1, &tw_op_softplus, build_scaled_curve},
    {"", "Scale", 1, &tw_op_mul, build_scale},
    {"", "ScaledTanh", 1, &tw_op_tanh, build_scaled_curve},
    {0},
};
