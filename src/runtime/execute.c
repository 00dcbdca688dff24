// Running a frame.
#include "runtime/session.h"

#include "ops/control/control.h"
#include "runtime/fence.h"

static twite_status compute(twite_session *session, const tw_step *step, twite_error *error) {
  const tw_node *node = &step->node;
  if (step->alias.kind == TW_ALIAS_VIEW) {
    node->out[0]->data =
        step->alias.offset ? (char *)node->in[0]->data + step->alias.offset : node->in[0]->data;
    for (size_t i = 1; i < node->out_count; i++)
      node->out[i]->data = (char *)node->out[i - 1]->data + tw_bytes(node->out[i - 1]);
    return TWITE_OK;
  }
  if (step->is_idle) return TWITE_OK;
  if (step->flushes) tw_flush_subnormals(true);
  const twite_status status = !step->declined ? step->kernel->compute(step, error)
                              : node->op == &tw_op_assign_variable
                                  ? tw_assign_variable(session, node, error)
                                  : node->op->reference(node, error);
  if (step->flushes) tw_flush_subnormals(false);
  return status ? tw_at_node(node, status, error) : TWITE_OK;
}

// An output that does not fit its caller's buffer gets memory of its own, so that the run can end.
static twite_status place_outputs(tw_frame *frame, const tw_step *step, twite_error *error) {
  size_t count;
  tw_tensor *const *outputs = tw_step_outputs(frame->session, step, &count);
  for (size_t i = 0; i < count; i++) {
    tw_tensor *out = outputs[i];
    if (out->storage == TW_IN_VARIABLE)
      return tw_update_in_variable(frame->session, &step->node, error);
    if (out->storage == TW_IN_CACHE) return tw_place_in_cache(frame, out, error);
    if (out->storage != TW_IN_CALLER) continue;
    out->data = frame->bindings[out->slot].data;
    if (tw_bytes(out) > frame->bindings[out->slot].capacity)
      TW_TRY(tw_tensor_own(out, tw_session_heap(frame->session), error));
  }
  return TWITE_OK;
}

static twite_status run_step(tw_frame *frame, const tw_stretch *stretch, const tw_step *step,
                             twite_error *error) {
  if (step->places_output) TW_TRY(place_outputs(frame, step, error));
  if (tw_offload_of(frame->session, step)) return tw_offload_run(frame, step, error);
  tw_fence_raise(&stretch->arena, step);
  const twite_status status = compute(frame->session, step, error);
  tw_fence_lower(&stretch->arena);
  return status;
}

// An opener's result that only the caller reads goes straight to the caller's buffer, if it fits.
static void aim_at_bindings(const tw_frame *frame, const tw_node *node) {
  for (size_t i = 0; frame->has_bindings && i < frame->graph->output_count; i++) {
    const tw_binding *binding = &frame->bindings[i];
    for (size_t j = 0; binding->data && !tw_has(node, TW_OP_VIEW) && j < node->out_count; j++) {
      tw_tensor *out = node->out[j];
      if (out->id == frame->graph->outputs[i]->id && out->uses == 1 && !binding->shared &&
          tw_bytes(out) <= binding->capacity)
        out->data = binding->data;
    }
  }
}

static twite_status run_opener(tw_frame *frame, tw_stretch *stretch, twite_error *error) {
  const tw_node *node = &stretch->opener->node;
  if (tw_has(node, TW_OP_SIZES_ITSELF))
    return tw_at_node(node, tw_control_run(frame, stretch, error), error);
  TW_TRY(tw_size_opener(frame, stretch, error));
  aim_at_bindings(frame, node);
  return compute(frame->session, stretch->opener, error);
}

// The clock less the time that steps have been given, so that a loop is not charged for its body.
static uint64_t unspent(const twite_session *session) {
  return session->profile ? tw_nanoseconds() - session->profiled : 0;
}

// `clock` is when the frame's step before this one ended.
static void charge(twite_session *session, tw_step *step, uint64_t since, uint64_t *clock) {
  if (!session->profile) return;
  step->started = *clock;
  step->ended = *clock = tw_nanoseconds();
  const uint64_t spent = step->ended - session->profiled - since;
  step->nanoseconds += spent;
  session->profiled += spent;
}

twite_status tw_frame_run(tw_frame *frame, twite_error *error) {
  twite_session *session = frame->session;
  const uint64_t since = unspent(session); // Charging a step brings the clock back to this.
  uint64_t clock = since + session->profiled;
  if (frame->is_stale) frame->planned = 0;
  frame->is_stale = false;
  TW_TRY(tw_session_go_on(session, error));
  for (size_t s = 0; s < frame->stretch_count; s++) {
    tw_stretch *stretch = &frame->stretches[s];
    if (stretch->opener) {
      const twite_status status = run_opener(frame, stretch, error);
      tw_review_opener(frame, stretch); // A failure may have changed its shapes too.
      TW_TRY(status);
      charge(session, stretch->opener, since, &clock);
      TW_TRY(tw_session_go_on(session, error));
    }
    if (frame->planned == s) TW_TRY(tw_plan_stretch(frame, error));
    for (size_t j = 0; j < stretch->step_count; j++) {
      TW_TRY(run_step(frame, stretch, stretch->steps[j], error));
      charge(session, stretch->steps[j], since, &clock);
      TW_TRY(tw_session_go_on(session, error)); // The step may have been left undone.
    }
  }
  return TWITE_OK;
}
