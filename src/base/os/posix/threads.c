#include "base/os/threads.h"

#include <sched.h>
#include <signal.h>

void tw_lock_init(tw_lock *lock) { *lock = (tw_lock)PTHREAD_MUTEX_INITIALIZER; }
void tw_lock_take(tw_lock *lock) { (void)pthread_mutex_lock(lock); }
void tw_lock_give(tw_lock *lock) { (void)pthread_mutex_unlock(lock); }

void tw_condition_init(tw_condition *condition) {
  *condition = (tw_condition)PTHREAD_COND_INITIALIZER;
}
void tw_condition_wait(tw_condition *condition, tw_lock *lock) {
  (void)pthread_cond_wait(condition, lock);
}
void tw_condition_wake_all(tw_condition *condition) { (void)pthread_cond_broadcast(condition); }

static void *begin(void *self) {
  const tw_thread *thread = self;
  thread->work(thread->argument);
  return NULL;
}

int tw_thread_start(tw_thread *thread, void (*work)(void *argument), void *argument) {
  *thread = (tw_thread){.work = work, .argument = argument};
  sigset_t every, previous; // A new thread inherits the mask.
  (void)sigfillset(&every);
  (void)pthread_sigmask(SIG_SETMASK, &every, &previous);
  const int failure = pthread_create(&thread->id, NULL, begin, thread);
  (void)pthread_sigmask(SIG_SETMASK, &previous, NULL);
  return failure;
}

void tw_thread_join(tw_thread *thread) { (void)pthread_join(thread->id, NULL); }
void tw_thread_yield(void) { (void)sched_yield(); }
