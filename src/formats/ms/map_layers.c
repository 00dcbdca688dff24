// Convolutions, pools, products, norms, resizing, recurrence and detection.
#include "formats/ms/mapping.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/unary.h"
#include "ops/linear/matmul.h"
#include "ops/move/concat.h"
#include "ops/move/gather.h"
#include "ops/move/pad.h"
#include "ops/move/reshape.h"
#include "ops/reduce/norm.h"
#include "ops/reduce/reduce.h"
#include "ops/sequence/recurrent.h"
#include "ops/spatial/conv.h"
#include "ops/spatial/detection.h"
#include "ops/spatial/pool.h"
#include "ops/spatial/resize.h"

#include <string.h>

enum { EXPLICIT, SAME, VALID, PAD_MODES };

// Of a list of height and width. A longer one is taken only if it ends as it begins, since the
// runtime reads its start, and MindSpore's own graphs put the height and width at its end.
static int32_t spatial(tw_builder *op, const tw_ms_node *node, size_t slot, int axis,
                       int32_t absent) {
  const tw_fb_vector list = tw_fb_list(node->options, slot, 8);
  if (list.count == 0) return absent;
  const size_t at = (size_t)axis;
  if (list.count >= 2 && tw_fb_int_at(list, at) == tw_fb_int_at(list, list.count - 2 + at))
    return (int32_t)tw_clamp(tw_fb_int_at(list, at), -1, INT32_MAX);
  tw_build_fail(op, TWITE_UNSUPPORTED, "its option in slot %zu is not a height and a width", slot);
  return absent;
}

// Under VALID the stored pads count too, except in a transposed convolution.
static tw_window window_of(tw_builder *op, const tw_ms_node *node, size_t strides, size_t mode_slot,
                           size_t pads_slot) {
  const uint8_t mode = tw_ms_choice(op, node, mode_slot, "pad_mode", PAD_MODES);
  const tw_fb_vector pads = tw_fb_list(node->options, pads_slot, 8);
  tw_window window = {
      .rank = 2,
      .same = mode == SAME,
      .stride = {spatial(op, node, strides, 0, 1), spatial(op, node, strides, 1, 1)},
      .dilation = {1, 1}};
  const bool is_padded =
      mode == EXPLICIT || (mode == VALID && node->row->tag != TW_MS_CONV_TRANSPOSE);
  for (size_t i = 0; is_padded && pads.count >= 4 && i < 4; i++)
    (i % 2 ? window.after : window.before)[i / 2] =
        (int32_t)tw_clamp(tw_fb_int_at(pads, i), -1, INT32_MAX);
  return window;
}

enum {
  CONV_STRIDES = 2,
  CONV_DILATIONS,
  CONV_PAD_MODE,
  CONV_PADS,
  CONV_GROUPS = 7,
  CONV_ACTIVATION = 10
};

// A transposed convolution's options have one more before the pads.
static tw_conv_attrs conv_attrs(tw_builder *op, const tw_ms_node *node, size_t shift) {
  tw_conv_attrs attrs = {.product.narrow_scales = true,
                         .window =
                             window_of(op, node, CONV_STRIDES, CONV_PAD_MODE, CONV_PADS + shift),
                         .filter = shift ? (tw_filter_axes){3, 0, 1} : (tw_filter_axes){0, 3, 1},
                         .groups = tw_ms_int(op, node, CONV_GROUPS + shift, 0)};
  if (attrs.groups == 0) attrs.groups = 1;
  // NCHW is the label of a tensor that was given none.
  const int32_t format = tw_ms_format(node->first_inputs[1]);
  if (format != TW_MS_KHWC && format != TW_MS_NHWC && format != TW_MS_NCHW)
    tw_build_fail(op, TWITE_UNSUPPORTED, "its filter's format is number %d, not KHWC", format);
  for (int axis = 0; axis < 2; axis++)
    attrs.window.dilation[axis] = spatial(op, node, CONV_DILATIONS, axis, 1);
  return attrs;
}

static tw_tensor *build_conv(tw_builder *op, const tw_ms_node *node) {
  const tw_conv_attrs attrs = conv_attrs(op, node, 0);
  return tw_ms_emit_activated(
      op, node, (tw_node){&tw_op_conv, &attrs, TW_IN(op->in[0], op->in[1], op->in[2])},
      CONV_ACTIVATION);
}

// SAME takes half the window's excess over the stride from the start, even where that is negative.
// Gives how many rows then hold only the bias.
static int32_t spell_out_same(tw_conv_attrs *attrs, int axis, int64_t size) {
  tw_window *window = &attrs->window;
  const int64_t excess = tw_clamp((size - 1) * window->dilation[axis] + 1 - window->stride[axis],
                                  -INT32_MAX / 2, INT32_MAX);
  const int64_t before = excess / 2, after = excess - before;
  window->before[axis] = (int32_t)(before > 0 ? before : 0);
  window->after[axis] = (int32_t)(after > 0 ? after : 0);
  if (after < 0) attrs->output_padding[axis] -= (int32_t)after;
  return (int32_t)(before < 0 ? -before : 0);
}

static tw_tensor *build_conv_transpose(tw_builder *op, const tw_ms_node *node) {
  enum { ACTIVATION = CONV_ACTIVATION + 1, OUTPUT_PADDING };
  tw_conv_attrs attrs = conv_attrs(op, node, 1);
  tw_tensor *weights = op->in[1], *bias = op->in[2];
  if (tw_fb_u8(node->options, CONV_PAD_MODE, EXPLICIT) == VALID &&
      (attrs.window.dilation[0] > 1 || attrs.window.dilation[1] > 1))
    return tw_build_fail(op, TWITE_UNSUPPORTED, "it is dilated, and its pad_mode is VALID");
  int32_t lead[2] = {0};
  for (int axis = 0; axis < 2; axis++) {
    attrs.output_padding[axis] =
        (int32_t)tw_clamp(spatial(op, node, OUTPUT_PADDING, axis, 0), 0, INT32_MAX / 2);
    if (attrs.window.same && tw_is_constant(weights) && weights->shape.rank == 4)
      lead[axis] = spell_out_same(&attrs, axis, weights->shape.dims[axis + 1]);
  }
  attrs.window.same &= !tw_is_constant(weights);
  if (!lead[0] && !lead[1])
    return tw_ms_emit_activated(
        op, node, (tw_node){&tw_op_conv_transpose, &attrs, TW_IN(op->in[0], weights, bias)},
        ACTIVATION);
  if (op->in[0]->type != TWITE_F32)
    return tw_build_fail(op, TWITE_UNSUPPORTED,
                         "its quantised filter is much smaller than its stride");
  tw_tensor *x = TW_DO_WITH(op, conv_transpose, &attrs, op->in[0], weights);
  x = TW_DO(op, pad, x, TW_INTS(op, 0, 0, lead[0], 0, lead[1], 0, 0, 0));
  return tw_ms_activate(op, node, bias ? TW_DO(op, add, x, bias) : x, ACTIVATION);
}

enum {
  POOL_SIZE,
  POOL_STRIDES,
  POOL_PADS,
  POOL_PAD_MODE,
  POOL_ROUNDING,
  POOL_IS_GLOBAL = 6,
  POOL_ACTIVATION
};

static tw_pool_attrs pool_attrs(tw_builder *op, const tw_ms_node *node) {
  tw_pool_attrs attrs = {window_of(op, node, POOL_STRIDES, POOL_PAD_MODE, POOL_PADS),
                         {spatial(op, node, POOL_SIZE, 0, 0), spatial(op, node, POOL_SIZE, 1, 0)},
                         .ties_to_larger = true};
  attrs.round_up = tw_ms_choice(op, node, POOL_ROUNDING, "round_mode", 2) && !attrs.window.same;
  // Rounding up can add a window that starts past the input's end. The runtime's maximum keeps it,
  // so there the rounding is spelt out as more padding.
  bool may_pass_the_end = false;
  for (int axis = 0; axis < 2; axis++)
    may_pass_the_end |=
        (int64_t)attrs.window.after[axis] + attrs.window.stride[axis] > attrs.size[axis];
  if (!attrs.round_up || !may_pass_the_end || node->row->op != &tw_op_max_pool) return attrs;
  attrs.round_up = false;
  for (int axis = 0; axis < 2; axis++)
    attrs.window.after[axis] = (int32_t)tw_clamp(
        (int64_t)attrs.window.after[axis] + attrs.window.stride[axis] - 1, -1, INT32_MAX);
  return attrs;
}

// An int8 mean of the whole image, with ties rounded up. Floats hold its sums exactly.
static tw_tensor *global_mean_of_bytes(tw_builder *op, tw_tensor *x) {
  tw_tensor *count = tw_build_cast(op, tw_build_count(op, x, 1, 3), TWITE_F32);
  tw_tensor *sum = tw_build_reduce(op, &tw_op_reduce_sum, tw_build_cast(op, x, TWITE_F32),
                                   TW_INTS(op, 1, 2), true);
  sum = TW_DO(op, add, sum, tw_build_by(op, &tw_op_mul, count, 0.5));
  return tw_build_cast(op, TW_DO(op, floor, TW_DO(op, div, sum, count)), TWITE_I8);
}

// A quantised pool works in its input's scale. The reader then converts that to the result's.
static tw_tensor *build_pool(tw_builder *op, const tw_ms_node *node) {
  const tw_pool_attrs attrs = pool_attrs(op, node);
  const bool is_max = node->row->op == &tw_op_max_pool;
  tw_tensor *x = op->in[0];
  tw_tensor in_scale = *node->results;
  in_scale.type = x->type;
  in_scale.quant = x->quant;
  tw_ms_node inner = *node;
  inner.results = &in_scale;
  tw_tensor *y;
  if (!tw_fb_u8(node->options, POOL_IS_GLOBAL, 0)) {
    y = tw_ms_emit_activated(op, &inner, (tw_node){node->row->op, &attrs, TW_IN(x)},
                             POOL_ACTIVATION);
  } else if (is_max || x->type != TWITE_I8) {
    const tw_op *how = is_max ? &tw_op_reduce_max : &tw_op_reduce_mean;
    y = tw_ms_emit_activated(op, &inner,
                             (tw_node){how, &(tw_reduce_attrs){true}, TW_IN(x, TW_INTS(op, 1, 2))},
                             POOL_ACTIVATION);
  } else {
    y = global_mean_of_bytes(op, x);
    if (!op->status) y->quant = x->quant;
    y = tw_ms_activate(op, &inner, y, POOL_ACTIVATION);
  }
  const bool is_done =
      y->type == node->results->type && tw_quant_equal(&y->quant, &node->results->quant);
  return is_done ? y : tw_ms_to_float(op, y);
}

static tw_tensor *build_matmul(tw_builder *op, const tw_ms_node *node) {
  const tw_matmul_attrs attrs = {.product.narrow_scales = true,
                                 .transpose_data = tw_fb_u8(node->options, 0, 0),
                                 .transpose_weights = tw_fb_u8(node->options, 1, 0)};
  return tw_ms_emit_activated(
      op, node, (tw_node){&tw_op_matmul, &attrs, TW_IN(op->in[0], op->in[1], op->in[2])}, 2);
}

static tw_tensor *build_full_connection(tw_builder *op, const tw_ms_node *node) {
  enum { USES_AXIS = 1, AXIS, ACTIVATION };
  tw_tensor *x = op->in[0];
  tw_matmul_attrs attrs = {
      .product.narrow_scales = true, .rows = TW_MATMUL_FLATTENED, .transpose_weights = true};
  const int32_t axis = tw_ms_int(op, node, AXIS, 0);
  if (tw_fb_u8(node->options, USES_AXIS, 0)) { // The axes before it stay.
    tw_tensor *kept = tw_build_slice(op, tw_build_shape(op, x), 0, 0, axis);
    x = TW_DO(op, reshape, x, TW_JOIN(op, 0, kept, TW_INTS(op, -1)));
    if (!op->status) x->quant = op->in[0]->quant;
    attrs.rows = TW_MATMUL_BATCHED;
  }
  return tw_ms_emit_activated(
      op, node, (tw_node){&tw_op_matmul, &attrs, TW_IN(x, op->in[1], op->in[2])}, ACTIVATION);
}

// Data, mean and variance; or data, gain, offset, mean and variance.
static tw_tensor *build_batch_norm(tw_builder *op, const tw_ms_node *node) {
  const bool has_gain = node->row->inputs == 5;
  tw_tensor *const *moments = op->in + (has_gain ? 3 : 1);
  const float epsilon = tw_fb_f32(node->options, 0, has_gain ? 1e-4F : 0);
  tw_tensor *scale = TW_DO(op, rsqrt, tw_build_by(op, &tw_op_add, moments[1], epsilon));
  if (has_gain) scale = TW_DO(op, mul, scale, op->in[1]);
  tw_tensor *shift = TW_DO(op, neg, TW_DO(op, mul, moments[0], scale));
  if (has_gain) shift = TW_DO(op, add, shift, op->in[2]);
  return TW_DO(op, add, TW_DO(op, mul, op->in[0], scale), shift);
}

static tw_tensor *build_layer_norm(tw_builder *op, const tw_ms_node *node) {
  const tw_norm_attrs attrs = {tw_ms_int(op, node, 0, 0), tw_fb_f32(node->options, 1, 1e-5F)};
  return TW_DO_WITH(op, layer_norm, &attrs, op->in[0], op->in[1], op->in[2]);
}

// The converter leaves this one's data channels-first, but the runtime goes by the data's label.
static tw_tensor *build_instance_norm(tw_builder *op, const tw_ms_node *node) {
  const int rank = tw_build_rank(op, op->in[0]);
  const tw_norm_attrs attrs = {.epsilon = tw_fb_f32(node->options, 0, 0)};
  tw_tensor *gain = TW_DO(op, reshape, op->in[1], TW_INTS(op, -1)),
            *offset = TW_DO(op, reshape, op->in[2], TW_INTS(op, -1));
  if (rank == 4 && tw_ms_format(node->first_inputs[0]) == TW_MS_NHWC)
    return TW_DO_WITH(op, instance_norm, &attrs, op->in[0], gain, offset);
  tw_tensor *x = tw_build_channels_last(op, op->in[0], rank);
  return tw_build_channels_first(op, TW_DO_WITH(op, instance_norm, &attrs, x, gain, offset), rank);
}

static tw_tensor *build_l2_norm(tw_builder *op, const tw_ms_node *node) {
  tw_tensor *x = op->in[0], *axes = tw_ms_list(op, node->options, 0);
  tw_tensor *sum = tw_build_reduce(op, &tw_op_reduce_sum, TW_DO(op, square, x), axes, true);
  const float epsilon = fmaxf(tw_fb_f32(node->options, 1, 0), 1e-6F); // The runtime's least.
  sum = tw_build_by(op, &tw_op_maximum, sum, epsilon);
  return tw_ms_activate(op, node, TW_DO(op, mul, x, TW_DO(op, rsqrt, sum)), 2);
}

static tw_tensor *build_local_norm(tw_builder *op, const tw_ms_node *node) {
  const char *region = tw_fb_text(node->options, 4);
  if (*region && strcmp(region, "ACROSS_CHANNELS") != 0)
    return tw_build_fail(op, TWITE_UNSUPPORTED, "its norm_region is %.40s", region);
  const int32_t radius = tw_ms_int(op, node, 0, 0);
  const tw_local_norm_attrs attrs = {.before = radius,
                                     .after = radius,
                                     .bias = tw_fb_f32(node->options, 1, 0),
                                     .alpha = tw_fb_f32(node->options, 2, 0),
                                     .beta = tw_fb_f32(node->options, 3, 0)};
  return TW_DO_WITH(op, local_norm, &attrs, op->in[0]);
}

// A Resize's new height and width. Its second input holds sizes or scales, for those two or for all
// of NHWC, or else one whole number: Caffe's zoom of the gaps between pixels.
static tw_tensor *resized_extents(tw_builder *op, const tw_ms_node *node) {
  enum { HEIGHT = 2, WIDTH };
  const int32_t height = tw_ms_int(op, node, HEIGHT, 0), width = tw_ms_int(op, node, WIDTH, 0);
  tw_tensor *given = op->in[1];
  if (!given) return TW_INTS(op, height, width);
  const size_t count = tw_elements(given);
  if (count == 4) given = tw_build_slice(op, given, 0, 1, 3);
  if (given->type != TWITE_F32 && count != 1) return given;
  tw_tensor *extents = tw_build_slice(op, tw_build_shape(op, op->in[0]), 0, 1, 3);
  extents = tw_build_cast(op, extents, given->type);
  if (given->type != TWITE_F32)
    return tw_build_by(op, &tw_op_add,
                       TW_DO(op, mul, tw_build_by(op, &tw_op_sub, extents, 1), given), 1);
  return tw_ms_round(op, TW_DO(op, mul, extents, given));
}

static tw_tensor *build_resize(tw_builder *op, const tw_ms_node *node) {
  enum { METHOD = 1, KEEPS_ASPECT = 4, GRID, CUBIC_SLOPE };
  enum { LINEAR, NEAREST, CUBIC, METHODS };
  static const tw_grid grids[] = {TW_GRID_ORIGIN, TW_GRID_ENDS, TW_GRID_CENTRES};
  const uint8_t method = tw_ms_choice(op, node, METHOD, "method", METHODS);
  tw_grid grid = grids[tw_ms_choice(op, node, GRID, "coordinate_transform_mode", TW_LENGTH(grids))];
  if (tw_fb_u8(node->options, KEEPS_ASPECT, 0))
    return tw_build_fail(op, TWITE_UNSUPPORTED, "it has preserve_aspect_ratio");
  // The runtime's int8 kernels know no half pixels, and find the nearest pixel in whole numbers.
  const bool is_int8 = node->results->type == TWITE_I8;
  if (is_int8 && grid == TW_GRID_CENTRES) grid = TW_GRID_ORIGIN;
  const float slope = tw_fb_f32(node->options, CUBIC_SLOPE, 0);
  tw_resize_attrs attrs = {.grid = grid, .axes = {2, {1, 2}}};
  if (method == LINEAR) {
    attrs = (tw_resize_attrs){.linear = true,
                              .align_corners = grid == TW_GRID_ENDS,
                              .half_pixel = grid == TW_GRID_CENTRES};
  } else if (method == NEAREST) {
    attrs.nearest = grid == TW_GRID_ENDS ? TW_HALF_UP : TW_FLOOR;
    attrs.float_places = !is_int8;
  } else {
    attrs.cubic = true;
    attrs.cubic_slope = slope;
    attrs.float_places = grid == TW_GRID_CENTRES; // Only these places can be below 0.
  }
  return TW_DO_WITH(op, resize, &attrs, op->in[0],
                    tw_build_cast(op, resized_extents(op, node), TWITE_I32));
}

static tw_tensor *pick(tw_builder *op, tw_tensor *stack, int64_t index) {
  return TW_DO(op, gather, stack, tw_build_scalar(op, TWITE_I64, (double)index));
}

// As in the runtime, the lengths only make the later steps' results zero: every step is still
// taken.
static tw_tensor *build_gru(tw_builder *op, const tw_ms_node *node) {
  enum { X, WEIGHTS, RECURRENT, BIAS, STATE, LENGTHS };
  const size_t directions = tw_fb_u8(node->options, 0, 0) ? 2 : 1;
  tw_tensor *steps[2], *states[2];
  for (size_t d = 0; d < directions; d++) {
    tw_tensor *biases =
        tw_build_reshape(op, pick(op, op->in[BIAS], (int64_t)d), TW_INTS(op, 2, -1));
    tw_tensor *in[TW_CELL_INPUTS] = {op->in[X], pick(op, op->in[STATE], (int64_t)d)};
    in[TW_CELL_WEIGHTS] = pick(op, op->in[WEIGHTS], (int64_t)d);
    in[TW_CELL_RECURRENT] = pick(op, op->in[RECURRENT], (int64_t)d);
    in[TW_CELL_BIAS] = pick(op, biases, 0);
    in[TW_CELL_RECURRENT_BIAS] = pick(op, biases, 1);
    steps[d] = tw_build_result(op, TWITE_F32, 3);
    states[d] = tw_build_result(op, TWITE_F32, 2);
    const tw_cell_attrs attrs = {.activation = TW_TANH, .backward = d == 1, .resets_first = true};
    tw_build_add(op, (tw_node){&tw_op_gru, &attrs, .in = in, .in_count = TW_CELL_INPUTS,
                               TW_OUT(steps[d], states[d])});
  }
  const tw_concat_attrs first = {0, true}, second = {1, true};
  op->out[1] = tw_build_apply(
      op, TW_NO_TYPE, (tw_node){&tw_op_concat, &first, .in = states, .in_count = directions});
  tw_tensor *y = tw_build_apply(
      op, TW_NO_TYPE, (tw_node){&tw_op_concat, &second, .in = steps, .in_count = directions});
  if (!op->in[LENGTHS]) return y;
  tw_tensor *times =
      tw_build_reshape(op, tw_build_iota(op, tw_build_extent(op, y, 0)), TW_INTS(op, -1, 1, 1, 1));
  tw_tensor *lengths =
      tw_build_reshape(op, tw_build_cast(op, op->in[LENGTHS], TWITE_I64), TW_INTS(op, -1, 1));
  return TW_DO(op, select, TW_DO(op, less, times, lengths), y, tw_build_scalar(op, TWITE_F32, 0));
}

// One direction. The gates are stacked as input, output, forget, cell, and the biases of the
// recurrent products follow the others.
static void add_lstm(tw_builder *op, const tw_ms_node *node, int64_t direction,
                     tw_tensor *results[3]) {
  enum { X, WEIGHTS, RECURRENT, BIAS, STATE, MEMORY };
  static const int gates[] = {TW_INPUT_GATE, TW_OUTPUT_GATE, TW_FORGET_GATE, TW_CELL_GATE};
  const int32_t hidden_size = tw_ms_int(op, node, 3, 0);
  const int64_t cells = tw_is_constant(op->in[WEIGHTS]) && op->in[WEIGHTS]->shape.rank == 3
                            ? op->in[WEIGHTS]->shape.dims[1] / TW_GATES
                            : hidden_size;
  tw_tensor *in[TW_CELL_INPUTS] = {op->in[X], pick(op, op->in[STATE], direction),
                                   pick(op, op->in[MEMORY], direction)};
  tw_tensor *weights = pick(op, op->in[WEIGHTS], direction),
            *recurrent = pick(op, op->in[RECURRENT], direction);
  tw_tensor *bias = pick(op, op->in[BIAS], direction);
  for (int64_t g = 0; g < TW_GATES; g++) {
    const int64_t first = g * cells, second = first + TW_GATES * cells;
    in[TW_CELL_WEIGHTS + gates[g]] = tw_build_slice(op, weights, 0, first, first + cells);
    in[TW_CELL_RECURRENT + gates[g]] = tw_build_slice(op, recurrent, 0, first, first + cells);
    tw_tensor *own = tw_build_slice(op, bias, 0, first, first + cells);
    in[TW_CELL_BIAS + gates[g]] =
        TW_DO(op, add, own, tw_build_slice(op, bias, 0, second, second + cells));
  }
  for (size_t i = 0; i < 3; i++) results[i] = tw_build_result(op, TWITE_F32, i ? 2 : 3);
  const tw_cell_attrs attrs = {TW_TANH, .backward = direction == 1};
  tw_build_add(op, (tw_node){.op = &tw_op_lstm,
                             .attrs = &attrs,
                             .in = in,
                             .out = results,
                             .in_count = TW_CELL_INPUTS,
                             .out_count = 3});
}

static tw_tensor *build_lstm(tw_builder *op, const tw_ms_node *node) {
  enum { IS_BIDIRECTIONAL, LAYERS = 4, ZONEOUT_MEMORY = 7, ZONEOUT_STATE, PROJECTION };
  if (op->in_count != 6 || tw_fb_f32(node->options, ZONEOUT_MEMORY, 0) != 0 ||
      tw_fb_f32(node->options, ZONEOUT_STATE, 0) != 0 || tw_fb_i64(node->options, PROJECTION, 0))
    return tw_build_fail(op, TWITE_UNSUPPORTED,
                         "it has zoneout, a projection, or all its weights in one tensor");
  if (tw_fb_i64(node->options, LAYERS, 0) > 1)
    return tw_build_fail(op, TWITE_UNSUPPORTED, "its num_layers is over 1");
  const size_t directions = tw_fb_u8(node->options, IS_BIDIRECTIONAL, 0) ? 2 : 1;
  tw_tensor *results[2][3];
  for (size_t d = 0; d < directions; d++) add_lstm(op, node, (int64_t)d, results[d]);
  for (size_t i = 0; i < 3; i++) {
    tw_tensor *parts[] = {results[0][i], results[directions - 1][i]};
    if (i) // The states keep the shape of those that came in, less the directions.
      for (size_t d = 0; d < directions; d++)
        parts[d] = TW_DO(op, reshape, parts[d],
                         tw_build_slice(op, tw_build_shape(op, op->in[3 + i]), 0, 1, INT64_MAX));
    op->out[i] = tw_build_apply(op, TW_NO_TYPE,
                                (tw_node){.op = &tw_op_concat,
                                          .attrs = &(tw_concat_attrs){i == 0, true},
                                          .in = parts,
                                          .in_count = directions});
  }
  return op->out[0];
}

static tw_tensor *build_detection(tw_builder *op, const tw_ms_node *node) {
  enum {
    SCALES = 2,
    MAX_OVERLAP,
    MIN_SCORE,
    MAX_DETECTIONS,
    PER_CLASS,
    PER_DETECTION,
    CLASSES,
    BY_CLASS
  };
  tw_detection_attrs attrs = {.classes = tw_ms_int(op, node, CLASSES, 0),
                              .max_detections = tw_ms_int(op, node, MAX_DETECTIONS, 0),
                              .classes_per_detection = tw_ms_int(op, node, PER_DETECTION, 0),
                              .detections_per_class = tw_ms_int(op, node, PER_CLASS, 0),
                              .by_class = tw_fb_u8(node->options, BY_CLASS, 0),
                              .min_score = tw_fb_f32(node->options, MIN_SCORE, 0),
                              .max_overlap = tw_fb_f32(node->options, MAX_OVERLAP, 0)};
  // The file has them for height, width, x and y.
  for (size_t i = 0; i < 4; i++)
    attrs.scales[i] = tw_fb_f32_at(tw_fb_list(node->options, SCALES, 4), i < 2 ? 3 - i : i - 2);
  static const int ranks[] = {3, 2, 2, 1};
  for (size_t i = 0; i < 4; i++) op->out[i] = tw_build_result(op, TWITE_F32, ranks[i]);
  return tw_build_add(op, (tw_node){.op = &tw_op_detection,
                                    .attrs = &attrs,
                                    .in = op->in,
                                    .out = op->out,
                                    .in_count = 3,
                                    .out_count = 4});
}

const tw_ms_row tw_ms_layers[] = {
    {17, "AvgPoolFusion", &tw_op_average_pool, build_pool, 1, TW_MS_ANY_SCALE},
    {19, "BatchNorm", &tw_op_mul, build_batch_norm, 3},
    {35, "Conv2DFusion", &tw_op_conv, build_conv, 2, TW_MS_ANY_SCALE, .more_inputs = 1},
    {TW_MS_CONV_TRANSPOSE, "Conv2dTransposeFusion", &tw_op_conv_transpose, build_conv_transpose, 2,
     TW_MS_ANY_SCALE, .more_inputs = 1},
    {46, "DetectionPostProcess", &tw_op_detection, build_detection, 3, TW_MS_ALWAYS},
    {67, "FullConnection", &tw_op_matmul, build_full_connection, 2, TW_MS_ANY_SCALE,
     .more_inputs = 1},
    {68, "FusedBatchNorm", &tw_op_mul, build_batch_norm, 5},
    {74, "InstanceNorm", &tw_op_instance_norm, build_instance_norm, 3},
    {75, "LayerNormFusion", &tw_op_layer_norm, build_layer_norm, .more_inputs = 2},
    {85, "LRN", &tw_op_local_norm, build_local_norm},
    {87, "LSTM", &tw_op_lstm, build_lstm, .more_inputs = TW_MANY},
    {88, "L2NormalizeFusion", &tw_op_reduce_sum, build_l2_norm},
    {TW_MS_MATMUL, "MatMulFusion", &tw_op_matmul, build_matmul, 2, TW_MS_ANY_SCALE,
     .more_inputs = 1},
    {92, "MaxPoolFusion", &tw_op_max_pool, build_pool, 1, TW_MS_SAME_SCALE},
    {120, "Resize", &tw_op_resize, build_resize, 1, TW_MS_SAME_SCALE, .more_inputs = 1},
    {172, "GRU", &tw_op_gru, build_gru, 5, .more_inputs = 1},
    {0},
};
