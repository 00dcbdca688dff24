// The texts that the elements of string tensors stand for. Each text has one number, so operators
// move, compare and look up strings as they do integers, and never see their bytes.
//
// A model numbers the strings of its constants. A session's table goes on from the model's, with
// the other strings that its inputs hold.
#pragma once

#include "base/memory.h"

// All zero is a table with only the empty string, which is number 0.
typedef struct tw_strings {
  const struct tw_strings *base; // Optional. It has no base itself, and no longer changes.
  struct tw_string *items;
  uint32_t *slots; // A hash table of places in `items`, each plus 1.
  size_t count, slot_count;
  size_t bytes; // About how much memory it takes.
  uint64_t seed;
} tw_strings;

// Gives a text's number. A new one is copied to `region`, which holds all of the table.
twite_status tw_strings_add(tw_strings *table, tw_region *region, const void *bytes, size_t size,
                            uint32_t *id, twite_error *error);
// Terminated. A number that stands for nothing gives the empty string.
const char *tw_strings_text(const tw_strings *table, uint32_t id, size_t *size);
