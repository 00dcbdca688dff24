// A digest that is as fast as memory can be read: NH (Black and others, "UMAC", 1999) on each 8
// KiB, and BLAKE2b on what that gives. Damage escapes it about once in 2^64 times. Someone who
// knows the seed can make two contents collide, so it tells models apart only while the seed is
// private.
#pragma once

#include "base/hash.h"

enum { TW_CHECKSUM_RUN = 8 << 10 };

typedef struct tw_checksum {
  tw_hash hash; // Ends with tw_hash_end.
  uint64_t key[TW_CHECKSUM_RUN / sizeof(uint64_t)];
} tw_checksum;

void tw_checksum_begin(tw_checksum *sum, const tw_digest *seed);
// The result does not depend on where the bytes are cut, if that is at multiples of the run.
void tw_checksum_add(tw_checksum *sum, const void *bytes, size_t size);
