// Turns a stretch's steps into blocks with lifetimes, which arena.c places. Tensors share a block
// wherever a step's alias allows it.
#include "runtime/session.h"

#include "base/poison.h"

#include <string.h>

enum { FOREVER = INT32_MAX };

typedef struct planner {
  tw_frame *frame;
  size_t block_count, now; // `now` counts the steps.
  tw_block *for_threads;   // All the steps' thread scratch, or null.
  size_t thread_stride;
} planner;

static size_t *holders(const planner *p, const tw_block *block) {
  return &p->frame->holders[block - p->frame->blocks];
}

static tw_block *add_block(planner *p, size_t bytes, size_t last) {
  tw_block *block = &p->frame->blocks[p->block_count++];
  *block = (tw_block){.size = tw_round_up(tw_size_add(bytes, TW_RED_ZONE), TW_ALIGNMENT),
                      .first = p->now,
                      .last = last};
  *holders(p, block) = 0;
  return block;
}

static void move_in(const planner *p, const tw_tensor *tensor, tw_block *block, size_t offset) {
  tw_tensor_plan *plan = tw_plan_of(p->frame, tensor);
  plan->block = block;
  plan->offset = offset;
  plan->uses_left = tensor->uses;
  if (!block) return;
  *holders(p, block) += tensor->uses > 0;
  block->last = *holders(p, block) ? FOREVER : p->now;
}

// A tensor that a later stretch or the caller reads never runs out of uses here.
static void use_inputs(const planner *p, const tw_step *step) {
  for (const tw_step *member = step->first; member; member = member->next)
    for (size_t i = 0; i < member->node.in_count; i++) {
      tw_tensor_plan *plan = member->node.in[i] ? tw_plan_of(p->frame, member->node.in[i]) : NULL;
      if (plan && plan->block && --plan->uses_left == 0 && --*holders(p, plan->block) == 0)
        plan->block->last = p->now;
    }
}

// Whether the step's output can take the place of `input`, once the step's uses are counted. The
// step vouches for that one operand, and not for the same bytes in another role; but a single
// pointwise node may read them twice.
static bool can_overwrite(const planner *p, const tw_step *step, const tw_tensor *input) {
  const tw_tensor_plan *place = input ? tw_plan_of(p->frame, input) : NULL;
  if (!place || !place->block || *holders(p, place->block) ||
      tw_elements(input) != tw_elements(step->output) ||
      tw_bytes(input) != tw_bytes(step->output) ||
      place->block->size / 2 > tw_bytes(input) + TW_RED_ZONE + TW_ALIGNMENT)
    return false;
  const bool is_pointwise =
      step->node_count == 1 && tw_has(&step->node, TW_OP_POINTWISE) && !p->frame->refit;
  size_t roles = 0;
  for (const tw_step *member = step->first; member; member = member->next)
    for (size_t i = 0; i < member->node.in_count; i++) {
      const tw_tensor *in = member->node.in[i];
      const tw_tensor_plan *other = in ? tw_plan_of(p->frame, in) : NULL;
      if (!other || other->block != place->block) continue;
      if (other->offset != place->offset || tw_elements(in) != tw_elements(input) ||
          tw_bytes(in) != tw_bytes(input))
        return false;
      roles++;
    }
  return roles == 1 || is_pointwise;
}

static const tw_tensor *input_to_overwrite(const planner *p, const tw_step *step) {
  const tw_node *node = &step->node;
  if (step->alias.kind == TW_ALIAS_OVERWRITE && can_overwrite(p, step, step->alias.input))
    return step->alias.input;
  const size_t candidates = step->node_count > 1            ? 0
                            : tw_has(node, TW_OP_POINTWISE) ? node->in_count
                                                            : tw_has(node, TW_OP_UPDATES);
  for (size_t i = 0; i < candidates; i++)
    if (can_overwrite(p, step, node->in[i])) return node->in[i];
  return NULL;
}

// A part of a concatenation brings the whole into the arena with it.
static void give_block(planner *p, const tw_tensor *tensor, const tw_tensor *overwritten) {
  tw_tensor_plan *plan = tw_plan_of(p->frame, tensor);
  if (plan->block) return;
  plan->overwritten = overwritten;
  if (plan->whole) give_block(p, plan->whole, NULL);
  const tw_tensor *host = plan->whole ? plan->whole : overwritten;
  if (host)
    move_in(p, tensor, tw_plan_of(p->frame, host)->block,
            tw_plan_of(p->frame, host)->offset + (plan->whole ? plan->offset : 0));
  else
    move_in(p, tensor, add_block(p, tw_bytes(tensor), FOREVER), 0);
}

static twite_status give_room(planner *p, tw_step *step, tw_tensor *out,
                              const tw_tensor *overwritten, twite_error *error) {
  if (out->storage == TW_IN_SESSION)
    return tw_reserve_to_grow(&out->owned, tw_session_heap(p->frame->session), tw_bytes(out),
                              error);
  if (out->storage == TW_IN_CALLER || out->storage == TW_IN_CACHE ||
      tw_works_in_variable(p->frame, step))
    step->places_output = true;
  else
    give_block(p, out, overwritten);
  return TWITE_OK;
}

static void give_thread_scratch(planner *p, const tw_step *step) {
  if (!p->for_threads) p->for_threads = add_block(p, 0, p->now);
  p->thread_stride = tw_max(
      p->thread_stride, tw_round_up(tw_size_add(step->thread_bytes, TW_RED_ZONE), TW_ALIGNMENT));
  p->for_threads->size = tw_size_mul(p->thread_stride, tw_pool_size(step->pool));
  p->for_threads->last = p->now;
  p->for_threads->is_scratch = true;
}

static twite_status plan_step(planner *p, tw_step *step, twite_error *error) {
  size_t count;
  tw_tensor *const *outputs = tw_step_outputs(p->frame->session, step, &count);
  tw_block *scratch = step->scratch_bytes ? add_block(p, step->scratch_bytes, p->now) : NULL;
  if (scratch) scratch->is_scratch = true;
  step->scratch_block = scratch;
  if (step->thread_bytes) give_thread_scratch(p, step);
  step->places_output = false;
  if (tw_offload_of(p->frame->session, step)) {
    // The partition's own nodes may be among its outputs' uses.
    for (size_t i = 0; i < count; i++) TW_TRY(give_room(p, step, outputs[i], NULL, error));
    use_inputs(p, step);
    return TWITE_OK;
  }
  use_inputs(p, step);
  if (step->alias.kind == TW_ALIAS_VIEW) {
    const tw_tensor_plan *source = tw_plan_of(p->frame, step->node.in[0]);
    for (size_t i = 0, at = source->offset + step->alias.offset; i < count;
         at += tw_bytes(outputs[i++]))
      move_in(p, outputs[i], source->block, at);
    return TWITE_OK;
  }
  const tw_tensor *overwritten = count == 1 ? input_to_overwrite(p, step) : NULL;
  for (size_t i = 0; i < count; i++) TW_TRY(give_room(p, step, outputs[i], overwritten, error));
  return TWITE_OK;
}

// Marks the parts of a concatenation that this stretch can compute in their places.
static void find_parts(const tw_frame *frame, const tw_stretch *stretch, const tw_step *join) {
  enum { DEEPEST = 16 }; // Of concatenations within one another.
  const tw_node *node = &join->node;
  if (join->output->storage != TW_IN_ARENA) return;
  size_t depth = 0;
  for (const tw_tensor *t = join->output; t; t = tw_plan_of(frame, t)->whole)
    if (++depth == DEEPEST) return;
  for (size_t i = 0, at = 0; i < node->in_count; at += tw_bytes(node->in[i++])) {
    tw_tensor_plan *part = tw_plan_of(frame, node->in[i]);
    if (!part->writer || part->writer->segment < stretch->first_node || part->whole ||
        node->in[i]->storage != TW_IN_ARENA || part->writer->root->alias.kind == TW_ALIAS_VIEW)
      continue;
    part->whole = join->output;
    part->offset = at;
  }
}

// A cache that grows by a token in each run makes the same blocks again, a little larger. They keep
// their places for as long as they fit, and one that has outgrown its room gets some to spare.
// Returns the arena's size.
static size_t place_blocks(tw_frame *frame, const tw_stretch *stretch, bool has_same_count) {
  tw_block *blocks = frame->blocks + stretch->first_block,
           *placed = frame->placed + stretch->first_block;
  const size_t count = stretch->end_block - stretch->first_block;
  bool is_alike = has_same_count, fits = true;
  for (size_t i = 0; i < count && is_alike; i++) {
    is_alike = blocks[i].first == placed[i].first && blocks[i].last == placed[i].last &&
               blocks[i].size >= placed[i].size / 2 && blocks[i].size / 2 <= placed[i].size;
    fits &= blocks[i].size <= placed[i].size;
  }
  size_t bytes = 0;
  for (size_t i = 0; i < count && is_alike; i++) {
    tw_block *block = &blocks[i];
    block->size = block->size <= placed[i].size
                      ? placed[i].size
                      : tw_round_up(tw_size_add(block->size, block->size / 8), TW_ALIGNMENT);
    block->offset = placed[i].offset;
    bytes = tw_max(bytes, tw_size_add(block->offset, block->size));
  }
  if (is_alike && fits) return bytes;
  bytes = tw_place_blocks(blocks, count, frame->block_list);
  memcpy(placed, blocks, count * sizeof *blocks);
  return bytes;
}

// Null in a session that only counts sizes.
static void *address_of(const tw_stretch *stretch, const tw_block *block, size_t offset) {
  return stretch->arena.bytes ? stretch->arena.bytes + block->offset + offset : NULL;
}

// Points the tensors and the scratch at their blocks, and clears the planner's notes.
static void point_at_blocks(const planner *p, const tw_stretch *stretch, bool has_arena) {
  const tw_frame *frame = p->frame;
  for (size_t s = 0; s < stretch->step_count; s++) {
    tw_step *step = stretch->steps[s];
    if (has_arena)
      step->node.scratch = step->scratch_bytes ? address_of(stretch, step->scratch_block, 0) : NULL;
    if (has_arena && p->for_threads) step->thread_scratch = address_of(stretch, p->for_threads, 0);
    step->thread_stride = p->thread_stride;
    size_t count;
    tw_tensor *const *outputs = tw_step_outputs(frame->session, step, &count);
    for (size_t i = 0; i < count; i++) {
      tw_tensor_plan *plan = tw_plan_of(frame, outputs[i]);
      if (has_arena)
        outputs[i]->data =
            plan->block ? address_of(stretch, plan->block, plan->offset) : outputs[i]->owned.bytes;
      plan->room = plan->block && !plan->whole ? plan->block->size - plan->offset - TW_RED_ZONE : 0;
      plan->block = NULL;
      plan->whole = NULL;
    }
  }
}

twite_status tw_plan_memory(tw_frame *frame, tw_stretch *stretch, twite_error *error) {
  planner p = {.frame = frame,
               .block_count = stretch == frame->stretches ? 0 : stretch[-1].end_block};
  const bool has_same_start = stretch->first_block == p.block_count;
  stretch->first_block = p.block_count;
  frame->session->has_new_plan = true;
  for (size_t s = stretch->step_count; s-- > 0;)
    if (stretch->steps[s]->alias.kind == TW_ALIAS_JOIN)
      find_parts(frame, stretch, stretch->steps[s]);
  twite_status status = TWITE_OK;
  for (; p.now < stretch->step_count && !status; p.now++)
    status = plan_step(&p, stretch->steps[p.now], error);
  const bool has_same_count = has_same_start && stretch->end_block == p.block_count;
  // A stretch that gains blocks writes over what the later ones remember.
  for (tw_stretch *later = stretch + 1;
       p.block_count > stretch->end_block && later < frame->stretches + frame->stretch_count &&
       later->end_block;
       later++)
    later->end_block = 0;
  stretch->end_block = p.block_count;
  const size_t bytes = place_blocks(frame, stretch, has_same_count);
  if (!status)
    status = tw_buffer_reserve(&stretch->arena, tw_tensor_heap(frame->session), bytes, error);
  point_at_blocks(&p, stretch, !status);
  return status;
}
