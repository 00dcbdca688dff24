// What a session tells about its threads, memory and steps.
#include "runtime/session.h"

#include "ops/linear/product.h"
#include "ops/move/gather.h"
#include "ops/move/rearrange.h"

#include <string.h>

size_t twite_session_threads(const twite_session *session) { return tw_pool_size(session->pool); }

size_t twite_session_arena_bytes(const twite_session *session) {
  size_t bytes = 0;
  for (size_t g = 0; g < session->model->module.graph_count; g++)
    bytes += tw_frame_bytes(&session->frames[g]);
  return bytes;
}

// A plan that a growing cache will keep is shown between runs too.
static size_t shown_stretches(const tw_frame *frame) {
  return tw_max(frame->planned, frame->can_refit);
}

// Counts `index` down over the frame's planned steps.
static const tw_step *find_step(const tw_frame *frame, size_t *index) {
  for (size_t s = 0; s < shown_stretches(frame); s++) {
    const tw_stretch *stretch = &frame->stretches[s];
    if (stretch->opener && (*index)-- == 0) return stretch->opener;
    if (*index < stretch->step_count) return stretch->steps[*index];
    *index -= stretch->step_count;
  }
  return NULL;
}

static const char *kernel_name(const twite_session *session, const tw_step *step) {
  if (tw_offload_of(session, step)) return session->model->host->delegate.name;
  if (step->alias.kind == TW_ALIAS_VIEW || tw_has(&step->node, TW_OP_VIEW)) return "view";
  if (!step->node.op->reference) return "executor";
  return step->kernel && !step->declined ? step->kernel->name : "reference";
}

// What passes between the steps of a step stays in the cache, and a gather reads only what it
// gives.
static uint64_t bytes_moved(const tw_step *step) {
  if (step->alias.kind == TW_ALIAS_VIEW || step->is_idle) return 0;
  const tw_node *last = &step->last->node;
  uint64_t bytes = 0;
  for (size_t i = 0; i < last->out_count; i++) bytes += tw_bytes(last->out[i]);
  if (step->node.op == &tw_op_gather) return 2 * bytes + tw_bytes(step->node.in[1]);
  for (const tw_step *member = step->first; member; member = member->next)
    for (size_t i = 0; i < member->node.in_count; i++) {
      const tw_tensor *in = member->node.in[i];
      bool is_inner = !in;
      for (const tw_step *before = step->first; before != member && !is_inner;
           before = before->next)
        is_inner = before->node.out[0] == in;
      if (!is_inner) bytes += tw_bytes(in);
    }
  return bytes;
}

bool twite_session_step(const twite_session *session, size_t index, twite_step *result) {
  const tw_step *step = NULL;
  for (size_t g = 0; g < session->model->module.graph_count && !step; g++)
    step = find_step(&session->frames[g], &index);
  if (!step) return false;
  static const tw_tensor nothing = {.name = ""};
  const tw_node *last = &step->last->node;
  // A step is named by its first node, but not by a Transpose that it does on the way.
  twite_step found = {
      .size = result->size,
      .op = (step->first->node.op == &tw_op_transpose ? step : step->first)->node.op->name,
      .kernel = kernel_name(session, step),
      .nodes = step->node_count,
      .output = last->out_count ? last->out[0] : &nothing,
      .nanoseconds = step->nanoseconds,
      .bytes = bytes_moved(step),
      .started = step->started,
      .ended = step->ended};
  for (const tw_step *member = step->first; member; member = member->next) {
    const tw_node *node = &member->node;
    if (!node->op->multiplies || tw_node_is_dynamic(node)) continue;
    found.multiplies += node->op->multiplies(node);
    found.integer_weights |=
        node->in[TW_WEIGHTS] && !tw_type_in(node->in[TW_WEIGHTS]->type, TW_FLOATS);
  }
  memcpy(result, &found, tw_min(result->size, sizeof found));
  return true;
}

// The stretches' arenas are shown as one, end to end.
bool twite_session_block(const twite_session *session, size_t index, twite_block *result) {
  size_t offset = 0, first = 0;
  for (size_t g = 0; g < session->model->module.graph_count; g++) {
    const tw_frame *frame = &session->frames[g];
    size_t end = first;
    for (size_t s = 0; s < shown_stretches(frame); s++)
      end += (s > 0) + frame->stretches[s].step_count;
    for (size_t s = 0; s < shown_stretches(frame); s++) {
      const tw_stretch *stretch = &frame->stretches[s];
      const size_t count = stretch->end_block - stretch->first_block;
      first += s > 0; // Its opener.
      if (index < count) {
        const tw_block *own = &frame->blocks[stretch->first_block + index];
        const twite_block block = {.size = result->size,
                                   .offset = offset + own->offset,
                                   .bytes = own->size,
                                   .first_step = first + own->first,
                                   .last_step = tw_min(first + own->last, end - 1),
                                   .is_scratch = own->is_scratch};
        memcpy(result, &block, tw_min(result->size, sizeof block));
        return true;
      }
      index -= count;
      offset += stretch->arena.capacity;
      first += stretch->step_count;
    }
  }
  return false;
}
