// The default domain's attention, rotary positions, and what all forms of attention share.
#include "formats/onnx/heads.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/move/concat.h"
#include "ops/move/gather.h"
#include "ops/move/pad.h"
#include "ops/move/reshape.h"
#include "ops/move/slice.h"
#include "ops/reduce/reduce.h"
#include "ops/sequence/rotary.h"

#include <float.h>

static tw_tensor *with_axis(tw_builder *op, tw_tensor *x, int64_t axis) {
  return TW_DO(op, unsqueeze, x, TW_INTS(op, axis));
}

tw_tensor *tw_onnx_per_batch(tw_builder *op, tw_tensor *list) {
  return tw_onnx_along(op, tw_build_cast(op, list, TWITE_I64), 0, 4);
}

int64_t tw_onnx_head_count(tw_builder *op, const char *name) {
  const int32_t heads = tw_onnx_i32(op, name, 0);
  if (heads < 1) tw_build_fail(op, TWITE_INVALID, "%s must be positive", name);
  return heads;
}

tw_tensor *tw_onnx_split_heads(tw_builder *op, tw_tensor *x, int64_t heads) {
  tw_tensor *size = tw_build_by(op, &tw_op_floor_div, tw_build_extent(op, x, 2), (double)heads);
  return tw_build_reshape(op, x, TW_JOIN(op, 0, TW_INTS(op, 0, 0, heads), size));
}

static tw_tensor *join_heads(tw_builder *op, tw_tensor *x) {
  tw_tensor *width = TW_DO(op, mul, tw_build_extent(op, x, 2), tw_build_extent(op, x, 3));
  return tw_build_reshape(op, x, TW_JOIN(op, 0, TW_INTS(op, 0, 0), width));
}

void tw_onnx_take_heads(tw_builder *op, tw_onnx_heads *a, size_t which, tw_tensor *x,
                        const char *heads) {
  const int rank = tw_build_rank(op, x);
  if (rank != 3 && rank != 4)
    tw_build_fail(op, TWITE_INVALID, "\"%.200s\" has rank %d, and not 3 or 4", x->name, rank);
  const bool is_flat = rank == 3;
  a->in[which] = is_flat ? tw_onnx_split_heads(op, x, tw_onnx_head_count(op, heads)) : x;
  if (!is_flat) (void)tw_onnx_int(op, heads, 0); // The shape tells it.
  a->attrs.order[which] = is_flat ? TW_TOKENS_FIRST : TW_HEADS_FIRST;
}

tw_tensor *tw_onnx_token_count(tw_builder *op, const tw_onnx_heads *a, size_t which) {
  return tw_build_extent(op, a->in[which], a->attrs.order[which] == TW_HEADS_FIRST ? 2 : 1);
}

tw_tensor *tw_onnx_remember(tw_builder *op, tw_onnx_heads *a, size_t which, tw_tensor *past) {
  if (a->attrs.order[which] != TW_HEADS_FIRST)
    a->in[which] = tw_build_move_axis(op, a->in[which], 2, 1);
  a->attrs.order[which] = TW_HEADS_FIRST;
  if (past) {
    a->in[which] = TW_JOIN(op, 2, past, a->in[which]);
    a->in[TW_PAST] = tw_build_extent(op, past, 2);
  }
  return a->in[which];
}

void tw_onnx_use_caches(tw_builder *op, tw_onnx_heads *a, size_t first) {
  for (size_t i = 0; i < 2; i++)
    if (op->in[first + i] || tw_onnx_wants(op, 1 + i))
      op->out[1 + i] = tw_onnx_remember(op, a, TW_KEY + i, op->in[first + i]);
}

void tw_onnx_allow_only(tw_builder *op, tw_onnx_heads *a, tw_tensor *allowed) {
  tw_tensor *mask = a->in[TW_MASK];
  a->in[TW_MASK] = !mask                      ? allowed
                   : mask->type == TWITE_BOOL ? TW_DO(op, and, mask, allowed)
                                              : TW_DO(op, select, allowed, mask,
                                                      tw_build_scalar(op, mask->type, -INFINITY));
}

void tw_onnx_limit_window(tw_builder *op, tw_onnx_heads *a, int64_t before, int64_t after) {
  if (before < 0 && after < 0) return;
  if (a->attrs.causal) {
    if (before >= 0) a->in[TW_WINDOW] = TW_INTS(op, before + 1);
    return;
  }
  tw_tensor *own = with_axis(op, tw_build_iota(op, tw_onnx_token_count(op, a, TW_QUERY)), 1);
  if (a->in[TW_PAST]) own = TW_DO(op, add, own, tw_onnx_per_batch(op, a->in[TW_PAST]));
  tw_tensor *keys = tw_build_iota(op, tw_onnx_token_count(op, a, TW_KEY));
  if (before >= 0)
    tw_onnx_allow_only(
        op, a, TW_DO(op, greater_equal, keys, tw_build_by(op, &tw_op_sub, own, (double)before)));
  if (after >= 0)
    tw_onnx_allow_only(
        op, a, TW_DO(op, less_equal, keys, tw_build_by(op, &tw_op_add, own, (double)after)));
}

tw_tensor *tw_onnx_attend(tw_builder *op, tw_onnx_heads *a, tw_tensor **scores) {
  a->attrs.out_order = a->attrs.order[TW_QUERY];
  if (!a->attrs.causal) a->in[TW_PAST] = NULL;
  a->attrs.is_limited = a->in[TW_LENGTHS] || a->in[TW_WINDOW] || a->in[TW_SINKS];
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

float tw_onnx_soft_cap(tw_builder *op) { return fmaxf(tw_onnx_float(op, "softcap", 0), 0); }

tw_tensor *tw_onnx_whole_mask(tw_builder *op, tw_tensor *mask, tw_tensor *keys, twite_type type) {
  if (mask->type != TWITE_BOOL) mask = tw_build_cast(op, mask, type);
  const int rank = tw_build_rank(op, mask);
  if (rank > 4) tw_build_fail(op, TWITE_INVALID, "its mask has rank %d", rank);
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
  tw_onnx_heads a = {.attrs = {.scale = tw_onnx_float(op, "scale", 0),
                               .soft_cap = tw_onnx_soft_cap(op),
                               .causal = tw_onnx_flag(op, "is_causal", false),
                               .shown = (tw_score_stage)shown}};
  if (a.attrs.scale == 0 && tw_onnx_has(op, "scale")) a.attrs.scale = FLT_MIN;
  for (size_t i = 0; i < TW_MASK; i++)
    tw_onnx_take_heads(op, &a, i, op->in[i], i ? "kv_num_heads" : "q_num_heads");
  tw_onnx_use_caches(op, &a, PAST);
  tw_tensor *keys = tw_onnx_token_count(op, &a, TW_KEY), *lengths = op->in[LENGTHS];
  if (op->in[MASK]) a.in[TW_MASK] = tw_onnx_whole_mask(op, op->in[MASK], keys, op->in[0]->type);
  if (lengths) {
    a.in[TW_PAST] = TW_DO(op, sub, lengths, tw_onnx_token_count(op, &a, TW_QUERY));
    a.in[TW_LENGTHS] = lengths;
  }
  tw_onnx_limit_window(op, &a, tw_onnx_i32(op, "left_window_size", -1),
                       tw_onnx_i32(op, "right_window_size", -1));
  return tw_onnx_attend(op, &a, tw_onnx_wants(op, 3) ? &op->out[3] : NULL);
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

tw_onnx_angles tw_onnx_angles_at(tw_builder *op, tw_tensor *const tables[2], tw_tensor *positions,
                                 int head_axis, bool interleaved) {
  tw_onnx_angles angles = {.width =
                               tw_build_by(op, &tw_op_mul, tw_build_extent(op, tables[0], -1), 2),
                           .interleaved = interleaved};
  for (size_t i = 0; i < 2; i++)
    angles.tables[i] =
        for_each_element(op, at_positions(op, tables[i], positions), interleaved, head_axis);
  return angles;
}

tw_tensor *tw_onnx_rotate(tw_builder *op, tw_tensor *x, tw_onnx_angles angles) {
  tw_tensor *const *wide = angles.tables, *width = angles.width;
  const tw_rotary_attrs attrs = {angles.interleaved};
  tw_tensor *rest = TW_DO(op, sub, tw_build_extent(op, x, 3), width);
  if (tw_is_constant(rest) && tw_int_at(rest, 0) == 0)
    return TW_DO_WITH(op, rotary, &attrs, x, wide[1], wide[0]);
  tw_tensor *last = TW_INTS(op, 3);
  tw_tensor *front = TW_DO(op, slice, x, TW_INTS(op, 0), width, NULL, last);
  return TW_JOIN(op, 3, TW_DO_WITH(op, rotary, &attrs, front, wide[1], wide[0]),
                 TW_DO(op, slice, x, width, TW_INTS(op, INT64_MAX), NULL, last));
}

tw_tensor *tw_onnx_positions_from(tw_builder *op, tw_tensor *firsts, tw_tensor *tokens) {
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
    positions = tw_onnx_positions_from(op, positions, tw_build_extent(op, x, is_flat ? 1 : 2));
  const bool has_heads = tw_onnx_int(op, "num_heads", 0); // Moot if the shape tells them.
  if (is_flat && is_microsoft && !has_heads) {
    tw_tensor *size = tw_build_by(op, &tw_op_mul, tw_build_extent(op, tables[0], -1), 2);
    x = tw_build_reshape(op, x, TW_JOIN(op, 0, TW_INTS(op, 0, 0, -1), size));
  } else if (is_flat) {
    x = tw_onnx_split_heads(op, x, tw_onnx_head_count(op, "num_heads"));
  }
  x = tw_onnx_rotate(op, x,
                     tw_onnx_angles_at(op, tables, positions, is_flat ? 2 : 1,
                                       tw_onnx_flag(op, "interleaved", false)));
  return is_flat ? join_heads(op, x) : x;
}

const tw_onnx_row tw_onnx_attention[] = {
    {"", "Attention", 23, &tw_op_attention, standard_attention, 3, .optional = 4},
    {"", "RotaryEmbedding", 23, &tw_op_rotary, rotary_embedding, 3, .optional = 1},
    {TW_MICROSOFT, "RotaryEmbedding", 1, &tw_op_rotary, rotary_embedding, 4},
    {0},
};
