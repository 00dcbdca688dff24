// The system's memory, clock and environment, and the processor.
//
// Each system has a folder here, and cmake/system.cmake says which ones a build takes. Linux,
// Apple's systems and `unknown` ones add their machine.c to what `posix` has.
#pragma once

#include "base/error.h"

extern const twite_allocator tw_system_allocator;

// Tells the system that all of a new allocation is about to be written.
void tw_advise_new_memory(void *memory, size_t size);
enum { TW_HUGE_PAGE = 2 << 20 };
// The least of the machine's memory with its swap, and the limits on this process.
uint64_t tw_memory_quota(void);
// What the process holds now, without the pages of files, which the system can take back.
uint64_t tw_memory_held(void);
// Those that the process's affinity and a container's quota allow; at least 1.
size_t tw_usable_cpus(void);

uint64_t tw_nanoseconds(void);
const char *tw_environment(const char *name);
// Never 0, and different in the child of a fork.
long tw_process_id(void);
// A number that differs from call to call and from process to process. It is not for secrets.
uint64_t tw_fresh_seed(void);
uint64_t tw_random_bits(void); // The system's own; 0 if it has none ready.

enum tw_cpu_feature {
  TW_CPU_AVX2 = 1 << 0, // With FMA and F16C.
  TW_CPU_AVX_VNNI = 1 << 1,
  TW_CPU_AVX512 = 1 << 2, // F, BW, DQ and VL.
  TW_CPU_AVX512_VNNI = 1 << 3,
  TW_CPU_NEON_DOT = 1 << 4,
  TW_CPU_NEON_I8MM = 1 << 5, // With the dot product.
  TW_CPU_NEON_FP16 = 1 << 6, // Float16 arithmetic on vectors.
  TW_CPU_NEON = 1 << 7,      // Only for 32-bit Arm, which may lack it.
  TW_CPU_AVX512_VBMI = 1 << 8,
};
typedef struct tw_processor {
  enum {
    TW_CPU_OTHER,
    TW_CPU_ARM,
    TW_CPU_AMD,
    TW_CPU_AMD_ZEN_5, // And later.
    TW_CPU_INTEL
  } kind;            // Any x86 that is not AMD's counts as Intel's.
  unsigned features; // None, if the probe fails.
} tw_processor;
tw_processor tw_probe_processor(void);
unsigned tw_arm_features(void); // An Arm CPU tells only the system what it has.
static inline unsigned tw_neon_features(bool dot, bool i8mm, bool fp16) {
  return (dot ? TW_CPU_NEON_DOT : 0) | (dot && i8mm ? TW_CPU_NEON_I8MM : 0) |
         (fp16 ? TW_CPU_NEON_FP16 : 0);
}
// Tells the CPU that this is a turn of a loop that waits for another thread.
static inline void tw_relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__) || (defined(__arm__) && __ARM_ARCH >= 7)
  __asm__ volatile("yield");
#endif
}
size_t tw_cache_bytes(int level); // Of one core's first or second data cache; 0 if unknown.

// Makes the calling thread round to nearest and keep subnormals. Returns the mode to restore.
uint64_t tw_float_mode_enter(void);
void tw_float_mode_restore(uint64_t mode);
// Between those two: has the thread treat subnormals as zero, or no longer. Only x86 does.
void tw_flush_subnormals(bool flushes);
bool tw_flushes_subnormals(void);
