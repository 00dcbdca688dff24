// The loops that find a CPU's limits, for one instruction set.
#pragma once

#include <stddef.h>

// Returns how much it did: multiply-adds, or bytes. The memory is aligned for any vector.
typedef double limit_loop(const void *memory, size_t size);

typedef struct limit_loops {
  limit_loop *floats, *integers, *bytes;
} limit_loops;
