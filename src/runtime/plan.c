// Planning a stretch: shapes first, then the kernels' tiles and fusions, then memory.
#include "runtime/session.h"

#include "base/poison.h"
#include "ops/verify.h"
#include "ops/work.h"

// Only a step that multiplies matrices gains enough from flushing subnormals.
static bool flushes(const tw_job *job) {
  for (size_t j = 0; j < job->span; j++)
    if (!job[j].node.may_flush) return false;
  return !job->declined && job->node.op->multiplies;
}

static void resize_job(tw_job *job, size_t following) {
  const tw_node *node = &job->node;
  job->following = following;
  job->span = 1;
  job->scratch_bytes = 0;
  job->overwrites = NULL;
  job->is_view = tw_has(node, TW_OP_VIEW);
  job->is_idle = !tw_node_has_work(node);
  if (job->is_idle) return;
  job->declined = !job->kernel || (job->kernel->resize && !job->kernel->resize(job));
  if (job->declined) job->scratch_bytes = node->op->scratch ? node->op->scratch(node) : 0;
  job->flushes = flushes(job);
}

static bool has_input_values(const tw_node *node) {
  for (size_t i = 0; i < node->in_count && !tw_has(node, TW_OP_READS_SHAPES); i++)
    if (node->in[i] && !node->in[i]->data) return false;
  return true;
}

// A node that depends only on shapes is computed now if the plan needs its values, or if that is
// little work. Otherwise it only gets memory, and has no `data` until the whole plan is known to
// fit: see compute_the_rest.
static twite_status size_early_node(twite_session *session, const tw_node *node,
                                    twite_error *error) {
  enum { LITTLE_WORK = 1 << 16 };
  tw_heap *heap = tw_session_heap(session);
  bool is_needed = false;
  for (size_t i = 0; i < node->out_count; i++) is_needed |= node->out[i]->guides_plan;
  if (is_needed && !session->sizes_only) return tw_node_evaluate(node, heap, error);
  TW_TRY(tw_node_resize(node, error));
  const double work = tw_node_work(node);
  if (is_needed && !tw_spend(&session->steps_left, (uint64_t)fmin(work, 0x1p62)))
    return tw_fail(error, TWITE_LIMIT,
                   "a shape depends on \"%.200s\", which is too large to compute "
                   "for its size alone",
                   tw_node_name(node));
  if (is_needed || (work <= LITTLE_WORK && has_input_values(node)))
    return tw_node_evaluate(node, heap, error);
  for (size_t i = 0; i < node->out_count; i++) {
    TW_TRY(tw_tensor_own(node->out[i], tw_tensor_heap(session), error));
    node->out[i]->data = NULL;
  }
  return TWITE_OK;
}

static twite_status compute_the_rest(twite_session *session, const tw_stretch *stretch,
                                     twite_error *error) {
  for (size_t j = 0; j < stretch->early_count && !session->sizes_only; j++)
    if (!stretch->early[j].node.out[0]->data)
      TW_TRY(tw_node_evaluate(&stretch->early[j].node, tw_session_heap(session), error));
  return TWITE_OK;
}

static twite_status set_shapes(const tw_frame *frame, const tw_stretch *stretch,
                               twite_error *error) {
  const tw_job *job = stretch->jobs, *early = stretch->early;
  for (size_t n = 0; n < stretch->job_count + stretch->early_count; n++) {
    if (tw_node_runs_at_resize(frame->graph->nodes[stretch->first_node + n]))
      TW_TRY(size_early_node(frame->session, &early++->node, error));
    else
      TW_TRY(tw_node_resize(&job++->node, error));
  }
  return TWITE_OK;
}

typedef struct planner {
  tw_frame *frame;
  size_t block_count, step;
} planner;

enum { FOREVER = INT32_MAX };

static tw_residence *residence(const planner *p, const tw_tensor *tensor) {
  return &p->frame->residences[tensor->id];
}

static size_t *holders(const planner *p, const tw_block *block) {
  return &p->frame->holders[block - p->frame->blocks];
}

static tw_block *add_block(planner *p, size_t bytes, size_t last) {
  tw_block *block = &p->frame->blocks[p->block_count++];
  *block = (tw_block){tw_round_up(tw_size_add(bytes, TW_RED_ZONE), TW_ALIGNMENT), p->step, last};
  *holders(p, block) = 0;
  return block;
}

static void move_in(const planner *p, const tw_tensor *tensor, tw_block *block) {
  residence(p, tensor)->block = block;
  residence(p, tensor)->uses_left = tensor->uses;
  if (!block) return;
  *holders(p, block) += tensor->uses > 0;
  block->last = *holders(p, block) ? FOREVER : p->step;
}

// A tensor that a later stretch or the caller reads never runs out of uses here.
static void use_inputs(const planner *p, const tw_node *node) {
  for (size_t i = 0; i < node->in_count; i++) {
    tw_residence *home = node->in[i] ? residence(p, node->in[i]) : NULL;
    if (home && home->block && --home->uses_left == 0 && --*holders(p, home->block) == 0)
      home->block->last = p->step;
  }
}

// Whether the step's output can take the place of `input`, once the step's uses are counted.
static bool can_overwrite(const planner *p, const tw_job *job, const tw_tensor *input) {
  const tw_tensor *out = job[job->span - 1].node.out[0];
  const tw_block *block = residence(p, input)->block;
  if (!block || *holders(p, block) || tw_elements(input) != tw_elements(out) ||
      tw_bytes(input) != tw_bytes(out))
    return false;
  if (job->span == 1 && tw_has(&job->node, TW_OP_POINTWISE)) return true;
  // A kernel vouches for that one operand, and not for the same memory in another role.
  size_t roles = 0;
  for (size_t j = 0; j < job->span; j++)
    for (size_t i = 0; i < job[j].node.in_count; i++)
      roles += job[j].node.in[i] && residence(p, job[j].node.in[i])->block == block;
  return roles == 1;
}

static tw_block *block_to_reuse(const planner *p, const tw_job *job) {
  const tw_node *node = &job->node;
  if (job->overwrites && can_overwrite(p, job, job->overwrites))
    return residence(p, job->overwrites)->block;
  for (size_t i = 0; job->span == 1 && tw_has(node, TW_OP_POINTWISE) && i < node->in_count; i++)
    if (node->in[i] && can_overwrite(p, job, node->in[i])) return residence(p, node->in[i])->block;
  return NULL;
}

static twite_status give_room(planner *p, tw_tensor *out, tw_block *reused, twite_error *error) {
  if (residence(p, out)->lives_apart)
    return tw_reserve_to_grow(&out->owned, tw_session_heap(p->frame->session), tw_bytes(out),
                              error);
  move_in(p, out, reused ? reused : add_block(p, tw_bytes(out), FOREVER));
  return TWITE_OK;
}

static twite_status plan_step(planner *p, const tw_job *job, twite_error *error) {
  for (size_t j = 0; j < job->span; j++) use_inputs(p, &job[j].node);
  const tw_node *last = &job[job->span - 1].node;
  if (job->scratch_bytes) add_block(p, job->scratch_bytes, p->step)->is_scratch = true;
  if (job->is_view) {
    move_in(p, last->out[0], residence(p, last->in[0])->block);
    return TWITE_OK;
  }
  tw_block *reused = last->out_count == 1 ? block_to_reuse(p, job) : NULL;
  for (size_t i = 0; i < last->out_count; i++) TW_TRY(give_room(p, last->out[i], reused, error));
  return TWITE_OK;
}

// The outputs come first, as the partition's own nodes may be among their uses.
static twite_status plan_delegated_step(planner *p, tw_job *job, const tw_offload *offload,
                                        twite_error *error) {
  job->span = job->node.partition->node_count;
  job->scratch_bytes = 0;
  for (size_t i = 0; i < job->node.partition->output_count; i++)
    TW_TRY(give_room(p, offload->outputs[i], NULL, error));
  for (size_t j = 0; j < job->span; j++) use_inputs(p, &job[j].node);
  return TWITE_OK;
}

static twite_status plan_steps(planner *p, const tw_stretch *stretch, twite_error *error) {
  // No kernel may take a node from beyond `end`, where a partition begins or ends.
  for (size_t j = 0, end = 0; j < stretch->job_count; j += stretch->jobs[j].span, p->step++) {
    tw_job *job = &stretch->jobs[j];
    if (j == end && job->node.partition) TW_TRY(tw_offload_plan(p->frame, job, error));
    while (end < stretch->job_count && stretch->jobs[end].node.partition == job->node.partition)
      end++;
    const tw_offload *offload = tw_offload_of(p->frame->session, job);
    if (!offload) resize_job(job, end - j - 1);
    TW_TRY(offload ? plan_delegated_step(p, job, offload, error) : plan_step(p, job, error));
  }
  return TWITE_OK;
}

// Null in a session that only counts sizes.
static void *address_of(const tw_stretch *stretch, const tw_block *block) {
  return stretch->arena.bytes ? stretch->arena.bytes + block->offset : NULL;
}

// Points the tensors and the scratch at their blocks, and clears the planner's notes.
static void settle_in(const planner *p, const tw_stretch *stretch) {
  const tw_block *next = p->frame->blocks + stretch->first_block;
  for (size_t j = 0, step = 0; j < stretch->job_count; j += stretch->jobs[j].span, step++) {
    tw_job *job = &stretch->jobs[j];
    while (job->scratch_bytes && next->first < step) next++; // Scratch is its step's first block.
    job->node.scratch = job->scratch_bytes ? address_of(stretch, next) : NULL;
    const tw_node *last = &job[job->span - 1].node;
    const tw_offload *offload = tw_offload_of(p->frame->session, job);
    for (size_t i = 0; i < (offload ? last->partition->output_count : last->out_count); i++) {
      tw_tensor *out = offload ? offload->outputs[i] : last->out[i];
      tw_residence *home = residence(p, out);
      out->data = home->block ? address_of(stretch, home->block) : out->owned.bytes;
      home->block = NULL;
    }
  }
}

twite_status tw_plan_stretch(tw_frame *frame, twite_error *error) {
  tw_stretch *stretch = &frame->stretches[frame->planned];
  TW_TRY(set_shapes(frame, stretch, error));
  stretch->first_block = frame->planned ? stretch[-1].end_block : 0;
  planner p = {frame, stretch->first_block};
  twite_status status = plan_steps(&p, stretch, error);
  stretch->end_block = p.block_count;
  const size_t bytes =
      tw_place_blocks(frame->blocks + stretch->first_block,
                      stretch->end_block - stretch->first_block, frame->block_list);
  if (!status)
    status = tw_buffer_reserve(&stretch->arena, tw_tensor_heap(frame->session), bytes, error);
  if (!status) status = compute_the_rest(frame->session, stretch, error);
  if (status) {
    for (size_t t = 0; t < frame->graph->tensor_count; t++) frame->residences[t].block = NULL;
    return status;
  }
  settle_in(&p, stretch);
  frame->planned++;
  return TWITE_OK;
}

static twite_status give_memory(tw_frame *frame, const tw_node *node, twite_error *error) {
  for (size_t i = 0; i < node->out_count && !tw_has(node, TW_OP_VIEW); i++)
    TW_TRY(tw_tensor_own(node->out[i], tw_tensor_heap(frame->session), error));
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
  tw_job *job = stretch->opener;
  TW_TRY(tw_node_resize(&job->node, error));
  TW_TRY(give_memory(frame, &job->node, error));
  resize_job(job, 0);
  if (job->scratch_bytes)
    TW_TRY(tw_buffer_reserve(&stretch->opener_scratch, tw_session_heap(frame->session),
                             job->scratch_bytes, error));
  job->node.scratch = stretch->opener_scratch.bytes;
  return TWITE_OK;
}

static twite_status plan_on_a_guess(tw_frame *frame, tw_stretch *stretch) {
  const tw_node *opener = &stretch->opener->node;
  for (size_t i = 0; i < opener->out_count; i++)
    TW_TRY(tw_tensor_check_shape(opener->out[i], NULL));
  TW_TRY(tw_has(opener, TW_OP_SIZES_ITSELF) ? tw_control_guess(frame, stretch)
                                            : give_memory(frame, opener, NULL));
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
