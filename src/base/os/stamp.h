#pragma once

#include <stdint.h>

// What changes when a file is written to.
typedef struct tw_stamp {
  uint64_t inode, size, nanoseconds;
} tw_stamp;

// What any change to a file's content changes, and no program can set back.
typedef struct tw_identity {
  uint64_t volume, changed_nanoseconds;
  tw_stamp stamp;
} tw_identity;
