// What a session tells about its threads, memory and steps.
#include "runtime/session.h"

#include "ops/gather.h"
#include "ops/product.h"

#include <string.h>

size_t twite_session_threads(const twite_session *session) { return tw_pool_size(session->pool); }

size_t twite_session_arena_bytes(const twite_session *session) {
  size_t bytes = 0;
  for (size_t g = 0; g < session->model->module.graph_count; g++)
    bytes += tw_frame_bytes(&session->frames[g]);
  return bytes;
}

// Counts `index` down over the frame's planned steps.
static const tw_job *find_step(const tw_frame *frame, size_t *index) {
  for (size_t s = 0; s < frame->planned; s++) {
    const tw_stretch *stretch = &frame->stretches[s];
    if (stretch->opener && (*index)-- == 0) return stretch->opener;
    for (size_t j = 0; j < stretch->job_count; j += stretch->jobs[j].span)
      if ((*index)-- == 0) return &stretch->jobs[j];
  }
  return NULL;
}

static const char *kernel_name(const twite_session *session, const tw_job *job) {
  if (tw_offload_of(session, job)) return session->model->host->delegate.name;
  if (job->is_view || tw_has(&job->node, TW_OP_VIEW)) return "view";
  if (!job->node.op->reference) return "executor";
  return job->kernel && !job->declined ? job->kernel->name : "reference";
}

// What passes between the jobs of a step stays in the cache, and a gather reads only what it gives.
static uint64_t bytes_moved(const tw_job *job) {
  if (job->is_view || job->is_idle) return 0;
  const tw_node *last = &job[job->span - 1].node;
  uint64_t bytes = 0;
  for (size_t i = 0; i < last->out_count; i++) bytes += tw_bytes(last->out[i]);
  if (job->node.op == &tw_op_gather) return 2 * bytes + tw_bytes(job->node.in[1]);
  for (size_t j = 0; j < job->span; j++)
    for (size_t i = 0; i < job[j].node.in_count; i++) {
      const tw_tensor *in = job[j].node.in[i];
      bool is_inner = !in;
      for (size_t k = 0; k < j && !is_inner; k++) is_inner = job[k].node.out[0] == in;
      if (!is_inner) bytes += tw_bytes(in);
    }
  return bytes;
}

bool twite_session_step(const twite_session *session, size_t index, twite_step *result) {
  const tw_job *job = NULL;
  for (size_t g = 0; g < session->model->module.graph_count && !job; g++)
    job = find_step(&session->frames[g], &index);
  if (!job) return false;
  static const tw_tensor nothing = {.name = ""};
  const tw_node *last = &job[job->span - 1].node;
  twite_step step = {result->size,
                     job->node.op->name,
                     kernel_name(session, job),
                     job->span,
                     last->out_count ? last->out[0] : &nothing,
                     .nanoseconds = job->nanoseconds,
                     .bytes = bytes_moved(job),
                     .started = job->started,
                     .ended = job->ended};
  for (size_t j = 0; j < job->span; j++) {
    const tw_node *node = &job[j].node;
    if (!node->op->multiplies || tw_node_is_dynamic(node)) continue;
    step.multiplies += node->op->multiplies(node);
    step.integer_weights |=
        node->in[TW_WEIGHTS] && !tw_type_in(node->in[TW_WEIGHTS]->type, TW_FLOATS);
  }
  memcpy(result, &step, tw_min(result->size, sizeof step));
  return true;
}

static size_t count_steps(const tw_stretch *stretch) {
  size_t steps = 0;
  for (size_t j = 0; j < stretch->job_count; j += stretch->jobs[j].span) steps++;
  return steps;
}

// The stretches' arenas are shown as one, end to end.
bool twite_session_block(const twite_session *session, size_t index, twite_block *result) {
  size_t offset = 0, first = 0;
  for (size_t g = 0; g < session->model->module.graph_count; g++) {
    const tw_frame *frame = &session->frames[g];
    size_t end = first;
    for (size_t s = 0; s < frame->planned; s++) end += (s > 0) + count_steps(&frame->stretches[s]);
    for (size_t s = 0; s < frame->planned; s++) {
      const tw_stretch *stretch = &frame->stretches[s];
      const size_t count = stretch->end_block - stretch->first_block;
      first += s > 0; // Its opener.
      if (index < count) {
        const tw_block *own = &frame->blocks[stretch->first_block + index];
        const twite_block block = {result->size,
                                   offset + own->offset,
                                   own->size,
                                   first + own->first,
                                   tw_min(first + own->last, end - 1),
                                   own->is_scratch};
        memcpy(result, &block, tw_min(result->size, sizeof block));
        return true;
      }
      index -= count;
      offset += stretch->arena.capacity;
      first += count_steps(stretch);
    }
  }
  return false;
}
