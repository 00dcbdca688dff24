// Places blocks with known lifetimes in one arena.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct tw_block {
  size_t size;        // A multiple of TW_ALIGNMENT.
  size_t first, last; // The steps that it is needed in.
  size_t offset;      // The result.
  bool is_scratch;
} tw_block;

// The blocks come in order of `first`, and `workspace` has room for twice as many pointers.
// Returns the arena's size, which is SIZE_MAX if that overflows.
size_t tw_place_blocks(tw_block *blocks, size_t count, tw_block **workspace);
