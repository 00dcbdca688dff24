// The most that this CPU can do, by measurement.
#pragma once

#include <stddef.h>

// In a nanosecond: multiply-adds in float32 and in exact 8-bit arithmetic, and bytes from memory.
typedef struct limits {
  double floats, integers, bytes;
} limits;

// With that many threads at once, on the instruction set that twite_model_isa has named.
limits measure_limits(const char *isa, size_t threads);
