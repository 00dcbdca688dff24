#include "base/os/system.h"

#include "base/arith.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static void *allocate(void *context, size_t size, size_t alignment) {
  (void)context;
  // A last huge page that is mostly used is taken whole, as its small pages would cost far more.
  if (size > TW_HUGE_PAGE && size % TW_HUGE_PAGE >= (size_t)TW_HUGE_PAGE / 8 * 5)
    size = tw_round_up(size, TW_HUGE_PAGE);
  void *memory;
  if (posix_memalign(&memory, size >= TW_HUGE_PAGE ? TW_HUGE_PAGE : alignment, size)) return NULL;
  tw_advise_new_memory(memory, size);
  return memory;
}

static void release(void *context, void *memory, size_t size) {
  (void)context, (void)size;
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
