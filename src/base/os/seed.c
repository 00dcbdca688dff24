#include "base/os/system.h"

#include "base/hash.h"

#include <string.h>

uint64_t tw_fresh_seed(void) {
  // The time, the process and the thread's stack serve where the system gives no random bits.
  uint64_t seed;
  const uint64_t sources[] = {tw_random_bits(), tw_nanoseconds(), (uint64_t)tw_process_id(),
                              (uintptr_t)&seed};
  tw_hash hash = tw_hash_begin();
  tw_hash_add(&hash, sources, sizeof sources);
  const tw_digest digest = tw_hash_end(&hash);
  memcpy(&seed, digest.bytes, sizeof seed);
  return seed;
}
