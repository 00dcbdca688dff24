#include "recipes.h"

#include "ops/attention.h"
#include "ops/binary.h"
#include "ops/convert.h"
#include "ops/gather.h"
#include "ops/matmul.h"
#include "ops/norm.h"
#include "ops/pool.h"
#include "ops/rank.h"
#include "ops/reduce.h"
#include "ops/scatter.h"
#include "ops/signal.h"
#include "ops/unary.h"

#include <string.h>

static tw_window some_window(builder *b, int64_t max_dilation) {
  tw_window window = {2, one_in(b, 2)};
  for (int axis = 0; axis < 2; axis++) {
    window.stride[axis] = ONE_OF(b, int32_t, 1, 1, 2, 2, 3);
    window.dilation[axis] = one_in(b, 4) ? (int32_t)between(b, 1, max_dilation) : 1;
    window.before[axis] = (int32_t)between(b, 0, 3);
    window.after[axis] = (int32_t)between(b, 0, 3);
  }
  return window;
}

static tw_tensor *add_image(builder *b, twite_type type, const tw_window *window,
                            const int64_t size[2], int64_t channels) {
  tw_shape shape = SHAPE(one_in(b, 4) ? 2 : 1, 0, 0, channels);
  for (int axis = 0; axis < 2; axis++)
    shape.dims[axis + 1] = (window->same ? 1 : (size[axis] - 1) * window->dilation[axis] + 1) +
                           between(b, 0, axis ? 20 : 6);
  return add_input(b, type, shape);
}

// Sometimes with a scale so fine that the factor is over 1.
static tw_tensor *add_result(builder *b, twite_type type) {
  return add_value(b, type, one_in(b, 10) ? 0.003F : 3);
}

static void finish_product(builder *b, scheme s, const tw_op *op, const void *attrs,
                           tw_tensor *data, tw_tensor *weights, int64_t channels) {
  tw_tensor *bias = add_bias(b, s, channels), *out = add_result(b, s.data);
  add_output(b, add_node(b, (tw_node){op, attrs, TW_IN(data, weights, bias), TW_OUT(out),
                                      .clamp = some_clamp(b)}));
}

void make_conv(builder *b) {
  const scheme s = some_scheme(b);
  const int64_t groups = one_in(b, 4) ? between(b, 2, 3) : 1;
  const int64_t ins = one_in(b, 3) ? between(b, 30, 36) : between(b, 1, 9);
  const int64_t outs = between(b, 1, ins > 9 || groups > 1 ? 20 : 70) * groups;
  const int64_t size[2] = {between(b, 1, 3), between(b, 1, 4)};
  const bool is_oihw = one_in(b, 4);
  const tw_conv_attrs attrs = {{s.rows},
                               some_window(b, 3),
                               is_oihw ? (tw_filter_axes){0, 1, 2} : (tw_filter_axes){0, 3, 1},
                               (int32_t)groups};
  const tw_shape filter =
      is_oihw ? SHAPE(outs, ins, size[0], size[1]) : SHAPE(outs, size[0], size[1], ins);
  tw_tensor *data = add_image(b, s.data, &attrs.window, size, ins * groups);
  finish_product(b, s, &tw_op_conv, &attrs, data,
                 add_weights(b, s, filter, 0, ins * size[0] * size[1]), outs);
}

void make_depthwise(builder *b) {
  const scheme s = some_scheme(b);
  const int64_t channels = one_in(b, 20) ? 256 : between(b, 2, 40);
  const int64_t size[2] = {between(b, 1, 5), ONE_OF(b, int64_t, 1, 2, 3, 3, 3, 4, 5, 5, 7)};
  const tw_conv_attrs attrs = {{s.rows}, some_window(b, 4), {3, 0, 1}, (int32_t)channels};
  tw_tensor *data = add_image(b, s.data, &attrs.window, size, channels);
  const int64_t outs = channels * (one_in(b, 5) ? between(b, 2, 4) : 1);
  tw_tensor *weights = add_weights(b, s, SHAPE(1, size[0], size[1], outs), 3, size[0] * size[1]);
  finish_product(b, s, &tw_op_conv, &attrs, data, weights, outs);
}

void make_transposed(builder *b) {
  const scheme s = some_scheme(b);
  const int64_t ins = between(b, 1, 12), outs = between(b, 1, 20);
  const int64_t size[2] = {between(b, 1, 4), between(b, 1, 5)};
  tw_conv_attrs attrs = {{s.rows}, some_window(b, 1), {0, 3, 1}, 1, {0, (int32_t)between(b, 0, 1)}};
  for (int axis = 0; axis < 2; axis++)
    if (attrs.window.stride[axis] == 1) attrs.window.dilation[axis] = (int32_t)between(b, 1, 3);
  const tw_shape shape = SHAPE(between(b, 1, 2), between(b, 7, 8), between(b, 7, 9), ins);
  tw_tensor *data = add_input(b, s.data, shape);
  tw_tensor *weights = add_weights(b, s, SHAPE(outs, size[0], size[1], ins), 0, ins * 2);
  finish_product(b, s, &tw_op_conv_transpose, &attrs, data, weights, outs);
}

// An image one pixel wide, through a filter that is one tap wide.
void make_sequence(builder *b) {
  const scheme s = some_scheme(b);
  const bool is_transposed = one_in(b, 4), is_depthwise = !is_transposed && one_in(b, 2);
  const int64_t taps = between(b, 1, 9), ins = between(b, 2, 40);
  const int64_t outs = is_depthwise ? ins : between(b, 1, 20);
  tw_conv_attrs attrs = {{s.rows},
                         some_window(b, is_transposed ? 1 : 4),
                         is_depthwise ? (tw_filter_axes){3, 0, 1} : (tw_filter_axes){0, 3, 1},
                         is_depthwise ? (int32_t)ins : 1};
  tw_window *window = &attrs.window;
  window->stride[1] = 1;
  window->before[1] = window->after[1] = 0;
  if (one_in(b, 2)) window->before[0] = window->after[0] = 0;
  const int64_t least = is_transposed ? 7 : (taps - 1) * window->dilation[0] + 1;
  tw_tensor *data = add_input(
      b, s.data, SHAPE(between(b, 1, 2), least + (one_in(b, 3) ? 0 : between(b, 1, 30)), 1, ins));
  tw_tensor *weights = is_depthwise ? add_weights(b, s, SHAPE(1, taps, 1, ins), 3, taps)
                                    : add_weights(b, s, SHAPE(outs, taps, 1, ins), 0, taps * ins);
  finish_product(b, s, is_transposed ? &tw_op_conv_transpose : &tw_op_conv, &attrs, data, weights,
                 outs);
}

// So few outputs that the vectors run along the depth.
void make_slim(builder *b) {
  const scheme s = some_scheme(b);
  const bool is_transposed = one_in(b, 4);
  const int64_t size[2] = {between(b, 1, 4), between(b, 1, 4)}, outs = between(b, 1, 4);
  const int64_t ins = between(b, 8, 300 / size[0] / size[1]);
  const tw_conv_attrs attrs = {{s.rows}, some_window(b, is_transposed ? 1 : 2), {0, 3, 1}, 1};
  tw_tensor *data = is_transposed ? add_input(b, s.data, SHAPE(1, 7, 8, ins))
                                  : add_image(b, s.data, &attrs.window, size, ins);
  finish_product(b, s, is_transposed ? &tw_op_conv_transpose : &tw_op_conv, &attrs, data,
                 add_weights(b, s, SHAPE(outs, size[0], size[1], ins), 0, ins * size[0] * size[1]),
                 outs);
}

// Trained models have dead channels, whose scale is tiny and whose bias is then huge.
void make_dead_channels(builder *b) {
  const scheme s = {one_in(b, 3) ? TWITE_I16 : TWITE_I8, TWITE_I8};
  const int64_t depth = one_in(b, 4) ? between(b, 508, 516) : between(b, 1, 40),
                columns = between(b, 1, depth > 40 ? 20 : 70);
  tw_tensor *data = add_input(b, s.data, SHAPE(between(b, 1, 60), depth));
  tw_tensor *weights = add_weights(b, s, SHAPE(columns, depth), 0, depth),
            *bias = add_bias(b, s, columns);
  float *scales = TW_NEW(&b->graph->module->region, float, (size_t)columns);
  for (int64_t c = 0; c < columns; c++) {
    const int shift = one_in(b, 6) ? (int)between(b, 1, 24) : 0;
    scales[c] = ldexpf(weights->quant.scales[0], -shift);
    if (bias && shift)
      tw_set_int(bias, (size_t)c,
                 between(b, -2000, 2000) * ((int64_t)1 << tw_min((size_t)shift, 20)));
  }
  weights->quant = (tw_quant){(size_t)columns, scales,
                              TW_NEW(&b->graph->module->region, int32_t, (size_t)columns)};
  const tw_matmul_attrs attrs = {{s.rows}, TW_MATMUL_BATCHED, .transpose_weights = true};
  add_output(b, add_node(b, (tw_node){&tw_op_matmul, &attrs, TW_IN(data, weights, bias),
                                      TW_OUT(add_value(b, s.data, 3)), .clamp = some_clamp(b)}));
}

static void give_blocks(builder *b, tw_tensor *weights, size_t block) {
  const tw_quant channels = weights->quant;
  const size_t count = tw_elements(weights) / block;
  float *scales = TW_NEW(&b->graph->module->region, float, count);
  int32_t *zeros = TW_NEW(&b->graph->module->region, int32_t, count);
  for (size_t i = 0; i < count; i++) {
    scales[i] = channels.scales[0] * uniform(b, 0.5F, 1.5F);
    zeros[i] = channels.zero_points[0];
  }
  weights->quant = (tw_quant){count, scales, zeros, .block = block};
}

void make_matmul(builder *b) {
  const scheme s = some_scheme(b);
  const bool has_blocks = s.data == TWITE_F32 && s.weights != TWITE_F32 && one_in(b, 3);
  const int64_t rows = one_in(b, 3) ? 1 : between(b, 2, one_in(b, 4) ? 130 : 14);
  const int64_t columns = between(b, 1, rows > 14 ? 30 : 200);
  const int64_t depth = has_blocks ? 8 * between(b, 1, 9) : between(b, 1, 80);
  tw_matmul_attrs attrs = {{s.rows}, TW_MATMUL_BATCHED};
  attrs.transpose_data = s.data == s.weights && one_in(b, 4);
  attrs.transpose_weights = has_blocks || one_in(b, 2);
  const int64_t batch = between(b, 1, 2), heads = one_in(b, 2) ? 1 : 2;
  const tw_shape left =
      attrs.transpose_data ? SHAPE(batch, 1, depth, rows) : SHAPE(batch, 1, rows, depth);
  const tw_shape right =
      attrs.transpose_weights ? SHAPE(heads, columns, depth) : SHAPE(heads, depth, columns);
  tw_tensor *data = add_input(b, s.data, left);
  tw_tensor *weights = s.data == s.weights && one_in(b, 3)
                           ? add_input(b, s.weights, right)
                           : add_weights(b, s, right, attrs.transpose_weights ? 1 : 2, depth);
  if (has_blocks) give_blocks(b, weights, 8);
  finish_product(b, s, &tw_op_matmul, &attrs, data, weights, columns);
}

static tw_tensor *add_unary(builder *b, const tw_op *op, tw_tensor *x) {
  tw_tensor *out = add_value(b, x->type, 3);
  return add_node(b, (tw_node){op, TW_IN(x), TW_OUT(out)});
}

static tw_tensor *add_binary(builder *b, const tw_op *op, tw_tensor *x, tw_tensor *y) {
  tw_tensor *out = add_result(b, x->type);
  const tw_range clamp = op->flags & TW_OP_CLAMPS ? some_clamp(b) : TW_NO_CLAMP;
  return add_node(b, (tw_node){op, TW_IN(x, y), TW_OUT(out), .clamp = clamp});
}

static tw_tensor *maybe_activate(builder *b, tw_tensor *x) {
  switch (between(b, 0, 3)) {
  case 0: return add_binary(b, &tw_op_mul, x, add_unary(b, &tw_op_logistic, x));
  case 1: return add_binary(b, &tw_op_mul, x, add_random(b, x->type, SHAPE(x->shape.dims[3]), 1));
  default: return x;
  }
}

void make_three_by_three(builder *b) {
  const scheme s = {TWITE_F32, TWITE_F32};
  const int64_t most = one_in(b, 3) ? 10 : 24;
  const tw_shape shape =
      SHAPE(between(b, 1, 2), between(b, 8, most), between(b, 8, most), between(b, 14, 36));
  tw_tensor *x = add_input(b, TWITE_F32, shape);
  const int64_t outs = between(b, 16, one_in(b, 4) ? 80 : 36);
  // Errors go by the size of the sums, so the largest of those must reach the output.
  tw_tensor *y =
      add_conv(b, s, x, outs, 3, 1, one_in(b, 2) ? TW_NO_CLAMP : (tw_range){0, INFINITY});
  add_output(b, one_in(b, 2)
                    ? y
                    : add_binary(b, &tw_op_maximum, y, add_random(b, TWITE_F32, y->shape, 1)));
}

// Sometimes as deep as the larger patch allows, with every term as large as it can be.
void make_three_by_three_bytes(builder *b) {
  const twite_type type = one_in(b, 3) ? TWITE_U8 : TWITE_I8;
  const bool is_extreme = type == TWITE_I8 && one_in(b, 8);
  const int64_t most = 20, least = is_extreme ? 20 : 14;
  const int64_t channels = 2 * (is_extreme ? between(b, 112, 115) : between(b, 7, 20));
  const tw_shape shape =
      SHAPE(!is_extreme && one_in(b, 4) ? 2 : 1, between(b, least, most),
            between(b, least, is_extreme || one_in(b, 2) ? most : 2 * most), channels);
  tw_tensor *x = add_input(b, type, shape);
  if (is_extreme) x = add_binary(b, &tw_op_add, x, add_random(b, type, (tw_shape){0}, 1));
  tw_tensor *y = add_conv(b, (scheme){type, type}, x, is_extreme ? 20 : between(b, 16, 70), 3, 1,
                          some_clamp(b));
  if (is_extreme) {
    tw_node *const *last = b->graph->nodes + b->graph->node_count - 1;
    last[-1]->clamp = (tw_range){-2e6F, -1e6F};
    memset(last[0]->in[TW_WEIGHTS]->data, INT8_MIN, tw_elements(last[0]->in[TW_WEIGHTS]));
  }
  add_output(b, maybe_activate(b, y));
}

// With enough weights to be packed on threads.
void make_heavy(builder *b) {
  const twite_type type = one_in(b, 2) ? TWITE_I8 : TWITE_F32;
  const int64_t depth = type == TWITE_F32 ? 260 : 1040;
  add_output(b, add_conv(b, (scheme){type, type}, add_input(b, type, SHAPE(1, 1, 1, depth)), 1030,
                         1, 1, TW_NO_CLAMP));
  make_three_by_three(b);
}

// Wide enough to run as one band.
void make_bottleneck(builder *b) {
  const twite_type type = ONE_OF(b, twite_type, TWITE_F32, TWITE_I8, TWITE_U8);
  const scheme s = {type, type};
  const int64_t channels = between(b, 3, 9), wide = between(b, 90, 100), batch = between(b, 1, 2);
  const int stride = one_in(b, 3) ? 2 : 1;
  const int64_t height = (type == TWITE_F32 ? 12 : 46) / batch, width = between(b, 24, 30);
  tw_tensor *x = add_input(b, type, SHAPE(batch, height, width, channels));
  if (one_in(b, 2))
    x = add_unary(b, &tw_op_tanh, x); // In the arena, so the sum can take its place.
  tw_tensor *y = maybe_activate(b, add_conv(b, s, x, wide, 1, 1, some_clamp(b)));
  const int size = one_in(b, 4) ? 5 : 3;
  y = maybe_activate(b, add_conv(b, s, y, 0, size, stride, some_clamp(b)));
  y = add_conv(b, s, y, channels, 1, 1, TW_NO_CLAMP);
  add_output(b, stride == 1 ? add_binary(b, &tw_op_add, x, y) : y);
}

static tw_shape some_shape(builder *b) {
  tw_shape shape = {(int)between(b, 0, 4)};
  for (int axis = 0; axis < shape.rank; axis++)
    shape.dims[axis] = between(b, 1, axis + 1 < shape.rank ? 5 : 70);
  return one_in(b, 8) ? SHAPE(between(b, 256, 9000), between(b, 1, 12)) : shape;
}

static tw_shape broadcast_from(builder *b, const tw_shape *full) {
  const int dropped = one_in(b, 3) ? (int)between(b, 0, full->rank) : 0;
  tw_shape shape = {full->rank - dropped};
  for (int axis = 0; axis < shape.rank; axis++)
    shape.dims[axis] = one_in(b, 4) ? 1 : full->dims[axis + dropped];
  return shape;
}

void make_binary(builder *b) {
  const twite_type type = ONE_OF(b, twite_type, TWITE_F32, TWITE_I8, TWITE_U8);
  const tw_op *const ops[] = {
      &tw_op_add,     &tw_op_sub,     &tw_op_mul,   &tw_op_div,
      &tw_op_maximum, &tw_op_minimum, &tw_op_prelu, &tw_op_squared_difference};
  const tw_op *op = ops[between(b, 0, type == TWITE_F32 ? 7 : 2)];
  const tw_shape full = some_shape(b);
  tw_tensor *x = add_input(b, type, broadcast_from(b, &full));
  tw_tensor *y = add_input(b, type, broadcast_from(b, &full));
  add_output(b, add_binary(b, op, x, y));
}

// Enough pairs of bytes to meet the few whose sum lies next to a tie.
void make_long_sum(builder *b) {
  const twite_type type = one_in(b, 2) ? TWITE_I8 : TWITE_U8;
  tw_tensor *x = add_input(b, type, SHAPE(60000)),
            *y = add_random(b, type, x->shape, uniform(b, 0.1F, 3));
  tw_tensor *out = add_value(b, type, uniform(b, 0.4F, 5));
  add_output(
      b, add_node(b, (tw_node){one_in(b, 2) ? &tw_op_add : &tw_op_sub, TW_IN(x, y), TW_OUT(out)}));
}

void make_unary(builder *b) {
  const tw_op *op =
      ONE_OF(b, const tw_op *, &tw_op_logistic, &tw_op_silu, &tw_op_tanh, &tw_op_hard_swish,
             &tw_op_gelu, &tw_op_exp, &tw_op_log, &tw_op_sqrt, &tw_op_rsqrt, &tw_op_square,
             &tw_op_neg, &tw_op_abs, &tw_op_leaky_relu, &tw_op_clamp);
  const tw_gelu_attrs gelu = {one_in(b, 2)};
  const tw_range range = {0.25F, 1};
  tw_tensor *x = add_input(b, TWITE_F32, some_shape(b)), *out = add_value(b, TWITE_F32, 0);
  x = add_binary(b, &tw_op_mul, x,
                 add_random(b, TWITE_F32, (tw_shape){0}, ONE_OF(b, float, 1e-4F, 1, 8, 90)));
  if (!one_in(b, 3)) add_output(b, x); // Or the two run as one step.
  add_output(b, add_node(b, (tw_node){op, op == &tw_op_gelu ? (const void *)&gelu : &range,
                                      TW_IN(x), TW_OUT(out)}));
}

void make_byte_chain(builder *b) {
  const twite_type type = one_in(b, 2) ? TWITE_I8 : TWITE_U8;
  tw_tensor *x = add_input(b, type, SHAPE(between(b, 1, 900))), *y = x;
  for (int64_t links = between(b, 1, 4); links > 0; links--) {
    switch (between(b, 0, 3)) {
    case 0:
      y = add_unary(b, ONE_OF(b, const tw_op *, &tw_op_tanh, &tw_op_hard_swish, &tw_op_quantize),
                    y);
      break;
    case 1: y = add_binary(b, &tw_op_add, y, add_random(b, type, (tw_shape){0}, 1)); break;
    default: y = add_binary(b, &tw_op_mul, x, y);
    }
    if (one_in(b, 3)) add_output(b, y);
  }
  add_output(b, y);
}

// From bytes or halves through float operators, and perhaps to bytes again.
void make_float_chain(builder *b) {
  const twite_type type =
      ONE_OF(b, twite_type, TWITE_F32, TWITE_F16, TWITE_I8, TWITE_U8, TWITE_I16);
  const tw_shape shape = some_shape(b);
  tw_tensor *x = add_input(b, type == TWITE_F16 ? TWITE_F32 : type, shape), *y = x;
  if (type == TWITE_F16)
    x = add_node(b, (tw_node){&tw_op_cast, TW_IN(x), TW_OUT(add_value(b, type, 0))});
  if (type != TWITE_F32)
    y = x = add_node(b, (tw_node){type == TWITE_F16 ? &tw_op_cast : &tw_op_dequantize, TW_IN(x),
                                  TW_OUT(add_value(b, TWITE_F32, 0))});
  // Each is exact in float32, so that quantising cannot magnify a difference.
  for (int64_t links = between(b, 1, 5); links > 0; links--) {
    const tw_op *op = ONE_OF(b, const tw_op *, &tw_op_add, &tw_op_sub, &tw_op_mul, &tw_op_maximum);
    tw_tensor *other = one_in(b, 3) ? x : add_input(b, TWITE_F32, broadcast_from(b, &shape));
    y = one_in(b, 4)   ? add_unary(b, &tw_op_neg, y)
        : one_in(b, 2) ? add_binary(b, op, y, other)
                       : add_binary(b, op, other, y);
    if (one_in(b, 6)) add_output(b, y);
  }
  if (one_in(b, 2))
    y = add_node(b, (tw_node){&tw_op_quantize, TW_IN(y),
                              TW_OUT(add_value(b, one_in(b, 2) ? TWITE_I8 : TWITE_I16, 2))});
  add_output(b, y);
}

// Coordinates that describe a slice, or all but do.
void make_coordinates(builder *b) {
  const int64_t height = between(b, 1, 6), width = between(b, 1, 6), run = between(b, 1, 20);
  const int64_t top = between(b, 0, height - 1), left = between(b, 0, width - 1),
                across = between(b, 1, width - left);
  const int64_t count = between(b, 1, (height - top) * across);
  int64_t places[36][2];
  for (int64_t i = 0; i < count; i++) {
    places[i][0] = top + i / across - (one_in(b, 4) ? height : 0);
    places[i][1] = left + i % across;
  }
  for (size_t axis = 0, swaps = one_in(b, 3); swaps && axis < 2; axis++) {
    const int64_t kept = places[count / 2][axis];
    places[count / 2][axis] = places[count - 1][axis];
    places[count - 1][axis] = kept;
  }
  tw_tensor *x = add_input(b, TWITE_F32, SHAPE(height, width, run)),
            *out = add_value(b, TWITE_F32, 0);
  tw_tensor *indices = tw_graph_add_constant(b->graph, TWITE_I64, &SHAPE(count, 2), places);
  if (one_in(b, 2))
    add_node(b, (tw_node){&tw_op_gather_nd, &(tw_gather_attrs){.wraps = true}, TW_IN(x, indices),
                          TW_OUT(out)});
  else {
    tw_tensor *updates = add_input(b, TWITE_F32, SHAPE(count, run));
    add_node(b, (tw_node){&tw_op_scatter_nd,
                          &(tw_scatter_attrs){.combiner = TW_COMBINE_REPLACE, .wraps = true},
                          TW_IN(x, indices, updates), TW_OUT(out)});
  }
  add_output(b, out);
}

void make_pool(builder *b) {
  const bool is_max = one_in(b, 2);
  const twite_type type =
      ONE_OF(b, twite_type, TWITE_F32, TWITE_I8, TWITE_U8, is_max ? TWITE_U8 : TWITE_I16);
  const int64_t size[2] = {between(b, 1, 4), between(b, 1, 4)};
  tw_pool_attrs attrs = {some_window(b, 1), {(int32_t)size[0], (int32_t)size[1]}};
  for (int axis = 0; axis < 2; axis++) {
    attrs.window.before[axis] %= attrs.size[axis];
    attrs.window.after[axis] %= attrs.size[axis];
  }
  tw_tensor *x = add_image(b, type, &attrs.window, size, between(b, 1, 80));
  tw_tensor *out = tw_graph_add_like(b->graph, x);
  add_output(b, add_node(b, (tw_node){is_max ? &tw_op_max_pool : &tw_op_average_pool, &attrs,
                                      TW_IN(x), TW_OUT(out), .clamp = some_clamp(b)}));
}

void make_mean(builder *b) {
  const twite_type type = ONE_OF(b, twite_type, TWITE_F32, TWITE_I8, TWITE_U8);
  const tw_shape shape =
      SHAPE(between(b, 1, 2), between(b, 1, 12), between(b, 1, 12), between(b, 1, 300));
  tw_tensor *x = add_input(b, type, shape), *out = add_value(b, type, 1);
  tw_tensor *axes = tw_graph_add_ints(b->graph, (int64_t[]){2, one_in(b, 3) ? 3 : 1}, 2);
  add_output(b, add_node(b, (tw_node){&tw_op_reduce_mean, TW_IN(x, axes), TW_OUT(out)}));
}

// The roots make about half the values NaN, and the rounding makes ties.
void make_top_k(builder *b) {
  const tw_shape shape = SHAPE(between(b, 1, 3), between(b, 1, 200));
  tw_tensor *x = add_input(b, TWITE_F32, shape),
            *k = tw_graph_add_ints(b->graph,
                                   (int64_t[]){between(b, 1, tw_clamp(shape.dims[1], 1, 64))}, 1);
  if (one_in(b, 2)) x = add_unary(b, &tw_op_sqrt, x);
  if (one_in(b, 2))
    x = add_node(b, (tw_node){&tw_op_clamp, &(tw_range){0.5F, 1}, TW_IN(x),
                              TW_OUT(add_value(b, TWITE_F32, 0))});
  tw_tensor *values = add_value(b, TWITE_F32, 0), *indices = add_value(b, TWITE_I32, 0);
  add_output(b, add_node(b, (tw_node){&tw_op_top_k, &(tw_top_k_attrs){-1}, TW_IN(x, k),
                                      TW_OUT(values, indices)}));
  add_output(b, indices);
}

void make_magnitude(builder *b) {
  tw_tensor *x = add_input(b, TWITE_C64, SHAPE(between(b, 1, 99)));
  add_output(
      b, add_node(b, (tw_node){&tw_op_magnitude, TW_IN(x), TW_OUT(add_value(b, TWITE_F32, 0))}));
}

void make_attention(builder *b) {
  const int64_t queries = one_in(b, 3) ? 1 : between(b, 2, 70), keys = between(b, 1, 150);
  const int64_t size = between(b, 1, 40), value_size = between(b, 1, 40);
  tw_tensor *query = add_input(b, TWITE_F32, SHAPE(1, 2, queries, size));
  tw_tensor *key = add_input(b, TWITE_F32, SHAPE(1, 2, keys, size));
  tw_tensor *value = add_input(b, TWITE_F32, SHAPE(1, 2, keys, value_size));
  tw_tensor *mask = one_in(b, 3)
                        ? NULL
                        : add_input(b, one_in(b, 2) ? TWITE_BOOL : TWITE_F32, SHAPE(queries, keys));
  const tw_attention_attrs attrs = {.scale = 1 / sqrtf((float)size)};
  add_output(b, add_node(b, (tw_node){&tw_op_attention, &attrs, TW_IN(query, key, value, mask),
                                      TW_OUT(add_value(b, TWITE_F32, 0))}));
}

void make_norm(builder *b) {
  const tw_op *op =
      ONE_OF(b, const tw_op *, &tw_op_layer_norm, &tw_op_rms_norm, &tw_op_instance_norm);
  const tw_shape shape = SHAPE(2, between(b, 4, 9), between(b, 4, 90));
  tw_tensor *x = add_input(b, TWITE_F32, shape),
            *gain = add_random(b, TWITE_F32, SHAPE(shape.dims[2]), 1);
  tw_tensor *offset = one_in(b, 2) ? NULL : add_random(b, TWITE_F32, gain->shape, 1);
  add_output(b, add_node(b, (tw_node){op, &(tw_norm_attrs){-1, 1e-5F}, TW_IN(x, gain, offset),
                                      TW_OUT(add_value(b, TWITE_F32, 0))}));
}
