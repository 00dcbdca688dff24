// Activations, arithmetic, casts and reductions.
#include "formats/ms/mapping.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/convert.h"
#include "ops/elementwise/unary.h"
#include "ops/move/gather.h"
#include "ops/move/reshape.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/reduce/top_k.h"

#include <float.h>

enum {
  NONE,
  RELU,
  SIGMOID,
  RELU6,
  ELU,
  LEAKY_RELU,
  ABS,
  RELU1,
  SOFTSIGN,
  SOFTPLUS,
  TANH,
  HARD_SWISH = 12,
  HARD_SIGMOID,
  LINEAR = 15,
  HARD_TANH,
  SIGN,
  SWISH,
  GELU
};

tw_tensor *tw_ms_to_float(tw_builder *op, tw_tensor *x) {
  return tw_is_quantized(x) ? TW_DO_AS(op, TWITE_F32, dequantize, NULL, x) : x;
}

// Adding a whole half would carry the largest float below a half up to 1.
tw_tensor *tw_ms_round(tw_builder *op, tw_tensor *x) {
  tw_tensor *size = tw_build_by(op, &tw_op_add, TW_DO(op, abs, x), nextafterf(0.5F, 0));
  return TW_DO(op, mul, TW_DO(op, floor, size), TW_DO(op, sign, x));
}

static tw_tensor *clamp(tw_builder *op, const tw_ms_node *node, tw_tensor *x, tw_range range) {
  return tw_ms_emit(op, node, (tw_node){&tw_op_clamp, &range, TW_IN(x)});
}

static bool is_clamp(int kind, tw_range *range) {
  *range = kind == RELU    ? (tw_range){0, INFINITY}
           : kind == RELU6 ? (tw_range){0, 6}
           : kind == RELU1 ? (tw_range){-1, 1}
                           : TW_NO_CLAMP;
  return kind == NONE || kind == LINEAR || isfinite(range->low);
}

// `options` are an Activation's own, and absent for a fused one.
static tw_tensor *activate(tw_builder *op, const tw_ms_node *node, tw_tensor *x, int kind,
                           tw_fb_table options) {
  enum { ALPHA = 1, LOW, HIGH, APPROXIMATE };
  static const tw_op *const plain[] = {[SIGMOID] = &tw_op_logistic,
                                       [ABS] = &tw_op_abs,
                                       [TANH] = &tw_op_tanh,
                                       [HARD_SWISH] = &tw_op_hard_swish};
  const tw_slope_attrs slope = {tw_fb_f32(options, ALPHA, 0)};
  const tw_gelu_attrs gelu = {tw_fb_u8(options, APPROXIMATE, 0)};
  tw_range range, limits = {tw_fb_f32(options, LOW, 0), tw_fb_f32(options, HIGH, 0)};
  if (limits.low == FLT_MIN) limits.low = -INFINITY; // The runtime's way to say that.
  if (is_clamp(kind, &range)) return clamp(op, node, x, range);
  if ((size_t)kind < TW_LENGTH(plain) && plain[kind])
    return tw_ms_emit(op, node, (tw_node){plain[kind], TW_IN(x)});
  if (kind == LEAKY_RELU)
    return tw_ms_emit(op, node, (tw_node){&tw_op_leaky_relu, &slope, TW_IN(x)});
  if (kind == HARD_TANH) return clamp(op, node, x, limits);
  x = tw_ms_to_float(op, x);
  switch (kind) {
  case ELU: return TW_DO_WITH(op, elu, &slope, x);
  case SIGN: return TW_DO(op, sign, x);
  case SWISH: return TW_DO(op, silu, x);
  case GELU: return TW_DO_WITH(op, gelu, &gelu, x);
  case HARD_SIGMOID:
    return clamp(op, node, tw_build_by(op, &tw_op_add, tw_build_by(op, &tw_op_mul, x, 1. / 6), 0.5),
                 (tw_range){0, 1});
  case SOFTSIGN: return TW_DO(op, div, x, tw_build_by(op, &tw_op_add, TW_DO(op, abs, x), 1));
  case SOFTPLUS: return TW_DO(op, softplus, x);
  default: return tw_build_fail(op, TWITE_UNSUPPORTED, "its activation_type is number %d", kind);
  }
}

tw_tensor *tw_ms_activate(tw_builder *op, const tw_ms_node *node, tw_tensor *x, size_t slot) {
  const int kind = tw_fb_u8(node->options, slot, NONE);
  return kind == NONE ? x : activate(op, node, x, kind, (tw_fb_table){node->options.file});
}

tw_tensor *tw_ms_emit_activated(tw_builder *op, const tw_ms_node *node, tw_node last, size_t slot) {
  tw_range range;
  if (!(last.op->flags & TW_OP_CLAMPS) || !is_clamp(tw_fb_u8(node->options, slot, NONE), &range))
    return tw_ms_activate(op, node, tw_ms_emit(op, node, last), slot);
  last.clamp = range;
  return tw_ms_emit(op, node, last);
}

static tw_tensor *build_activation(tw_builder *op, const tw_ms_node *node) {
  return activate(op, node, op->in[0], tw_fb_u8(node->options, 0, NONE), node->options);
}

static tw_tensor *build_slope(tw_builder *op, const tw_ms_node *node) {
  return tw_ms_emit(op, node,
                    (tw_node){node->row->op, &(tw_slope_attrs){tw_fb_f32(node->options, 0, 0)},
                              TW_IN(op->in[0])});
}

// An input takes the place of the option for the same limit.
static tw_tensor *build_clip(tw_builder *op, const tw_ms_node *node) {
  const tw_range limits = {tw_fb_f32(node->options, 1, 0), tw_fb_f32(node->options, 0, 0)};
  tw_tensor *x = op->in[0];
  if (op->in_count == 1) return clamp(op, node, x, limits);
  tw_tensor *high = op->in[2] ? op->in[2] : tw_build_scalar(op, x->type, limits.high);
  return TW_DO(op, minimum, TW_DO(op, maximum, x, tw_build_cast(op, op->in[1], x->type)),
               tw_build_cast(op, high, x->type));
}

static tw_tensor *build_round(tw_builder *op, const tw_ms_node *node) {
  (void)node;
  return tw_ms_round(op, op->in[0]);
}

// The runtime divides integers as C does, towards zero.
static tw_tensor *build_floor_div(tw_builder *op, const tw_ms_node *node) {
  const tw_op *how = op->in[0]->type == TWITE_F32 ? node->row->op : &tw_op_div;
  return tw_build_apply(op, TW_NO_TYPE, (tw_node){how, TW_IN(op->in[0], op->in[1])});
}

static tw_tensor *build_arithmetic(tw_builder *op, const tw_ms_node *node) {
  return tw_ms_emit_activated(op, node, (tw_node){node->row->op, TW_IN(op->in[0], op->in[1])}, 0);
}

static tw_tensor *fold_inputs(tw_builder *op, const tw_op *how) {
  tw_tensor *x = op->in[0];
  for (size_t i = 1; i < op->in_count; i++)
    x = tw_build_apply(op, TW_NO_TYPE, (tw_node){how, TW_IN(x, op->in[i])});
  return x;
}

static tw_tensor *build_add_n(tw_builder *op, const tw_ms_node *node) {
  return fold_inputs(op, node->row->op);
}

static tw_tensor *build_eltwise(tw_builder *op, const tw_ms_node *node) {
  static const tw_op *const modes[] = {&tw_op_mul, &tw_op_add, &tw_op_maximum};
  return fold_inputs(op, modes[tw_ms_choice(op, node, 0, "mode", TW_LENGTH(modes))]);
}

// The operand's axes start at `axis`, so it gets an axis of 1 for each that the data has after
// them.
static tw_tensor *align(tw_builder *op, tw_tensor *operand, int axis, int rank) {
  const int after = rank - axis - tw_build_rank(op, operand);
  if (after < 0)
    return tw_build_fail(op, TWITE_INVALID,
                         "its scale has more axes than the input has from axis %d", axis);
  static const int64_t ends[] = {-1, -2, -3, -4, -5, -6, -7, -8};
  return after ? TW_DO(op, unsqueeze, operand, tw_build_vector(op, ends, (size_t)after)) : operand;
}

static tw_tensor *build_scale(tw_builder *op, const tw_ms_node *node) {
  enum { AXIS, ACTIVATION };
  const int rank = tw_build_rank(op, op->in[0]),
            axis = tw_build_axis(op, tw_ms_int(op, node, AXIS, 0), rank);
  tw_tensor *scale = align(op, op->in[1], axis, rank), *x = TW_DO(op, mul, op->in[0], scale);
  if (op->in[2]) x = TW_DO(op, add, x, TW_DO(op, reshape, op->in[2], tw_build_shape(op, scale)));
  return tw_ms_activate(op, node, x, ACTIVATION);
}

static tw_tensor *build_prelu(tw_builder *op, const tw_ms_node *node) {
  (void)node; // The slopes go by the last axis, whatever their own shape.
  return TW_DO(op, prelu, op->in[0], TW_DO(op, reshape, op->in[1], TW_INTS(op, -1)));
}

static tw_tensor *scaled(tw_builder *op, tw_tensor *x, double scale, double shift) {
  if (scale != 1) x = tw_build_by(op, &tw_op_mul, x, scale);
  return shift != 0 ? tw_build_by(op, &tw_op_add, x, shift) : x;
}

// base ^ (scale × x + shift), where a base of −1 is e.
static tw_tensor *build_exp(tw_builder *op, const tw_ms_node *node) {
  const float base = tw_fb_f32(node->options, 0, -1);
  const double unit = base == -1 ? 1 : log((double)base);
  return TW_DO(op, exp,
               scaled(op, op->in[0], unit * tw_fb_f32(node->options, 1, 1),
                      unit * tw_fb_f32(node->options, 2, 0)));
}

static tw_tensor *build_pow(tw_builder *op, const tw_ms_node *node) {
  tw_tensor *x =
      scaled(op, op->in[0], tw_fb_f32(node->options, 0, 1), tw_fb_f32(node->options, 1, 0));
  return TW_DO(op, pow, x, tw_build_cast(op, op->in[1], x->type));
}

static tw_tensor *build_reciprocal(tw_builder *op, const tw_ms_node *node) {
  (void)node;
  return TW_DO(op, div, tw_build_scalar(op, op->in[0]->type, 1), op->in[0]);
}

static tw_tensor *build_cast(tw_builder *op, const tw_ms_node *node) {
  const tw_tensor *code = op->in[1];
  const bool is_given = code && tw_is_constant(code) && tw_elements(code) == 1;
  const twite_type type = is_given ? tw_ms_type(tw_int_at(code, 0)) : node->results->type;
  return tw_build_cast(op, op->in[0], type);
}

// The reader quantises a float result that the file gives a scale.
static tw_tensor *build_quant_cast(tw_builder *op, const tw_ms_node *node) {
  tw_tensor *x = op->in[0];
  if (!tw_is_quantized(x) || !tw_is_quantized(node->results)) return tw_ms_to_float(op, x);
  // Between the two kinds of byte it only moves the range, whatever scales the file records.
  if (x->type == node->results->type || !tw_type_in(x->type, TW_BYTES))
    return tw_ms_to_float(op, x);
  tw_tensor *moved = tw_build_by(op, &tw_op_add, tw_build_cast(op, x, TWITE_I32),
                                 x->type == TWITE_I8 ? 128 : -128);
  moved = tw_build_cast(op, moved, node->results->type);
  if (!op->status) moved->quant = node->results->quant;
  return moved;
}

// The axes along which a DynamicQuant's elements share a scale; null for all of them.
static tw_tensor *shared_axes(tw_builder *op, const tw_ms_node *node) {
  enum { BY_CHANNEL = 2, CHANNEL_AXIS, CHANNEL_AXES = 5 };
  const tw_fb_vector listed = tw_fb_list(node->options, CHANNEL_AXES, 4);
  const int32_t channel_axis = tw_ms_int(op, node, CHANNEL_AXIS, 0);
  const bool by_channel = tw_fb_u8(node->options, BY_CHANNEL, 0);
  if (!by_channel && listed.count == 0) return NULL;
  const int rank = tw_build_rank(op, op->in[0]);
  unsigned own = by_channel ? 1U << tw_build_axis(op, channel_axis, rank) : 0;
  for (size_t i = 0; i < listed.count && !by_channel; i++)
    own |= 1U << tw_build_axis(op, tw_fb_int_at(listed, i), rank);
  int64_t axes[TWITE_MAX_RANK];
  size_t count = 0;
  for (int axis = 0; axis < rank; axis++)
    if (!(own >> axis & 1)) axes[count++] = axis;
  return count ? tw_build_vector(op, axes, count)
               : tw_build_fail(op, TWITE_UNSUPPORTED, "it has a scale for each element");
}

// The product that follows computes in float, so this only rounds to the steps of int8.
static tw_tensor *build_dynamic_quant(tw_builder *op, const tw_ms_node *node) {
  enum { SYMMETRIC, TYPE, INT8_CODE = 32 };
  if (tw_ms_int(op, node, TYPE, INT8_CODE) != INT8_CODE)
    return tw_build_fail(op, TWITE_UNSUPPORTED, "its dst_type is not int8");
  tw_tensor *x = op->in[0], *axes = shared_axes(op, node);
  if (tw_fb_u8(node->options, SYMMETRIC, 0)) {
    tw_tensor *reach = tw_build_reduce(op, &tw_op_reduce_max, TW_DO(op, abs, x), axes, true);
    tw_tensor *step =
        tw_build_by(op, &tw_op_maximum, tw_build_by(op, &tw_op_div, reach, INT8_MAX), FLT_MIN);
    return TW_DO(op, mul, tw_ms_round(op, TW_DO(op, div, x, step)), step);
  }
  // The steps run from the least value to the most, with or without zero among them.
  tw_tensor *low = tw_build_reduce(op, &tw_op_reduce_min, x, axes, true);
  tw_tensor *range = TW_DO(op, sub, tw_build_reduce(op, &tw_op_reduce_max, x, axes, true), low);
  range = TW_DO(op, select, tw_build_by(op, &tw_op_greater, range, 0), range,
                tw_build_scalar(op, TWITE_F32, 0.01));
  tw_tensor *step = tw_build_by(op, &tw_op_div, range, UINT8_MAX);
  tw_tensor *top =
      tw_build_by(op, &tw_op_add, TW_DO(op, round, TW_DO(op, div, low, step)), UINT8_MAX);
  return TW_DO(op, mul, TW_DO(op, minimum, TW_DO(op, round, TW_DO(op, div, x, step)), top), step);
}

static tw_tensor *add_softmax(tw_builder *op, const tw_ms_node *node, int64_t axis) {
  const tw_softmax_attrs attrs = {(int)tw_clamp(axis, INT32_MIN, INT32_MAX), 1};
  return tw_ms_emit(op, node, (tw_node){node->row->op, &attrs, TW_IN(op->in[0])});
}

static tw_tensor *build_softmax(tw_builder *op, const tw_ms_node *node) {
  const tw_fb_vector axes = tw_fb_list(node->options, 0, 8);
  if (axes.count > 1) return tw_build_fail(op, TWITE_UNSUPPORTED, "it has more than one axis");
  return add_softmax(op, node, axes.count ? tw_fb_int_at(axes, 0) : -1);
}

static tw_tensor *build_log_softmax(tw_builder *op, const tw_ms_node *node) {
  return add_softmax(op, node, tw_fb_i64(node->options, 0, 0));
}

// The axes from the first that is listed to the last that the data has.
static tw_tensor *axes_to_end(tw_builder *op, const tw_tensor *x, const tw_tensor *axes) {
  static const int64_t all[] = {0, 1, 2, 3, 4, 5, 6, 7};
  if (!axes || !tw_is_constant(axes) || tw_elements(axes) != 1)
    return tw_build_fail(op, TWITE_UNSUPPORTED, "reducing to the end needs one constant axis");
  const int rank = tw_build_rank(op, x), first = tw_build_axis(op, tw_int_at(axes, 0), rank);
  return tw_build_vector(op, all + first, (size_t)(rank - first));
}

static tw_tensor *build_reduce(tw_builder *op, const tw_ms_node *node) {
  enum { KEEP_DIMS, MODE, TO_END, COEFFICIENT };
  enum { MEAN, MAX, MIN, PRODUCT, SUM, SUM_OF_SQUARES, SUM_OF_SIZES, ALL, LENGTH };
  static const tw_op *const ops[] = {
      [MEAN] = &tw_op_reduce_mean,    [MAX] = &tw_op_reduce_max, [MIN] = &tw_op_reduce_min,
      [PRODUCT] = &tw_op_reduce_prod, [ALL] = &tw_op_reduce_min, [LENGTH] = NULL};
  const size_t mode = tw_ms_choice(op, node, MODE, "mode", LENGTH + 1);
  const bool to_end = tw_fb_u8(node->options, TO_END, 0);
  const float coefficient = tw_fb_f32(node->options, COEFFICIENT, 0);
  const bool is_scaled = to_end && fabsf(coefficient) > 1e-5F && coefficient != 1;
  tw_tensor *x =
      (mode == MEAN || mode == SUM) && !is_scaled ? op->in[0] : tw_ms_to_float(op, op->in[0]);
  tw_tensor *axes = op->in[1];
  if (axes && tw_is_constant(axes) && tw_elements(axes) == 0) axes = NULL;
  if (to_end) axes = axes_to_end(op, x, axes);
  if (mode == SUM_OF_SQUARES || mode == LENGTH) x = TW_DO(op, square, x);
  if (mode == SUM_OF_SIZES) x = TW_DO(op, abs, x);
  const tw_reduce_attrs attrs = {tw_fb_u8(node->options, KEEP_DIMS, 0) && !to_end};
  x = tw_ms_emit(op, node,
                 (tw_node){ops[mode] ? ops[mode] : &tw_op_reduce_sum, &attrs, TW_IN(x, axes)});
  if (mode == LENGTH) x = TW_DO(op, sqrt, x);
  return is_scaled ? scaled(op, x, coefficient, 0) : x;
}

static tw_tensor *top_k(tw_builder *op, tw_tensor *x, tw_tensor *k, tw_top_k_attrs attrs,
                        tw_tensor **indices) {
  tw_tensor *values = tw_build_result(op, x->type, -1);
  *indices = tw_build_result(op, TWITE_I32, -1);
  return tw_build_add(op, (tw_node){&tw_op_top_k, &attrs, TW_IN(x, k), TW_OUT(values, *indices)});
}

// The runtime takes the largest, whatever the options say. Unless they are to be sorted, it gives
// them in the order that they have in the input.
static tw_tensor *build_top_k(tw_builder *op, const tw_ms_node *node) {
  enum { SORTED, AXIS };
  const int32_t axis = tw_ms_int(op, node, AXIS, 0);
  tw_tensor *indices, *order;
  tw_tensor *values = top_k(op, op->in[0], op->in[1], (tw_top_k_attrs){axis}, &indices);
  op->out[1] = indices;
  if (tw_fb_u8(node->options, SORTED, true)) return values;
  op->out[1] = top_k(op, indices, op->in[1], (tw_top_k_attrs){axis, .smallest = true}, &order);
  // With the axis last, each row is a batch of its own for the gather.
  const int last = tw_build_rank(op, values) - 1, place = tw_build_axis(op, axis, last + 1);
  values = TW_DO_WITH(op, gather, &((tw_gather_attrs){.axis = last, .batch_axes = last}),
                      tw_build_move_axis(op, values, place, last),
                      tw_build_move_axis(op, order, place, last));
  return tw_build_move_axis(op, values, last, place);
}

// With two outputs it gives the indices and the values; with one, either.
static tw_tensor *build_arg(tw_builder *op, const tw_ms_node *node) {
  enum { AXIS, COUNT, KEEP_DIMS, GIVES_VALUES };
  const int32_t axis = tw_ms_int(op, node, AXIS, 0), count = tw_ms_int(op, node, COUNT, 1);
  const bool keeps = tw_fb_u8(node->options, KEEP_DIMS, 0) || count > 1;
  const bool gives_values = tw_fb_u8(node->options, GIVES_VALUES, 0);
  if (count <= 1 && !gives_values && op->out_count == 1)
    return tw_build_apply(
        op, TWITE_I32,
        (tw_node){node->row->op, &(tw_arg_attrs){keeps}, TW_IN(op->in[0], TW_INTS(op, axis))});
  tw_tensor *indices;
  tw_tensor *values = top_k(op, tw_ms_to_float(op, op->in[0]), TW_INTS(op, count > 1 ? count : 1),
                            (tw_top_k_attrs){axis, node->row->op == &tw_op_arg_min}, &indices);
  if (!keeps) {
    values = TW_DO(op, squeeze, values, TW_INTS(op, axis));
    indices = TW_DO(op, squeeze, indices, TW_INTS(op, axis));
  }
  op->out[1] = values;
  return gives_values && op->out_count == 1 ? values : indices;
}

static tw_tensor *build_cumsum(tw_builder *op, const tw_ms_node *node) {
  const tw_cumsum_attrs attrs = {tw_fb_u8(node->options, 0, 0), tw_fb_u8(node->options, 1, 0)};
  return TW_DO_WITH(op, cumsum, &attrs, op->in[0], op->in[1]);
}

const tw_ms_row tw_ms_pointwise[] = {
    {1, "Abs", &tw_op_abs},
    {2, "Activation", &tw_op_clamp, build_activation, 1, TW_MS_ANY_SCALE},
    {5, "AddFusion", &tw_op_add, build_arithmetic, 2, TW_MS_ANY_SCALE},
    {8, "AddN", &tw_op_add, build_add_n, .more_inputs = TW_MANY},
    {11, "ArgMaxFusion", &tw_op_arg_max, build_arg, 1, TW_MS_ALWAYS},
    {12, "ArgMinFusion", &tw_op_arg_min, build_arg, 1, TW_MS_ALWAYS},
    {23, "BiasAdd", &tw_op_add},
    {28, "Cast", &tw_op_cast, build_cast, .more_inputs = 1},
    {29, "Ceil", &tw_op_ceil},
    {30, "Clip", &tw_op_clamp, build_clip, .more_inputs = 2},
    {37, "Cos", &tw_op_cos},
    {47, "DivFusion", &tw_op_div, build_arithmetic, 2},
    {51, "Elu", &tw_op_elu, build_slope},
    {52, "Eltwise", &tw_op_add, build_eltwise, .more_inputs = TW_MANY},
    {53, "Equal", &tw_op_equal},
    {55, "ExpFusion", &tw_op_exp, build_exp},
    {63, "Floor", &tw_op_floor},
    {64, "FloorDiv", &tw_op_floor_div, build_floor_div, 2},
    {65, "FloorMod", &tw_op_floor_mod},
    {71, "Greater", &tw_op_greater},
    {72, "GreaterEqual", &tw_op_greater_equal},
    {76, "LeakyRelu", &tw_op_leaky_relu, build_slope, 1, TW_MS_ANY_SCALE},
    {77, "Less", &tw_op_less},
    {78, "LessEqual", &tw_op_less_equal},
    {79, "Log", &tw_op_log},
    {81, "LogicalAnd", &tw_op_and},
    {82, "LogicalNot", &tw_op_not},
    {83, "LogicalOr", &tw_op_or},
    {90, "Maximum", &tw_op_maximum},
    {96, "Minimum", &tw_op_minimum},
    {99, "MulFusion", &tw_op_mul, build_arithmetic, 2, TW_MS_ANY_SCALE},
    {101, "Neg", &tw_op_neg},
    {103, "NotEqual", &tw_op_not_equal},
    {110, "PowFusion", &tw_op_pow, build_pow, 2},
    {112, "PReLUFusion", &tw_op_prelu, build_prelu, 2},
    {113, "QuantDTypeCast", &tw_op_quantize, build_quant_cast, 1, TW_MS_ALWAYS},
    {116, "Reciprocal", &tw_op_div, build_reciprocal},
    {117, "RealDiv", &tw_op_div},
    {118, "ReduceFusion", &tw_op_reduce_mean, build_reduce, 1, TW_MS_ANY_SCALE, .more_inputs = 1},
    {125, "Round", &tw_op_floor, build_round},
    {126, "Rsqrt", &tw_op_rsqrt},
    {127, "ScaleFusion", &tw_op_mul, build_scale, 2, .more_inputs = 1},
    {133, "Sin", &tw_op_sin},
    {138, "Softmax", &tw_op_softmax, build_softmax, 1, TW_MS_ANY_SCALE},
    {146, "Sqrt", &tw_op_sqrt},
    {148, "Square", &tw_op_square},
    {149, "SquaredDifference", &tw_op_squared_difference},
    {152, "SubFusion", &tw_op_sub, build_arithmetic, 2, TW_MS_ANY_SCALE},
    {161, "TopKFusion", &tw_op_top_k, build_top_k, 2},
    {170, "Select", &tw_op_select},
    {178, "Erf", &tw_op_erf},
    {189, "LogSoftmax", &tw_op_log_softmax, build_log_softmax},
    {192, "CumSum", &tw_op_cumsum, build_cumsum, 2},
    {203, "DynamicQuant", &tw_op_round, build_dynamic_quant},
    {212, "Log1p", &tw_op_log1p},
    {0},
};
