// A decoder's cache and masks grow with each token, and nothing else changes. So its plan is kept:
// only the nodes that see a changed shape or value are sized again, in the memory that they have.
// If anything no longer fits, the graph is planned anew, with room to spare for what has grown.
#include "runtime/session.h"

#include "base/poison.h"
#include "ops/sequence/append.h"
#include "ops/verify.h"

#include <string.h>

enum { SHORT_VALUE = 64 }; // The bytes of the values that are worth comparing.

// The steps and their operands lie all over memory, so this lists the little that a scan needs.
typedef struct tw_refit {
  tw_step **steps;    // Of each node, in the graph's order.
  uint32_t *operands; // For each node: how many computed inputs it has, and their ids.
  bool *has_changed;  // By tensor.
  tw_shape *inputs;   // As they were planned for.
} tw_refit;

static bool suits(const tw_frame *frame) {
  bool has_cache = false;
  for (size_t n = 0; n < frame->graph->node_count; n++) {
    if (frame->graph->nodes[n]->partition) return false;
    has_cache |= frame->graph->nodes[n]->op == &tw_op_append;
  }
  return has_cache && frame->stretch_count == 1 && !frame->session->sizes_only;
}

void tw_refit_init(tw_frame *frame) {
  const tw_graph *graph = frame->graph;
  tw_region *region = &frame->session->region;
  if (!suits(frame)) return;
  size_t words = graph->node_count;
  for (size_t n = 0; n < graph->node_count; n++) words += graph->nodes[n]->in_count;
  const tw_refit made = {.steps = TW_NEW(region, tw_step *, graph->node_count),
                         .operands = TW_NEW(region, uint32_t, words),
                         .has_changed = TW_NEW(region, bool, graph->tensor_count),
                         .inputs = TW_NEW(region, tw_shape, graph->input_count)};
  frame->refit = tw_region_copy(region, &made, sizeof made);
  if (region->exhausted) return;
  tw_step *step = frame->stretches->nodes, *early = frame->stretches->early;
  uint32_t *next = made.operands;
  for (size_t n = 0; n < graph->node_count; n++, next += 1 + *next) {
    const tw_node *node = graph->nodes[n];
    made.steps[n] = tw_node_runs_at_resize(node) ? early++ : step++;
    for (size_t i = 0; i < node->in_count; i++)
      if (node->in[i] && !tw_is_constant(node->in[i])) next[++*next] = node->in[i]->id;
  }
}

void tw_note_plan(tw_frame *frame) {
  frame->can_refit = frame->refit;
  for (size_t i = 0; frame->refit && i < frame->graph->input_count; i++)
    frame->refit->inputs[i] = tw_frame_input(frame, i)->shape;
}

// Sizes a node again, or computes it if it depends on shapes alone, and marks what has changed.
static bool update(const tw_frame *frame, tw_step *step) {
  const tw_node *node = &step->node;
  const tw_tensor *first = node->out_count ? node->out[0] : NULL;
  if (!first) return false;
  const tw_shape shape = first->shape;
  const bool is_computed = first->timing == TW_AT_RESIZE;
  const size_t bytes = is_computed && first->data ? tw_bytes(first) : SIZE_MAX;
  unsigned char value[SHORT_VALUE];
  if (bytes <= sizeof value) memcpy(value, first->data, bytes);
  if (tw_node_resize(node, NULL)) return false;
  // A much larger value waits for a plan, which first checks that all of it fits.
  for (size_t i = 0; is_computed && i < node->out_count; i++)
    if (tw_bytes(node->out[i]) / 2 > node->out[i]->owned.capacity) return false;
  if (is_computed && tw_evaluate_early(frame->session, step, NULL)) return false;
  const bool is_same =
      node->out_count == 1 && tw_shape_equal(&shape, &first->shape) &&
      (!is_computed || (bytes <= sizeof value && !memcmp(value, first->data, bytes)));
  for (size_t i = 0; i < node->out_count; i++)
    frame->refit->has_changed[node->out[i]->id] = !is_same;
  return true;
}

// Memory that is mostly unused should go back, so a plan does not serve what has shrunk much.
static bool fits(size_t bytes, size_t room) {
  return bytes <= room && room / 2 <= bytes + (size_t)2 * TW_ALIGNMENT;
}

static bool keeps_place(const tw_frame *frame, tw_tensor *out) {
  const tw_tensor_plan *plan = tw_plan_of(frame, out);
  if (out->storage == TW_IN_CALLER || out->storage == TW_IN_CACHE) return true;
  if (out->storage == TW_IN_SESSION) {
    if (tw_reserve_to_grow(&out->owned, tw_session_heap(frame->session), tw_bytes(out), NULL))
      return false;
    out->data = out->owned.bytes;
    return true;
  }
  const tw_tensor *under = plan->overwritten;
  return plan->room &&
         (under ? tw_elements(under) == tw_elements(out) : fits(tw_bytes(out), plan->room)) &&
         tw_bytes(out) <= plan->room;
}

// Whether a step whose nodes have been sized again can do as its plan says.
static bool refit_step(const tw_frame *frame, tw_step *step) {
  const tw_alias alias = step->alias;
  const size_t scratch_bytes = step->scratch_bytes, thread_bytes = step->thread_bytes;
  if (step->producer || step->consumer || alias.kind == TW_ALIAS_JOIN || !tw_size_again(step) ||
      step->alias.kind != alias.kind || step->alias.input != alias.input ||
      step->alias.offset != alias.offset)
    return false;
  if (alias.kind == TW_ALIAS_VIEW) return step->node.out_count == 1;
  if (!step->scratch_bytes != !scratch_bytes || !step->thread_bytes != !thread_bytes ||
      (scratch_bytes &&
       tw_size_add(step->scratch_bytes, TW_RED_ZONE) > step->scratch_block->size) ||
      (thread_bytes && tw_size_add(step->thread_bytes, TW_RED_ZONE) > step->thread_stride))
    return false;
  const tw_node *last = &step->last->node;
  for (size_t i = 0; i < last->out_count; i++)
    if (!keeps_place(frame, last->out[i])) return false;
  return true;
}

bool tw_refit_plan(tw_frame *frame) {
  if (!frame->can_refit) return false;
  frame->can_refit = false;
  const tw_graph *graph = frame->graph;
  const tw_refit *r = frame->refit;
  memset(r->has_changed, 0, graph->tensor_count * sizeof *r->has_changed);
  for (size_t i = 0; i < graph->input_count; i++)
    r->has_changed[graph->inputs[i]->id] =
        !tw_shape_equal(&r->inputs[i], &tw_frame_input(frame, i)->shape);
  const uint32_t *operands = r->operands;
  const tw_step *const first = frame->stretches->nodes, *const end =
                                                            first + frame->stretches->node_count;
  for (size_t n = 0; n < graph->node_count; n++, operands += 1 + *operands) {
    bool is_touched = false;
    for (size_t i = 1; i <= *operands; i++) is_touched |= r->has_changed[operands[i]];
    if (!is_touched) continue;
    tw_step *step = r->steps[n];
    if (!update(frame, step)) return false;
    if ((uintptr_t)step - (uintptr_t)first >= (uintptr_t)end - (uintptr_t)first) continue;
    // A fused step is sized at its last node, which the change is made to reach.
    if (step != step->root->last)
      r->has_changed[step->node.out[0]->id] = true;
    else if (!refit_step(frame, step->root))
      return false;
  }
  tw_note_plan(frame);
  return true;
}
