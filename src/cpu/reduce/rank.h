// Ranking elements by their keys: int32 values that are larger the better an element ranks. NaN
// has the least, and the two zeros have the same.
#pragma once

#include "cpu/reduce/strips.h"

// An array of keys has room for a multiple of TW_KEYS_UNIT.
enum { TW_KEYS_UNIT = 16 };

// The types that have keys. A 64-bit value's key is a rounded one: unequal values may share it.
#define TW_RANKED (TW_TYPE(F32) | TW_TYPE(F64) | TW_INDICES | TW_QUANTIZABLE | TW_TYPE(BOOL))

struct tw_rank_routines {
  // Gives the greatest key, and fills the last vector with the least. `keys` may be `in`.
  int32_t (*keys)(twite_type type, bool smallest, const void *in, size_t count, int32_t *keys);
  // Each of `count` columns has a list of its `k` best keys so far, and their `winners`, as `k`
  // rows of that width. This puts the keys of row `index` in their places. Rows come in order from
  // 0.
  void (*insert)(const int32_t *keys, size_t count, int32_t index, size_t k, int32_t *best,
                 int32_t *winners);
  // Lists the indices of the keys that reach `bar`, until there are `most`, and counts them.
  size_t (*reaching)(const int32_t *keys, size_t count, int32_t bar, size_t most,
                     uint32_t *indices);
  // Deals the keys in turn to `groups`, which are whole vectors, and gives the greatest of each.
  void (*greatest)(const int32_t *keys, size_t count, size_t groups, int32_t *maxima);
  // Each key's place in falling order, equals as they come, by counting those that go before it.
  void (*places)(const int32_t *keys, size_t count, int32_t *places);
};

enum { TW_MOST_WINNERS = 1024, TW_RANK_TILE = 4096 };

// For a strip of columns, or a packed one, of elements of up to 32 bits: the indices of each line's
// `k` best, as `k` rows. Those are as wide as the strip, rounded up to TW_KEYS_UNIT.
void tw_rank_strip(const tw_isa *isa, const tw_tensor *in, bool smallest, const tw_strips *s,
                   tw_strip strip, size_t k, int32_t winners[TW_MOST_WINNERS]);

// To every `stride`th element of `out`, from `first` on.
void tw_store_indices(const tw_tensor *out, size_t first, size_t stride, const uint32_t *indices,
                      size_t count);
