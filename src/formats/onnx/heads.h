// What the mappings of attention share. map_attention.c defines it.
#pragma once

#include "formats/onnx/networks.h"
#include "ops/sequence/attention.h"

// The canonical node, while it is put together.
typedef struct tw_onnx_heads {
  tw_tensor *in[TW_ATTENTION_INPUTS];
  tw_attention_attrs attrs;
} tw_onnx_heads;

tw_tensor *tw_onnx_per_batch(tw_builder *op, tw_tensor *list);
int64_t tw_onnx_head_count(tw_builder *op, const char *name);
tw_tensor *tw_onnx_split_heads(tw_builder *op, tw_tensor *x, int64_t heads);
// An operand is [batch, heads, tokens, size], or [batch, tokens, heads × size].
void tw_onnx_take_heads(tw_builder *op, tw_onnx_heads *a, size_t which, tw_tensor *x,
                        const char *heads);
// The past keys and values are inputs `first` and the next, and the present are outputs 1 and 2.
void tw_onnx_use_caches(tw_builder *op, tw_onnx_heads *a, size_t first);
tw_tensor *tw_onnx_token_count(tw_builder *op, const tw_onnx_heads *a, size_t which);
// Puts an operand after its past, if it has one, and gives the whole with its heads first.
tw_tensor *tw_onnx_remember(tw_builder *op, tw_onnx_heads *a, size_t which, tw_tensor *past);
void tw_onnx_allow_only(tw_builder *op, tw_onnx_heads *a, tw_tensor *allowed);
// Leaves each query so many keys before and after its own; any number, if that is negative.
void tw_onnx_limit_window(tw_builder *op, tw_onnx_heads *a, int64_t before, int64_t after);
// Gives the result in the form of the query, and sets `scores` unless that is null.
tw_tensor *tw_onnx_attend(tw_builder *op, tw_onnx_heads *a, tw_tensor **scores);
float tw_onnx_soft_cap(tw_builder *op);
// A mask may end before the keys do, and then hides the rest.
tw_tensor *tw_onnx_whole_mask(tw_builder *op, tw_tensor *mask, tw_tensor *keys, twite_type type);

// Cosines and then sines, for the first `width` elements of each head of each token.
typedef struct tw_onnx_angles {
  tw_tensor *tables[2], *width;
  bool interleaved;
} tw_onnx_angles;
// From tables with an entry for each pair. `positions` may be null if they have a row for each
// token.
tw_onnx_angles tw_onnx_angles_at(tw_builder *op, tw_tensor *const tables[2], tw_tensor *positions,
                                 int head_axis, bool interleaved);
tw_tensor *tw_onnx_rotate(tw_builder *op, tw_tensor *x, tw_onnx_angles angles);
// [batch, tokens], from each sequence's first position.
tw_tensor *tw_onnx_positions_from(tw_builder *op, tw_tensor *firsts, tw_tensor *tokens);
