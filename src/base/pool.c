#include "base/pool.h"

#include "base/arith.h"
#include "base/os/system.h"

twite_status tw_pool_open(tw_pool *pool, const twite_pool_options *options, size_t callers,
                          tw_heap *heap, twite_error *error) {
  *pool = (tw_pool){.size = 1, .host = options->parallel_for, .host_context = options->context};
  if (options->threads > TW_MAX_THREADS)
    return tw_fail(error, TWITE_LIMIT, "%zu threads are over the limit, %d", options->threads,
                   TW_MAX_THREADS);
  if (options->threads == 1) return TWITE_OK;
  const size_t cpus = tw_cpu_count();
  const size_t asked = options->threads ? options->threads : tw_min(cpus, TWITE_DEFAULT_THREADS);
  // Threads beyond the CPUs would only take turns with the others, and hold them up.
  if (!pool->host && tw_min(asked, cpus) > 1)
    TW_TRY(tw_workers_create(heap, tw_min(asked, cpus) - 1, callers, options->spin_microseconds,
                             &pool->workers, error));
  if (pool->host || tw_has_threads) pool->size = asked;
  return TWITE_OK;
}

// A loop on the program's threads. Each of its calls takes tasks until none is left.
typedef struct hosted_loop {
  tw_task *task;
  const void *context;
  size_t count;
  bool flushes;
  atomic_size_t next;
} hosted_loop;

static void take_tasks(void *argument, size_t worker) {
  hosted_loop *loop = argument;
  const uint64_t mode = tw_float_mode_enter();
  if (loop->flushes) tw_flush_subnormals(true);
  for (size_t index; (index = atomic_fetch_add(&loop->next, 1)) < loop->count;)
    loop->task(loop->context, index, worker);
  tw_float_mode_restore(mode);
}

void tw_parallel_for(tw_pool *pool, size_t count, tw_task *task, const void *context) {
  const size_t width = tw_min(count, tw_pool_size(pool));
  if (width > 1 && pool->host) {
    hosted_loop loop = {
        .task = task, .context = context, .count = count, .flushes = tw_flushes_subnormals()};
    pool->host(pool->host_context, width, take_tasks, &loop);
  } else if (width <= 1 || !pool->workers || !tw_workers_run(pool->workers, count, task, context)) {
    for (size_t index = 0; index < count; index++) task(context, index, 0);
  }
}
