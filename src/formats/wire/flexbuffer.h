// A bounds-checked reader of the scalars in a FlexBuffer whose root is a map.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct tw_flex_map {
  const unsigned char *bytes;
  size_t size;
  size_t count, keys, key_width, values, value_width;
} tw_flex_map;

// False if the bytes are anything else.
bool tw_flex_open(const unsigned char *bytes, size_t size, tw_flex_map *map);
// An integer, float or bool. Gives `absent` if the key is missing or holds something else.
double tw_flex_number(const tw_flex_map *map, const char *key, double absent);
