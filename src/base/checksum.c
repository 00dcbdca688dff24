#include "base/checksum.h"

#include "base/arith.h"

#include <string.h>

#ifdef __SIZEOF_INT128__
__extension__ typedef unsigned __int128 wide;

static inline wide add_product(wide sum, uint64_t a, uint64_t b) { return sum + (wide)a * b; }
#else
typedef struct wide {
  uint64_t low, high;
} wide;

static inline wide add_product(wide sum, uint64_t a, uint64_t b) {
  const uint64_t half = UINT32_MAX, lows = (a & half) * (b & half);
  const uint64_t first = (a >> 32) * (b & half) + (lows >> 32);
  const uint64_t second = (a & half) * (b >> 32) + (first & half), low = a * b;
  sum.low += low;
  sum.high += (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32) + (sum.low < low);
  return sum;
}
#endif

void tw_checksum_begin(tw_checksum *sum, const tw_digest *seed) {
  sum->hash = tw_hash_begin();
  tw_hash_add(&sum->hash, seed, sizeof *seed);
  uint64_t state;
  memcpy(&state, seed, sizeof state);
  for (size_t i = 0; i < TW_LENGTH(sum->key); i++) { // SplitMix64.
    uint64_t word = state += 0x9E3779B97F4A7C15;
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9;
    word = (word ^ word >> 27) * 0x94D049BB133111EB;
    sum->key[i] = word ^ word >> 31;
  }
}

static inline uint64_t keyed_word(const unsigned char *run, const uint64_t *key, size_t index) {
  uint64_t word;
  memcpy(&word, run + index * sizeof word, sizeof word);
  return word + key[index];
}

static void add_run(tw_checksum *sum, const unsigned char *run) {
  enum { LINE_WORDS = 8, AHEAD = 4096 }; // The CPU does not read on into the next page by itself.
  wide total = {0};
  for (size_t line = 0; line < TW_LENGTH(sum->key); line += LINE_WORDS) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch((const void *)((uintptr_t)run + line * sizeof(uint64_t) + AHEAD));
#pragma GCC unroll 4
    for (size_t i = line; i < line + LINE_WORDS; i += 2)
      total = add_product(total, keyed_word(run, sum->key, i), keyed_word(run, sum->key, i + 1));
  }
  const wide result = total; // The sum itself stays in registers.
  tw_hash_add(&sum->hash, &result, sizeof result);
}

void tw_checksum_add(tw_checksum *sum, const void *bytes, size_t size) {
  const unsigned char *next = bytes;
  for (; size >= TW_CHECKSUM_RUN; size -= TW_CHECKSUM_RUN, next += TW_CHECKSUM_RUN)
    add_run(sum, next);
  tw_hash_add(&sum->hash, next, size);
}
