// In place of workers.c and the system's threads.c, for TWITE_THREADS=OFF.
#include "base/os/threads.h"
#include "base/os/workers.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

const bool tw_has_threads = false;

size_t tw_cpu_count(void) { return 1; }

twite_status tw_workers_create(tw_heap *heap, size_t count, size_t callers,
                               int64_t spin_microseconds, tw_workers **result, twite_error *error) {
  *result = NULL;
  return TWITE_OK;
}

void tw_workers_free(tw_workers *workers) {}
bool tw_workers_run(tw_workers *workers, size_t count, tw_task *task, const void *context) {
  return false;
}

// Twite starts no threads, but the program may have its own.
void tw_lock_init(tw_lock *lock) { atomic_store(lock, 0); }
void tw_lock_take(tw_lock *lock) {
  while (atomic_exchange(lock, 1)) continue;
}
void tw_lock_give(tw_lock *lock) { atomic_store(lock, 0); }
