// Threads that help callers with their loops. A build with TWITE_THREADS=OFF has no_workers.c
// behind this, and so one CPU.
#pragma once

#include "base/memory.h"

extern const bool tw_has_threads;
// The CPUs that the affinity mask and a container's quota allow.
size_t tw_cpu_count(void);

typedef struct tw_workers tw_workers;
// `worker` is 0 on the caller's thread. No two tasks of one loop with the same `worker` run at
// once.
typedef void tw_task(const void *context, size_t index, size_t worker);

// Starts `count` threads, which serve up to `callers` loops at once. The spin is as in
// twite_pool_options.
twite_status tw_workers_create(tw_heap *heap, size_t count, size_t callers,
                               int64_t spin_microseconds, tw_workers **result, twite_error *error);
void tw_workers_free(tw_workers *all);
// Runs the task for each index below `count`. False, with nothing done, if there are too many
// callers already.
bool tw_workers_run(tw_workers *workers, size_t count, tw_task *task, const void *context);
