// com.microsoft's Attention and MultiHeadAttention, with their quantised and one-token forms.
#include "formats/onnx/heads.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/unary.h"
#include "ops/linear/matmul.h"
#include "ops/move/concat.h"
#include "ops/move/elements.h"
#include "ops/move/gather.h"
#include "ops/move/reshape.h"
#include "ops/move/slice.h"

#include <float.h>

enum { SCORES = 3 }; // The output.

// The optional inputs, which each operator has in an order of its own.
typedef struct extras {
  tw_tensor *bias, *padding, *score_bias, *pasts[2];
  tw_tensor
      *past_length; // Given if the pasts are buffers of a fixed size, and only so much is used.
  tw_tensor *beams; // [batch, beam, place]: the beam whose cache has that place of the past.
} extras;

// ---- Masks

// A list gives each sequence's end. Each one's start may follow, or else 2 × batch + 2 offsets
// that only a GPU's kernels need.
static tw_tensor *keys_in_range(tw_builder *op, const tw_onnx_heads *a, tw_tensor *list) {
  tw_tensor *batch = tw_build_extent(op, a->in[TW_QUERY], 0), *length = tw_build_shape(op, list);
  tw_tensor *after_ends = TW_DO(op, sub, length, batch);
  tw_tensor *offsets = tw_build_by(op, &tw_op_add, TW_DO(op, add, batch, batch), 2);
  tw_tensor *has_starts = TW_DO(op, equal, after_ends, batch);
  tw_tensor *has_ends_only = TW_DO(op, or, tw_build_by(op, &tw_op_equal, after_ends, 0),
                                   TW_DO(op, equal, after_ends, offsets));
  batch = tw_build_require(op, batch, TW_DO(op, or, has_starts, has_ends_only),
                           "a mask's length must be batch, 2 * batch or 3 * batch + 2");
  list = tw_build_cast(op, list, TWITE_I64);
  tw_tensor *ends = TW_DO(op, slice, list, TW_INTS(op, 0), batch);
  tw_tensor *last = TW_DO(op, slice, list, TW_DO(op, sub, length, batch), length);
  tw_tensor *starts = TW_DO(op, select, has_starts, last, TW_INTS(op, 0));
  tw_tensor *keys = tw_build_iota(op, tw_onnx_token_count(op, a, TW_KEY));
  return TW_DO(op, and, TW_DO(op, greater_equal, keys, tw_onnx_per_batch(op, starts)),
               TW_DO(op, less, keys, tw_onnx_per_batch(op, ends)));
}

// A padding mask is such a list, or a flag for each key, or one for each query and key.
static tw_tensor *real_keys(tw_builder *op, const tw_onnx_heads *a, tw_tensor *mask) {
  const int rank = tw_build_rank(op, mask);
  if (rank < 1 || rank > 3)
    return tw_build_fail(op, TWITE_UNSUPPORTED, "its mask has rank %d", rank);
  if (rank == 1) return keys_in_range(op, a, mask);
  tw_tensor *is_real = tw_build_by(op, &tw_op_greater, mask, 0);
  if (rank == 3) return tw_build_unsqueeze(op, is_real, 1);
  // One flag for all of a sequence's keys counts for nothing.
  tw_tensor *is_shared = tw_build_by(op, &tw_op_equal, tw_build_extent(op, mask, 1), 1);
  return TW_DO(op, unsqueeze, TW_DO(op, or, is_real, is_shared), TW_INTS(op, 1, 2));
}

// Which keys the first `rows` queries see with `unidirectional`: each sees the past and the new
// keys up to its own place, but the last sees all, however many there are.
static tw_tensor *keys_so_far(tw_builder *op, const tw_onnx_heads *a, tw_tensor *rows) {
  tw_tensor *queries = tw_build_unsqueeze(op, tw_build_iota(op, rows), 1);
  tw_tensor *own = a->in[TW_PAST] ? TW_DO(op, add, queries, a->in[TW_PAST]) : queries;
  return TW_DO(op, or,
               TW_DO(op, less_equal, tw_build_iota(op, tw_onnx_token_count(op, a, TW_KEY)), own),
               TW_DO(op, equal, queries, tw_build_by(op, &tw_op_sub, rows, 1)));
}

// The same through `causal`, which saves work. That lets the last query see the last key, and a
// mask holds the other queries back if there are more new keys than queries.
static void look_back(tw_builder *op, tw_onnx_heads *a) {
  tw_tensor *past = a->in[TW_PAST] ? a->in[TW_PAST] : TW_INTS(op, 0);
  tw_tensor *queries = tw_onnx_token_count(op, a, TW_QUERY);
  tw_tensor *before = TW_DO(op, sub, tw_onnx_token_count(op, a, TW_KEY), queries);
  tw_tensor *has_more = TW_DO(op, greater, before, past);
  if (tw_is_constant(has_more) && !tw_int_at(has_more, 0)) return;
  tw_onnx_allow_only(op, a,
                     keys_so_far(op, a, TW_DO(op, select, has_more, queries, TW_INTS(op, 1))));
  a->in[TW_PAST] = TW_DO(op, maximum, before, past);
}

// ONNX Runtime hides no key. It adds `mask_filter_value` to the score of padding, and the lowest
// float to that of a later key. The second amounts to hiding unless other scores are as low.
static void add_masks(tw_builder *op, tw_onnx_heads *a, tw_tensor *padding, tw_tensor *bias) {
  const float filter = tw_onnx_float(op, "mask_filter_value", -10000);
  const bool is_unidirectional = tw_onnx_flag(op, "unidirectional", false);
  const twite_type type = a->in[TW_QUERY]->type;
  a->attrs.scale = tw_onnx_float(op, "scale", 0);
  a->attrs.is_bare = true;
  a->attrs.causal =
      is_unidirectional && !bias && !tw_onnx_wants(op, SCORES) && (!padding || filter > -FLT_MAX);
  tw_tensor *zero = tw_build_scalar(op, type, 0), *mask = NULL;
  if (padding)
    mask = TW_DO(op, select, real_keys(op, a, padding), zero, tw_build_scalar(op, type, filter));
  if (is_unidirectional && !a->attrs.causal)
    mask = TW_DO(op, select, keys_so_far(op, a, tw_onnx_token_count(op, a, TW_QUERY)),
                 mask ? mask : zero, tw_build_scalar(op, type, -FLT_MAX));
  a->in[TW_MASK] = mask && bias ? TW_DO(op, add, mask, bias) : mask ? mask : bias;
}

// ---- Caches

static tw_tensor *first_places(tw_builder *op, tw_tensor *x, tw_tensor *count) {
  return TW_DO(op, slice, x, TW_INTS(op, 0), count, NULL, TW_INTS(op, 2));
}

static tw_tensor *follow_beams(tw_builder *op, tw_tensor *past, tw_tensor *beams,
                               tw_tensor *length) {
  tw_tensor *firsts = TW_DO(op, mul, tw_build_iota(op, tw_build_extent(op, beams, 0)),
                            tw_build_extent(op, beams, 1));
  tw_tensor *rows = TW_DO(op, add, tw_build_cast(op, first_places(op, beams, length), TWITE_I64),
                          tw_onnx_along(op, firsts, 0, 3));
  rows = tw_build_reshape_exactly(
      op, rows,
      TW_JOIN(op, 0, tw_build_extent(op, past, 0), TW_INTS(op, 1), length, TW_INTS(op, 1)));
  return TW_DO(op, gather_elements, past, tw_build_expand(op, rows, tw_build_shape(op, past)));
}

// Puts the keys (0) or the values (1) after their past, and gives what the next run's past is to
// be.
static tw_tensor *remember(tw_builder *op, tw_onnx_heads *a, size_t which, const extras *given) {
  tw_tensor *buffer = given->pasts[which], *length = given->past_length;
  if (!length || !buffer) return tw_onnx_remember(op, a, TW_KEY + which, buffer);
  tw_tensor *fresh = tw_onnx_remember(op, a, TW_KEY + which, NULL);
  length = tw_build_reshape(op, tw_build_cast(op, length, TWITE_I64), TW_INTS(op, 1));
  tw_tensor *room = TW_DO(op, sub, tw_build_extent(op, buffer, 2), tw_build_extent(op, fresh, 2));
  tw_tensor *fits = TW_DO(op, and, tw_build_by(op, &tw_op_greater_equal, length, 0),
                          TW_DO(op, less_equal, length, room));
  length = tw_build_require(op, length, fits, "past_sequence_length must leave room in the past");
  tw_tensor *past = first_places(op, buffer, length);
  tw_onnx_remember(op, a, TW_KEY + which,
                   given->beams ? follow_beams(op, past, given->beams, length) : past);
  return TW_DO(op, update_slice, buffer, fresh,
               TW_JOIN(op, 0, TW_INTS(op, 0, 0), length, TW_INTS(op, 0)));
}

// Where an attribute says so, it must agree with the inputs.
static void check_sharing(tw_builder *op, const extras *given) {
  if (tw_onnx_flag(op, "past_present_share_buffer", false) != (given->past_length != NULL) &&
      given->pasts[0])
    tw_build_fail(op, TWITE_INVALID,
                  "past_present_share_buffer and past_sequence_length must come together");
}

// ---- Attention, which projects its one input

// Turns the queries and the new keys by their places, with the usual frequencies.
static void rotate(tw_builder *op, tw_onnx_heads *a, const extras *given) {
  const int32_t width = tw_onnx_i32(op, "rotary_embedding_dim", 0);
  if (!tw_onnx_flag(op, "do_rotary", false)) return;
  tw_tensor *size = width > 0 ? TW_INTS(op, width) : tw_build_extent(op, a->in[TW_QUERY], 3);
  tw_tensor *pairs = tw_build_by(op, &tw_op_floor_div, size, 2);
  tw_tensor *shares = TW_DO(op, div, tw_build_cast(op, tw_build_iota(op, pairs), TWITE_F32),
                            tw_build_cast(op, pairs, TWITE_F32));
  tw_tensor *first = !given->pasts[0]     ? TW_INTS(op, 0)
                     : given->past_length ? tw_build_cast(op, given->past_length, TWITE_I64)
                                          : tw_build_extent(op, given->pasts[0], 2);
  tw_tensor *places = tw_onnx_positions_from(op, first, tw_onnx_token_count(op, a, TW_QUERY));
  tw_tensor *angles =
      TW_DO(op, div, tw_build_unsqueeze(op, tw_build_cast(op, places, TWITE_F32), 2),
            TW_DO(op, pow, tw_build_scalar(op, TWITE_F32, 10000), shares));
  tw_tensor *tables[] = {TW_DO(op, cos, angles), TW_DO(op, sin, angles)};
  for (size_t i = TW_QUERY; i <= TW_KEY; i++)
    a->in[i] = tw_onnx_rotate(op, a->in[i], tw_onnx_angles_at(op, tables, NULL, 2, false));
}

// `past` has the keys and then the values, along a first axis.
static tw_tensor *attend_to_projection(tw_builder *op, tw_tensor *all, tw_tensor *past,
                                       extras given) {
  tw_tensor *parts[TW_MASK];
  for (size_t i = 0; i < TW_MASK; i++) parts[i] = tw_build_result(op, all->type, 3);
  tw_build_add(op, (tw_node){&tw_op_split, &(tw_concat_attrs){2},
                             TW_IN(all, tw_onnx_attribute(op, "qkv_hidden_sizes", TW_ONNX_INTS)),
                             .out = parts, .out_count = TW_MASK});
  tw_onnx_heads a = {0};
  for (size_t i = 0; i < TW_MASK; i++) tw_onnx_take_heads(op, &a, i, parts[i], "num_heads");
  for (size_t i = 0; past && i < 2; i++)
    given.pasts[i] = TW_DO(op, gather, past, tw_build_scalar(op, TWITE_I64, (double)i));
  check_sharing(op, &given);
  rotate(op, &a, &given);
  if (past || tw_onnx_wants(op, 1)) {
    tw_tensor *keys = remember(op, &a, 0, &given), *values = remember(op, &a, 1, &given);
    op->out[1] = TW_DO_WITH(op, concat, (&(tw_concat_attrs){0, true}), keys, values);
  }
  add_masks(op, &a, given.padding, given.score_bias);
  return tw_onnx_attend(op, &a, NULL);
}

static tw_tensor *projecting_attention(tw_builder *op) {
  tw_tensor *const *in = op->in;
  return attend_to_projection(
      op, TW_DO(op, matmul, in[0], in[1], in[2]), in[4],
      (extras){.padding = in[3], .score_bias = in[5], .past_length = in[6]});
}

static tw_tensor *quantized_attention(tw_builder *op) {
  tw_tensor *const *in = op->in;
  tw_tensor *product =
      tw_onnx_real_product(op, TW_TENSORS(in[0], in[3], in[6]), TW_TENSORS(in[1], in[4], in[7]));
  return attend_to_projection(op, TW_DO(op, add, product, in[2]), in[8],
                              (extras){.padding = in[5]});
}

// ---- MultiHeadAttention

// Operands that are packed together lie side by side, or else as [batch, tokens, heads, operand,
// size].
static void unpack(tw_builder *op, tw_tensor *operands[TW_MASK]) {
  if (operands[TW_VALUE] && !operands[TW_KEY])
    tw_build_fail(op, TWITE_INVALID, "it has values and no keys");
  if (operands[TW_VALUE]) return;
  const size_t first = operands[TW_KEY] ? TW_KEY : TW_QUERY;
  tw_tensor *packed = operands[first];
  const int rank = tw_build_rank(op, packed);
  if (rank != 3 && rank != 5)
    tw_build_fail(op, TWITE_INVALID, "its packed operands have rank %d", rank);
  for (size_t i = first; i < TW_MASK; i++) operands[i] = tw_build_result(op, packed->type, rank);
  tw_build_add(op, (tw_node){&tw_op_split, &(tw_concat_attrs){rank == 5 ? 3 : 2}, TW_IN(packed),
                             .out = operands + first, .out_count = TW_MASK - first});
  for (size_t i = first; rank == 5 && i < TW_MASK; i++)
    operands[i] = tw_build_reshape(op, operands[i], TW_INTS(op, 0, 0, -1));
}

// The beams of one item of the batch share a row.
static tw_tensor *bias_of_beams(tw_builder *op, const extras *given) {
  tw_tensor *rows = tw_build_iota(op, tw_build_extent(op, given->score_bias, 0));
  return TW_DO(op, gather, given->score_bias,
               TW_DO(op, floor_div, rows, tw_build_extent(op, given->beams, 1)));
}

static tw_tensor *attend_to_operands(tw_builder *op, const extras *given) {
  tw_tensor *operands[] = {op->in[0], op->in[1], op->in[2]};
  unpack(op, operands);
  if (given->beams && !(given->past_length && given->pasts[0]))
    tw_build_fail(op, TWITE_INVALID, "cache_indirection needs a past and past_sequence_length");
  if (op->status) return op->in[0];
  tw_onnx_heads a = {.attrs.shown = TW_MASKED};
  tw_tensor *width = tw_build_extent(op, operands[TW_QUERY], 2);
  tw_tensor *cuts[] = {TW_INTS(op, 0), width, TW_DO(op, add, width, width), TW_INTS(op, INT64_MAX)};
  for (size_t i = 0; i < TW_MASK; i++) {
    tw_tensor *x = operands[i];
    if (given->bias && tw_build_rank(op, x) == 3)
      x = TW_DO(op, add, x, TW_DO(op, slice, given->bias, cuts[i], cuts[i + 1]));
    tw_onnx_take_heads(op, &a, i, x, "num_heads");
  }
  for (size_t i = 0; i < 2; i++)
    if (given->pasts[i] || tw_onnx_wants(op, 1 + i)) op->out[1 + i] = remember(op, &a, i, given);
  add_masks(op, &a, given->padding,
            given->beams && given->score_bias ? bias_of_beams(op, given) : given->score_bias);
  if (a.attrs.causal) look_back(op, &a);
  return tw_onnx_attend(op, &a, tw_onnx_wants(op, SCORES) ? &op->out[SCORES] : NULL);
}

static tw_tensor *multi_head_attention(tw_builder *op) {
  tw_tensor *const *in = op->in;
  return attend_to_operands(op, &(extras){.bias = in[3],
                                          .padding = in[4],
                                          .score_bias = in[5],
                                          .pasts = {in[6], in[7]},
                                          .past_length = in[8],
                                          .beams = in[9]});
}

// Its input 8, the number of beams, repeats an extent of the next.
static tw_tensor *one_token_attention(tw_builder *op) {
  tw_tensor *const *in = op->in;
  const extras given = {.padding = in[3],
                        .score_bias = in[4],
                        .pasts = {in[5], in[6]},
                        .past_length = in[7],
                        .beams = in[5] ? in[9] : NULL,
                        .bias = in[10]};
  check_sharing(op, &given);
  return attend_to_operands(op, &given);
}

const tw_onnx_row tw_onnx_multi_head[] = {
    {TW_MICROSOFT, "Attention", 1, &tw_op_attention, projecting_attention, 2, .optional = 5},
    {TW_MICROSOFT, "DecoderMaskedMultiHeadAttention", 1, &tw_op_attention, one_token_attention,
     .optional = 10},
    {TW_MICROSOFT, "MultiHeadAttention", 1, &tw_op_attention, multi_head_attention, .optional = 9},
    {TW_MICROSOFT, "QAttention", 1, &tw_op_attention, quantized_attention, 5, .optional = 4},
    {0},
};
