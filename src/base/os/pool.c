// Each thread starts with a stretch of the indices, so that from one layer to the next it tends to
// get the part of the image that is in its cache. A thread that runs out takes from the far end of
// another's, so one that is slow, or still asleep, holds up no more than the task that it has.
#include "base/os/pool.h"

#include "base/arith.h"
#include "base/os/quota.h"
#include "base/os/system.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_SPIN_MICROSECONDS = 1000000, SPINS_PER_LOOK = 64 };

// Two indices share a size_t, as some 32-bit CPUs have no wider atomics.
enum { INDEX_BITS = sizeof(size_t) * 4 };
#define LAST_INDEX (((size_t)1 << INDEX_BITS) - 1)

typedef struct worker {
  alignas(TW_ALIGNMENT) atomic_size_t share; // The next index, and above it the end.
  tw_pool *pool;
  pthread_t thread;
} worker;

struct tw_pool {
  tw_heap *heap;
  size_t size, started;
  uint64_t spin_nanoseconds;
  pthread_mutex_t mutex;
  pthread_cond_t wake;
  // Read only by a thread that has claimed an index, which keeps the caller from changing them.
  alignas(TW_ALIGNMENT) tw_task *task;
  const void *context;
  bool flushes; // Workers treat subnormals as the caller does.
  size_t first; // What the indices in the shares count from.
  atomic_uint round, sleepers;
  atomic_bool stopping;
  alignas(TW_ALIGNMENT) atomic_size_t unfinished;
  worker workers[];
};

size_t tw_cpu_count(void) {
#ifdef __linux__
  cpu_set_t allowed;
  const long count = sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
#else
  const long count = sysconf(_SC_NPROCESSORS_ONLN);
#endif
  if (count <= 1) return 1;
  const uint64_t quota = tw_cgroup_cpus("");
  return quota < (uint64_t)count ? tw_max(1, (size_t)quota) : (size_t)count;
}

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__) || (defined(__arm__) && __ARM_ARCH >= 7)
  __asm__ volatile("yield");
#endif
}

static bool claim(worker *owner, bool is_own, size_t *index) {
  size_t share = atomic_load(&owner->share), rest;
  do {
    const size_t next = share & LAST_INDEX, end = share >> INDEX_BITS;
    if (next == end) return false;
    *index = is_own ? next : end - 1;
    rest = is_own ? share + 1 : share - (LAST_INDEX + 1);
  } while (!atomic_compare_exchange_weak(&owner->share, &share, rest));
  return true;
}

static void work(tw_pool *pool, size_t self) {
  size_t done = 0, index;
  for (size_t i = 0; i < pool->size; i++)
    for (; claim(&pool->workers[(self + i) % pool->size], i == 0, &index); done++) {
      if (self && !done && pool->flushes != tw_flushes_subnormals())
        tw_flush_subnormals(pool->flushes);
      pool->task(pool->context, pool->first + index, self);
    }
  if (done) atomic_fetch_sub(&pool->unfinished, done);
}

static void await_round(tw_pool *pool, unsigned seen) {
  for (const uint64_t start = tw_nanoseconds(); tw_nanoseconds() - start < pool->spin_nanoseconds;)
    for (int spin = 0; spin < SPINS_PER_LOOK; spin++, relax())
      if (atomic_load(&pool->round) != seen) return;
  pthread_mutex_lock(&pool->mutex);
  atomic_fetch_add(&pool->sleepers, 1);
  while (atomic_load(&pool->round) == seen) pthread_cond_wait(&pool->wake, &pool->mutex);
  atomic_fetch_sub(&pool->sleepers, 1);
  pthread_mutex_unlock(&pool->mutex);
}

static void start_round(tw_pool *pool) {
  atomic_fetch_add(&pool->round, 1);
  if (!atomic_load(&pool->sleepers)) return;
  pthread_mutex_lock(&pool->mutex);
  pthread_cond_broadcast(&pool->wake);
  pthread_mutex_unlock(&pool->mutex);
}

static void *serve(void *argument) {
  worker *self = argument;
  tw_pool *pool = self->pool;
  (void)tw_float_mode_enter();
  for (;;) {
    const unsigned round = atomic_load(&pool->round);
    if (atomic_load(&pool->stopping)) return NULL;
    work(pool, (size_t)(self - pool->workers));
    await_round(pool, round);
  }
}

static void share_out(tw_pool *pool, size_t count) {
  atomic_store(&pool->unfinished, count);
  for (size_t i = 0, n = pool->size; i < n; i++)
    atomic_store(&pool->workers[i].share,
                 (count * i + n - 1) / n | (count * (i + 1) + n - 1) / n << INDEX_BITS);
  start_round(pool);
  work(pool, 0);
  // A worker that lost its core in mid-task may need this one to finish.
  for (unsigned spin = 1; atomic_load(&pool->unfinished); spin++, relax())
    if (spin % 1024 == 0) sched_yield();
}

void tw_parallel_for(tw_pool *pool, size_t count, tw_task *task, const void *context) {
  if (!pool || count < 2) {
    for (size_t index = 0; index < count; index++) task(context, index, 0);
    return;
  }
  pool->task = task;
  pool->context = context;
  pool->flushes = tw_flushes_subnormals();
  for (pool->first = 0; pool->first < count; pool->first += LAST_INDEX)
    share_out(pool, tw_min(count - pool->first, LAST_INDEX));
}

static size_t pool_bytes(size_t threads) { return sizeof(tw_pool) + threads * sizeof(worker); }

static int start_workers(tw_pool *pool) {
  // The program's signals belong to the program's threads.
  sigset_t all, previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  int failure = 0;
  while (!failure && pool->started + 1 < pool->size) {
    worker *next = &pool->workers[pool->started + 1];
    next->pool = pool;
    failure = pthread_create(&next->thread, NULL, serve, next);
    pool->started += !failure;
  }
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  return failure;
}

twite_status tw_pool_create(tw_heap *heap, size_t threads, int64_t spin_microseconds,
                            tw_pool **result, twite_error *error) {
  *result = NULL;
  if (threads < 2) return TWITE_OK;
  if (threads > TW_MAX_THREADS)
    return tw_fail(error, TWITE_LIMIT, "%zu threads are over the limit, %d", threads,
                   TW_MAX_THREADS);
  tw_pool *pool = tw_heap_allocate(heap, pool_bytes(threads));
  if (!pool) return tw_no_memory(error);
  memset(pool, 0, pool_bytes(threads));
  pool->heap = heap;
  pool->size = threads;
  if (spin_microseconds == 0) spin_microseconds = TW_USUAL_SPIN_MICROSECONDS;
  pool->spin_nanoseconds =
      1000 * (uint64_t)tw_clamp(spin_microseconds, 0, LONGEST_SPIN_MICROSECONDS);
  pthread_mutex_init(&pool->mutex, NULL);
  pthread_cond_init(&pool->wake, NULL);
  const int failure = start_workers(pool);
  if (failure) {
    tw_pool_free(pool);
    return tw_fail(error, TWITE_SYSTEM, "a thread could not be started: %s", strerror(failure));
  }
  *result = pool;
  return TWITE_OK;
}

void tw_pool_free(tw_pool *pool) {
  if (!pool) return;
  atomic_store(&pool->stopping, true);
  start_round(pool);
  for (size_t i = 1; i <= pool->started; i++) pthread_join(pool->workers[i].thread, NULL);
  pthread_cond_destroy(&pool->wake);
  pthread_mutex_destroy(&pool->mutex);
  tw_heap_release(pool->heap, pool, pool_bytes(pool->size));
}

size_t tw_pool_size(const tw_pool *pool) { return pool ? pool->size : 1; }
