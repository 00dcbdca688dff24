// Operators that move elements, or their bits, in a regular pattern.
#include "formats/onnx/mapping.h"

#include "ops/elementwise/binary.h"
#include "ops/move/blocks.h"
#include "ops/move/concat.h"
#include "ops/move/gather.h"
#include "ops/move/generate.h"
#include "ops/move/pad.h"
#include "ops/move/rearrange.h"
#include "ops/move/scatter.h"
#include "ops/move/slice.h"
#include "ops/reduce/reduce.h"

static tw_tensor *build_transpose(tw_builder *op) {
  tw_tensor *x = op->in[0], *order = tw_onnx_attribute(op, "perm", TW_ONNX_INTS);
  if (!order && !x->free_rank) // Passes want the order spelt out.
    order = TW_DO(op, range, TW_INTS(op, x->shape.rank - 1), TW_INTS(op, -1), TW_INTS(op, -1));
  return TW_DO(op, transpose, x, order);
}

static tw_tensor *build_expand(tw_builder *op) { return tw_build_expand(op, op->in[0], op->in[1]); }

static tw_tensor *build_concat(tw_builder *op) {
  return tw_build_concat(op, tw_onnx_i32(op, "axis", 1), op->in, op->in_count);
}

static tw_tensor *build_split(tw_builder *op) {
  const tw_concat_attrs attrs = {tw_onnx_i32(op, "axis", 0)};
  const int64_t parts = (int64_t)op->out_count;
  tw_tensor *x = op->in[0], *sizes = tw_onnx_operand(op, 1, "split", TW_ONNX_INTS);
  if (sizes && op->opset < 2) sizes = tw_build_cast(op, sizes, TWITE_I64);
  if (tw_onnx_int(op, "num_outputs", parts) != parts)
    return tw_build_fail(op, TWITE_INVALID, "its num_outputs is not the number of its outputs");
  if (!sizes && op->opset >= 18) { // The last part may be shorter.
    tw_tensor *size =
        tw_build_by(op, &tw_op_add, tw_build_extent(op, x, attrs.axis), (double)parts - 1);
    size = tw_build_by(op, &tw_op_div, size, (double)parts);
    sizes = TW_JOIN(op, 0, tw_build_expand(op, size, TW_INTS(op, parts - 1)), TW_INTS(op, -1));
  }
  for (size_t i = 0; i < op->out_count; i++) op->out[i] = tw_build_result(op, x->type, -1);
  return tw_build_add(op, (tw_node){&tw_op_split, &attrs, TW_IN(x, sizes), .out = op->out,
                                    .out_count = op->out_count});
}

static tw_tensor *build_slice(tw_builder *op) {
  return TW_DO(op, slice, op->in[0], tw_onnx_operand(op, 1, "starts", TW_ONNX_INTS),
               tw_onnx_operand(op, 2, "ends", TW_ONNX_INTS), op->in[4],
               tw_onnx_operand(op, 3, "axes", TW_ONNX_INTS));
}

// From all the amounts before and then all those after, for `axes` or else for every axis, to a
// pair for each axis of `x`.
static tw_tensor *paired(tw_builder *op, tw_tensor *x, tw_tensor *amounts, tw_tensor *axes) {
  tw_tensor *pairs =
      TW_DO(op, transpose, tw_build_reshape(op, amounts, TW_INTS(op, 2, -1)), TW_INTS(op, 1, 0));
  if (!axes) return pairs;
  tw_tensor *shape = TW_JOIN(op, 0, tw_build_shape(op, tw_build_shape(op, x)), TW_INTS(op, 2));
  tw_tensor *none = tw_build_expand(op, TW_INTS(op, 0), shape);
  return TW_DO_WITH(op, scatter_nd, &(tw_scatter_attrs){.wraps = true}, none,
                    tw_build_unsqueeze(op, axes, 1), pairs);
}

static bool may_crop(const tw_tensor *amounts) {
  for (size_t i = 0; tw_is_constant(amounts) && i < tw_elements(amounts); i++)
    if (tw_int_at(amounts, i) < 0) return true;
  return !tw_is_constant(amounts);
}

static tw_tensor *build_pad(tw_builder *op) {
  static const tw_pad_mode modes[] = {TW_PAD_CONSTANT, TW_PAD_REFLECT, TW_PAD_EDGE, TW_PAD_WRAP};
  const tw_pad_attrs attrs = {modes[tw_onnx_choice(op, "mode", "constant reflect edge wrap")]};
  tw_tensor *x = op->in[0], *value = tw_onnx_operand(op, 2, "value", TW_ONNX_FLOAT);
  tw_tensor *amounts = tw_onnx_operand(op, 1, op->opset < 2 ? "paddings" : "pads", TW_ONNX_INTS);
  tw_tensor *pairs = paired(op, x, amounts, op->in[3]);
  if (attrs.mode != TW_PAD_CONSTANT && may_crop(pairs)) { // What is cropped is not repeated.
    x = TW_DO(op, pad, x, tw_build_by(op, &tw_op_minimum, pairs, 0));
    pairs = tw_build_by(op, &tw_op_maximum, pairs, 0);
  }
  if (value && tw_is_constant(value) && (!tw_elements(value) || tw_float_at(value, 0) == 0))
    value = NULL;
  return TW_DO_WITH(op, pad, &attrs, x, pairs, value ? tw_build_cast(op, value, x->type) : NULL);
}

// Negative amounts crop.
static tw_tensor *build_centre(tw_builder *op) {
  tw_tensor *x = op->in[0], *axes = tw_onnx_attribute(op, "axes", TW_ONNX_INTS),
            *now = tw_build_shape(op, x);
  if (axes) now = TW_DO_WITH(op, gather, &(tw_gather_attrs){.wraps = true}, now, axes);
  tw_tensor *more = TW_DO(op, sub, tw_build_cast(op, op->in[1], TWITE_I64), now);
  tw_tensor *before = tw_build_by(op, &tw_op_div, more, 2);
  return TW_DO(op, pad, x,
               paired(op, x, TW_JOIN(op, 0, before, TW_DO(op, sub, more, before)), axes));
}

static tw_tensor *build_depth(tw_builder *op) {
  const tw_depth_attrs attrs = {tw_onnx_i32(op, "blocksize", 0),
                                tw_onnx_choice(op, "mode", "DCR CRD")};
  tw_tensor *x = tw_build_channels_last(op, op->in[0], 4);
  return tw_build_channels_first(
      op, tw_build_apply(op, x->type, (tw_node){op->row->op, &attrs, TW_IN(x)}), 4);
}

static tw_tensor *build_reverse_sequence(tw_builder *op) {
  const tw_reverse_sequence_attrs attrs = {tw_onnx_i32(op, "time_axis", 0),
                                           tw_onnx_i32(op, "batch_axis", 1)};
  return TW_DO_WITH(op, reverse_sequence, &attrs, op->in[0], op->in[1]);
}

// ---- Pack and Unpack, as changes of base along the last axis. The lowest digit comes first.

typedef struct numeral {
  int64_t base, digits;
} numeral;

static tw_tensor *place_values(tw_builder *op, numeral n) {
  return TW_DO(op, pow, TW_INTS(op, n.base), tw_build_iota(op, TW_INTS(op, n.digits)));
}

static tw_tensor *with_last_axes(tw_builder *op, tw_tensor *x, int64_t replaced,
                                 tw_tensor *extents) {
  tw_tensor *leading = tw_build_slice(op, tw_build_shape(op, x), 0, 0, -replaced);
  return tw_build_reshape_exactly(op, x, TW_JOIN(op, 0, leading, extents));
}

static tw_tensor *to_digits(tw_builder *op, tw_tensor *x, numeral n) {
  x = TW_DO(op, div, tw_build_unsqueeze(op, x, -1), place_values(op, n));
  x = TW_DO(op, floor_mod, x, TW_INTS(op, n.base));
  return with_last_axes(op, x, 2, tw_build_count(op, x, -2, INT64_MAX));
}

static tw_tensor *from_digits(tw_builder *op, tw_tensor *x, numeral n) {
  tw_tensor *length = tw_build_extent(op, x, -1), *digits = TW_INTS(op, n.digits);
  tw_tensor *lacking = TW_DO(op, floor_mod, tw_build_by(op, &tw_op_mul, length, -1), digits);
  tw_tensor *numbers = TW_DO(op, div, TW_DO(op, add, length, lacking), digits);
  x = TW_DO(op, pad, x, paired(op, x, TW_JOIN(op, 0, TW_INTS(op, 0), lacking), TW_INTS(op, -1)));
  x = with_last_axes(op, x, 1, TW_JOIN(op, 0, numbers, digits));
  return TW_DO(op, reduce_sum, TW_DO(op, mul, x, place_values(op, n)), TW_INTS(op, -1));
}

static tw_tensor *build_packing(tw_builder *op) {
  const bool unpacks = op->row->inputs == 2;
  const int64_t bits = tw_onnx_int(op, "bits", 0);
  const numeral codes = {bits >= 1 && bits <= 8 ? 1 << bits : tw_onnx_int(op, "radix", 0),
                         tw_onnx_int(op, "group_size", 1)};
  bool is_sound =
      bits >= 0 && bits <= 8 && codes.base >= 2 && codes.base <= 256 && codes.digits >= 1;
  int64_t values = 1;
  for (int64_t i = 0; is_sound && i < codes.digits; i++)
    is_sound = !__builtin_mul_overflow(values, codes.base, &values);
  const twite_type storage = unpacks ? op->in[0]->type : tw_onnx_type(op, "output_type", TWITE_U8);
  if (!is_sound || (storage != TWITE_U8 && storage != TWITE_U32))
    return tw_build_fail(op, TWITE_INVALID, "its bits, radix, group size or type is out of range");
  const numeral group = {2, 64 - __builtin_clzll((uint64_t)values - 1)};
  const numeral word = {2, (int64_t)tw_type_bits(storage)};
  const int32_t axis = tw_onnx_i32(op, "axis", -1);
  tw_tensor *x = tw_build_cast(op, tw_build_move_axis(op, op->in[0], axis, -1), TWITE_I64);
  if (unpacks) {
    x = to_digits(op, from_digits(op, to_digits(op, x, word), group), codes);
    x = TW_DO(op, slice, x, TW_INTS(op, 0), op->in[1], NULL, TW_INTS(op, -1));
  } else {
    x = from_digits(op, to_digits(op, from_digits(op, x, codes), group), word);
  }
  return tw_build_move_axis(op, tw_build_cast(op, x, unpacks ? TWITE_U8 : storage), -1, axis);
}

const tw_onnx_row tw_onnx_movement[] = {
    {"", "Transpose", 1, &tw_op_transpose, build_transpose},
    {"", "Expand", 8, &tw_op_broadcast_to, build_expand, 2},
    {"", "Tile", 6, &tw_op_tile},
    {"", "Concat", 1, &tw_op_concat, build_concat, .optional = TW_ONNX_MANY},
    {"", "Split", 1, &tw_op_split, build_split, .optional = 1},
    {"", "Slice", 1, &tw_op_slice, build_slice, .optional = 4},
    {"", "Pad", 1, &tw_op_pad, build_pad, .optional = 3},
    {"", "CenterCropPad", 18, &tw_op_pad, build_centre, 2},
    {"", "DepthToSpace", 1, &tw_op_depth_to_space, build_depth},
    {"", "SpaceToDepth", 1, &tw_op_space_to_depth, build_depth},
    {"", "ReverseSequence", 10, &tw_op_reverse_sequence, build_reverse_sequence, 2},
    {"", "Pack", 29, &tw_op_pad, build_packing},
    {"", "Unpack", 29, &tw_op_slice, build_packing, 2},
    {0},
};
