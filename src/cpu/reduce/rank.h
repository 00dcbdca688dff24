// Ranking elements by their keys: int32 values that are larger the better an element ranks. NaN
// has the least, and the two zeros have the same.
#pragma once

#include "cpu/kernel.h"

// An array of keys has room for a multiple of TW_KEYS_UNIT.
enum { TW_KEYS_UNIT = 16 };

// The types that have keys. A 64-bit value's key is a rounded one: unequal values may share it.
#define TW_RANKED (TW_TYPE(F32) | TW_TYPE(F64) | TW_INDICES | TW_QUANTIZABLE | TW_TYPE(BOOL))

struct tw_rank_routines {
  // Gives the greatest key, and fills the last vector with the least. `keys` may be `in`.
  int32_t (*keys)(twite_type type, bool smallest, const void *in, size_t count, int32_t *keys);
  // Where a key is greater than the `best` at its place, it becomes that, and `index` its winner.
  void (*improve)(const int32_t *keys, size_t count, int32_t index, int32_t *best,
                  int32_t *winners);
  // Lists the indices of the keys that reach `bar`, until there are `most`, and counts them.
  size_t (*reaching)(const int32_t *keys, size_t count, int32_t bar, size_t most,
                     uint32_t *indices);
  // Deals the keys in turn to `groups`, which are whole vectors, and gives the greatest of each.
  void (*greatest)(const int32_t *keys, size_t count, size_t groups, int32_t *maxima);
  // Each key's place in falling order, equals as they come, by counting those that go before it.
  void (*places)(const int32_t *keys, size_t count, int32_t *places);
};

// To every `stride`th element of `out`, from `first` on.
static inline void tw_store_indices(const tw_tensor *out, size_t first, size_t stride,
                                    const uint32_t *indices, size_t count) {
  void *const to = out->data;
  if (out->type == TWITE_I64)
    for (size_t i = 0; i < count; i++) ((int64_t *)to)[first + i * stride] = indices[i];
  else if (out->type == TWITE_I32)
    for (size_t i = 0; i < count; i++) ((uint32_t *)to)[first + i * stride] = indices[i];
  else
    for (size_t i = 0; i < count; i++) ((uint16_t *)to)[first + i * stride] = (uint16_t)indices[i];
}
