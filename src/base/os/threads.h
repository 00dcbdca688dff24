// Threads, and locks and conditions that hold no resource and so need no freeing. A build with
// TWITE_THREADS=OFF has only the locks.
#pragma once

#if defined(TW_WITHOUT_THREADS)
#include <stdatomic.h>
typedef atomic_uint tw_lock, tw_condition, tw_thread_id; // Anything narrower may need libatomic.
#elif defined(_WIN32)
typedef void *tw_lock, *tw_condition, *tw_thread_id; // Each of the system's is one pointer.
#else
#include <pthread.h>
typedef pthread_mutex_t tw_lock;
typedef pthread_cond_t tw_condition;
typedef pthread_t tw_thread_id;
#endif

void tw_lock_init(tw_lock *lock);
void tw_lock_take(tw_lock *lock);
void tw_lock_give(tw_lock *lock);

void tw_condition_init(tw_condition *condition);
// Gives the lock up while it sleeps. It may wake for no reason.
void tw_condition_wait(tw_condition *condition, tw_lock *lock);
void tw_condition_wake_all(tw_condition *condition);

// It must stay where it is until it has been joined.
typedef struct tw_thread {
  tw_thread_id id;
  void (*work)(void *argument);
  void *argument;
} tw_thread;

// Returns 0, or a value of errno. The thread takes none of the program's signals.
int tw_thread_start(tw_thread *thread, void (*work)(void *argument), void *argument);
void tw_thread_join(tw_thread *thread);
void tw_thread_yield(void);
