// A bounds-checked reader of the scalars in a FlexBuffer whose root is a map.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct tw_flex_map {
  const unsigned char *bytes;
  size_t size;
  size_t count, keys, key_width, values, value_width;
  uint64_t entries_read; // A bit for each of the first 64 entries.
} tw_flex_map;

// False if the bytes are anything else.
bool tw_flex_open(const unsigned char *bytes, size_t size, tw_flex_map *map);
// An integer, float or bool. Gives `absent` if the key is missing or holds something else.
double tw_flex_number(tw_flex_map *map, const char *key, double absent);
// Counts an entry as read, whatever it holds.
void tw_flex_ignore(tw_flex_map *map, const char *key);
// The first key that has been neither read as a number nor ignored; null if there is none.
const char *tw_flex_unread_key(const tw_flex_map *map);
