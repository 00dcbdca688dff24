// The arithmetic behind shuffles and digests, which is the same on every machine.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Gives the next state of a hash. It is for telling changes, and keeps no secret.
uint64_t mix(uint64_t state, uint64_t value);
uint64_t mix_bytes(uint64_t state, const void *bytes, size_t size);
void shuffle(size_t *items, size_t count, uint64_t seed);
