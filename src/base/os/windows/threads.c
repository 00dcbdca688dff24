#include "base/os/threads.h"

#include <windows.h>

#include <errno.h>
#include <process.h>

void tw_lock_init(tw_lock *lock) { InitializeSRWLock((SRWLOCK *)lock); }
void tw_lock_take(tw_lock *lock) { AcquireSRWLockExclusive((SRWLOCK *)lock); }
void tw_lock_give(tw_lock *lock) { ReleaseSRWLockExclusive((SRWLOCK *)lock); }

void tw_condition_init(tw_condition *condition) {
  InitializeConditionVariable((CONDITION_VARIABLE *)condition);
}
void tw_condition_wait(tw_condition *condition, tw_lock *lock) {
  SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)lock, INFINITE, 0);
}
void tw_condition_wake_all(tw_condition *condition) {
  WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

static unsigned __stdcall begin(void *self) {
  const tw_thread *thread = self;
  thread->work(thread->argument);
  return 0;
}

int tw_thread_start(tw_thread *thread, void (*work)(void *argument), void *argument) {
  *thread = (tw_thread){.work = work, .argument = argument};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  thread->id = (HANDLE)_beginthreadex(NULL, 0, begin, thread, 0, NULL);
  return thread->id ? 0 : EAGAIN;
}

void tw_thread_join(tw_thread *thread) {
  WaitForSingleObject(thread->id, INFINITE);
  CloseHandle(thread->id);
}

void tw_thread_yield(void) { SwitchToThread(); }
