// A mutex that holds no resource, and so needs no freeing.
#pragma once

#ifdef TW_WITHOUT_THREADS

// Twite starts no threads, but the program may have its own.
#include <stdatomic.h>

typedef atomic_uint tw_lock; // Some CPUs need libatomic for anything narrower.

static inline void tw_lock_init(tw_lock *lock) { atomic_store(lock, 0); }
static inline void tw_lock_take(tw_lock *lock) {
  while (atomic_exchange(lock, 1)) continue;
}
static inline void tw_lock_give(tw_lock *lock) { atomic_store(lock, 0); }

#else

#include <pthread.h>

typedef pthread_mutex_t tw_lock;

static inline void tw_lock_init(tw_lock *lock) { (void)pthread_mutex_init(lock, NULL); }
static inline void tw_lock_take(tw_lock *lock) { (void)pthread_mutex_lock(lock); }
static inline void tw_lock_give(tw_lock *lock) { (void)pthread_mutex_unlock(lock); }

#endif
