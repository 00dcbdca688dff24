// Running a frame.
#include "runtime/session.h"

#include "ops/control.h"
#include "runtime/fence.h"

static twite_status run_job(twite_session *session, const tw_job *job, twite_error *error) {
  const tw_node *node = &job->node;
  if (job->is_view) {
    node->out[0]->data = node->in[0]->data;
    return TWITE_OK;
  }
  if (job->is_idle) return TWITE_OK;
  if (job->flushes) tw_flush_subnormals(true);
  const twite_status status = !job->declined ? job->kernel->compute(job, error)
                              : node->op == &tw_op_assign_variable
                                  ? tw_assign_variable(session, node, error)
                                  : node->op->reference(node, error);
  if (job->flushes) tw_flush_subnormals(false);
  return status ? tw_at_node(node, status, error) : TWITE_OK;
}

static twite_status run_step(tw_frame *frame, const tw_stretch *stretch, const tw_job *job,
                             twite_error *error) {
  if (tw_offload_of(frame->session, job)) return tw_offload_run(frame, job, error);
  tw_fence_raise(&stretch->arena, job);
  const twite_status status = run_job(frame->session, job, error);
  tw_fence_lower(&stretch->arena);
  return status;
}

static twite_status run_opener(tw_frame *frame, tw_stretch *stretch, twite_error *error) {
  const tw_node *node = &stretch->opener->node;
  if (tw_has(node, TW_OP_SIZES_ITSELF))
    return tw_at_node(node, tw_control_run(frame, stretch, error), error);
  TW_TRY(tw_size_opener(frame, stretch, error));
  return run_job(frame->session, stretch->opener, error);
}

// The clock less the time that steps have been given, so that a loop is not charged for its body.
static uint64_t unspent(const twite_session *session) {
  return session->profile ? tw_nanoseconds() - session->profiled : 0;
}

// `clock` is when the frame's step before this one ended.
static void charge(twite_session *session, tw_job *job, uint64_t since, uint64_t *clock) {
  if (!session->profile) return;
  job->started = *clock;
  job->ended = *clock = tw_nanoseconds();
  const uint64_t spent = job->ended - session->profiled - since;
  job->nanoseconds += spent;
  session->profiled += spent;
}

twite_status tw_frame_run(tw_frame *frame, twite_error *error) {
  twite_session *session = frame->session;
  const uint64_t since = unspent(session); // Charging a step brings the clock back to this.
  uint64_t clock = since + session->profiled;
  if (frame->is_stale) frame->planned = 0;
  frame->is_stale = false;
  for (size_t s = 0; s < frame->stretch_count; s++) {
    tw_stretch *stretch = &frame->stretches[s];
    if (stretch->opener) {
      const twite_status status = run_opener(frame, stretch, error);
      tw_review_opener(frame, stretch); // A failure may have changed its shapes too.
      TW_TRY(status);
      charge(session, stretch->opener, since, &clock);
    }
    if (frame->planned == s) TW_TRY(tw_plan_stretch(frame, error));
    for (size_t j = 0; j < stretch->job_count; j += stretch->jobs[j].span) {
      TW_TRY(tw_session_go_on(session, error));
      TW_TRY(run_step(frame, stretch, &stretch->jobs[j], error));
      charge(session, &stretch->jobs[j], since, &clock);
    }
  }
  return TWITE_OK;
}
