// The system's memory, clock and environment, and the processor.
#pragma once

#include "base/error.h"

extern const twite_allocator tw_system_allocator;

uint64_t tw_nanoseconds(void);
const char *tw_environment(const char *name);

enum tw_cpu_feature {
  TW_CPU_AVX2 = 1 << 0, // With FMA and F16C.
  TW_CPU_AVX_VNNI = 1 << 1,
  TW_CPU_AVX512 = 1 << 2, // F, BW, DQ and VL.
  TW_CPU_AVX512_VNNI = 1 << 3,
  TW_CPU_NEON_DOT = 1 << 4,
  TW_CPU_NEON_I8MM = 1 << 5, // With the dot product.
};
// A probe that fails gives none of them.
unsigned tw_cpu_features(void);

// Subnormals make float kernels crawl. This makes the calling thread round to nearest and, if
// the CPU can, treat them as zero. It returns the mode to restore.
uint64_t tw_float_mode_enter(void);
void tw_float_mode_restore(uint64_t mode);
