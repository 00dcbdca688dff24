// A mutex that holds no resource, and so needs no freeing.
#pragma once

#include <pthread.h>

typedef pthread_mutex_t tw_lock;

static inline void tw_lock_init(tw_lock *lock) { (void)pthread_mutex_init(lock, NULL); }
static inline void tw_lock_take(tw_lock *lock) { (void)pthread_mutex_lock(lock); }
static inline void tw_lock_give(tw_lock *lock) { (void)pthread_mutex_unlock(lock); }
