// Circle's ATTENTION: one decoding step over caches of [1, positions, heads, size], with rotary
// positions. Its parts are separate operators, so that the caches are updated where they lie.
#pragma once

#include "graph/node.h"

// The tables have an entry for each element of a head, whose halves are paired.
void tw_turn_head(const tw_tensor *cosines, const tw_tensor *sines, const float *head, float *out);

// Writes a token's keys or values at a position. It turns them if it has the tables.
enum tw_write_input {
  TW_WRITE_CACHE,
  TW_WRITE_TOKEN,
  TW_WRITE_POSITION,
  TW_WRITE_COSINES,
  TW_WRITE_SINES,
  TW_WRITE_INPUTS
};
extern const tw_op tw_op_write_token;

enum tw_step_input {
  TW_STEP_QUERY, // One token's heads. Several may share a head of the cache.
  TW_STEP_COSINES,
  TW_STEP_SINES,
  TW_STEP_MASK, // Added to the score of each position.
  TW_STEP_KEYS, // With the token's written in.
  TW_STEP_VALUES,
  TW_STEP_POSITION,
  TW_STEP_INPUTS,
};
extern const tw_op tw_op_cached_attention;
// How many positions such a node attends to in this run.
twite_status tw_cached_span(const tw_node *node, size_t *span, twite_error *error);

// A model may expect to write into a cache that it is given, and to find that in the next run.
// Twite never writes to an input or a constant, so the written copy is kept aside. This operator
// gives that copy as long as the given cache holds what it held in the run before, and else the
// given one.
enum tw_recall_input {
  TW_RECALL_KEPT, // The copy as the last run left it, or anything of another shape.
  TW_RECALL_GIVEN,
  TW_RECALL_BEFORE, // The given cache's fingerprint in the last run, and in this one.
  TW_RECALL_NOW,
  TW_RECALL_INPUTS,
};
extern const tw_op tw_op_recall_cache;
extern const tw_op tw_op_fingerprint; // An int64 hash of a tensor.
