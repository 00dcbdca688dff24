// Graphs for the kernels that have no window and no weights.
#include "recipes.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/convert.h"
#include "ops/elementwise/unary.h"
#include "ops/move/gather.h"
#include "ops/move/rearrange.h"
#include "ops/move/scatter.h"
#include "ops/reduce/norm.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/reduce/top_k.h"
#include "ops/sequence/append.h"
#include "ops/sequence/cached_attention.h"
#include "ops/sequence/signal.h"

#include <string.h>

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

// From bytes or float16 through float operators, and perhaps to bytes again.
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

void make_mean(builder *b) {
  const twite_type type = ONE_OF(b, twite_type, TWITE_F32, TWITE_I8, TWITE_U8);
  const tw_shape shape =
      SHAPE(between(b, 1, 2), between(b, 1, 12), between(b, 1, 12), between(b, 1, 300));
  tw_tensor *x = add_input(b, type, shape), *out = add_value(b, type, 1);
  tw_tensor *axes = tw_graph_add_ints(b->graph, (int64_t[]){2, one_in(b, 3) ? 3 : 1}, 2);
  add_output(b, add_node(b, (tw_node){&tw_op_reduce_mean, TW_IN(x, axes), TW_OUT(out)}));
}

// Neighbouring axes of floats, along rows or down columns, and sometimes enough for several
// threads. The roots make half the values NaN.
void make_reduce(builder *b) {
  const tw_op *op = ONE_OF(b, const tw_op *, &tw_op_reduce_sum, &tw_op_reduce_mean,
                           &tw_op_reduce_max, &tw_op_reduce_min);
  const bool is_extreme = op == &tw_op_reduce_max || op == &tw_op_reduce_min;
  tw_reduce_attrs attrs = {.keep_dims = one_in(b, 2)};
  attrs.keeps_nan = is_extreme && one_in(b, 2);
  const tw_shape shape = one_in(b, 6)
                             ? SHAPE(3, between(b, 110, 130), between(b, 150, 170))
                             : SHAPE(between(b, 1, 4), between(b, 1, 20), between(b, 1, 90));
  const int64_t first = between(b, 0, 2), count = between(b, 1, 3 - first);
  tw_tensor *x = add_input(b, TWITE_F32, shape), *out = add_value(b, TWITE_F32, 0);
  if (is_extreme && one_in(b, 3)) x = add_unary(b, &tw_op_sqrt, x);
  tw_tensor *axes = tw_graph_add_ints(b->graph, &(int64_t[]){0, 1, 2}[first], (size_t)count);
  add_output(b, add_node(b, (tw_node){op, &attrs, TW_IN(x, axes), TW_OUT(out)}));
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

static tw_tensor *some_count(builder *b, int64_t low, int64_t high) {
  const int64_t count = between(b, low, high);
  return one_in(b, 2) ? NULL : tw_graph_add_ints(b->graph, &count, 1);
}

// Few queries meet caches of several chunks, and heads share them.
void make_attention(builder *b) {
  const bool is_few = one_in(b, 2);
  const int64_t queries = is_few ? ONE_OF(b, int64_t, 1, 1, 2, 5) : between(b, 2, 70);
  const int64_t keys = between(b, 1, is_few ? 700 : 150), heads = is_few ? between(b, 1, 5) : 1;
  const int64_t size = one_in(b, 3) ? 32 : between(b, 1, 40);
  const int64_t value_size = is_few && one_in(b, 3) ? 80 : between(b, 1, 40);
  const bool is_turned = one_in(b, 4);
  tw_tensor *in[TW_ATTENTION_INPUTS] = {
      add_input(b, TWITE_F32, SHAPE(1, 2 * heads, queries, size))};
  in[TW_KEY] =
      add_input(b, TWITE_F32, is_turned ? SHAPE(1, 2, size, keys) : SHAPE(1, 2, keys, size));
  in[TW_VALUE] = add_input(b, TWITE_F32, SHAPE(1, 2, keys, value_size));
  if (!one_in(b, 3))
    in[TW_MASK] = add_input(b, one_in(b, 2) ? TWITE_BOOL : TWITE_F32, SHAPE(queries, keys));
  in[TW_PAST] = some_count(b, -2, keys);
  in[TW_LENGTHS] = some_count(b, 0, keys + 2);
  in[TW_WINDOW] = some_count(b, 1, keys);
  if (one_in(b, 3)) in[TW_SINKS] = add_input(b, TWITE_F32, SHAPE(2 * heads));
  const tw_attention_attrs attrs = {.order[TW_KEY] = is_turned ? TW_TOKENS_LAST : TW_HEADS_FIRST,
                                    .scale = 1 / sqrtf((float)size),
                                    .causal = one_in(b, 2)};
  add_output(b, add_node(b, (tw_node){&tw_op_attention, &attrs, .in = in, .in_count = TW_LENGTH(in),
                                      TW_OUT(add_value(b, TWITE_F32, 0))}));
}

void make_cache_append(builder *b) {
  const int64_t heads = between(b, 1, 4), past = between(b, 0, 300), tokens = between(b, 1, 9);
  const tw_append_attrs attrs = {one_in(b, 2) ? TW_HEADS_FIRST : TW_TOKENS_FIRST};
  tw_tensor *cache = add_input(b, TWITE_F32, SHAPE(2, heads, past, 24));
  tw_tensor *fresh = add_input(
      b, TWITE_F32, attrs.order ? SHAPE(2, tokens, heads, 24) : SHAPE(2, heads, tokens, 24));
  tw_tensor *kept = some_count(b, 0, past), *length = some_count(b, past + tokens, 400);
  add_output(b, add_node(b, (tw_node){&tw_op_append, &attrs, TW_IN(cache, fresh, kept, length),
                                      TW_OUT(add_value(b, TWITE_F32, 0))}));
}

void make_cached_attention(builder *b) {
  const int64_t room = between(b, 1, 600), heads = between(b, 1, 3), size = 2 * between(b, 1, 36);
  const int64_t position = between(b, 0, room - 1);
  tw_tensor *in[TW_STEP_INPUTS] = {add_input(b, TWITE_F32, SHAPE(between(b, 1, 6) * heads * size))};
  for (size_t i = TW_STEP_COSINES; i < TW_STEP_POSITION; i++)
    in[i] = add_input(b, TWITE_F32,
                      i < TW_STEP_MASK    ? SHAPE(size)
                      : i == TW_STEP_MASK ? SHAPE(room)
                                          : SHAPE(1, room, heads, size));
  in[TW_STEP_POSITION] = tw_graph_add_ints(b->graph, &position, 1);
  add_output(b, add_node(b, (tw_node){&tw_op_cached_attention, .in = in, .in_count = TW_LENGTH(in),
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

// Every number is a short binary fraction, so that floats hold each step exactly, ties included.
static tw_tensor *with_scale(tw_tensor *tensor, const float *scale) {
  tensor->quant.scales = scale;
  return tensor;
}

void make_byte_affine(builder *b) {
  static const float scales[] = {0x1p-4F, 0x1p-3F};
  const tw_shape shape = SHAPE(between(b, 1, 70), between(b, 1, 70));
  tw_tensor *x = add_input(b, ONE_OF(b, twite_type, TWITE_I8, TWITE_U8),
                           one_in(b, 10) ? SHAPE(shape.dims[0], 1) : shape);
  x = add_node(b, (tw_node){&tw_op_dequantize, TW_IN(with_scale(x, &scales[0])),
                            TW_OUT(add_value(b, TWITE_F32, 0))});
  for (int64_t links = between(b, 1, 3); links > 0; links--) {
    const tw_op *op = ONE_OF(b, const tw_op *, &tw_op_add, &tw_op_sub, &tw_op_mul, &tw_op_div);
    tw_tensor *constant =
        add_random(b, TWITE_F32, one_in(b, 4) ? (tw_shape){0} : SHAPE(shape.dims[1]), 1);
    for (size_t i = 0; i < tw_elements(constant); i++)
      tw_set_float(constant, i,
                   op == &tw_op_div ? ONE_OF(b, double, -2, 0.5, 1)
                                    : (double)between(b, -12, 12) / 8);
    const bool swaps = one_in(b, 6) && op != &tw_op_div;
    x = add_node(b, (tw_node){op, TW_IN(swaps ? constant : x, swaps ? x : constant),
                              TW_OUT(add_value(b, TWITE_F32, 0)),
                              .clamp = links == 1 || one_in(b, 8) ? some_clamp(b) : TW_NO_CLAMP});
  }
  tw_tensor *out =
      with_scale(add_value(b, ONE_OF(b, twite_type, TWITE_I8, TWITE_U8), 1), &scales[1]);
  add_output(b, add_node(b, (tw_node){&tw_op_quantize, &(tw_quantize_attrs){true}, TW_IN(x),
                                      TW_OUT(out)}));
}

void make_float_softmax(builder *b) {
  const int64_t length = between(b, 1, ONE_OF(b, int64_t, 17, 70, 700));
  tw_tensor *x = add_input(b, TWITE_F32, SHAPE(between(b, 1, 20000 / (length + 100)), length));
  if (length < 8 && one_in(b, 3)) x = add_unary(b, &tw_op_sqrt, x); // Some rows get a NaN.
  add_output(b, add_node(b, (tw_node){&tw_op_softmax, &(tw_softmax_attrs){-1, uniform(b, 0.5F, 2)},
                                      TW_IN(x), TW_OUT(add_value(b, TWITE_F32, 0))}));
}

// A few channels, from first to last.
void make_planes(builder *b) {
  const twite_type type = ONE_OF(b, twite_type, TWITE_F32, TWITE_U8, TWITE_I16);
  tw_tensor *x = add_input(
      b, type, SHAPE(between(b, 1, 2), between(b, 2, 4), between(b, 2, one_in(b, 8) ? 9000 : 70)));
  tw_tensor *out = add_value(b, type, 0);
  out->quant = x->quant;
  add_output(b,
             add_node(b, (tw_node){&tw_op_transpose,
                                   TW_IN(x, tw_graph_add_ints(b->graph, (int64_t[]){0, 2, 1}, 3)),
                                   TW_OUT(out)}));
}

// Often enough to be shared among threads.
void make_mask(builder *b) {
  const tw_shape full = SHAPE(between(b, 1, 5), between(b, 1, 80), between(b, 1, 200));
  tw_tensor *x = add_input(b, TWITE_F32, broadcast_from(b, &full));
  tw_tensor *y = add_input(b, TWITE_F32, broadcast_from(b, &full));
  tw_tensor *mask =
      add_node(b, (tw_node){&tw_op_less, TW_IN(x, y), TW_OUT(add_value(b, TWITE_BOOL, 0))});
  add_output(b,
             add_node(b, (tw_node){&tw_op_cast, TW_IN(mask), TW_OUT(add_value(b, TWITE_F32, 0))}));
}

void make_byte_arg_max(builder *b) {
  const tw_shape shape = SHAPE(between(b, 1, 4), between(b, 1, 300), between(b, 1, 20));
  tw_tensor *x = add_input(b, ONE_OF(b, twite_type, TWITE_I8, TWITE_U8), shape);
  tw_tensor *axis = tw_graph_add_ints(b->graph, (int64_t[]){between(b, 0, 2)}, 1);
  const tw_op *op = one_in(b, 2) ? &tw_op_arg_max : &tw_op_arg_min;
  add_output(b, add_node(b, (tw_node){op, TW_IN(x, axis), TW_OUT(add_value(b, TWITE_I32, 0))}));
}
