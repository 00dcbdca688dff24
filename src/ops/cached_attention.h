// One decoding step of attention over a cache, with rotary positions.
#pragma once

#include "graph/node.h"

enum tw_step_input {
  TW_STEP_QUERY, // One token's heads. Several may share a head of the cache.
  TW_STEP_KEY,
  TW_STEP_VALUE,
  TW_STEP_COSINES, // One for each element of a head, whose halves are paired.
  TW_STEP_SINES,
  TW_STEP_MASK, // Added to the score of each position up to the token's.
  TW_STEP_KEYS, // [1, positions, heads, depth]
  TW_STEP_VALUES,
  TW_STEP_POSITION,
  // The second output of the step before, or anything of another shape at first. Inputs are never
  // written, so this holds the keys and values of the unbroken run of steps that leads up to this
  // one, and they take the place of the cache's.
  TW_STEP_RECENT,
  TW_STEP_INPUTS,
};

extern const tw_op tw_op_cached_attention;
