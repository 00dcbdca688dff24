// The constants that a model's kernels have packed so far, while it is being opened.
#pragma once

#include "cpu/kernel.h"

// Start from {.region.heap = heap}, and free the region at the end.
typedef struct tw_packed_table {
  tw_region region;
  struct tw_packed_entry **buckets;
  size_t bucket_count, count;
} tw_packed_table;
