#pragma once

#include <stdint.h>

// What changes when a file is written to.
typedef struct tw_stamp {
  uint64_t inode, size, nanoseconds;
} tw_stamp;
