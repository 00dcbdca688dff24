// Attention for some of one head's queries. Keys and values are read where they lie.
#pragma once

#include "ops/sequence/attention.h"

enum { TW_KEY_BLOCK = 64, TW_MAX_QUERY_BLOCK = 64 };

typedef struct tw_attention_part {
  const tw_attention *a;
  // Each at its head and, where it has queries, at the first of these.
  const float *query, *key, *value;
  const void *mask;    // Optional.
  bool mask_chooses;   // It holds bools.
  const uint8_t *kept; // Optional.
  float soft_cap;
  float *out;
  size_t queries;
  // How many keys each query sees, which never falls. There is room for TW_MAX_QUERY_BLOCK.
  const int32_t *reach;
  float *scratch;
} tw_attention_part;

struct tw_attention_routines {
  size_t query_block;
  // Up to that many queries. Scratch: as many × (size + value_size + 2 × TW_KEY_BLOCK) floats.
  // It takes every score and value to be ordinary, and gives a bit for each query where that may
  // have mattered. Those are for `one` to do again.
  uint64_t (*many)(const tw_attention_part *part);
  // One query. Scratch: a float for each key, rounded up to whole vectors.
  void (*one)(const tw_attention_part *part);
};
