// One decoding step of attention over a cache, with rotary positions.
#pragma once

#include "graph/node.h"

enum tw_step_input {
  TW_STEP_QUERY, // One token's heads. Several may share a head of the cache.
  TW_STEP_KEY,
  TW_STEP_VALUE,
  TW_STEP_COSINES, // One for each element of a head, whose halves are paired.
  TW_STEP_SINES,
  TW_STEP_MASK, // Added to the score of each position.
  TW_STEP_KEYS, // [1, positions, heads, depth]
  TW_STEP_VALUES,
  TW_STEP_POSITION,
  TW_STEP_INPUTS,
};

// The outputs are the result, and then the keys and the values with the token's written in.
extern const tw_op tw_op_cached_attention;

// A model may expect to write into a cache that it is given, and to find that in the next run.
// Twite never writes to an input or a constant, so the written copy is kept aside. This operator
// gives that copy as long as the given cache holds what it held in the run before, and else the
// given one.
enum tw_recall_input {
  TW_RECALL_GIVEN,
  TW_RECALL_KEPT,        // The copy as the last run left it, or anything of another shape.
  TW_RECALL_FINGERPRINT, // The second output of the last run: an int64 hash of the given cache.
  TW_RECALL_INPUTS,
};
extern const tw_op tw_op_recall_cache;
