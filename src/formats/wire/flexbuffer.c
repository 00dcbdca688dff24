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

static double number_at(const tw_flex_map *map, size_t index, double absent) {
  const unsigned packed = map->bytes[map->values + map->count * map->value_width + index];
  size_t at = map->values + index * map->value_width, width = map->value_width;
  unsigned type = packed >> 2;
  if (type >= FAR_INT && type <= FAR_FLOAT) {
    if (!follow(map, at, width, &at)) return absent;
    type -= FAR_INT - INT;
    width = (size_t)1 << (packed & 3);
  }
  union {
    uint64_t bits;
    float narrow;
    double wide;
  } value;
  if (!read_uint(map, at, width, &value.bits)) return absent;
  const uint64_t sign = (uint64_t)1 << (8 * width - 1);
  if (type == INT) return (double)(int64_t)((value.bits ^ sign) - sign);
  if (type == UINT || type == BOOL) return (double)value.bits;
  if (type == FLOAT && width >= 4) return width == 4 ? value.narrow : value.wide;
  return absent;
}

double tw_flex_number(const tw_flex_map *map, const char *key, double absent) {
  const size_t length = strlen(key) + 1;
  for (size_t i = 0, text; i < map->count; i++)
    if (follow(map, map->keys + i * map->key_width, map->key_width, &text) &&
        length <= map->size - text && memcmp(map->bytes + text, key, length) == 0)
      return number_at(map, i, absent);
  return absent;
}
