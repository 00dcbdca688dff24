// ONNX Runtime's GroupQueryAttention, with its caches.
#include "formats/onnx/heads.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/unary.h"
#include "ops/move/concat.h"
#include "ops/move/gather.h"
#include "ops/move/reshape.h"
#include "ops/move/slice.h"
#include "ops/reduce/norm.h"
#include "ops/reduce/reduce.h"
#include "ops/sequence/append.h"

enum {
  CACHES = 3,
  LAST_PLACES = 5,
  TOTAL,
  TABLES,
  POSITIONS = 9,
  GROUP_BIAS,
  SINKS,
  CACHE_SCALES,
  NORM_GAINS = 14,
  REAL_QUERIES = 16
};
enum { SCORES = 3 }; // The output.

// Where a run lies in its sequences. Each is int64.
typedef struct progress {
  tw_tensor *tokens, *total;  // How many queries there are, and the greatest length.
  tw_tensor *is_prompt;       // A bool: nothing came before. Only such a run may be padded.
  tw_tensor *pasts, *lengths; // For each sequence: its tokens before this run, and after it.
} progress;

static progress progress_of(tw_builder *op, const tw_onnx_heads *a) {
  progress p = {tw_onnx_token_count(op, a, TW_QUERY),
                tw_onnx_along(op, tw_build_cast(op, op->in[TOTAL], TWITE_I64), 0, 1)};
  p.is_prompt = TW_DO(op, equal, p.total, p.tokens);
  tw_tensor *lasts = tw_onnx_along(op, tw_build_cast(op, op->in[LAST_PLACES], TWITE_I64), 0, 1);
  p.lengths = tw_build_by(op, &tw_op_add, lasts, 1);
  if (op->in[REAL_QUERIES]) { // Then any run may be padded, and the total is only a bound.
    tw_tensor *real = tw_onnx_along(op, tw_build_cast(op, op->in[REAL_QUERIES], TWITE_I64), 0, 1);
    p.is_prompt = tw_build_scalar(op, TWITE_BOOL, 0);
    p.pasts = TW_DO(op, sub, p.lengths, real);
    return p;
  }
  p.pasts = TW_DO(op, select, p.is_prompt, TW_INTS(op, 0),
                  tw_build_by(op, &tw_op_maximum, TW_DO(op, sub, p.lengths, p.tokens), 0));
  return p;
}

// A prompt counts on from the first of the given positions, and ignores the others.
static tw_tensor *group_positions(tw_builder *op, const progress *p) {
  tw_tensor *given = op->in[POSITIONS];
  if (!given) return tw_onnx_positions_from(op, p->pasts, p->tokens);
  tw_tensor *first = tw_build_slice(op, tw_onnx_along(op, given, 0, 1), 0, 0, 1);
  return TW_DO(op, select, p->is_prompt, tw_onnx_positions_from(op, first, p->tokens), given);
}

static void rotate_group(tw_builder *op, tw_onnx_heads *a, const progress *p) {
  const bool interleaved = tw_onnx_flag(op, "rotary_interleaved", false);
  if (!tw_onnx_flag(op, "do_rotary", false)) return;
  if (!op->in[TABLES] || !op->in[TABLES + 1]) {
    tw_build_fail(op, TWITE_INVALID, "its rotary tables are missing");
    return;
  }
  tw_onnx_angles angles =
      tw_onnx_angles_at(op, op->in + TABLES, group_positions(op, p), 2, interleaved);
  a->in[TW_QUERY] = tw_onnx_rotate(op, a->in[TW_QUERY], angles);
  for (size_t i = 0; i < 2 && op->in[TW_KEY]; i++) // Keys that come apart may be none.
    angles.tables[i] = TW_DO(op, slice, angles.tables[i], TW_INTS(op, 0),
                             tw_onnx_token_count(op, a, TW_KEY), NULL, TW_INTS(op, 1));
  a->in[TW_KEY] = tw_onnx_rotate(op, a->in[TW_KEY], angles);
}

static void normalise_heads(tw_builder *op, tw_onnx_heads *a) {
  const float both = tw_onnx_float(op, "qk_norm_epsilon", 1e-6F);
  for (size_t i = TW_QUERY; i <= TW_KEY; i++) {
    const tw_norm_attrs attrs = {-1,
                                 tw_onnx_float(op, i ? "k_norm_epsilon" : "q_norm_epsilon", both)};
    if (op->in[NORM_GAINS + i])
      a->in[i] = TW_DO_WITH(op, rms_norm, &attrs, a->in[i], op->in[NORM_GAINS + i]);
  }
}

// ---- A quantised cache holds int8, or pairs of 4 bits that are raised by 8. It is widened to
// floats of the same whole numbers, appended to as any other, and narrowed again.

// 0 if the cache is not quantised.
static int cache_bits(tw_builder *op) {
  const char *const kinds = "NONE PER_TENSOR PER_CHANNEL";
  const bool has_scales = tw_onnx_choice(op, "k_quant_type", kinds);
  const int32_t bits = tw_onnx_i32(op, "kv_cache_bit_width", 0);
  if (has_scales != (tw_onnx_choice(op, "v_quant_type", kinds) > 0) ||
      (has_scales ? bits != 4 && bits != 8 : bits != 0))
    tw_build_fail(
        op, TWITE_UNSUPPORTED,
        "k_quant_type, v_quant_type and a kv_cache_bit_width of 4 or 8 must come together");
  for (size_t i = 0; i < 2; i++) {
    const tw_tensor *cache = op->in[CACHES + i];
    if (has_scales != (op->in[CACHE_SCALES + i] != NULL))
      tw_build_fail(op, TWITE_INVALID, "k_scale and v_scale must come with a quantised cache");
    if (has_scales && cache && cache->type != (bits == 8 ? TWITE_I8 : TWITE_U8))
      tw_build_fail(op, TWITE_UNSUPPORTED, "its cache cannot be %s", twite_type_name(cache->type));
  }
  return op->status ? 0 : bits;
}

// [heads, size], or [1, 1].
static tw_tensor *cache_scale(tw_builder *op, size_t which) {
  tw_tensor *scale = op->in[CACHE_SCALES + which];
  tw_tensor *heads = TW_DO(op, minimum, tw_build_count(op, scale, 0, INT64_MAX),
                           TW_INTS(op, tw_onnx_head_count(op, "kv_num_heads")));
  return tw_build_reshape(op, scale, TW_JOIN(op, 0, heads, TW_INTS(op, -1)));
}

static void widen_cache(tw_builder *op, tw_onnx_heads *a, size_t which, int bits) {
  const float half = bits == 8 ? 128 : 8;
  tw_tensor *steps =
      TW_DO(op, round, TW_DO(op, div, a->in[TW_KEY + which], cache_scale(op, which)));
  steps = TW_DO_WITH(op, clamp, (&(tw_range){-half, half - 1}), steps);
  a->in[TW_KEY + which] = bits == 8 ? steps : tw_build_by(op, &tw_op_add, steps, half);
  tw_tensor *cache = op->in[CACHES + which];
  if (cache && bits == 4) {
    tw_tensor *shape = TW_DO(op, mul, tw_build_shape(op, cache), TW_INTS(op, 1, 1, 1, 2));
    cache = TW_DO_WITH(op, concat, (&(tw_concat_attrs){4, true}),
                       tw_build_by(op, &tw_op_and, cache, 15),
                       tw_build_by(op, &tw_op_shift_right, cache, 4));
    cache = tw_build_reshape_exactly(op, cache, shape);
  }
  if (cache) op->in[CACHES + which] = tw_build_cast(op, cache, TWITE_F32);
}

static void narrow_cache(tw_builder *op, tw_onnx_heads *a, size_t which, int bits) {
  tw_tensor *steps = a->in[TW_KEY + which], *kept = op->out[1 + which];
  if (bits == 4) {
    steps = tw_build_by(op, &tw_op_sub, steps, 8);
    tw_tensor *pairs = tw_build_reshape(op, kept, TW_INTS(op, 0, 0, 0, -1, 2));
    pairs = TW_DO(op, mul, pairs, tw_build_cast(op, TW_INTS(op, 1, 16), TWITE_F32));
    kept = TW_DO(op, reduce_sum, pairs, TW_INTS(op, 4));
  }
  a->in[TW_KEY + which] = TW_DO(op, mul, steps, tw_build_unsqueeze(op, cache_scale(op, which), 1));
  op->out[1 + which] = tw_build_cast(op, kept, bits == 8 ? TWITE_I8 : TWITE_U8);
}

// ---- Caches

static tw_tensor *cache_room(tw_builder *op) {
  return op->in[CACHES] ? tw_build_extent(op, op->in[CACHES], 2) : TW_INTS(op, 0);
}

// For each sequence, the given places along an axis.
static tw_tensor *pick(tw_builder *op, tw_tensor *x, int32_t axis, tw_tensor *places) {
  return TW_DO_WITH(op, gather, (&(tw_gather_attrs){axis, 1}), x, places);
}

// Makes the keys and the values `size` places long. Each sequence has the first `kept` of its
// cache, then its new tokens, then zeros.
static void write_caches(tw_builder *op, tw_onnx_heads *a, tw_tensor *kept, tw_tensor *size) {
  for (size_t i = 0; i < 2; i++) {
    tw_tensor *cache = op->in[CACHES + i], *fresh = a->in[TW_KEY + i];
    if (!cache) cache = tw_build_move_axis(op, tw_build_slice(op, fresh, 1, 0, 0), 2, 1);
    const tw_append_attrs attrs = {TW_TOKENS_FIRST, .is_private = !tw_onnx_wants(op, 1 + i) &&
                                                                  !op->in[CACHE_SCALES]};
    a->in[TW_KEY + i] = TW_DO_WITH(op, append, &attrs, cache, fresh, kept, size);
    a->attrs.order[TW_KEY + i] = TW_HEADS_FIRST;
  }
}

// A node may bring no new keys, and read a cache that another has written.
static void use_whole_caches(tw_builder *op, tw_onnx_heads *a, const progress *p) {
  tw_tensor *fresh = tw_onnx_token_count(op, a, TW_KEY),
            *written = TW_DO(op, sub, p->tokens, fresh);
  tw_tensor *all_or_none = tw_build_by(op, &tw_op_equal, TW_DO(op, mul, written, fresh), 0);
  written = tw_build_require(op, written, all_or_none, "key must have the query's length, or 0");
  write_caches(op, a, TW_DO(op, add, p->pasts, written),
               TW_DO(op, maximum, p->total, cache_room(op)));
  for (size_t i = 0; i < 2; i++) op->out[1 + i] = a->in[TW_KEY + i];
  a->in[TW_PAST] = p->pasts;
  tw_tensor *keys = tw_onnx_token_count(op, a, TW_KEY);
  if (op->in[GROUP_BIAS])
    a->in[TW_MASK] = tw_onnx_whole_mask(op, op->in[GROUP_BIAS], keys, TWITE_F32);
  a->in[TW_LENGTHS] = p->lengths;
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
  return TW_DO(op, minimum, tw_onnx_positions_from(op, firsts, count),
               tw_build_by(op, &tw_op_sub, end, 1));
}

// Such a cache keeps its size, and begins with the latest tokens. The queries may need some that
// are about to be dropped, so they attend to a longer one, from which the outputs are then cut.
static void use_sliding_caches(tw_builder *op, tw_onnx_heads *a, const progress *p,
                               int32_t window) {
  if (window < 1 || !op->in[CACHES])
    tw_build_fail(op, TWITE_INVALID, "sliding_window_cache needs local_window_size and past_key");
  tw_tensor *room = cache_room(op), *stride = tw_build_by(op, &tw_op_sub, room, window - 1.0);
  stride = tw_build_require(op, stride, tw_build_by(op, &tw_op_greater, stride, 0),
                            "a sliding_window_cache must hold local_window_size tokens");
  tw_tensor *added = TW_DO(op, sub, p->lengths, p->pasts);
  tw_tensor *is_whole = TW_DO(op, and, TW_DO(op, equal, added, p->tokens),
                              TW_DO(op, equal, tw_onnx_token_count(op, a, TW_KEY), p->tokens));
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
      tw_build_expand(op, tw_onnx_whole_mask(op, op->in[GROUP_BIAS], p->total, TWITE_F32),
                      TW_JOIN(op, 0, tw_build_shape(op, before), TW_INTS(op, 1, 1, 1)));
  a->in[TW_MASK] = pick(op, bias, 3, places_from(op, before, size, p->total));
}

// They have a column for each token, which is 0 where the query does not see it.
static tw_tensor *shown_scores(tw_builder *op, tw_tensor *scores, const progress *p, bool is_causal,
                               int32_t window) {
  tw_tensor *keys = tw_build_iota(op, p->total);
  tw_tensor *own =
      TW_DO(op, unsqueeze, tw_onnx_positions_from(op, p->pasts, p->tokens), TW_INTS(op, 1, 3));
  tw_tensor *seen = TW_DO(op, less, keys, tw_onnx_per_batch(op, p->lengths));
  if (is_causal) seen = TW_DO(op, and, seen, TW_DO(op, less_equal, keys, own));
  if (window > 0)
    seen = TW_DO(op, and, seen, TW_DO(op, greater, keys, tw_build_by(op, &tw_op_sub, own, window)));
  return TW_DO(op, select, seen,
               TW_DO(op, slice, scores, TW_INTS(op, 0), p->total, NULL, TW_INTS(op, 3)),
               tw_build_scalar(op, scores->type, 0));
}

// `qk_output` is 1 for the scores before the softmax, and 2 for those after it.
static tw_score_stage score_stage(tw_builder *op) {
  const int64_t stage = tw_onnx_int(op, "qk_output", 0);
  if (stage < 0 || stage > 2 || (stage > 0) != tw_onnx_wants(op, SCORES))
    tw_build_fail(op, TWITE_INVALID, "a qk_output of 1 or 2 must come with output 3, output_qk");
  return stage == 2 ? TW_NORMALISED : stage == 1 ? TW_MASKED : TW_SCALED;
}

static tw_tensor *group_query_attention(tw_builder *op) {

  if (!op->in[LAST_PLACES] || !op->in[TOTAL])
    return tw_build_fail(op, TWITE_INVALID, "its lengths are missing");
  if (!op->in[TW_KEY] != !op->in[TW_VALUE] || !op->in[CACHES] != !op->in[CACHES + 1])
    return tw_build_fail(op, TWITE_INVALID, "its keys and values must come in pairs");
  const int32_t window = tw_onnx_i32(op, "local_window_size", -1);
  if (window == 0) return tw_build_fail(op, TWITE_UNSUPPORTED, "its local_window_size is 0");
  const int64_t heads = tw_onnx_head_count(op, "num_heads"),
                shared = tw_onnx_head_count(op, "kv_num_heads");
  const int64_t cuts[] = {0, heads, heads + shared, heads + 2 * shared};
  tw_onnx_heads a = {.attrs = {{TW_TOKENS_FIRST, TW_TOKENS_FIRST, TW_TOKENS_FIRST},
                               .scale = tw_onnx_float(op, "scale", 0),
                               .soft_cap = tw_onnx_soft_cap(op),
                               .causal = tw_onnx_flag(op, "causal", true),
                               .shown = score_stage(op)}};
  if (!a.attrs.causal && window > 0)
    return tw_build_fail(op, TWITE_INVALID, "a local_window_size needs causal attention");
  for (size_t i = 0; i < TW_MASK; i++)
    a.in[i] = op->in[TW_KEY] ? tw_onnx_split_heads(op, op->in[i], i ? shared : heads)
                             : tw_build_slice(op, tw_onnx_split_heads(op, op->in[0], cuts[3]), 2,
                                              cuts[i], cuts[i + 1]);
  const progress p = progress_of(op, &a);
  normalise_heads(op, &a);
  rotate_group(op, &a, &p);
  const int bits = cache_bits(op);
  for (size_t i = 0; bits && i < 2; i++) widen_cache(op, &a, i, bits);
  const bool slides = tw_onnx_flag(op, "sliding_window_cache", false);
  if (slides && (op->in[REAL_QUERIES] || tw_onnx_wants(op, SCORES)))
    return tw_build_fail(op, TWITE_UNSUPPORTED,
                         "its sliding_window_cache has query_seqlens or output_qk");
  if (slides)
    use_sliding_caches(op, &a, &p, window);
  else
    use_whole_caches(op, &a, &p);
  for (size_t i = 0; bits && i < 2; i++) narrow_cache(op, &a, i, bits);
  tw_onnx_limit_window(op, &a, (int64_t)window - 1, -1);
  // A smooth softmax has a sink of 0.
  const int64_t smooths = tw_onnx_int(op, "smooth_softmax", -1);
  if (smooths < -1 || smooths > 1)
    tw_build_fail(op, TWITE_UNSUPPORTED, "its smooth_softmax is not known");
  a.in[TW_SINKS] = op->in[SINKS] || smooths < 1 ? op->in[SINKS] : tw_build_scalar(op, TWITE_F32, 0);
  tw_tensor *scores = NULL, *y = tw_onnx_attend(op, &a, tw_onnx_wants(op, SCORES) ? &scores : NULL);
  if (scores) op->out[SCORES] = shown_scores(op, scores, &p, a.attrs.causal, window);
  return y;
}

const tw_onnx_row tw_onnx_group_query[] = {
    {TW_MICROSOFT, "GroupQueryAttention", 1, &tw_op_attention, group_query_attention,
     .optional = 16},
    {0},
};
