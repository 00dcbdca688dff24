// Each thread starts with a share of a loop's indices, so that from one layer to the next it tends
// to get the part of the image that is in its cache. A thread that runs out takes from the far end
// of another's, so one that is slow, or still asleep, holds up no more than the task that it has.
#include "base/os/workers.h"

#include "base/arith.h"
#include "base/os/system.h"
#include "base/os/threads.h"

#include <stdalign.h>
#include <string.h>

// The usual spin bridges the serial steps of a run, and is short beside the gap between two frames.
enum { USUAL_SPIN_MICROSECONDS = 200, LONGEST_SPIN_MICROSECONDS = 1000000 };
// A waiting thread offers its CPU to others this often. If it is away for long, they wanted it.
enum { SPINS_PER_YIELD = 1024, CROWDED_NANOSECONDS = 50000 };

// Two indices share a size_t, as some 32-bit CPUs have no wider atomics.
enum { INDEX_BITS = sizeof(size_t) * 4 };
#define LAST_INDEX (((size_t)1 << INDEX_BITS) - 1)

typedef struct call {
  tw_task *task;
  const void *context;
  size_t first; // What the indices in the shares count from.
  bool flushes; // Workers treat subnormals as the caller does.
} call;

// Each share has a copy of the call, so that a thread fetches one cache line to start work.
typedef struct share {
  alignas(TW_ALIGNMENT) atomic_size_t range; // The next index, and above it the end.
  call call; // Read only by a thread that has claimed an index, which keeps it from changing.
} share;

// Where one caller at a time posts its loop.
typedef struct loop {
  alignas(TW_ALIGNMENT) atomic_uint is_taken;
  alignas(TW_ALIGNMENT) atomic_size_t unfinished;
} loop;

typedef struct worker {
  tw_workers *all;
  tw_thread thread;
} worker;

struct tw_workers {
  tw_heap *heap;
  size_t bytes;
  size_t width; // The workers, and a caller.
  size_t started, loop_count;
  uint64_t spin_nanoseconds;
  loop *loops;
  share *shares;   // [loop_count, width]
  worker *threads; // Number 0 stands for the caller.
  tw_lock lock;
  tw_condition wake;
  alignas(TW_ALIGNMENT) atomic_uint round, sleepers;
  atomic_bool stopping;
};

const bool tw_has_threads = true;

size_t tw_cpu_count(void) { return tw_usable_cpus(); }

static bool claim(share *from, bool is_own, size_t *index) {
  size_t range = atomic_load(&from->range), rest;
  do {
    const size_t next = range & LAST_INDEX, end = range >> INDEX_BITS;
    if (next == end) return false;
    *index = is_own ? next : end - 1;
    rest = is_own ? range + 1 : range - (LAST_INDEX + 1);
  } while (!atomic_compare_exchange_weak(&from->range, &range, rest));
  return true;
}

// A thread reports each share as it leaves it, so that the caller need not wait while it looks
// through the others.
static void work(const tw_workers *all, size_t which, size_t self) {
  for (size_t i = 0; i < all->width; i++) {
    share *from = &all->shares[which * all->width + (self + i) % all->width];
    size_t done = 0, index;
    for (; claim(from, i == 0, &index); done++) {
      const call *it = &from->call;
      if (self && !done && it->flushes != tw_flushes_subnormals()) tw_flush_subnormals(it->flushes);
      it->task(it->context, it->first + index, self);
    }
    if (done) atomic_fetch_sub(&all->loops[which].unfinished, done);
  }
}

// Waits awake, but only while no other thread needs the CPU. True if a new round has begun.
static bool spin_for_round(const tw_workers *all, unsigned seen) {
  const uint64_t start = tw_nanoseconds();
  for (uint64_t now = start; now - start < all->spin_nanoseconds;) {
    for (int spin = 0; spin < SPINS_PER_YIELD; spin++, tw_relax())
      if (atomic_load(&all->round) != seen) return true;
    const uint64_t left = tw_nanoseconds();
    tw_thread_yield();
    now = tw_nanoseconds();
    if (now - left > CROWDED_NANOSECONDS) break;
  }
  return false;
}

static void await_round(tw_workers *all, unsigned seen) {
  if (spin_for_round(all, seen)) return;
  tw_lock_take(&all->lock);
  atomic_fetch_add(&all->sleepers, 1);
  while (atomic_load(&all->round) == seen) tw_condition_wait(&all->wake, &all->lock);
  atomic_fetch_sub(&all->sleepers, 1);
  tw_lock_give(&all->lock);
}

static void start_round(tw_workers *all) {
  atomic_fetch_add(&all->round, 1);
  if (!atomic_load(&all->sleepers)) return;
  tw_lock_take(&all->lock);
  tw_condition_wake_all(&all->wake);
  tw_lock_give(&all->lock);
}

static void serve(void *argument) {
  tw_workers *all = ((worker *)argument)->all;
  const size_t self = (size_t)((worker *)argument - all->threads);
  (void)tw_float_mode_enter();
  for (;;) {
    const unsigned round = atomic_load(&all->round);
    if (atomic_load(&all->stopping)) return;
    for (size_t i = 0; i < all->loop_count; i++) work(all, (self + i) % all->loop_count, self);
    await_round(all, round);
  }
}

static void share_out(tw_workers *all, size_t which, const call *it, size_t count) {
  atomic_size_t *unfinished = &all->loops[which].unfinished;
  // These stores need not wait for one another, so their cache lines are fetched together.
  atomic_store_explicit(unfinished, count, memory_order_relaxed);
  for (size_t i = 0, n = all->width; i < n; i++) {
    share *to = &all->shares[which * n + i];
    to->call = *it;
    atomic_store_explicit(&to->range,
                          (count * i + n - 1) / n | (count * (i + 1) + n - 1) / n << INDEX_BITS,
                          memory_order_release);
  }
  start_round(all);
  work(all, which, 0);
  // A worker that lost its core in mid-task may need this one to finish.
  for (unsigned spin = 1; atomic_load(unfinished); spin++, tw_relax())
    if (spin % SPINS_PER_YIELD == 0) tw_thread_yield();
}

bool tw_workers_run(tw_workers *all, size_t count, tw_task *task, const void *context) {
  size_t which = 0;
  while (which < all->loop_count && atomic_exchange(&all->loops[which].is_taken, 1)) which++;
  if (which == all->loop_count) return false;
  call it = {.task = task, .context = context, .flushes = tw_flushes_subnormals()};
  for (; it.first < count; it.first += LAST_INDEX)
    share_out(all, which, &it, tw_min(count - it.first, LAST_INDEX));
  atomic_store_explicit(&all->loops[which].is_taken, 0, memory_order_release);
  return true;
}

static int start_threads(tw_workers *all) {
  int failure = 0;
  while (!failure && all->started + 1 < all->width) {
    worker *next = &all->threads[all->started + 1];
    next->all = all;
    failure = tw_thread_start(&next->thread, serve, next);
    all->started += !failure;
  }
  return failure;
}

twite_status tw_workers_create(tw_heap *heap, size_t count, size_t callers,
                               int64_t spin_microseconds, tw_workers **result, twite_error *error) {
  *result = NULL;
  const size_t width = count + 1, loops = tw_min(callers, width);
  const size_t bytes =
      sizeof(tw_workers) + loops * (sizeof(loop) + width * sizeof(share)) + width * sizeof(worker);
  tw_workers *all = tw_heap_allocate(heap, bytes);
  if (!all) return tw_no_memory(error);
  memset(all, 0, bytes);
  all->heap = heap;
  all->bytes = bytes;
  all->width = width;
  all->loop_count = loops;
  all->loops = (loop *)(all + 1);
  all->shares = (share *)(all->loops + loops);
  all->threads = (worker *)(all->shares + loops * width);
  if (spin_microseconds == 0) spin_microseconds = USUAL_SPIN_MICROSECONDS;
  all->spin_nanoseconds =
      1000 * (uint64_t)tw_clamp(spin_microseconds, 0, LONGEST_SPIN_MICROSECONDS);
  tw_lock_init(&all->lock);
  tw_condition_init(&all->wake);
  const int failure = start_threads(all);
  if (failure) {
    tw_workers_free(all);
    return tw_fail(error, TWITE_SYSTEM, "a thread could not be started: %s", strerror(failure));
  }
  *result = all;
  return TWITE_OK;
}

void tw_workers_free(tw_workers *all) {
  if (!all) return;
  atomic_store(&all->stopping, true);
  start_round(all);
  for (size_t i = 1; i <= all->started; i++) tw_thread_join(&all->threads[i].thread);
  tw_heap_release(all->heap, all, all->bytes);
}
