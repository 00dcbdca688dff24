// BLAKE2b with a 256-bit result (RFC 7693). A model is untrusted, so it must not be able to choose
// its hash.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct tw_digest {
  unsigned char bytes[32];
} tw_digest;

typedef struct tw_hash {
  uint64_t state[8], length;
  unsigned char block[128];
  size_t filled;
} tw_hash;

tw_hash tw_hash_begin(void);
void tw_hash_add(tw_hash *hash, const void *bytes, size_t size);
void tw_hash_number(tw_hash *hash, uint64_t number);
void tw_hash_text(tw_hash *hash, const char *text); // With its length.
tw_digest tw_hash_end(tw_hash *hash);
