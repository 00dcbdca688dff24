#include "formats/wire/flexbuffer.h"

#include <stdint.h>
#include <string.h>

// A type byte is one of these, shifted left by two over the log of the width of what it points to.
enum { INT = 1, UINT = 2, FLOAT = 3, FAR_INT = 6, FAR_UINT = 7, FAR_FLOAT = 8, MAP = 9, BOOL = 26 };

static bool read_uint(const tw_flex_map *map, size_t at, uint64_t width, uint64_t *value) {
  *value = 0;
  if (width == 0 || width > 8 || at > map->size || width > map->size - at) return false;
  memcpy(value, map->bytes + at, (size_t)width);
  return true;
}

// An offset counts backwards from where it is stored.
static bool follow(const tw_flex_map *map, size_t at, size_t width, size_t *target) {
  uint64_t offset;
  if (!read_uint(map, at, width, &offset) || offset > at) return false;
  *target = at - (size_t)offset;
  return true;
}

// The buffer ends with the root, its type and its width. Before a map's values lie the offset and
// the width of its keys, and its count; after them lie their types.
bool tw_flex_open(const unsigned char *bytes, size_t size, tw_flex_map *map) {
  *map = (tw_flex_map){bytes, size};
  if (size < 3 || bytes[size - 2] >> 2 != MAP || bytes[size - 1] > size - 2) return false;
  const size_t root_width = bytes[size - 1], width = (size_t)1 << (bytes[size - 2] & 3);
  uint64_t key_width, count;
  if (!follow(map, size - 2 - root_width, root_width, &map->values) || map->values < 3 * width ||
      !follow(map, map->values - 3 * width, width, &map->keys) ||
      !read_uint(map, map->values - 2 * width, width, &key_width) ||
      !read_uint(map, map->values - width, width, &count))
    return false;
  if (key_width == 0 || key_width > 8 || count > (size - map->values) / (width + 1) ||
      count > (size - map->keys) / key_width)
    return false;
  map->count = (size_t)count;
  map->key_width = (size_t)key_width;
  map->value_width = width;
  return true;
}

// False if the entry holds anything but a number.
static bool number_at(const tw_flex_map *map, size_t index, double *number) {
  const unsigned packed = map->bytes[map->values + map->count * map->value_width + index];
  size_t at = map->values + index * map->value_width, width = map->value_width;
  unsigned type = packed >> 2;
  if (type >= FAR_INT && type <= FAR_FLOAT) {
    if (!follow(map, at, width, &at)) return false;
    type -= FAR_INT - INT;
    width = (size_t)1 << (packed & 3);
  }
  union {
    uint64_t bits;
    float narrow;
    double wide;
  } value;
  if (!read_uint(map, at, width, &value.bits)) return false;
  const uint64_t sign = (uint64_t)1 << (8 * width - 1);
  if (type == INT)
    *number = (double)(int64_t)((value.bits ^ sign) - sign);
  else if (type == UINT || type == BOOL)
    *number = (double)value.bits;
  else if (type == FLOAT && width >= 4)
    *number = width == 4 ? value.narrow : value.wide;
  else
    return false;
  return true;
}

// A key that is damaged is empty.
static const char *key_at(const tw_flex_map *map, size_t index) {
  size_t text;
  const bool is_sound = follow(map, map->keys + index * map->key_width, map->key_width, &text) &&
                        memchr(map->bytes + text, 0, map->size - text);
  return is_sound ? (const char *)map->bytes + text : "";
}

enum { MAX_ENTRIES = 64 }; // Any beyond these stay unread.

// MAX_ENTRIES if the key is missing.
static size_t find(const tw_flex_map *map, const char *key) {
  for (size_t i = 0; i < map->count && i < MAX_ENTRIES; i++)
    if (strcmp(key_at(map, i), key) == 0) return i;
  return MAX_ENTRIES;
}

double tw_flex_number(tw_flex_map *map, const char *key, double absent) {
  const size_t index = find(map, key);
  double number;
  if (index == MAX_ENTRIES || !number_at(map, index, &number)) return absent;
  map->entries_read |= (uint64_t)1 << index;
  return number;
}

void tw_flex_ignore(tw_flex_map *map, const char *key) {
  const size_t index = find(map, key);
  if (index < MAX_ENTRIES) map->entries_read |= (uint64_t)1 << index;
}

const char *tw_flex_unread_key(const tw_flex_map *map) {
  for (size_t i = 0; i < map->count; i++)
    if (i == MAX_ENTRIES || !(map->entries_read >> i & 1)) return key_at(map, i);
  return NULL;
}
