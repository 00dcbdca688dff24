// Scaled dot-product attention: softmax(scale × query × key + mask) × value, for each head.
#pragma once

#include "graph/graph.h"

// The first three have rank 4. Batches broadcast, and so do heads, more freely: an operand with
// fewer than the most serves an equal run of them with each of its own.
enum tw_attention_input {
  TW_QUERY,
  TW_KEY,
  TW_VALUE,
  // Optional. Broadcasts with [batch, heads, queries, keys]. Floats are added to the scores, and
  // bools say which count: any other becomes −∞, even a NaN. A query whose scores are all −∞ has
  // weights of 0. A value is multiplied even by a weight of 0, so its NaN or infinity gives NaN.
  TW_MASK,
  // Optional integers for `causal`, one or one for each of the batch: how many keys come before the
  // first query's own. It may be negative.
  TW_PAST,
  // Optional bools that broadcast to a mask of floats. Where one is false, the mask's value takes
  // the place of the score, whatever that was. The value must be at most TW_SWAMPING there, so that
  // adding it would do the same to any ordinary score.
  TW_KEPT,
  // Optional integers like TW_PAST: no query reads a key or value from there on.
  TW_LENGTHS,
  // An optional integer for `causal`: a query reads only so many keys, which end with its own.
  TW_WINDOW,
  // Optional floats, one or one for each head: a further score, whose value is zero.
  TW_SINKS,
  TW_ATTENTION_INPUTS,
};

#define TW_SWAMPING (-1e30)

typedef enum tw_head_order {
  TW_HEADS_FIRST,  // [batch, heads, tokens, size]
  TW_TOKENS_FIRST, // [batch, tokens, heads, size]
  TW_TOKENS_LAST,  // [batch, heads, size, tokens], for the key alone.
} tw_head_order;

// Where the batch (0), the heads (1), the tokens (2) and the size (3) lie.
int tw_head_axis(tw_head_order order, int role);

// The stages of a score, in order.
typedef enum tw_score_stage { TW_SCALED, TW_CAPPED, TW_MASKED, TW_NORMALISED } tw_score_stage;

typedef struct tw_attention_attrs {
  tw_head_order order[3], out_order; // By input.
  float scale;                       // 0 for 1 / √size.
  float soft_cap;                    // If not 0, a score becomes cap × tanh(score / cap).
  bool causal;                       // Query i reads only the keys and values up to i + past.
  tw_score_stage shown;              // What a second output, [batch, heads, queries, keys], holds.
  bool is_bare; // A query whose scores are all −∞ gives NaN, as a softmax that is written out does.
  bool hides_nan;         // A query whose weights would be NaN has weights of 0.
  bool is_limited;        // Tells a delegate that there is an input after TW_KEPT.
  bool may_end_with_mask; // The last keys need not be read if the mask swamps them.
} tw_attention_attrs;

extern const tw_op tw_op_attention;

// Where an operand keeps its elements. A stride along which it broadcasts is 0. A mask's tokens are
// the queries, and its elements the keys.
typedef struct tw_heads {
  size_t batch_stride, head_stride, token_stride, stride;
  size_t run; // How many of the output's heads each of its own serves.
} tw_heads;

typedef struct tw_attention {
  size_t batch, heads, queries, keys, size, value_size;
  float scale;
  float unseen; // Each weight of a query whose scores are all −∞.
  bool hides_nan;
  tw_heads in[TW_MASK + 1], kept, out;
} tw_attention;

tw_attention tw_attention_of(const tw_node *node); // After `shape`.
// The keys that a query reads. Neither end falls from one query to the next.
typedef struct tw_keys {
  size_t first, end;
} tw_keys;
tw_keys tw_attention_span(const tw_node *node, const tw_attention *a, size_t batch, size_t query);
float tw_attention_sink(const tw_node *node, size_t head); // −∞ if there is none.

static inline size_t tw_head_at(const tw_heads *h, size_t batch, size_t head, size_t token) {
  return batch * h->batch_stride + head / h->run * h->head_stride + token * h->token_stride;
}
