#include "../os.h"

#include <windows.h>

#include <process.h>

void os_lock_take(os_lock *lock) { AcquireSRWLockExclusive((SRWLOCK *)lock); }
void os_lock_give(os_lock *lock) { ReleaseSRWLockExclusive((SRWLOCK *)lock); }
void os_pause(void) { Sleep(1); }

static void begin(void *job) { ((os_job *)job)->work(job); }
bool os_start_job(os_job *job) { return _beginthread(begin, 0, job) != (uintptr_t)-1; }
