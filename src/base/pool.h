// Parallel loops, on Twite's own threads or on the program's. A null pool is the caller's thread
// alone. Any number of callers may use one pool at once.
#pragma once

#include "base/os/workers.h"

enum { TW_MAX_THREADS = 64 };

struct twite_pool {
  size_t size; // How many threads a loop is cut up for, with the caller's.
  tw_workers *workers;
  twite_parallel_for *host; // If this is set there are no workers.
  void *host_context;
};
typedef twite_pool tw_pool;

// `callers` is how many are expected at once. After a failure it need not be closed.
twite_status tw_pool_open(tw_pool *pool, const twite_pool_options *options, size_t callers,
                          tw_heap *heap, twite_error *error);
// It may be all zero.
static inline void tw_pool_close(tw_pool *pool) {
  tw_workers_free(pool->workers);
  *pool = (tw_pool){0};
}
static inline size_t tw_pool_size(const tw_pool *pool) {
  return pool && pool->size ? pool->size : 1;
}

// Runs the task for each index below `count`, and returns when all are done.
void tw_parallel_for(tw_pool *pool, size_t count, tw_task *task, const void *context);
