#include "../os.h"

#include <time.h>

void os_lock_take(os_lock *lock) { pthread_mutex_lock(lock); }
void os_lock_give(os_lock *lock) { pthread_mutex_unlock(lock); }
void os_pause(void) { nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL); }

static void *begin(void *job) {
  ((os_job *)job)->work(job);
  return NULL;
}

bool os_start_job(os_job *job) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, begin, job)) return false;
  pthread_detach(thread);
  return true;
}
