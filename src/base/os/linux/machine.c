// Linux and Android, with any C library.
#include "base/os/system.h"

#include "base/arith.h"
#include "base/os/files.h"
#include "base/os/linux/cgroup.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

void tw_advise_new_memory(void *memory, size_t size) {
  enum { WORTH_POPULATING = 32 << 10, POPULATE_WRITE = 23 }; // Older headers have no name for it.
  // Fewer faults and TLB misses. Only whole huge pages, so that no more memory is resident.
  const size_t huge = size / TW_HUGE_PAGE * TW_HUGE_PAGE;
  if (huge) (void)madvise(memory, huge, MADV_HUGEPAGE);
  // For the small pages, one call costs less than a fault for each.
  if (size - huge < WORTH_POPULATING) return;
  const size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = huge + -(uintptr_t)memory % page;
  if (skipped < size)
    (void)madvise((char *)memory + skipped, (size - skipped) / page * page, POPULATE_WRITE);
}

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }

uint64_t tw_memory_quota(void) {
  uint64_t quota = tw_cgroup_memory("");
  struct sysinfo machine;
  if (sysinfo(&machine) == 0)
    quota = least(quota, ((uint64_t)machine.totalram + machine.totalswap) * machine.mem_unit);
  struct rlimit own;
  if (getrlimit(RLIMIT_AS, &own) == 0) quota = least(quota, own.rlim_cur);
  if (getrlimit(RLIMIT_DATA, &own) == 0) quota = least(quota, own.rlim_cur);
  return quota;
}

uint64_t tw_memory_held(void) {
  enum { RESIDENT = 1, OF_FILES = 2 };
  int64_t pages[3];
  tw_read_numbers("/proc/self/statm", pages, TW_LENGTH(pages));
  return (uint64_t)((pages[RESIDENT] - pages[OF_FILES]) * sysconf(_SC_PAGESIZE));
}

uint64_t tw_random_bits(void) {
  enum { WITHOUT_WAITING = 1 };
  uint64_t bits = 0;
  (void)syscall(SYS_getrandom, &bits, sizeof bits, WITHOUT_WAITING);
  return bits;
}

// The bits are given by number, since the C libraries name them differently or not at all.
unsigned tw_arm_features(void) {
#if defined(__aarch64__)
  enum { FP16_BIT = 1 << 10, DOT_BIT = 1 << 20, I8MM_BIT = 1 << 13 };
  const unsigned long first = getauxval(AT_HWCAP);
  return tw_neon_features(first & DOT_BIT, getauxval(AT_HWCAP2) & I8MM_BIT, first & FP16_BIT);
#elif defined(__arm__)
  enum { NEON_BIT = 1 << 12 };
  return getauxval(AT_HWCAP) & NEON_BIT ? TW_CPU_NEON : 0;
#else
  return 0;
#endif
}

size_t tw_cache_bytes(int level) {
#ifdef _SC_LEVEL2_CACHE_SIZE
  const long bytes = sysconf(level == 1 ? _SC_LEVEL1_DCACHE_SIZE : _SC_LEVEL2_CACHE_SIZE);
  return bytes > 0 ? (size_t)bytes : 0;
#else
  (void)level;
  return 0;
#endif
}
