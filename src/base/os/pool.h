// A pool of threads for one caller at a time. A null pool is the caller's thread alone.
// A build with TWITE_THREADS=OFF has no_pool.c behind this.
#pragma once

#include "base/memory.h"

enum { TW_MAX_THREADS = 64 };
// Long enough to bridge the serial steps of a run, and short beside the gap between two frames.
enum { TW_USUAL_SPIN_MICROSECONDS = 200 };

// The CPUs that the affinity mask and a container's quota allow.
size_t tw_cpu_count(void);

typedef struct tw_pool tw_pool;
// `worker` is below the pool's size, and no two tasks with the same one run at once.
typedef void tw_task(const void *context, size_t index, size_t worker);

// `threads` counts the caller's. For one thread the result is null. The spin is as in
// twite_session_options.
twite_status tw_pool_create(tw_heap *heap, size_t threads, int64_t spin_microseconds,
                            tw_pool **result, twite_error *error);
void tw_pool_free(tw_pool *pool);
size_t tw_pool_size(const tw_pool *pool);

// Runs the task for each index below `count`, and returns when all are done.
void tw_parallel_for(tw_pool *pool, size_t count, tw_task *task, const void *context);
