#include "mix.h"

#include <string.h>

// A step of the SplitMix64 generator.
uint64_t mix(uint64_t state, uint64_t value) {
  uint64_t x = state + (value + 1) * 0x9E3779B97F4A7C15;
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

uint64_t mix_bytes(uint64_t state, const void *bytes, size_t size) {
  const char *at = bytes;
  uint64_t word, sum = mix(state, size);
  // Each word is mixed with its place alone, so that none waits for the one before.
  for (; size >= sizeof word; size -= sizeof word, at += sizeof word) {
    memcpy(&word, at, sizeof word);
    sum += mix(word, size);
  }
  word = 0;
  memcpy(&word, at, size);
  return mix(sum, word);
}

void shuffle(size_t *items, size_t count, uint64_t seed) {
  for (size_t left = count; left > 1; left--) {
    const size_t chosen = (size_t)(mix(seed, left) % left), item = items[chosen];
    items[chosen] = items[left - 1];
    items[left - 1] = item;
  }
}
