#include "graph/strings.h"

#include <string.h>

typedef struct tw_string {
  const char *text;
  size_t size;
  uint64_t hash;
} tw_string;

static uint64_t mix(uint64_t x) {
  x = (x ^ x >> 32) * 0x9E3779B97F4A7C15U;
  return (x ^ x >> 29) * 0xBF58476D1CE4E5B9U;
}

static uint64_t hash_of(uint64_t seed, const unsigned char *bytes, size_t size) {
  uint64_t hash = seed + size, word;
  for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
    memcpy(&word, bytes, sizeof word);
    hash = mix(hash ^ word);
  }
  for (word = 0; size; size--) word = word << 8 | bytes[size - 1];
  return mix(hash ^ word);
}

// The slot that holds the string, or else the empty one where it belongs.
static uint32_t *slot_of(const tw_strings *table, const tw_string *wanted) {
  for (size_t place = (size_t)(wanted->hash >> 32);; place++) {
    uint32_t *slot = &table->slots[place & (table->slot_count - 1)];
    if (!*slot) return slot;
    const tw_string *held = &table->items[*slot - 1];
    if (held->hash == wanted->hash && held->size == wanted->size &&
        memcmp(held->text, wanted->text, held->size) == 0)
      return slot;
  }
}

static uint32_t find(const tw_strings *table, const tw_string *wanted) {
  return table && table->count ? *slot_of(table, wanted) : 0;
}

static twite_status grow(tw_strings *table, tw_region *region, twite_error *error) {
  enum { MOST_SLOTS = 1 << 30 };
  if (table->slot_count == MOST_SLOTS)
    return tw_fail(error, TWITE_LIMIT, "over the limit of %d different strings", MOST_SLOTS / 2);
  const size_t slot_count = tw_max(16, table->slot_count * 2);
  uint32_t *slots = TW_NEW(region, uint32_t, slot_count);
  tw_string *items = TW_NEW(region, tw_string, slot_count / 2);
  if (!slots || !items) return tw_no_memory(error);
  if (table->count) memcpy(items, table->items, table->count * sizeof *items);
  table->items = items;
  table->slots = slots;
  table->slot_count = slot_count;
  for (size_t i = 0; i < table->count; i++) *slot_of(table, &items[i]) = (uint32_t)i + 1;
  return TWITE_OK;
}

twite_status tw_strings_add(tw_strings *table, tw_region *region, const void *bytes, size_t size,
                            uint32_t *id, twite_error *error) {
  *id = 0;
  if (size == 0) return TWITE_OK;
  const tw_strings *base = table->base;
  const size_t first = base ? base->count : 0;
  // An address is a seed that a file or an input cannot know, and so cannot aim collisions at.
  if (!table->count) table->seed = first ? base->seed : mix((uintptr_t)table);
  tw_string wanted = {bytes, size, hash_of(table->seed, bytes, size)};
  *id = find(base, &wanted);
  if (*id) return TWITE_OK;
  uint32_t own = find(table, &wanted);
  if (!own) {
    if (table->count == table->slot_count / 2) TW_TRY(grow(table, region, error));
    wanted.text = tw_region_text(region, bytes, size);
    if (!wanted.text) return tw_no_memory(error);
    table->items[table->count] = wanted;
    own = *slot_of(table, &wanted) = (uint32_t)++table->count;
    table->bytes += size + 4 * sizeof wanted;
  }
  *id = (uint32_t)first + own;
  return TWITE_OK;
}

const char *tw_strings_text(const tw_strings *table, uint32_t id, size_t *size) {
  const size_t first = table->base ? table->base->count : 0;
  const tw_string *found = id == 0 || id > first + table->count ? &(tw_string){""}
                           : id > first                         ? &table->items[id - first - 1]
                                                                : &table->base->items[id - 1];
  *size = found->size;
  return found->text;
}
