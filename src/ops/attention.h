// One decoding step of attention over a cache, with rotary positions.
#pragma once

#include "graph/node.h"

enum tw_attention_input {
  TW_ATTENTION_QUERY, // One token's heads. Several may share a head of the cache.
  TW_ATTENTION_KEY,
  TW_ATTENTION_VALUE,
  TW_ATTENTION_COSINES, // One for each element of a head, whose halves are paired.
  TW_ATTENTION_SINES,
  TW_ATTENTION_MASK, // Added to the score of each position up to the token's.
  TW_ATTENTION_KEYS, // [1, positions, heads, depth]
  TW_ATTENTION_VALUES,
  TW_ATTENTION_POSITION,
  // The second output of the step before, or anything of another shape at first. Inputs are never
  // written, so this holds the keys and values of the unbroken run of steps that leads up to this
  // one, and they take the place of the cache's.
  TW_ATTENTION_RECENT,
  TW_ATTENTION_INPUTS,
};

extern const tw_op tw_op_cached_attention;
