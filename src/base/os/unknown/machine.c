// A system of which nothing is known beyond POSIX.
#include "base/os/system.h"

#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

size_t tw_usable_cpus(void) {
  const long count = sysconf(_SC_NPROCESSORS_ONLN);
  return count > 1 ? (size_t)count : 1;
}

void tw_advise_new_memory(void *memory, size_t size) {}
uint64_t tw_memory_quota(void) { return UINT64_MAX; }
uint64_t tw_memory_held(void) { return 0; }
uint64_t tw_random_bits(void) { return 0; }
unsigned tw_arm_features(void) { return 0; }
size_t tw_cache_bytes(int level) { return 0; }
