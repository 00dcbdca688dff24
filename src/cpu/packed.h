// The constants that a model's kernels have packed so far, while it is being opened.
#pragma once

#include "cpu/kernel.h"
#include <twite/save.h>

typedef struct tw_block_note {
  uint64_t place, size;
} tw_block_note;

typedef struct tw_logged_block {
  const void *bytes;
  tw_block_note note;
} tw_logged_block;

// The same model asks for the same blocks in the same order whenever it is opened in the same way.
// A log records them, or replays them from a cache. All zero does neither.
typedef struct tw_packed_log {
  uint64_t place; // Counts the nodes and the shared constants so far.
  size_t count;
  bool records;
  tw_region region;
  tw_logged_block *blocks;
  // For a replay: a note on each block, and the blocks that are left, each padded to the alignment.
  const tw_block_note *stored;
  size_t stored_count;
  twite_piece rest;
  bool has_strayed; // A block was not the one noted, so it and the later ones are made anew.
} tw_packed_log;

// As tw_packed_block. The log may be null.
void *tw_log_block(tw_packed_log *log, tw_region *region, size_t size, bool *is_filled);

// Start from {.region.heap = heap}, and free the region and the scratch at the end.
typedef struct tw_packed_table {
  tw_region region;
  struct tw_packed_entry **buckets;
  size_t bucket_count, count;
  tw_packed_log *log; // May be null.
  tw_buffer scratch;  // For any kernel while it packs. Its pages are touched only once.
} tw_packed_table;
