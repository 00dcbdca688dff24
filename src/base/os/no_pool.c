// In place of pool.c, for TWITE_THREADS=OFF: every pool is the caller's thread alone.
#include "base/os/pool.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

size_t tw_cpu_count(void) { return 1; }

twite_status tw_pool_create(tw_heap *heap, size_t threads, int64_t spin_microseconds,
                            tw_pool **result, twite_error *error) {
  *result = NULL;
  return TWITE_OK;
}

void tw_pool_free(tw_pool *pool) {}
size_t tw_pool_size(const tw_pool *pool) { return 1; }

void tw_parallel_for(tw_pool *pool, size_t count, tw_task *task, const void *context) {
  for (size_t index = 0; index < count; index++) task(context, index, 0);
}
