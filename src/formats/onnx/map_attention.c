// Attention and rotary positions, in the default domain's forms and com.microsoft's.
#include "formats/onnx/networks.h"

#include "ops/attention.h"
#include "ops/binary.h"
#include "ops/compare.h"
#include "ops/concat.h"
#include "ops/gather.h"
#include "ops/matmul.h"
#include "ops/pad.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/rotary.h"
#include "ops/slice.h"

#include <float.h>

// The canonical node, while it is put together.
typedef struct attention {
  tw_tensor *in[TW_ATTENTION_INPUTS];
  tw_attention_attrs attrs;
} attention;

static tw_tensor *with_axis(tw_builder *op, tw_tensor *x, int64_t axis) {
  return TW_DO(op, unsqueeze, x, TW_INTS(op, axis));
}

static tw_tensor *per_batch(tw_builder *op, tw_tensor *list) {
  return tw_onnx_along(op, tw_build_cast(op, list, TWITE_I64), 0, 4);
}

static int64_t head_count(tw_builder *op, const char *name) {
  const int32_t heads = tw_onnx_i32(op, name, 0);
  if (heads < 1) tw_build_fail(op, TWITE_INVALID, "%s must be positive", name);
  return heads;
}

static tw_tensor *split_heads(tw_builder *op, tw_tensor *x, int64_t heads) {
  tw_tensor *size = tw_build_by(op, &tw_op_floor_div, tw_build_extent(op, x, 2), (double)heads);
  return tw_build_reshape(op, x, TW_JOIN(op, 0, TW_INTS(op, 0, 0, heads), size));
}

static tw_tensor *join_heads(tw_builder *op, tw_tensor *x) {
  tw_tensor *width = TW_DO(op, mul, tw_build_extent(op, x, 2), tw_build_extent(op, x, 3));
  return tw_build_reshape(op, x, TW_JOIN(op, 0, TW_INTS(op, 0, 0), width));
}

// An operand is [batch, heads, tokens, size], or [batch, tokens, heads × size].
static void take(tw_builder *op, attention *a, size_t which, tw_tensor *x, const char *heads) {
  const bool is_flat = tw_build_rank(op, x) == 3;
  a->in[which] = is_flat ? split_heads(op, x, head_count(op, heads)) : x;
  a->attrs.order[which] = is_flat ? TW_TOKENS_FIRST : TW_HEADS_FIRST;
}

static tw_tensor *token_count(tw_builder *op, const attention *a, size_t which) {
  return tw_build_extent(op, a->in[which], a->attrs.order[which] == TW_HEADS_FIRST ? 2 : 1);
}

// Puts an operand after its past, if it has one, and gives the whole with its heads first.
static tw_tensor *remember(tw_builder *op, attention *a, size_t which, tw_tensor *past) {
  if (a->attrs.order[which] != TW_HEADS_FIRST)
    a->in[which] = tw_build_move_axis(op, a->in[which], 2, 1);
  a->attrs.order[which] = TW_HEADS_FIRST;
  if (past) {
    a->in[which] = TW_JOIN(op, 2, past, a->in[which]);
    a->in[TW_PAST] = tw_build_extent(op, past, 2);
  }
  return a->in[which];
}

// The past keys and values are inputs `first` and the next, and the present are outputs 1 and 2.
static void use_caches(tw_builder *op, attention *a, size_t first) {
  for (size_t i = 0; i < 2; i++)
    if (op->in[first + i] || tw_onnx_wants(op, 1 + i))
      op->out[1 + i] = remember(op, a, TW_KEY + i, op->in[first + i]);
}

static void allow_only(tw_builder *op, attention *a, tw_tensor *allowed) {
  tw_tensor *mask = a->in[TW_MASK];
  a->in[TW_MASK] = !mask                      ? allowed
                   : mask->type == TWITE_BOOL ? TW_DO(op, and, mask, allowed)
                                              : TW_DO(op, select, allowed, mask,
                                                      tw_build_scalar(op, mask->type, -INFINITY));
}

// Leaves each query so many keys before and after its own; any number, if that is negative.
static void limit_window(tw_builder *op, attention *a, int64_t before, int64_t after) {
  if (before < 0 && after < 0) return;
  tw_tensor *own = with_axis(op, tw_build_iota(op, token_count(op, a, TW_QUERY)), 1);
  if (a->in[TW_PAST]) own = TW_DO(op, add, own, per_batch(op, a->in[TW_PAST]));
  tw_tensor *keys = tw_build_iota(op, token_count(op, a, TW_KEY));
  if (before >= 0)
    allow_only(op, a,
               TW_DO(op, greater_equal, keys, tw_build_by(op, &tw_op_sub, own, (double)before)));
  if (after >= 0)
    allow_only(op, a, TW_DO(op, less_equal, keys, tw_build_by(op, &tw_op_add, own, (double)after)));
}

// Gives the result in the form of the query, and the scores in output 3 if it is named.
static tw_tensor *attend(tw_builder *op, attention *a) {
  a->attrs.out_order = a->attrs.order[TW_QUERY];
  a->attrs.soft_cap = fmaxf(tw_onnx_float(op, "softcap", 0), 0);
  if (!a->attrs.causal) a->in[TW_PAST] = NULL;
  tw_tensor *out[2] = {tw_build_result(op, a->in[TW_QUERY]->type, 4)};
  if (tw_onnx_wants(op, 3)) out[1] = op->out[3] = tw_build_result(op, out[0]->type, 4);
  tw_tensor *y = tw_build_add(
      op, (tw_node){&tw_op_attention, &a->attrs, a->in, out, TW_ATTENTION_INPUTS, out[1] ? 2 : 1});
  return a->attrs.out_order == TW_HEADS_FIRST ? y : join_heads(op, y);
}

// A mask may end before the keys do, and then hides the rest.
static tw_tensor *whole_mask(tw_builder *op, tw_tensor *mask, tw_tensor *keys, twite_type type) {
  if (mask->type != TWITE_BOOL) mask = tw_build_cast(op, mask, type);
  const int rank = tw_build_rank(op, mask);
  if (rank == 0) return mask;
  tw_tensor *missing = TW_DO(op, sub, keys, tw_build_extent(op, mask, -1));
  if (tw_is_constant(missing) && tw_int_at(missing, 0) == 0) return mask;
  tw_tensor *zeros = tw_build_constant(op, TWITE_I64, &(tw_shape){1, {2 * rank - 1}}, NULL);
  tw_tensor *amounts = TW_JOIN(op, 0, zeros, tw_build_by(op, &tw_op_maximum, missing, 0));
  return TW_DO(op, pad, mask, tw_build_reshape(op, amounts, TW_INTS(op, rank, 2)),
               tw_build_scalar(op, mask->type, mask->type == TWITE_BOOL ? 0 : -INFINITY));
}

static tw_tensor *standard_attention(tw_builder *op) {
  enum { MASK = 3, PAST, LENGTHS = 6 };
  const int64_t shown = tw_onnx_int(op, "qk_matmul_output_mode", 0);
  if (shown < TW_SCALED || shown > TW_NORMALISED)
    return tw_build_fail(op, TWITE_INVALID, "qk_matmul_output_mode must be from 0 to 3");
  attention a = {.attrs = {.scale = tw_onnx_float(op, "scale", 0),
                           .causal = tw_onnx_int(op, "is_causal", 0),
                           .shown = (tw_score_stage)shown}};
  if (a.attrs.scale == 0 && tw_onnx_has(op, "scale")) a.attrs.scale = FLT_MIN;
  for (size_t i = 0; i < TW_MASK; i++)
    take(op, &a, i, op->in[i], i ? "kv_num_heads" : "q_num_heads");
  use_caches(op, &a, PAST);
  tw_tensor *keys = token_count(op, &a, TW_KEY), *lengths = op->in[LENGTHS];
  if (op->in[MASK]) a.in[TW_MASK] = whole_mask(op, op->in[MASK], keys, op->in[0]->type);
  if (lengths) {
    a.in[TW_PAST] = TW_DO(op, sub, lengths, token_count(op, &a, TW_QUERY));
    allow_only(op, &a, TW_DO(op, less, tw_build_iota(op, keys), per_batch(op, lengths)));
  }
  limit_window(op, &a, tw_onnx_i32(op, "left_window_size", -1),
               tw_onnx_i32(op, "right_window_size", -1));
  return attend(op, &a);
}

// ---- Rotary positions

static tw_tensor *at_positions(tw_builder *op, tw_tensor *table, tw_tensor *positions) {
  return positions ? TW_DO(op, gather, table, positions) : table;
}

// From [batch, tokens, pairs] to a value for each element, with an axis for the heads.
static tw_tensor *for_each_element(tw_builder *op, tw_tensor *table, bool interleaved,
                                   int head_axis) {
  const tw_concat_attrs stack = {interleaved ? 3 : 2, true};
  return with_axis(op, join_heads(op, TW_DO_WITH(op, concat, &stack, table, table)), head_axis);
}

// Turns as much of each head as the tables, of cosines and then sines, have pairs for.
static tw_tensor *rotate(tw_builder *op, tw_tensor *x, int head_axis, tw_tensor *const tables[2],
                         tw_tensor *positions, bool interleaved) {
  tw_tensor *wide[2];
  for (size_t i = 0; i < 2; i++)
    wide[i] = for_each_element(op, at_positions(op, tables[i], positions), interleaved, head_axis);
  const tw_rotary_attrs attrs = {interleaved};
  tw_tensor *width = tw_build_by(op, &tw_op_mul, tw_build_extent(op, tables[0], -1), 2);
  tw_tensor *rest = TW_DO(op, sub, tw_build_extent(op, x, 3), width);
  if (tw_is_constant(rest) && tw_int_at(rest, 0) == 0)
    return TW_DO_WITH(op, rotary, &attrs, x, wide[1], wide[0]);
  tw_tensor *last = TW_INTS(op, 3);
  tw_tensor *front = TW_DO(op, slice, x, TW_INTS(op, 0), width, NULL, last);
  return TW_JOIN(op, 3, TW_DO_WITH(op, rotary, &attrs, front, wide[1], wide[0]),
                 TW_DO(op, slice, x, width, TW_INTS(op, INT64_MAX), NULL, last));
}

// [batch, tokens], from each sequence's first position.
static tw_tensor *positions_from(tw_builder *op, tw_tensor *firsts, tw_tensor *tokens) {
  return TW_DO(op, add, tw_onnx_along(op, firsts, 0, 2), tw_build_iota(op, tokens));
}

static tw_tensor *rotary_embedding(tw_builder *op) {
  const bool is_microsoft = *op->row->domain, is_flat = tw_build_rank(op, op->in[0]) == 3;
  tw_tensor *x = op->in[0], *positions = op->in[is_microsoft ? 1 : 3];
  tw_tensor *tables[] = {op->in[1 + is_microsoft], op->in[2 + is_microsoft]};
  const int32_t width = tw_onnx_i32(op, "rotary_embedding_dim", 0);
  for (size_t i = 0; i < 2 && width > 0; i++)
    if (!tw_is_constant(tables[i]) || tables[i]->shape.rank != 2 ||
        tables[i]->shape.dims[1] != width / 2)
      tables[i] = tw_build_slice(op, tables[i], -1, 0, width / 2);
  if (is_microsoft && tw_build_rank(op, positions) < 2)
    positions = positions_from(op, positions, tw_build_extent(op, x, is_flat ? 1 : 2));
  if (is_flat && is_microsoft && !tw_onnx_int(op, "num_heads", 0)) {
    tw_tensor *size = tw_build_by(op, &tw_op_mul, tw_build_extent(op, tables[0], -1), 2);
    x = tw_build_reshape(op, x, TW_JOIN(op, 0, TW_INTS(op, 0, 0, -1), size));
  } else if (is_flat) {
    x = split_heads(op, x, head_count(op, "num_heads"));
  }
  x = rotate(op, x, is_flat ? 2 : 1, tables, positions, tw_onnx_int(op, "interleaved", 0));
  return is_flat ? join_heads(op, x) : x;
}

// ---- com.microsoft

static void refuse_option(tw_builder *op, const char *name) {
  if (tw_onnx_int(op, name, 0) > 0) tw_build_fail(op, TWITE_UNSUPPORTED, "%s is set", name);
}

static void refuse_inputs_from(tw_builder *op, size_t first) {
  for (size_t i = first; i < op->in_count; i++)
    if (op->in[i])
      tw_build_fail(op, TWITE_UNSUPPORTED, "it has input %zu, \"%.200s\"", i, op->in[i]->name);
  if (tw_onnx_wants(op, 3)) tw_build_fail(op, TWITE_UNSUPPORTED, "it gives its scores");
}

// A padding mask is each sequence's end and optionally then its start, or a flag for each key, or
// one for each query and key. Padding is not hidden, but scores much lower.
static tw_tensor *padding_penalty(tw_builder *op, const attention *a, tw_tensor *mask) {
  const int rank = tw_build_rank(op, mask);
  if (rank < 1 || rank > 3)
    return tw_build_fail(op, TWITE_UNSUPPORTED, "its mask has rank %d", rank);
  tw_tensor *is_real;
  if (rank == 1) {
    tw_tensor *rows = tw_build_reshape(
        op, mask, TW_JOIN(op, 0, TW_INTS(op, -1), tw_build_extent(op, a->in[TW_QUERY], 0)));
    tw_tensor *starts = tw_build_reduce(op, &tw_op_reduce_sum, tw_build_slice(op, rows, 0, 1, 2),
                                        TW_INTS(op, 0), true);
    tw_tensor *keys = tw_build_iota(op, token_count(op, a, TW_KEY));
    is_real = TW_DO(op, and, TW_DO(op, greater_equal, keys, per_batch(op, starts)),
                    TW_DO(op, less, keys, per_batch(op, tw_build_slice(op, rows, 0, 0, 1))));
  } else {
    is_real = TW_DO(op, unsqueeze, tw_build_by(op, &tw_op_greater, mask, 0),
                    rank == 2 ? TW_INTS(op, 1, 2) : TW_INTS(op, 1));
  }
  return TW_DO(op, select, is_real, tw_build_scalar(op, TWITE_F32, 0),
               tw_build_scalar(op, TWITE_F32, tw_onnx_float(op, "mask_filter_value", -10000)));
}

static tw_tensor *attend_with_padding(tw_builder *op, attention *a, tw_tensor *mask,
                                      tw_tensor *bias) {
  a->attrs.scale = tw_onnx_float(op, "scale", 0);
  a->attrs.causal = tw_onnx_int(op, "unidirectional", 0);
  if (mask) mask = padding_penalty(op, a, mask);
  a->in[TW_MASK] = mask && bias ? TW_DO(op, add, mask, bias) : mask ? mask : bias;
  return attend(op, a);
}

static tw_tensor *projecting_attention(tw_builder *op) {
  enum { MASK = 3, PAST, SCORE_BIAS, OTHERS };
  refuse_option(op, "do_rotary");
  refuse_option(op, "past_present_share_buffer");
  refuse_inputs_from(op, OTHERS);
  tw_tensor *all = TW_DO(op, matmul, op->in[0], op->in[1], op->in[2]), *parts[TW_MASK];
  for (size_t i = 0; i < TW_MASK; i++) parts[i] = tw_build_result(op, all->type, 3);
  tw_build_add(op, (tw_node){&tw_op_split, &(tw_concat_attrs){2},
                             TW_IN(all, tw_onnx_attribute(op, "qkv_hidden_sizes")), .out = parts,
                             .out_count = TW_MASK});
  attention a = {0};
  for (size_t i = 0; i < TW_MASK; i++) take(op, &a, i, parts[i], "num_heads");
  if (op->in[PAST] || tw_onnx_wants(op, 1)) {
    for (size_t i = 0; i < 2; i++)
      remember(op, &a, TW_KEY + i,
               op->in[PAST]
                   ? TW_DO(op, gather, op->in[PAST], tw_build_scalar(op, TWITE_I64, (double)i))
                   : NULL);
    op->out[1] =
        TW_DO_WITH(op, concat, (&(tw_concat_attrs){0, true}), a.in[TW_KEY], a.in[TW_VALUE]);
  }
  return attend_with_padding(op, &a, op->in[MASK], op->in[SCORE_BIAS]);
}

static tw_tensor *multi_head_attention(tw_builder *op) {
  enum { BIAS = 3, MASK, SCORE_BIAS, PAST, OTHERS = 8 };
  refuse_inputs_from(op, OTHERS);
  if (!op->in[TW_KEY] || !op->in[TW_VALUE])
    return tw_build_fail(op, TWITE_UNSUPPORTED, "its operands are packed together");
  attention a = {0};
  tw_tensor *width = tw_build_extent(op, op->in[0], 2);
  tw_tensor *cuts[] = {TW_INTS(op, 0), width, TW_DO(op, add, width, width), TW_INTS(op, INT64_MAX)};
  for (size_t i = 0; i < TW_MASK; i++) {
    tw_tensor *x = op->in[i];
    if (op->in[BIAS] && tw_build_rank(op, x) == 3)
      x = TW_DO(op, add, x, TW_DO(op, slice, op->in[BIAS], cuts[i], cuts[i + 1]));
    take(op, &a, i, x, "num_heads");
  }
  use_caches(op, &a, PAST);
  return attend_with_padding(op, &a, op->in[MASK], op->in[SCORE_BIAS]);
}

// A cache of at least `total` places: for each sequence its past, then the new tokens, then zeros.
static tw_tensor *write_cache(tw_builder *op, attention *a, size_t which, tw_tensor *cache,
                              tw_tensor *pasts, tw_tensor *total) {
  tw_tensor *tokens = token_count(op, a, which), *fresh = remember(op, a, which, NULL);
  tw_tensor *room = cache ? tw_build_extent(op, cache, 2) : TW_INTS(op, 0);
  tw_tensor *zeros = tw_build_expand(op, tw_build_scalar(op, fresh->type, 0),
                                     tw_build_shape(op, tw_build_slice(op, fresh, 2, 0, 1)));
  tw_tensor *joined = cache ? TW_JOIN(op, 2, cache, fresh, zeros) : TW_JOIN(op, 2, fresh, zeros);
  tw_tensor *places = tw_build_iota(op, TW_DO(op, maximum, total, room));
  tw_tensor *beyond = TW_DO(op, sub, places, tw_onnx_along(op, pasts, 0, 2));
  tw_tensor *sources = TW_DO(op, select, tw_build_by(op, &tw_op_less, beyond, 0), places,
                             TW_DO(op, add, room, TW_DO(op, minimum, beyond, tokens)));
  return a->in[which] = TW_DO_WITH(op, gather, (&(tw_gather_attrs){2, 1}), joined, sources);
}

static tw_tensor *group_query_attention(tw_builder *op) {
  enum { PAST = 3, LAST_PLACES = 5, TOTAL, TABLES, POSITIONS = 9, SCORE_BIAS, OTHERS };
  refuse_option(op, "smooth_softmax");
  refuse_inputs_from(op, OTHERS);
  const bool rotates = tw_onnx_int(op, "do_rotary", 0),
             is_packed = !op->in[TW_KEY] || !op->in[TW_VALUE];
  if (!op->in[LAST_PLACES] || !op->in[TOTAL] ||
      (rotates && !(op->in[TABLES] && op->in[TABLES + 1])))
    return tw_build_fail(op, TWITE_INVALID, "its lengths or its rotary tables are missing");
  const int64_t heads = head_count(op, "num_heads"), shared = head_count(op, "kv_num_heads");
  const int64_t cuts[] = {0, heads, heads + shared, heads + 2 * shared};
  attention a = {.attrs = {{TW_TOKENS_FIRST, TW_TOKENS_FIRST, TW_TOKENS_FIRST},
                           .scale = tw_onnx_float(op, "scale", 0),
                           .causal = tw_onnx_int(op, "causal", 1)}};
  if (!a.attrs.causal) return tw_build_fail(op, TWITE_UNSUPPORTED, "it is not causal");
  for (size_t i = 0; i < TW_MASK; i++)
    a.in[i] = is_packed
                  ? tw_build_slice(op, split_heads(op, op->in[0], cuts[3]), 2, cuts[i], cuts[i + 1])
                  : split_heads(op, op->in[i], i ? shared : heads);
  tw_tensor *tokens = token_count(op, &a, TW_QUERY);
  tw_tensor *lasts = tw_onnx_along(op, tw_build_cast(op, op->in[LAST_PLACES], TWITE_I64), 0, 1);
  // A padded prompt is longer than its sequence, and has no past.
  tw_tensor *pasts = tw_build_by(op, &tw_op_maximum,
                                 TW_DO(op, sub, tw_build_by(op, &tw_op_add, lasts, 1), tokens), 0);
  for (size_t i = 0; i < TW_VALUE && rotates; i++)
    a.in[i] = rotate(op, a.in[i], 2, op->in + TABLES,
                     op->in[POSITIONS] ? op->in[POSITIONS] : positions_from(op, pasts, tokens),
                     tw_onnx_int(op, "rotary_interleaved", 0));
  tw_tensor *total = tw_onnx_along(op, tw_build_cast(op, op->in[TOTAL], TWITE_I64), 0, 1);
  for (size_t i = 0; i < 2; i++)
    op->out[1 + i] = write_cache(op, &a, TW_KEY + i, op->in[PAST + i], pasts, total);
  a.in[TW_PAST] = pasts;
  if (op->in[SCORE_BIAS])
    a.in[TW_MASK] = whole_mask(op, op->in[SCORE_BIAS], token_count(op, &a, TW_KEY), TWITE_F32);
  limit_window(op, &a, (int64_t)tw_onnx_i32(op, "local_window_size", -1) - 1, -1);
  return attend(op, &a);
}

const tw_onnx_row tw_onnx_attention[] = {
    {"", "Attention", 23, &tw_op_attention, standard_attention, 3},
    {"", "RotaryEmbedding", 23, &tw_op_rotary, rotary_embedding, 3},
    {TW_MICROSOFT, "Attention", 1, &tw_op_attention, projecting_attention, 2},
    {TW_MICROSOFT, "GroupQueryAttention", 1, &tw_op_attention, group_query_attention},
    {TW_MICROSOFT, "MultiHeadAttention", 1, &tw_op_attention, multi_head_attention},
    {TW_MICROSOFT, "RotaryEmbedding", 1, &tw_op_rotary, rotary_embedding, 4},
    {0},
};
