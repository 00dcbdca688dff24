// WebAssembly, which asks its host for the time and for random bits, and for nothing else.
#include "base/os/system.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static void *allocate(void *context, size_t size, size_t alignment) {
  (void)context;
  void *memory;
  return posix_memalign(&memory, alignment, size) ? NULL : memory;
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

uint64_t tw_random_bits(void) {
  uint64_t bits;
  return getentropy(&bits, sizeof bits) ? 0 : bits;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

// The host refuses to grow the memory when it has no more, so no quota is needed.
uint64_t tw_memory_quota(void) { return UINT64_MAX; }
uint64_t tw_memory_held(void) { return 0; }
const char *tw_environment(const char *name) { return NULL; }
long tw_process_id(void) { return 1; }
size_t tw_cache_bytes(int level) { return 0; }
