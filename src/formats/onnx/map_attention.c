// Attention and rotary positions, in the default domain's forms and com.microsoft's.
#include "formats/onnx/networks.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/linear/matmul.h"
#include "ops/move/concat.h"
#include "ops/move/gather.h"
#include "ops/move/pad.h"
#include "ops/move/reshape.h"
#include "ops/move/slice.h"
#include "ops/reduce/reduce.h"
#include "ops/sequence/attention.h"
#include "ops/sequence/rotary.h"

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
  if (!is_flat) (void)tw_onnx_int(op, heads, 0); // The shape tells it.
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

// Gives the result in the form of the query, and sets `scores` unless that is null.
static tw_tensor *attend(tw_builder *op, attention *a, tw_tensor **scores) {
  a->attrs.out_order = a->attrs.order[TW_QUERY];
  if (!a->attrs.causal) a->in[TW_PAST] = NULL;
  tw_tensor *out[2] = {tw_build_result(op, a->in[TW_QUERY]->type, 4)};
  if (scores) out[1] = *scores = tw_build_result(op, out[0]->type, 4);
  tw_tensor *y = tw_build_add(op, (tw_node){.op = &tw_op_attention,
                                            .attrs = &a->attrs,
                                            .in = a->in,
                                            .out = out,
                                            .in_count = TW_ATTENTION_INPUTS,
                                            .out_count = out[1] ? 2 : 1});
  return a->attrs.out_order == TW_HEADS_FIRST ? y : join_heads(op, y);
}

static float soft_cap(tw_builder *op) { return fmaxf(tw_onnx_float(op, "softcap", 0), 0); }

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
                           .soft_cap = soft_cap(op),
                           .causal = tw_onnx_flag(op, "is_causal", false),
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
  return attend(op, &a, tw_onnx_wants(op, 3) ? &op->out[3] : NULL);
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

// A table with only so many pairs in a row. ONNX Runtime's own operator does not cut the rows of a
// wider one short, but reads its elements as if the rows had that length.
static tw_tensor *narrowed(tw_builder *op, tw_tensor *table, int64_t pairs) {
  if (tw_build_is_fixed(table) && table->shape.rank == 2 && table->shape.dims[1] == pairs)
    return table;
  if (!*op->row->domain) return tw_build_slice(op, table, -1, 0, pairs);
  tw_tensor *rows = tw_build_extent(op, table, 0),
            *flat = tw_build_reshape(op, table, TW_INTS(op, -1));
  flat = TW_DO(op, slice, flat, TW_INTS(op, 0), tw_build_by(op, &tw_op_mul, rows, (double)pairs));
  return tw_build_reshape_exactly(op, flat, TW_JOIN(op, 0, rows, TW_INTS(op, pairs)));
}

static tw_tensor *rotary_embedding(tw_builder *op) {
  const bool is_microsoft = *op->row->domain, is_flat = tw_build_rank(op, op->in[0]) == 3;
  tw_tensor *x = op->in[0], *positions = op->in[is_microsoft ? 1 : 3];
  tw_tensor *tables[] = {op->in[1 + is_microsoft], op->in[2 + is_microsoft]};
  const int32_t width = tw_onnx_i32(op, "rotary_embedding_dim", 0);
  for (size_t i = 0; i < 2 && width > 0; i++) tables[i] = narrowed(op, tables[i], width / 2);
  if (is_microsoft && tw_build_rank(op, positions) < 2)
    positions = positions_from(op, positions, tw_build_extent(op, x, is_flat ? 1 : 2));
  const bool has_heads = tw_onnx_int(op, "num_heads", 0); // Moot if the shape tells them.
  if (is_flat && is_microsoft && !has_heads) {
    tw_tensor *size = tw_build_by(op, &tw_op_mul, tw_build_extent(op, tables[0], -1), 2);
    x = tw_build_reshape(op, x, TW_JOIN(op, 0, TW_INTS(op, 0, 0, -1), size));
  } else if (is_flat) {
    x = split_heads(op, x, head_count(op, "num_heads"));
  }
  x = rotate(op, x, is_flat ? 2 : 1, tables, positions, tw_onnx_flag(op, "interleaved", false));
  return is_flat ? join_heads(op, x) : x;
}

// ---- com.microsoft

// The scores are the fourth output of each operator below that has them.
static void refuse_scores(tw_builder *op, const char *name) {
  if (tw_onnx_wants(op, 3)) tw_build_fail(op, TWITE_UNSUPPORTED, "it has output 3, %s", name);
}

// A list gives each sequence's end. Each one's start may follow, or else 2 × batch + 2 offsets
// that only a GPU's kernels need.
static tw_tensor *keys_in_range(tw_builder *op, const attention *a, tw_tensor *list) {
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
  tw_tensor *keys = tw_build_iota(op, token_count(op, a, TW_KEY));
  return TW_DO(op, and, TW_DO(op, greater_equal, keys, per_batch(op, starts)),
               TW_DO(op, less, keys, per_batch(op, ends)));
}

// A padding mask is such a list, or a flag for each key, or one for each query and key.
static tw_tensor *real_keys(tw_builder *op, const attention *a, tw_tensor *mask) {
  const int rank = tw_build_rank(op, mask);
  if (rank < 1 || rank > 3)
    return tw_build_fail(op, TWITE_UNSUPPORTED, "its mask has rank %d", rank);
  if (rank == 1) return keys_in_range(op, a, mask);
  tw_tensor *is_real = tw_build_by(op, &tw_op_greater, mask, 0);
  if (rank == 3) return with_axis(op, is_real, 1);
  // One flag for all of a sequence's keys counts for nothing.
  tw_tensor *is_shared = tw_build_by(op, &tw_op_equal, tw_build_extent(op, mask, 1), 1);
  return TW_DO(op, unsqueeze, TW_DO(op, or, is_real, is_shared), TW_INTS(op, 1, 2));
}

// Which keys the first `rows` queries see with `unidirectional`: each sees the past and the new
// keys up to its own place, but the last sees all, however many there are.
static tw_tensor *keys_so_far(tw_builder *op, const attention *a, tw_tensor *rows) {
  tw_tensor *queries = with_axis(op, tw_build_iota(op, rows), 1);
  tw_tensor *own = a->in[TW_PAST] ? TW_DO(op, add, queries, a->in[TW_PAST]) : queries;
  return TW_DO(op, or, TW_DO(op, less_equal, tw_build_iota(op, token_count(op, a, TW_KEY)), own),
               TW_DO(op, equal, queries, tw_build_by(op, &tw_op_sub, rows, 1)));
}

// The same through `causal`, which saves work. That lets the last query see the last key, and a
// mask holds the other queries back if there are more new keys than queries.
static void look_back(tw_builder *op, attention *a) {
  tw_tensor *past = a->in[TW_PAST] ? a->in[TW_PAST] : TW_INTS(op, 0);
  tw_tensor *queries = token_count(op, a, TW_QUERY);
  tw_tensor *before = TW_DO(op, sub, token_count(op, a, TW_KEY), queries);
  tw_tensor *has_more = TW_DO(op, greater, before, past);
  if (tw_is_constant(has_more) && !tw_int_at(has_more, 0)) return;
  allow_only(op, a, keys_so_far(op, a, TW_DO(op, select, has_more, queries, TW_INTS(op, 1))));
  a->in[TW_PAST] = TW_DO(op, maximum, before, past);
}

// ONNX Runtime hides no key. It adds `mask_filter_value` to the score of padding, and the lowest
// float to that of a later key. The second amounts to hiding unless other scores are as low.
static void add_masks(tw_builder *op, attention *a, tw_tensor *padding, tw_tensor *bias) {
  const float filter = tw_onnx_float(op, "mask_filter_value", -10000);
  const bool is_unidirectional = tw_onnx_flag(op, "unidirectional", false);
  const twite_type type = a->in[TW_QUERY]->type;
  a->attrs.scale = tw_onnx_float(op, "scale", 0);
  a->attrs.is_bare = true;
  a->attrs.causal = is_unidirectional && !bias && (!padding || filter > -FLT_MAX);
  tw_tensor *zero = tw_build_scalar(op, type, 0), *mask = NULL;
  if (padding)
    mask = TW_DO(op, select, real_keys(op, a, padding), zero, tw_build_scalar(op, type, filter));
  if (is_unidirectional && !a->attrs.causal)
    mask = TW_DO(op, select, keys_so_far(op, a, token_count(op, a, TW_QUERY)), mask ? mask : zero,
                 tw_build_scalar(op, type, -FLT_MAX));
  a->in[TW_MASK] = mask && bias ? TW_DO(op, add, mask, bias) : mask ? mask : bias;
}

static tw_tensor *projecting_attention(tw_builder *op) {
  enum { MASK = 3, PAST, SCORE_BIAS };
  tw_tensor *all = TW_DO(op, matmul, op->in[0], op->in[1], op->in[2]), *parts[TW_MASK];
  for (size_t i = 0; i < TW_MASK; i++) parts[i] = tw_build_result(op, all->type, 3);
  tw_build_add(op, (tw_node){&tw_op_split, &(tw_concat_attrs){2},
                             TW_IN(all, tw_onnx_attribute(op, "qkv_hidden_sizes", TW_ONNX_INTS)),
                             .out = parts, .out_count = TW_MASK});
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
  add_masks(op, &a, op->in[MASK], op->in[SCORE_BIAS]);
  return attend(op, &a, NULL);
}

static tw_tensor *multi_head_attention(tw_builder *op) {
  enum { BIAS = 3, MASK, SCORE_BIAS, PAST };
  refuse_scores(op, "qk");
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
  add_masks(op, &a, op->in[MASK], op->in[SCORE_BIAS]);
  if (a.attrs.causal) look_back(op, &a);
  return attend(op, &a, NULL);
}

// ---- GroupQueryAttention

enum { CACHES = 3, LAST_PLACES = 5, TOTAL, TABLES, POSITIONS = 9, GROUP_BIAS };

// Where a run lies in its sequences. Each is int64.
typedef struct progress {
  tw_tensor *tokens, *total;  // How many queries there are, and the greatest length.
  tw_tensor *is_prompt;       // A bool: nothing came before. Only such a run may be padded.
  tw_tensor *pasts, *lengths; // For each sequence: its tokens before this run, and after it.
} progress;

static progress progress_of(tw_builder *op, const attention *a) {
  progress p = {token_count(op, a, TW_QUERY),
                tw_onnx_along(op, tw_build_cast(op, op->in[TOTAL], TWITE_I64), 0, 1)};
  p.is_prompt = TW_DO(op, equal, p.total, p.tokens);
  tw_tensor *lasts = tw_onnx_along(op, tw_build_cast(op, op->in[LAST_PLACES], TWITE_I64), 0, 1);
  p.lengths = tw_build_by(op, &tw_op_add, lasts, 1);
  p.pasts = TW_DO(op, select, p.is_prompt, TW_INTS(op, 0),
                  tw_build_by(op, &tw_op_maximum, TW_DO(op, sub, p.lengths, p.tokens), 0));
  return p;
}

// A prompt counts on from the first of the given positions, and ignores the others.
static tw_tensor *group_positions(tw_builder *op, const progress *p) {
  tw_tensor *given = op->in[POSITIONS];
  if (!given) return positions_from(op, p->pasts, p->tokens);
  tw_tensor *first = tw_build_slice(op, tw_onnx_along(op, given, 0, 1), 0, 0, 1);
  return TW_DO(op, select, p->is_prompt, positions_from(op, first, p->tokens), given);
}

static void rotate_group(tw_builder *op, attention *a, const progress *p) {
  const bool interleaved = tw_onnx_flag(op, "rotary_interleaved", false);
  if (!tw_onnx_flag(op, "do_rotary", false)) return;
  if (!op->in[TABLES] || !op->in[TABLES + 1]) {
    tw_build_fail(op, TWITE_INVALID, "its rotary tables are missing");
    return;
  }
  tw_tensor *positions = group_positions(op, p);
  a->in[TW_QUERY] = rotate(op, a->in[TW_QUERY], 2, op->in + TABLES, positions, interleaved);
  positions = TW_DO(op, slice, positions, TW_INTS(op, 0), token_count(op, a, TW_KEY), NULL,
                    TW_INTS(op, 1)); // There may be no new keys.
  a->in[TW_KEY] = rotate(op, a->in[TW_KEY], 2, op->in + TABLES, positions, interleaved);
}

static tw_tensor *cache_room(tw_builder *op) {
  return op->in[CACHES] ? tw_build_extent(op, op->in[CACHES], 2) : TW_INTS(op, 0);
}

// For each sequence, the given places along an axis.
static tw_tensor *pick(tw_builder *op, tw_tensor *x, int32_t axis, tw_tensor *places) {
  return TW_DO_WITH(op, gather, (&(tw_gather_attrs){axis, 1}), x, places);
}

// Makes the keys and the values `size` places long. Each sequence has the first `kept` of its
// cache, then its new tokens, then zeros.
static void write_caches(tw_builder *op, attention *a, tw_tensor *kept, tw_tensor *size) {
  tw_tensor *room = cache_room(op), *tokens = token_count(op, a, TW_KEY);
  tw_tensor *fits = TW_DO(op, and, TW_DO(op, less_equal, kept, room),
                          TW_DO(op, less_equal, TW_DO(op, add, kept, tokens), size));
  kept = tw_build_require(op, kept, fits, "seqlens_k must fit past_key and total_sequence_length");
  tw_tensor *places = tw_build_iota(op, size);
  tw_tensor *beyond = TW_DO(op, sub, places, tw_onnx_along(op, kept, 0, 2));
  tw_tensor *sources = TW_DO(op, select, tw_build_by(op, &tw_op_less, beyond, 0), places,
                             TW_DO(op, add, room, TW_DO(op, minimum, beyond, tokens)));
  for (size_t i = 0; i < 2; i++) {
    tw_tensor *cache = op->in[CACHES + i], *fresh = remember(op, a, TW_KEY + i, NULL);
    tw_tensor *row = TW_JOIN(op, 0, tw_build_slice(op, tw_build_shape(op, fresh), 0, 0, 2),
                             TW_INTS(op, 1), tw_build_extent(op, fresh, 3));
    tw_tensor *zeros = tw_build_expand(op, tw_build_scalar(op, fresh->type, 0), row);
    tw_tensor *joined = cache ? TW_JOIN(op, 2, cache, fresh, zeros) : TW_JOIN(op, 2, fresh, zeros);
    a->in[TW_KEY + i] = pick(op, joined, 2, sources);
  }
}

// A node may bring no new keys, and read a cache that another has written.
static void use_whole_caches(tw_builder *op, attention *a, const progress *p) {
  tw_tensor *fresh = token_count(op, a, TW_KEY), *written = TW_DO(op, sub, p->tokens, fresh);
  tw_tensor *all_or_none = tw_build_by(op, &tw_op_equal, TW_DO(op, mul, written, fresh), 0);
  written = tw_build_require(op, written, all_or_none, "key must have the query's length, or 0");
  write_caches(op, a, TW_DO(op, add, p->pasts, written),
               TW_DO(op, maximum, p->total, cache_room(op)));
  for (size_t i = 0; i < 2; i++) op->out[1 + i] = a->in[TW_KEY + i];
  a->in[TW_PAST] = p->pasts;
  tw_tensor *keys = token_count(op, a, TW_KEY);
  if (op->in[GROUP_BIAS]) a->in[TW_MASK] = whole_mask(op, op->in[GROUP_BIAS], keys, TWITE_F32);
  allow_only(op, a, TW_DO(op, less, tw_build_iota(op, keys), per_batch(op, p->lengths)));
}

// How many of a sequence's `length` tokens a sliding cache has dropped. When it overflows, it drops
// `stride` at once, which leaves just the window.
static tw_tensor *dropped(tw_builder *op, tw_tensor *length, int32_t window, tw_tensor *stride) {
  tw_tensor *excess =
      tw_build_by(op, &tw_op_maximum, tw_build_by(op, &tw_op_sub, length, window), 0);
  return TW_DO(op, mul, TW_DO(op, floor_div, excess, stride), stride);
}

// For each sequence, `count` places from its own first one, but none past `end`.
static tw_tensor *places_from(tw_builder *op, tw_tensor *firsts, tw_tensor *count, tw_tensor *end) {
  return TW_DO(op, minimum, positions_from(op, firsts, count), tw_build_by(op, &tw_op_sub, end, 1));
}

// Such a cache keeps its size, and begins with the latest tokens. The queries may need some that
// are about to be dropped, so they attend to a longer one, from which the outputs are then cut.
static void use_sliding_caches(tw_builder *op, attention *a, const progress *p, int32_t window) {
  if (window < 1 || !op->in[CACHES])
    tw_build_fail(op, TWITE_INVALID, "sliding_window_cache needs local_window_size and past_key");
  tw_tensor *room = cache_room(op), *stride = tw_build_by(op, &tw_op_sub, room, window - 1.0);
  stride = tw_build_require(op, stride, tw_build_by(op, &tw_op_greater, stride, 0),
                            "a sliding_window_cache must hold local_window_size tokens");
  tw_tensor *added = TW_DO(op, sub, p->lengths, p->pasts);
  tw_tensor *is_whole = TW_DO(op, and, TW_DO(op, equal, added, p->tokens),
                              TW_DO(op, equal, token_count(op, a, TW_KEY), p->tokens));
  tw_tensor *before = tw_build_require(op, dropped(op, p->pasts, window, stride), is_whole,
                                       "a sliding_window_cache needs a new key for each query");
  tw_tensor *size = tw_build_by(op, &tw_op_add, TW_DO(op, add, room, p->tokens), 1);
  a->in[TW_PAST] = TW_DO(op, sub, p->pasts, before);
  write_caches(op, a, a->in[TW_PAST], size); // The last place always holds zeros.
  tw_tensor *shift = TW_DO(op, sub, dropped(op, p->lengths, window, stride), before);
  tw_tensor *staying = places_from(op, shift, room, size);
  for (size_t i = 0; i < 2; i++) op->out[1 + i] = pick(op, a->in[TW_KEY + i], 2, staying);
  if (!op->in[GROUP_BIAS]) return;
  // The bias has a column for every token, dropped or not.
  tw_tensor *bias =
      tw_build_expand(op, whole_mask(op, op->in[GROUP_BIAS], p->total, TWITE_F32),
                      TW_JOIN(op, 0, tw_build_shape(op, before), TW_INTS(op, 1, 1, 1)));
  a->in[TW_MASK] = pick(op, bias, 3, places_from(op, before, size, p->total));
}

static void refuse_group_options(tw_builder *op) {
  refuse_scores(op, "output_qk");
  tw_onnx_choice(op, "k_quant_type", "NONE");
  tw_onnx_choice(op, "v_quant_type", "NONE");
  const int64_t smooths = tw_onnx_int(op, "smooth_softmax", -1);
  if (smooths != -1 && smooths != 0) tw_build_fail(op, TWITE_UNSUPPORTED, "smooth_softmax is set");
  if (!tw_onnx_flag(op, "causal", true)) tw_build_fail(op, TWITE_UNSUPPORTED, "it is not causal");
}

static tw_tensor *group_query_attention(tw_builder *op) {
  refuse_group_options(op);
  if (!op->in[LAST_PLACES] || !op->in[TOTAL])
    return tw_build_fail(op, TWITE_INVALID, "its lengths are missing");
  if (!op->in[TW_KEY] != !op->in[TW_VALUE] || !op->in[CACHES] != !op->in[CACHES + 1])
    return tw_build_fail(op, TWITE_INVALID, "its keys and values must come in pairs");
  const int32_t window = tw_onnx_i32(op, "local_window_size", -1);
  if (window == 0) return tw_build_fail(op, TWITE_UNSUPPORTED, "its local_window_size is 0");
  const int64_t heads = head_count(op, "num_heads"), shared = head_count(op, "kv_num_heads");
  const int64_t cuts[] = {0, heads, heads + shared, heads + 2 * shared};
  attention a = {.attrs = {{TW_TOKENS_FIRST, TW_TOKENS_FIRST, TW_TOKENS_FIRST},
                           .scale = tw_onnx_float(op, "scale", 0),
                           .soft_cap = soft_cap(op),
                           .causal = true}};
  for (size_t i = 0; i < TW_MASK; i++)
    a.in[i] = op->in[TW_KEY] ? split_heads(op, op->in[i], i ? shared : heads)
                             : tw_build_slice(op, split_heads(op, op->in[0], cuts[3]), 2, cuts[i],
                                              cuts[i + 1]);
  const progress p = progress_of(op, &a);
  rotate_group(op, &a, &p);
  if (tw_onnx_flag(op, "sliding_window_cache", false))
    use_sliding_caches(op, &a, &p, window);
  else
    use_whole_caches(op, &a, &p);
  limit_window(op, &a, (int64_t)window - 1, -1);
  return attend(op, &a, NULL);
}

const tw_onnx_row tw_onnx_attention[] = {
    {"", "Attention", 23, &tw_op_attention, standard_attention, 3, .optional = 4},
    {"", "RotaryEmbedding", 23, &tw_op_rotary, rotary_embedding, 3, .optional = 1},
    {TW_MICROSOFT, "Attention", 1, &tw_op_attention, projecting_attention, 2, .optional = 4,
     .refused_inputs = "past_sequence_length "},
    {TW_MICROSOFT, "GroupQueryAttention", 1, &tw_op_attention, group_query_attention,
     .optional = 10,
     .refused_inputs = "head_sink k_scale v_scale q_norm_weight k_norm_weight query_seqlens "},
    {TW_MICROSOFT, "MultiHeadAttention", 1, &tw_op_attention, multi_head_attention, .optional = 7,
     .refused_inputs = "past_sequence_length cache_indirection "},
    {TW_MICROSOFT, "RotaryEmbedding", 1, &tw_op_rotary, rotary_embedding, 4},
    {0},
};
