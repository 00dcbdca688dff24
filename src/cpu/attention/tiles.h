// Attention for some of one head's queries. Keys and values are read where they lie.
#pragma once

#include "ops/sequence/attention.h"

enum { TW_KEY_BLOCK = 64, TW_MAX_QUERY_BLOCK = 64 };
// A few queries go through a long cache in chunks of keys, which the threads can share.
enum { TW_KEY_CHUNK = 256, TW_MOST_TOGETHER = 4 };

typedef struct tw_attention_part {
  const tw_attention *a;
  // Each at its head and, where it has queries, at the first of these.
  const float *query, *key, *value;
  const void *mask;    // Optional.
  bool mask_chooses;   // It holds bools.
  const uint8_t *kept; // Optional.
  float soft_cap, sink;
  float *out;
  size_t queries;
  // Where each query's span of keys begins and ends. There is room for TW_MAX_QUERY_BLOCK.
  const int32_t *start, *reach;
  float *scratch;
} tw_attention_part;

// What one query has of some keys: the greatest score, and with that taken from each score, the sum
// of the weights and that of the weighted values. A total of NaN leaves the query to `one`.
typedef struct tw_partial {
  float max, total, sums[];
} tw_partial;

static inline size_t tw_partial_bytes(const tw_attention *a) {
  return sizeof(tw_partial) + a->value_size * sizeof(float);
}

struct tw_attention_routines {
  size_t query_block;
  // Up to that many queries. Scratch: as many × (size + value_size + 2 × TW_KEY_BLOCK) floats.
  // It takes every score and value to be ordinary, and gives a bit for each query where that may
  // have mattered. Those are for `one` to do again.
  uint64_t (*many)(const tw_attention_part *part);
  // One query. Scratch: a float for each key, rounded up to whole vectors.
  void (*one)(const tw_attention_part *part);
};

struct tw_decoding_routines {
  // Up to TW_MOST_TOGETHER single queries that have the same keys and values, over at most a chunk
  // of those. Like `many`, it takes the numbers to be ordinary. It fetches the keys that are next.
  void (*together)(const tw_attention_part *parts, size_t count, tw_keys keys,
                   const float *next_keys, size_t next_count, tw_partial *const *results);
  // Writes one query's result from its `count` partials, `stride` bytes apart. False if it must be
  // left to `one`.
  bool (*merge)(const tw_attention_part *part, const tw_partial *partials, size_t count,
                size_t stride);
};
