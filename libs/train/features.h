// The features: what the frozen layers make of an example. They are the same in every epoch, so
// with `feature_cache` those layers are a model of their own, which runs once for each example.
#pragma once

#include "train/source.h"

#include "base/checksum.h"

typedef struct tr_feature_slot {
  tw_digest key; // Of the inputs' shapes and values.
  const char *values;
} tr_feature_slot;

// Nothing is evicted: epochs go round, so what came first is as soon needed as what came last.
typedef struct tr_feature_cache {
  tw_region region;
  tr_feature_slot *slots; // A hash table that is at most half full.
  size_t slot_count, used;
  size_t bytes_left;
  tw_checksum sum; // Makes the keys.
} tr_feature_cache;

void tr_feature_cache_init(tr_feature_cache *cache, tw_heap *heap, size_t bytes);

// The tensors that the frozen layers hand to the others. `*count` is 0 unless keeping them is safe,
// and saves much work. The graph's inputs are the file's `input_count`, then the parameters.
twite_status tr_find_features(tw_graph *graph, size_t input_count, tw_tensor ***features,
                              size_t *count, twite_error *error);
// Makes them further inputs, and drops the frozen layers.
twite_status tr_take_features_as_inputs(tw_graph *graph, tw_tensor *const *features, size_t count,
                                        twite_error *error);
// Fills the inputs of `rest`, from `first` on, with the outputs of `frozen`, whose own
// `input_count` inputs have been set. It is run only if they are new.
twite_status tr_feed_features(tr_feature_cache *cache, twite_session *frozen, size_t input_count,
                              twite_session *rest, size_t first, size_t count, twite_error *error);
