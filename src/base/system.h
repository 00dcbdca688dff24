// The system's memory, clock and environment, and the processor.
#pragma once

#include "base/error.h"

extern const twite_allocator tw_system_allocator;

uint64_t tw_nanoseconds(void);
const char *tw_environment(const char *name);
// Never 0, and different in the child of a fork.
long tw_process_id(void);
// A number that differs from call to call and from process to process. It is not for secrets.
uint64_t tw_fresh_seed(void);

enum tw_cpu_feature {
  TW_CPU_AVX2 = 1 << 0, // With FMA and F16C.
  TW_CPU_AVX_VNNI = 1 << 1,
  TW_CPU_AVX512 = 1 << 2, // F, BW, DQ and VL.
  TW_CPU_AVX512_VNNI = 1 << 3,
  TW_CPU_NEON_DOT = 1 << 4,
  TW_CPU_NEON_I8MM = 1 << 5, // With the dot product.
  // A multiply takes a hundred times as long if it meets one. So it is on Intel's cores.
  TW_CPU_SLOW_SUBNORMALS = 1 << 6,
};
// A probe that fails gives none of them.
unsigned tw_cpu_features(void);

// Makes the calling thread round to nearest and keep subnormals. Returns the mode to restore.
uint64_t tw_float_mode_enter(void);
void tw_float_mode_restore(uint64_t mode);
// Between those two: has the thread treat subnormals as zero, or no longer. Only x86 does.
void tw_flush_subnormals(bool flushes);
bool tw_flushes_subnormals(void);
