// Repeatable random numbers.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct chance {
  uint64_t state;
} chance;

static inline chance chance_from(const uint8_t *bytes, size_t size) {
  chance c = {size};
  for (size_t i = 0; i < size; i++) c.state = (c.state ^ bytes[i]) * 0x100000001B3U;
  return c;
}

// From 0 to below `count`, which is not 0.
static inline size_t below(chance *c, size_t count) {
  c->state = c->state * 6364136223846793005U + 1442695040888963407U;
  return (size_t)(c->state >> 33) % count;
}

#define ANY_OF(c, list) ((list)[below(c, sizeof(list) / sizeof *(list))])
