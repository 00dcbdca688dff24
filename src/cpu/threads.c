// Sharing a step among its threads.
#include "cpu/kernel.h"

size_t tw_task_count(const tw_step *step, uint64_t cycles) {
  enum { TASKS_PER_THREAD = 4 };
  const size_t threads = tw_pool_size(step->pool);
  if (threads < 2) return 1;
  const size_t most = threads * TASKS_PER_THREAD;
  if (cycles / step->cpu->task_cycles >= most) return most;
  const size_t tasks = (size_t)(cycles / step->cpu->task_cycles);
  return tasks >= threads ? tasks / threads * threads : tw_max(tasks, 1);
}

typedef struct shared_range {
  const tw_step *step;
  size_t count, tasks;
  bool is_long;
  tw_range_fn *run;
} shared_range;

static void run_part(const void *context, size_t index, size_t worker) {
  const shared_range *r = context;
  if (r->is_long && tw_is_cancelled(r->step)) return;
  r->run(r->step, tw_part(r->count, r->tasks, index), tw_part(r->count, r->tasks, index + 1),
         worker);
}

void tw_share_range(const tw_step *step, size_t count, uint64_t cycles, tw_range_fn *run) {
  enum { LONGEST_TASK = 1 << 23 }; // In cycles: a few milliseconds.
  const size_t shares = tw_task_count(step, cycles);
  const uint64_t rounds = cycles > LONGEST_TASK ? cycles / shares / LONGEST_TASK + 1 : 1;
  const shared_range range = {.step = step,
                              .count = count,
                              .tasks = shares * rounds < count ? (size_t)(shares * rounds) : count,
                              .is_long = cycles > LONGEST_TASK,
                              .run = run};
  if (range.tasks == 1)
    run(step, 0, count, 0);
  else
    tw_parallel_for(step->pool, range.tasks, run_part, &range);
}
