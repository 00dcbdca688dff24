// Other ways than plain attention to mix a sequence's steps.
#include "formats/onnx/control.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/linear/matmul.h"
#include "ops/move/gather.h"
#include "ops/move/reshape.h"
#include "ops/move/slice.h"
#include "ops/reduce/softmax.h"

static tw_tensor *zeros(tw_builder *op, twite_type type, tw_tensor *shape) {
  return tw_build_expand(op, tw_build_scalar(op, type, 0), shape);
}

static tw_tensor *extents(tw_builder *op, tw_tensor *x, int64_t count) {
  return tw_build_slice(op, tw_build_shape(op, x), 0, 0, count);
}

static tw_tensor *times_transposed(tw_builder *op, tw_tensor *a, tw_tensor *b) {
  return TW_DO_WITH(op, matmul, &(tw_matmul_attrs){.transpose_weights = true}, a, b);
}

// Repeats each head on `axis` next to itself, until there are `heads`.
static tw_tensor *spread(tw_builder *op, tw_tensor *x, int32_t axis, tw_tensor *heads) {
  tw_tensor *copies = TW_DO(op, div, heads, tw_build_extent(op, x, axis));
  return TW_DO_WITH(op, gather, &(tw_gather_attrs){axis}, x,
                    TW_DO(op, div, tw_build_iota(op, heads), copies));
}

// By the node's scale, or else by the inverse root of the last extent.
static tw_tensor *scaled_queries(tw_builder *op, tw_tensor *q, bool has_scale) {
  if (has_scale) return tw_build_by(op, &tw_op_mul, q, tw_onnx_float(op, "scale", 1));
  return TW_DO(op, mul, q,
               TW_DO(op, rsqrt, tw_build_cast(op, tw_build_extent(op, q, -1), q->type)));
}

static tw_tensor *build_causal_conv(tw_builder *op) {
  tw_tensor *x = op->in[0], *weights = op->in[1], *past = op->in[3];
  tw_tensor *dilation = TW_INTS(op, tw_onnx_int(op, "dilation", 1));
  tw_tensor *taps = tw_build_extent(op, weights, 2), *length = tw_build_extent(op, x, 2);
  tw_tensor *history = TW_DO(op, mul, tw_build_by(op, &tw_op_sub, taps, 1), dilation);
  if (!past) past = zeros(op, x->type, TW_JOIN(op, 0, extents(op, x, 2), history));
  tw_tensor *whole = TW_JOIN(op, 2, past, x);
  op->out[1] = TW_DO(op, slice, whole, length, TW_INTS(op, INT64_MAX), NULL, TW_INTS(op, 2));
  tw_tensor *offsets = TW_DO(op, mul, tw_build_iota(op, taps), dilation);
  tw_tensor *places = TW_DO(op, add, tw_build_unsqueeze(op, tw_build_iota(op, length), 1), offsets);
  tw_tensor *windows = TW_DO_WITH(op, gather, &(tw_gather_attrs){2}, whole, places);
  tw_tensor *y = TW_DO(op, squeeze, times_transposed(op, windows, weights), TW_INTS(op, 3));
  if (op->in[2]) y = TW_DO(op, add, y, tw_build_unsqueeze(op, op->in[2], 1));
  return tw_onnx_choice(op, "activation", "none silu swish") ? TW_DO(op, silu, y) : y;
}

enum { QUERY, KEY, VALUE, PAST, DECAY, RATE, OPERANDS };

// Each operand of a step is a matrix for each of the batch and each head of the state.
static tw_onnx_value *linear_turn(tw_builder *op, const tw_onnx_loop *l, const tw_onnx_value *now) {
  tw_tensor *step[OPERANDS] = {0}, *state = now[TW_ONNX_CARRIED].tensor;
  for (size_t i = 0; i < OPERANDS; i++)
    if (l->sequences[i].tensor)
      step[i] = tw_onnx_step_of(op, l->sequences[i], now[TW_ONNX_TURN].tensor, 1).tensor;
  if (step[DECAY]) state = TW_DO(op, mul, state, step[DECAY]);
  tw_tensor *update = step[VALUE];
  if (step[RATE])
    update =
        TW_DO(op, mul, TW_DO(op, sub, update, TW_DO(op, matmul, step[KEY], state)), step[RATE]);
  state = TW_DO(op, add, state, TW_DO(op, mul, tw_build_move_axis(op, step[KEY], -1, -2), update));
  tw_onnx_value *next = tw_build_allocate(op, 4, sizeof *next);
  if (!next) return NULL;
  next[1].tensor = next[3].tensor = state;
  next[2].tensor = TW_DO(op, matmul, step[QUERY], state);
  return next;
}

static tw_tensor *build_linear_attention(tw_builder *op) {
  enum { GATED_DELTA, GATED, DELTA };
  const int rule = tw_onnx_choice(op, "update_rule", "gated_delta gated delta linear");
  const int32_t queries = tw_onnx_i32(op, "q_num_heads", 0);
  const int32_t keys = tw_onnx_i32(op, "kv_num_heads", 0),
                values = tw_onnx_i32(op, "v_num_heads", 0);
  if (queries < 1 || keys < 1 || values < 0 || queries % keys || values % keys)
    return tw_build_fail(op, TWITE_INVALID, "its numbers of heads do not fit together");
  if ((rule <= GATED) != !!op->in[DECAY] ||
      (rule == GATED_DELTA || rule == DELTA) != !!op->in[RATE])
    return tw_build_fail(op, TWITE_INVALID, "its decay and beta do not fit its update rule");
  const int64_t heads = values ? values : keys;
  tw_tensor *q = tw_build_reshape(op, op->in[QUERY], TW_INTS(op, 0, 0, keys, queries / keys, -1));
  tw_tensor *k = tw_build_reshape(op, op->in[KEY], TW_INTS(op, 0, 0, keys, 1, -1));
  tw_tensor *v = tw_build_reshape(op, op->in[VALUE], TW_INTS(op, 0, 0, heads, 1, -1));
  if (heads != keys) {
    q = spread(op, q, 2, TW_INTS(op, heads));
    k = spread(op, k, 2, TW_INTS(op, heads));
  }
  tw_onnx_value sequences[OPERANDS] = {
      {scaled_queries(op, q, tw_onnx_float(op, "scale", 0) != 0)}, {k}, {v}};
  if (op->in[DECAY])
    sequences[DECAY].tensor =
        tw_build_reshape(op, TW_DO(op, exp, op->in[DECAY]), TW_INTS(op, 0, 0, heads, -1, 1));
  if (op->in[RATE]) sequences[RATE].tensor = TW_DO(op, unsqueeze, op->in[RATE], TW_INTS(op, 3, 4));
  tw_tensor *depth = tw_build_extent(op, v, -1), *steps = extents(op, q, 2);
  tw_tensor *cell = TW_JOIN(op, 0, TW_INTS(op, heads), tw_build_extent(op, k, -1), depth);
  const tw_onnx_value start = {
      op->in[PAST] ? op->in[PAST] : zeros(op, q->type, TW_JOIN(op, 0, extents(op, q, 1), cell))};
  const tw_onnx_loop loop = {.limit = tw_build_extent(op, q, 1),
                             .condition = NULL,
                             .starts = &start,
                             .carried = 1,
                             .stacked = 1 + tw_onnx_wants(op, 2),
                             .turn = linear_turn,
                             .sequences = sequences};
  const tw_onnx_value *results = tw_onnx_add_loop(op, &loop);
  if (!results) return q;
  op->out[1] = results[0].tensor;
  if (tw_onnx_wants(op, 2))
    op->out[2] = tw_build_reshape_exactly(op, tw_build_move_axis(op, results[2].tensor, 0, 1),
                                          TW_JOIN(op, 0, steps, cell));
  tw_tensor *width = TW_DO(op, mul, depth, TW_INTS(op, heads * (queries / keys)));
  return tw_build_reshape_exactly(op, tw_build_move_axis(op, results[1].tensor, 0, 1),
                                  TW_JOIN(op, 0, steps, width));
}

static tw_tensor *modified(tw_builder *op, tw_tensor *x, const char *name) {
  if (!tw_onnx_has(op, name)) return x;
  tw_onnx_scope scope = tw_onnx_inner_scope(op, tw_onnx_subgraph(op, name), op->graph);
  const tw_onnx_value *result = tw_onnx_call(op, &scope, &(tw_onnx_value){x, x->type}, 1, 1);
  return result ? result->tensor : x;
}

static tw_tensor *build_flex_attention(tw_builder *op) {
  tw_tensor *q = op->in[QUERY], *heads = tw_build_extent(op, q, 1);
  const bool is_double = tw_onnx_type_of(tw_onnx_int(op, "softmax_precision", 0)) == TWITE_F64;
  tw_tensor *keys = spread(op, op->in[KEY], 1, heads);
  tw_tensor *x = times_transposed(op, scaled_queries(op, q, tw_onnx_has(op, "scale")), keys);
  x = modified(op, is_double ? tw_build_cast(op, x, TWITE_F64) : x, "score_mod");
  x = modified(op, TW_DO_WITH(op, softmax, (&(tw_softmax_attrs){-1, 1}), x), "prob_mod");
  x = tw_build_cast(op, x, q->type);
  return TW_DO(op, matmul, x, spread(op, op->in[VALUE], 1, heads));
}

const tw_onnx_row tw_onnx_mixing[] = {
    {"", "CausalConvWithState", 27, &tw_op_matmul, build_causal_conv, 2, .optional = 2},
    {"", "LinearAttention", 27, &tw_op_matmul, build_linear_attention, 3, .optional = 3},
    {"ai.onnx.preview", "FlexAttention", 1, &tw_op_matmul, build_flex_attention, 3},
    {0},
};
