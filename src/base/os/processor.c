// What differs from one family of CPU to the next.
#include "base/os/system.h"

#include <fenv.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#if defined(__x86_64__)

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static unsigned features_of_x86(void) {
  enum { YMM_STATE = 0x06, ZMM_STATE = 0xE6, AVX_VNNI_BIT = 1 << 4 };
  unsigned a, b, c, d, saved;
  __cpuid(1, a, b, c, d);
  if (!has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return 0;
  __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0)); // The registers that the system preserves.
  __cpuid_count(7, 0, a, b, c, d);
  if (!has_all(saved, YMM_STATE) || !has_all(b, bit_AVX2)) return 0;
  unsigned features = TW_CPU_AVX2;
  if (has_all(saved, ZMM_STATE) &&
      has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
    features |= TW_CPU_AVX512 | (has_all(c, bit_AVX512VNNI) ? TW_CPU_AVX512_VNNI : 0) |
                (has_all(c, bit_AVX512VBMI) ? TW_CPU_AVX512_VBMI : 0);
  if (a < 1) return features;
  __cpuid_count(7, 1, a, b, c, d);
  return features | (has_all(a, AVX_VNNI_BIT) ? TW_CPU_AVX_VNNI : 0);
}

tw_processor tw_probe_processor(void) {
  enum { ZEN_5_FAMILY = 0x1A };
  unsigned last_leaf, maker, version, b, c, d;
  __cpuid(0, last_leaf, maker, c, d);
  __cpuid(1, version, b, c, d);
  const unsigned family = (version >> 8 & 0xF) + (version >> 20 & 0xFF);
  return (tw_processor){.kind = maker != signature_AMD_ebx ? TW_CPU_INTEL
                                : family >= ZEN_5_FAMILY   ? TW_CPU_AMD_ZEN_5
                                                           : TW_CPU_AMD,
                        .features = last_leaf < 7 ? 0 : features_of_x86()};
}

uint64_t tw_float_mode_enter(void) {
  const uint64_t mode = __builtin_ia32_stmxcsr();
  tw_flush_subnormals(false);
  return mode;
}

enum { TO_NEAREST_WITHOUT_TRAPS = 0x1F80, FLUSH_OPERANDS_AND_RESULTS = 0x8040 };

void tw_flush_subnormals(bool flushes) {
  __builtin_ia32_ldmxcsr(TO_NEAREST_WITHOUT_TRAPS | (flushes ? FLUSH_OPERANDS_AND_RESULTS : 0));
}

bool tw_flushes_subnormals(void) { return __builtin_ia32_stmxcsr() & FLUSH_OPERANDS_AND_RESULTS; }

void tw_float_mode_restore(uint64_t mode) { __builtin_ia32_ldmxcsr((unsigned)mode); }

#elif defined(__aarch64__)

tw_processor tw_probe_processor(void) {
  return (tw_processor){.kind = TW_CPU_ARM, .features = tw_arm_features()};
}

uint64_t tw_float_mode_enter(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  tw_float_mode_restore(0);
  return mode;
}

void tw_float_mode_restore(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }

#elif defined(__arm__) && defined(__ARM_FP)

tw_processor tw_probe_processor(void) {
  return (tw_processor){.kind = TW_CPU_ARM, .features = tw_arm_features()};
}

uint64_t tw_float_mode_enter(void) {
  uint32_t mode;
  __asm__ volatile("vmrs %0, fpscr" : "=r"(mode));
  tw_float_mode_restore(0);
  return mode;
}

void tw_float_mode_restore(uint64_t mode) {
  __asm__ volatile("vmsr fpscr, %0" : : "r"((uint32_t)mode) : "cc");
}

#else

tw_processor tw_probe_processor(void) { return (tw_processor){0}; }

uint64_t tw_float_mode_enter(void) {
  const int mode = fegetround();
  tw_float_mode_restore(FE_TONEAREST);
  return (uint64_t)mode;
}

void tw_float_mode_restore(uint64_t mode) { (void)fesetround((int)mode); }

#endif

#ifndef __x86_64__
void tw_flush_subnormals(bool flushes) { (void)flushes; }
bool tw_flushes_subnormals(void) { return false; }
#endif
