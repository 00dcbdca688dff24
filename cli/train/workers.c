#include "workers.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../failure.h"
#include "../progress.h"

void *shared_allocate(size_t bytes) {
  void *memory = mmap(NULL, bytes + 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return must(memory == MAP_FAILED ? NULL : memory);
}

void shared_free(void *memory, size_t bytes) {
  if (memory) munmap(memory, bytes + 1);
}

typedef struct queue {
  size_t count, most_failures;
  bool (*task)(void *context, size_t index);
  void *context;
  pid_t owner;
  atomic_size_t next, done, failures;
} queue;

// It also stops if the command has been killed.
static _Noreturn void work(queue *q) {
  const int nowhere = open("/dev/null", O_WRONLY);
  if (nowhere < 0 || dup2(nowhere, STDERR_FILENO) < 0) _exit(EXIT_FAILURE);
  while (q->failures < q->most_failures && getppid() == q->owner) {
    const size_t index = q->next++;
    if (index >= q->count) break;
    q->failures += !q->task(q->context, index);
    q->done++;
  }
  _exit(EXIT_SUCCESS);
}

void share_work(size_t workers, size_t count, size_t most_failures,
                bool (*task)(void *context, size_t index), void *context) {
  queue *q = shared_allocate(sizeof *q);
  *q = (queue){count, most_failures, task, context, getpid()};
  pid_t *ids = must(calloc(workers + 1, sizeof *ids));
  size_t started = 0;
  fflush(stdout);
  for (; started < workers && (ids[started] = fork()) >= 0; started++)
    if (!ids[started]) work(q);
  for (size_t i = 0; i < started; i++) {
    while (waitpid(ids[i], NULL, WNOHANG) == 0) {
      show_progress("reading", q->done, count);
      usleep(2000);
    }
  }
  free(ids);
  shared_free(q, sizeof *q);
}
