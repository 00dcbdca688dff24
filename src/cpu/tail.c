#include "cpu/tail.h"

static bool can_join(tw_job *job) {
  if (!tw_job_feeds(job, job->span)) return false;
  tw_job *next = &job[job->span];
  if (!next->kernel || !next->kernel->apply) return false; // It may have no output either.
  const tw_tensor *from = tw_step_output(job), *to = next->node.out[0];
  next->following = 0; // It starts no step of its own.
  next->span = 1;
  return tw_shape_equal(&from->shape, &to->shape) &&
         tw_type_size(from->type) == tw_type_size(to->type) &&
         (!next->kernel->resize || next->kernel->resize(next));
}

tw_tail tw_tail_take(tw_job *job) {
  tw_tail tail = {job + job->span};
  for (; can_join(job); job->span++) tail.count++;
  return tail;
}
