// Planning a stretch: shapes first, then its steps, then their memory.
#include "runtime/session.h"

#include "ops/verify.h"
#include "ops/work.h"

static bool has_input_values(const tw_node *node) {
  for (size_t i = 0; i < node->in_count && !tw_has(node, TW_OP_READS_SHAPES); i++)
    if (node->in[i] && !node->in[i]->data) return false;
  return true;
}

// A node that depends only on shapes is computed now if the plan needs its values, or if that is
// little work. Otherwise it only gets memory, and has no `data` until the whole plan is known to
// fit: see compute_the_rest.
static twite_status size_early_node(twite_session *session, tw_step *step, twite_error *error) {
  enum { LITTLE_WORK = 1 << 16 };
  const tw_node *node = &step->node;
  if (node->is_only_sized) return tw_node_resize(node, error);
  bool is_needed = false;
  for (size_t i = 0; i < node->out_count; i++) is_needed |= node->out[i]->guides_plan;
  if (is_needed && !session->sizes_only) return tw_evaluate_early(session, step, error);
  TW_TRY(tw_node_resize(node, error));
  const double work = tw_node_work(node);
  if (is_needed && !tw_spend(&session->steps_left, (uint64_t)fmin(work, 0x1p62)))
    return tw_fail(error, TWITE_LIMIT,
                   "a shape depends on \"%.200s\", which is too large to compute "
                   "for its size alone",
                   tw_node_name(node));
  if (is_needed || (work <= LITTLE_WORK && has_input_values(node)))
    return tw_evaluate_early(session, step, error);
  for (size_t i = 0; i < node->out_count; i++) {
    TW_TRY(tw_tensor_own(node->out[i], tw_tensor_heap(session), error));
    node->out[i]->data = NULL;
  }
  return TWITE_OK;
}

static twite_status compute_the_rest(twite_session *session, const tw_stretch *stretch,
                                     twite_error *error) {
  for (size_t j = 0; j < stretch->early_count && !session->sizes_only; j++)
    if (!stretch->early[j].node.out[0]->data && !stretch->early[j].node.is_only_sized)
      TW_TRY(tw_evaluate_early(session, &stretch->early[j], error));
  return TWITE_OK;
}

static twite_status set_shapes(const tw_frame *frame, const tw_stretch *stretch,
                               twite_error *error) {
  tw_step *step = stretch->nodes, *early = stretch->early;
  for (size_t n = 0; n < stretch->node_count + stretch->early_count; n++) {
    if (tw_node_runs_at_resize(frame->graph->nodes[stretch->first_node + n]))
      TW_TRY(size_early_node(frame->session, early++, error));
    else
      TW_TRY(tw_node_resize(&step++->node, error));
  }
  return TWITE_OK;
}

twite_status tw_plan_stretch(tw_frame *frame, twite_error *error) {
  tw_stretch *stretch = &frame->stretches[frame->planned];
  if (!tw_refit_plan(frame)) {
    TW_TRY(set_shapes(frame, stretch, error));
    TW_TRY(tw_make_steps(frame, stretch, error));
    TW_TRY(tw_plan_memory(frame, stretch, error));
    TW_TRY(compute_the_rest(frame->session, stretch, error));
    tw_note_plan(frame);
  }
  frame->planned++;
  return TWITE_OK;
}

void tw_review_opener(tw_frame *frame, const tw_stretch *stretch) {
  const tw_node *node = &stretch->opener->node;
  for (size_t i = 0; i < node->out_count; i++) {
    if (tw_shape_equal(&node->out[i]->shape, &stretch->planned_for[i])) continue;
    stretch->planned_for[i] = node->out[i]->shape;
    frame->planned = tw_min(frame->planned, (size_t)(stretch - frame->stretches));
  }
}

twite_status tw_size_opener(tw_frame *frame, tw_stretch *stretch, twite_error *error) {
  tw_step *step = stretch->opener;
  TW_TRY(tw_node_resize(&step->node, error));
  TW_TRY(tw_own_outputs(frame->session, &step->node, error));
  return tw_size_with_scratch(frame->session, step, &stretch->opener_scratch, error);
}

static twite_status plan_on_a_guess(tw_frame *frame, tw_stretch *stretch) {
  const tw_node *opener = &stretch->opener->node;
  for (size_t i = 0; i < opener->out_count; i++)
    TW_TRY(tw_tensor_check_shape(opener->out[i], NULL));
  TW_TRY(tw_has(opener, TW_OP_SIZES_ITSELF) ? tw_control_guess(frame, stretch)
                                            : tw_own_outputs(frame->session, opener, NULL));
  tw_review_opener(frame, stretch);
  return tw_plan_stretch(frame, NULL);
}

twite_status tw_frame_prepare(tw_frame *frame, twite_error *error) {
  if (frame->planned) return TWITE_OK;
  TW_TRY(tw_plan_stretch(frame, error));
  // A guess that fails proves nothing, and the run will plan for what it finds.
  while (frame->planned < frame->stretch_count)
    if (plan_on_a_guess(frame, &frame->stretches[frame->planned])) break;
  return TWITE_OK;
}
