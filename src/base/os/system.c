#include "base/os/system.h"

#include "base/hash.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/mman.h>
#include <sys/syscall.h>
#endif

enum { HUGE_PAGE = 2 << 20, WORTH_POPULATING = 32 << 10 };

static void *allocate(void *context, size_t size, size_t alignment) {
  (void)context;
  void *memory;
  if (posix_memalign(&memory, size >= HUGE_PAGE ? HUGE_PAGE : alignment, size)) return NULL;
#ifdef MADV_HUGEPAGE
  // Fewer faults and TLB misses. Only whole huge pages, so that no more memory is resident.
  if (size >= HUGE_PAGE) (void)madvise(memory, size / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#endif
#ifdef MADV_POPULATE_WRITE
  // For the small pages, one call costs less than a fault for each.
  if (size % HUGE_PAGE >= WORTH_POPULATING) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE),
                 skipped = size / HUGE_PAGE * HUGE_PAGE + -(uintptr_t)memory % page;
    if (skipped < size)
      (void)madvise((char *)memory + skipped, (size - skipped) / page * page, MADV_POPULATE_WRITE);
  }
#endif
  return memory;
}

static void release(void *context, void *memory, size_t size) {
  (void)context;
  (void)size;
  free(memory);
}

const twite_allocator tw_system_allocator = {allocate, release, NULL};

uint64_t tw_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

const char *tw_environment(const char *name) { return getenv(name); }
long tw_process_id(void) { return (long)getpid(); }

uint64_t tw_fresh_seed(void) {
  // The time, the process and the thread's stack serve where the system gives no random bytes.
  uint64_t sources[] = {0, tw_nanoseconds(), (uint64_t)tw_process_id(), (uintptr_t)&sources}, seed;
#ifdef SYS_getrandom
  enum { WITHOUT_WAITING = 1 };
  (void)syscall(SYS_getrandom, sources, sizeof *sources, WITHOUT_WAITING);
#endif
  tw_hash hash = tw_hash_begin();
  tw_hash_add(&hash, sources, sizeof sources);
  const tw_digest digest = tw_hash_end(&hash);
  memcpy(&seed, digest.bytes, sizeof seed);
  return seed;
}
