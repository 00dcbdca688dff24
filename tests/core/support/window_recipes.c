// Graphs of convolutions, matrix products and pools.
#include "recipes.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/linear/matmul.h"
#include "ops/move/gather.h"
#include "ops/spatial/pool.h"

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

static void add_product_output(builder *b, scheme s, const tw_op *op, const void *attrs,
                               tw_tensor *data, tw_tensor *weights, int64_t channels) {
  tw_tensor *bias = add_bias(b, s, channels), *out = add_result(b, s.data);
  add_output(b, add_node(b, (tw_node){op, attrs, TW_IN(data, weights, bias), TW_OUT(out),
                                      .clamp = some_clamp(b)}));
}

void make_conv(builder *b) {
  const scheme s = some_scheme(b);
  const int64_t groups = one_in(b, 4) ? between(b, 2, 6) : 1;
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
  add_product_output(b, s, &tw_op_conv, &attrs, data,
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
  add_product_output(b, s, &tw_op_conv, &attrs, data, weights, outs);
}

// The usual filters, which have routines of their own.
void make_usual_depthwise(builder *b) {
  const scheme s = some_scheme(b);
  const int64_t channels = between(b, 2, 50), side = one_in(b, 2) ? 3 : 5, size[2] = {side, side};
  tw_conv_attrs attrs = {{s.rows}, some_window(b, 4), {3, 0, 1}, (int32_t)channels};
  attrs.window.stride[0] = attrs.window.stride[1] = one_in(b, 3) ? 2 : 1;
  tw_tensor *data = add_image(b, s.data, &attrs.window, size, channels);
  const int64_t outs = channels * (one_in(b, 8) ? 2 : 1);
  add_product_output(b, s, &tw_op_conv, &attrs, data,
                     add_weights(b, s, SHAPE(1, side, side, outs), 3, side * side), outs);
}

void make_small_groups(builder *b) {
  const scheme s = {TWITE_F32, TWITE_F32};
  const int64_t width = ONE_OF(b, int64_t, 2, 4, 4, 8, 16), groups = between(b, 4, 9),
                size[2] = {3, 3};
  const bool is_oihw = one_in(b, 2);
  tw_conv_attrs attrs = {{s.rows},
                         some_window(b, 1),
                         is_oihw ? (tw_filter_axes){0, 1, 2} : (tw_filter_axes){0, 3, 1},
                         (int32_t)groups};
  attrs.window.stride[0] = attrs.window.stride[1] = one_in(b, 3) ? 2 : 1;
  if (attrs.window.stride[0] == 1)
    attrs.window.dilation[0] = attrs.window.dilation[1] = one_in(b, 4) ? 2 : 1;
  const int64_t channels = groups * width;
  const tw_shape filter = is_oihw ? SHAPE(channels, width, 3, 3) : SHAPE(channels, 3, 3, width);
  tw_tensor *data = add_image(b, s.data, &attrs.window, size, channels);
  add_product_output(b, s, &tw_op_conv, &attrs, data, add_weights(b, s, filter, 0, 9 * width),
                     channels);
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
  add_product_output(b, s, &tw_op_conv_transpose, &attrs, data, weights, outs);
}

// The filter is an input of the graph, so it is packed in each run.
void make_computed_filter(builder *b) {
  const twite_type type = ONE_OF(b, twite_type, TWITE_F32, TWITE_I8, TWITE_U8);
  const scheme s = {type, type};
  const bool is_transposed = one_in(b, 3);
  const int64_t size[2] = {between(b, 1, 3), between(b, 1, 3)};
  const int64_t ins = between(b, 1, 9), outs = between(b, 1, 40);
  const tw_conv_attrs attrs = {{s.rows}, some_window(b, is_transposed ? 1 : 2), {0, 3, 1}, 1};
  tw_tensor *data = is_transposed ? add_input(b, type, SHAPE(1, 7, 8, ins))
                                  : add_image(b, type, &attrs.window, size, ins);
  tw_tensor *filter = add_input(b, type, SHAPE(outs, size[0], size[1], ins));
  tw_tensor *bias = add_bias(b, s, outs), *out = add_value(b, type, 20);
  add_output(b, add_node(b, (tw_node){is_transposed ? &tw_op_conv_transpose : &tw_op_conv, &attrs,
                                      TW_IN(data, filter, bias), TW_OUT(out)}));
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
  add_product_output(b, s, is_transposed ? &tw_op_conv_transpose : &tw_op_conv, &attrs, data,
                     weights, outs);
}

// So few outputs that the vectors run along the depth.
void make_narrow(builder *b) {
  const scheme s = some_scheme(b);
  const bool is_transposed = one_in(b, 4);
  const int64_t size[2] = {between(b, 1, 4), between(b, 1, 4)}, outs = between(b, 1, 4);
  const int64_t ins = between(b, 8, 300 / size[0] / size[1]);
  const tw_conv_attrs attrs = {{s.rows}, some_window(b, is_transposed ? 1 : 2), {0, 3, 1}, 1};
  tw_tensor *data = is_transposed ? add_input(b, s.data, SHAPE(1, 7, 8, ins))
                                  : add_image(b, s.data, &attrs.window, size, ins);
  add_product_output(
      b, s, is_transposed ? &tw_op_conv_transpose : &tw_op_conv, &attrs, data,
      add_weights(b, s, SHAPE(outs, size[0], size[1], ins), 0, ins * size[0] * size[1]), outs);
}

// Trained models have dead channels, whose scale is tiny and whose bias is then huge.
static void kill_some_channels(builder *b, tw_tensor *weights, tw_tensor *bias, int axis) {
  const size_t channels = (size_t)weights->shape.dims[axis];
  const int rarity = one_in(b, 2) ? 6 : 30;
  float *scales = TW_NEW(&b->graph->module->region, float, channels);
  for (size_t c = 0; c < channels; c++) {
    const int shift = one_in(b, rarity) ? (int)between(b, 1, 24) : 0;
    scales[c] = ldexpf(weights->quant.scales[0], -shift);
    if (bias && shift)
      tw_set_int(bias, c, between(b, -2000, 2000) * ((int64_t)1 << tw_min((size_t)shift, 20)));
  }
  weights->quant =
      (tw_quant){channels, scales, TW_NEW(&b->graph->module->region, int32_t, channels), axis};
}

void make_dead_channels(builder *b) {
  const scheme s = {one_in(b, 3) ? TWITE_I16 : TWITE_I8, TWITE_I8};
  const int64_t depth = one_in(b, 4) ? between(b, 508, 516) : between(b, 1, 40),
                columns = between(b, 1, depth > 40 ? 20 : 70);
  tw_tensor *data = add_input(b, s.data, SHAPE(between(b, 1, 60), depth));
  tw_tensor *weights = add_weights(b, s, SHAPE(columns, depth), 0, depth),
            *bias = add_bias(b, s, columns);
  kill_some_channels(b, weights, bias, 0);
  tw_matmul_attrs attrs = {{s.rows}, TW_MATMUL_BATCHED, .transpose_weights = true};
  attrs.product.float_rescale = s.data == TWITE_I8 && one_in(b, 3);
  add_output(b, add_node(b, (tw_node){&tw_op_matmul, &attrs, TW_IN(data, weights, bias),
                                      TW_OUT(add_value(b, s.data, 3)), .clamp = some_clamp(b)}));
}

void make_dead_depthwise(builder *b) {
  const scheme s = {one_in(b, 2) ? TWITE_U8 : TWITE_I8, TWITE_I8};
  tw_tensor *data =
      add_input(b, s.data, SHAPE(1, between(b, 1, 4), between(b, 3, 20), between(b, 2, 70)));
  add_output(b, add_conv(b, s, data, 0, (int)between(b, 2, 5), 1, some_clamp(b)));
  tw_node *node = b->graph->nodes[b->graph->node_count - 1];
  ((tw_conv_attrs *)node->attrs)->product.float_rescale = one_in(b, 4);
  kill_some_channels(b, node->in[TW_WEIGHTS], node->in[TW_BIAS], 3);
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
  const bool is_narrow = one_in(b, 3); // The columns fill half a vector at most.
  const int64_t columns = between(b, 1, is_narrow ? 8 : rows > 14 ? 30 : 200);
  const int64_t deepest = !is_narrow ? 80 : one_in(b, 2) ? 8 : 300;
  const int64_t depth = has_blocks ? 8 * between(b, 1, 9) : between(b, 1, deepest);
  tw_matmul_attrs attrs = {{s.rows}, TW_MATMUL_BATCHED};
  attrs.transpose_data = s.data == s.weights && one_in(b, 4);
  attrs.transpose_weights = has_blocks || one_in(b, 2);
  const int64_t batch = between(b, 1, 2), heads = one_in(b, 2) ? 1 : 2;
  const tw_shape left =
      attrs.transpose_data ? SHAPE(batch, 1, depth, rows) : SHAPE(batch, 1, rows, depth);
  const tw_shape right =
      attrs.transpose_weights ? SHAPE(heads, columns, depth) : SHAPE(heads, depth, columns);
  tw_tensor *data = add_input(b, s.data, left);
  // Only constant weights shrink with the depth, so that a deep sum stays near 1 under a clamp.
  tw_tensor *weights = s.data == s.weights && depth <= 80 && one_in(b, 3)
                           ? add_input(b, s.weights, right)
                           : add_weights(b, s, right, attrs.transpose_weights ? 1 : 2, depth);
  if (has_blocks) give_blocks(b, weights, 8);
  add_product_output(b, s, &tw_op_matmul, &attrs, data, weights, columns);
}

// Blocks that are whole units, with scales of each width, and zero points of their own or not.
void make_block_product(builder *b) {
  const scheme s = {TWITE_F32, ONE_OF(b, twite_type, TWITE_U4, TWITE_I4, TWITE_U8, TWITE_I8),
                    ONE_OF(b, tw_row_mode, TW_ROWS_FLOAT, TW_ROWS_IN_BLOCKS, TW_ROWS_IN_BLOCKS,
                           TW_ROWS_SYMMETRIC, TW_ROWS_ASYMMETRIC)};
  const bool is_deep = one_in(b, 8), is_tall = !is_deep && one_in(b, 6);
  const int64_t block = ONE_OF(b, int64_t, 16, 32, 32, 48, 128);
  const int64_t rows = is_tall ? between(b, 60, 200) : one_in(b, 2) ? 1 : between(b, 2, 9);
  const int64_t depth =
      block * (is_deep ? (rows > 1 ? 1500 : 11000) / block : between(b, 1, is_tall ? 2 : 20));
  const int64_t columns = between(b, 1, is_deep || is_tall ? 20 : 140);
  tw_tensor *data = add_input(b, s.data, SHAPE(rows, depth));
  tw_tensor *weights = add_weights(b, s, SHAPE(columns, depth), 0, depth);
  give_blocks(b, weights, (size_t)block);
  const twite_type width = ONE_OF(b, twite_type, TWITE_F32, TWITE_F16, TWITE_BF16);
  const bool has_own = one_in(b, 2);
  const int64_t low = tw_type_min(s.weights), high = tw_type_max(s.weights);
  for (size_t i = 0; i < weights->quant.count; i++) {
    float room, *scale = (float *)&weights->quant.scales[i];
    const tw_tensor narrow = {.type = width, .data = &room};
    tw_set_float(&narrow, 0, one_in(b, 2) ? *scale : -*scale);
    *scale = (float)tw_float_at(&narrow, 0);
    ((int32_t *)weights->quant.zero_points)[i] =
        (int32_t)(has_own ? between(b, low, high) : (low + high + 1) / 2);
  }
  const tw_matmul_attrs attrs = {{s.rows}, TW_MATMUL_BATCHED, .transpose_weights = true};
  tw_tensor *bias = add_bias(b, s, columns);
  tw_tensor *out = add_node(b, (tw_node){&tw_op_matmul, &attrs, TW_IN(data, weights, bias),
                                         TW_OUT(add_value(b, s.data, 3))});
  add_output(b,
             one_in(b, 2) ? out : add_binary(b, &tw_op_add, out, add_input(b, s.data, out->shape)));
}

// The table is also an output layer's weights.
void make_tied_table(builder *b) {
  const scheme s = {TWITE_F32, ONE_OF(b, twite_type, TWITE_U4, TWITE_I4, TWITE_U8, TWITE_I8),
                    one_in(b, 2) ? TW_ROWS_FLOAT : TW_ROWS_IN_BLOCKS};
  const int64_t rows = between(b, 1, 150), depth = 32 * between(b, 1, 4);
  tw_tensor *table = add_weights(b, s, SHAPE(rows, depth), 0, depth);
  give_blocks(b, table, 32);
  tw_tensor *places = add_binary(b, &tw_op_floor_mod, add_input(b, TWITE_I64, SHAPE(5)),
                                 tw_graph_add_ints(b->graph, &rows, 1));
  add_output(b, add_node(b, (tw_node){&tw_op_gather, TW_IN(table, places),
                                      TW_OUT(add_value(b, TWITE_F32, 0))}));
  const tw_matmul_attrs attrs = {{s.rows}, TW_MATMUL_BATCHED, .transpose_weights = true};
  add_product_output(b, s, &tw_op_matmul, &attrs, add_input(b, s.data, SHAPE(2, depth)), table,
                     rows);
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

// A filter that is far larger than its image. An infinite pixel spoils its patch's transforms.
void make_late_layer(builder *b) {
  const tw_shape shape =
      SHAPE(between(b, 1, 2), between(b, 11, 16), between(b, 11, 16), between(b, 90, 110));
  tw_tensor *spike = add_random(b, TWITE_F32, shape, 1);
  if (one_in(b, 2))
    ((float *)spike->data)[between(b, 0, (int64_t)tw_elements(spike) - 1)] = INFINITY;
  tw_tensor *x = add_binary(b, &tw_op_add, add_input(b, TWITE_F32, shape), spike);
  add_output(b,
             add_conv(b, (scheme){TWITE_F32, TWITE_F32}, x, between(b, 70, 90), 3, 1, TW_NO_CLAMP));
}

// A filter along one axis, at times with a residual sum that takes its addend's place.
void make_line_filter(builder *b) {
  const scheme s = {TWITE_F32, TWITE_F32};
  const int axis = one_in(b, 3) ? 0 : 1;
  const int64_t taps = ONE_OF(b, int64_t, 3, 3, 4, 5, 7, 7, 9, 11, 12), ins = between(b, 36, 50),
                outs = between(b, 17, one_in(b, 4) ? 80 : 36);
  tw_conv_attrs attrs = {{s.rows}, {2, one_in(b, 2), {1, 1}, {1, 1}}, {0, 3, 1}, 1};
  attrs.window.dilation[axis] = ONE_OF(b, int32_t, 1, 1, 2, 3, 5);
  attrs.window.before[axis] = attrs.window.same ? 0 : (int32_t)between(b, 0, 9);
  attrs.window.after[axis] = attrs.window.same ? 0 : (int32_t)between(b, 0, 9);
  const int64_t length = between(b, 60, 110) + taps * attrs.window.dilation[axis],
                across = one_in(b, 2) ? 1 : between(b, 2, 3), batch = between(b, 1, 2);
  tw_tensor *x = add_input(
      b, TWITE_F32, axis ? SHAPE(batch, across, length, ins) : SHAPE(batch, length, across, ins));
  tw_tensor *weights = add_weights(
      b, s, axis ? SHAPE(outs, 1, taps, ins) : SHAPE(outs, taps, 1, ins), 0, taps * ins);
  tw_tensor *bias = add_bias(b, s, outs), *y = add_value(b, TWITE_F32, 3);
  y = add_node(
      b, (tw_node){&tw_op_conv, &attrs, TW_IN(x, weights, bias), TW_OUT(y), .clamp = TW_NO_CLAMP});
  if (one_in(b, 2)) {
    y = add_binary(b, &tw_op_add, y, add_unary(b, &tw_op_tanh, add_input(b, TWITE_F32, y->shape)));
    b->graph->nodes[b->graph->node_count - 1]->clamp.high = INFINITY; // As above.
  }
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
  y = add_conv(b, s, y, 0, size, stride, some_clamp(b));
  tw_window *window = &((tw_conv_attrs *)b->graph->nodes[b->graph->node_count - 1]->attrs)->window;
  window->dilation[0] = window->dilation[1] = ONE_OF(b, int32_t, 1, 1, 2, 5);
  y = maybe_activate(b, y);
  y = add_conv(b, s, y, channels, 1, 1, TW_NO_CLAMP);
  add_output(b, stride == 1 ? add_binary(b, &tw_op_add, x, y) : y);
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

// One step of a streaming model: each filter covers its whole input.
void make_one_step(builder *b) {
  const scheme s =
      one_in(b, 3) ? some_scheme(b) : ONE_OF(b, scheme, {TWITE_I8, TWITE_I8}, {TWITE_U8, TWITE_U8});
  const int64_t height = between(b, 1, 9), width = one_in(b, 2) ? 1 : between(b, 1, 4);
  const int64_t ins = one_in(b, 4) ? between(b, 2, 40) : 16 * between(b, 1, 3),
                outs = between(b, 1, 140);
  tw_tensor *data = add_input(b, s.data, SHAPE(one_in(b, 5) ? 3 : 1, height, width, ins));
  const tw_window window = {2, false, {1, 1}, {1, 1}};
  add_product_output(b, s, &tw_op_conv, &(tw_conv_attrs){{s.rows}, window, {3, 0, 1}, (int32_t)ins},
                     data, add_weights(b, s, SHAPE(1, height, width, ins), 3, height * width), ins);
  add_product_output(b, s, &tw_op_conv, &(tw_conv_attrs){{s.rows}, window, {0, 3, 1}, 1}, data,
                     add_weights(b, s, SHAPE(outs, height, width, ins), 0, height * width * ins),
                     outs);
}

// Three spatial axes, in either direction.
void make_volume(builder *b) {
  const scheme s = some_scheme(b);
  const bool is_transposed = one_in(b, 3);
  const int64_t groups = !is_transposed && one_in(b, 3) ? 2 : 1;
  const int64_t ins = between(b, 1, 9), outs = between(b, 1, 20) * groups;
  tw_conv_attrs attrs = {{s.rows}, {3, one_in(b, 2)}, {0, 4, 1}, (int32_t)groups};
  tw_shape filter = SHAPE(outs, 0, 0, 0, ins),
           image = SHAPE(between(b, 1, 2), 0, 0, 0, ins * groups);
  for (int axis = 0; axis < 3; axis++) {
    const int32_t stride = attrs.window.stride[axis] = (int32_t)between(b, 1, 2);
    const int32_t gap = attrs.window.dilation[axis] = stride == 1 && one_in(b, 4) ? 2 : 1;
    attrs.window.before[axis] = (int32_t)between(b, 0, !is_transposed);
    attrs.window.after[axis] = (int32_t)between(b, 0, !is_transposed);
    filter.dims[axis + 1] = between(b, 1, 3);
    image.dims[axis + 1] = (filter.dims[axis + 1] - 1) * gap + between(b, 1, 4);
  }
  tw_tensor *data = add_input(b, s.data, image);
  add_product_output(b, s, is_transposed ? &tw_op_conv_transpose : &tw_op_conv, &attrs, data,
                     add_weights(b, s, filter, 0, (int64_t)tw_count_after(&filter, 0)), outs);
}

// Sums that are taken in several blocks of depth, some with weights that no cache holds.
void make_deep(builder *b) {
  const scheme s =
      ONE_OF(b, scheme, {TWITE_F32, TWITE_F32}, {TWITE_F32, TWITE_F32}, {TWITE_F32, TWITE_F32},
             {TWITE_F32, TWITE_U4, TW_ROWS_FLOAT}, {TWITE_F32, TWITE_I8, TW_ROWS_FLOAT});
  const bool is_one_row = one_in(b, 4), is_wide = !is_one_row && one_in(b, 8);
  const int64_t columns = is_wide ? 400 : between(b, 1, 70),
                rows = is_one_row ? 1 : between(b, 2, 9);
  tw_tensor *out;
  if (one_in(b, 3) && !is_one_row) {
    tw_tensor *image = add_input(b, s.data, SHAPE(1, 2, rows, one_in(b, 2) ? 170 : 1400));
    out = add_conv(b, s, image, tw_clamp(columns, 1, 20), 3, 2, TW_NO_CLAMP);
  } else {
    const int64_t depth = 24 * (is_one_row ? between(b, 440, 800) : between(b, 55, 130));
    tw_tensor *data = add_input(b, s.data, SHAPE(rows, depth));
    tw_tensor *weights = add_weights(b, s, SHAPE(columns, depth), 0, depth),
              *bias = add_bias(b, s, columns);
    if (s.weights != TWITE_F32 && one_in(b, 2)) give_blocks(b, weights, 24);
    const tw_matmul_attrs attrs = {{s.rows}, TW_MATMUL_BATCHED, .transpose_weights = true};
    out = add_node(b, (tw_node){&tw_op_matmul, &attrs, TW_IN(data, weights, bias),
                                TW_OUT(add_value(b, s.data, 3))});
  }
  if (one_in(b, 2))
    out =
        add_binary(b, &tw_op_add, out, add_unary(b, &tw_op_abs, add_input(b, s.data, out->shape)));
  add_output(b, one_in(b, 2) ? add_unary(b, &tw_op_abs, out) : out);
}
