// One graph in one session: its tensors, its steps and their memory.
//
// A graph is cut into stretches. Every stretch but the first opens with a node whose shapes only
// the run can tell; once that has run, the rest of the stretch can be planned into its own arena.
// A plan is kept for as long as the shapes that it was made for.
#pragma once

#include "runtime/arena.h"
#include "runtime/model.h"

typedef struct tw_stretch {
  tw_step *opener; // Null for the first stretch. Its outputs own their memory.
  // A step for each node that follows the opener. The `early` ones run when it is planned.
  tw_step *nodes, *early;
  size_t node_count, early_count;
  size_t first_node; // The index in the graph of the first of either.
  // Its plan: those of `nodes` that are not fused into another, in running order, and their memory
  // among the frame's blocks.
  tw_step **steps;
  size_t step_count, first_block, end_block;
  tw_buffer arena, opener_scratch;
  tw_shape *planned_for; // The shapes of the opener's outputs.
  tw_buffer *spares;     // For a loop: a second buffer for each output.
} tw_stretch;

// What the planner knows of a tensor.
typedef struct tw_tensor_plan {
  tw_step *writer, *reader; // Among a stretch's `nodes`, or null. The reader is the last one.
  tw_block *block;          // Null outside the arena that is being planned.
  size_t offset;            // In the block; until it has one, in `whole`.
  const tw_tensor *whole;   // The concatenation that it is computed inside, or null.
  size_t uses_left;
  // For refit.c: the bytes that it has in the arena, or 0 if it may not change; and the tensor
  // whose place it takes, or null.
  size_t room;
  const tw_tensor *overwritten;
} tw_tensor_plan;

// A buffer of the caller's for an output.
typedef struct tw_binding {
  void *data; // Null if there is none.
  size_t capacity;
  size_t shared;  // One more than the input that has the same buffer, or 0.
  bool is_linked; // To an input, so it can have no buffer.
} tw_binding;

// What feeding back keeps for one input.
typedef struct tw_feed {
  tw_buffer spare; // Where an output that cannot be swapped is copied.
  bool is_fed;     // The input holds an output, and not what the caller gave it.
  tw_tensor given; // In that case, a copy of what the caller gave it, for a reset.
  size_t link;     // One more than the output that it is linked to, or 0.
} tw_feed;

typedef struct tw_frame {
  twite_session *session;
  const tw_graph *graph;
  tw_tensor **tensors; // By id. Constants are the model's own.
  tw_stretch *stretches;
  size_t stretch_count;
  size_t planned;       // How many stretches have a plan that fits the shapes.
  tw_tensor *shown;     // For a signature, what the API shows: its inputs, then its outputs.
  tw_feed *feeds;       // For each input.
  tw_binding *bindings; // For each output.
  bool has_bindings, has_links, needs_overlap_check;
  bool is_stale;          // A delegate has failed during a run, so the next one needs new plans.
  struct tw_refit *refit; // Null unless it has a cache that may grow.
  bool can_refit;         // Its last plan lacks nothing but perhaps the inputs' shapes.
  // The planner's workspace.
  twite_value **values;
  tw_tensor_plan *plans; // By id.
  tw_block *blocks, **block_list;
  tw_block *placed; // The blocks as they were last placed, with the room that each was given.
  size_t *holders;  // For each block, how many of its tensors have uses left.
} tw_frame;

static inline tw_tensor *tw_frame_input(const tw_frame *frame, size_t index) {
  return frame->tensors[frame->graph->inputs[index]->id];
}
static inline tw_tensor *tw_frame_output(const tw_frame *frame, size_t index) {
  return frame->tensors[frame->graph->outputs[index]->id];
}

static inline tw_tensor_plan *tw_plan_of(const tw_frame *frame, const tw_tensor *tensor) {
  return &frame->plans[tensor->id];
}

// For any change but that of an input's shape.
static inline void tw_drop_plans(tw_frame *frame) {
  frame->planned = 0;
  frame->can_refit = false;
}

// build_frame.c. The frame starts zeroed, and may be freed half built.
twite_status tw_frame_init(tw_frame *frame, twite_session *session, const tw_graph *graph,
                           twite_error *error);
void tw_frame_free(tw_frame *frame);
// Drops the plans and all memory, but for the values of a signature's inputs.
void tw_frame_trim(tw_frame *frame);
size_t tw_frame_bytes(const tw_frame *frame);
size_t tw_frame_bytes_in_use(const tw_frame *frame); // The part that its last plan needs.
void tw_frame_set_shape(tw_frame *frame, tw_tensor *input, const tw_shape *shape);
// The computed tensor whose memory an output shows, or null.
tw_tensor *tw_frame_holder(const tw_frame *frame, size_t output);

// fuse.c: groups a stretch's nodes into steps, and has their kernels size them. Shapes must be set.
twite_status tw_make_steps(tw_frame *frame, tw_stretch *stretch, twite_error *error);
void tw_size_alone(tw_step *step);
// Sizes a step as it is fused. False if the new shapes would have made other steps.
bool tw_size_again(tw_step *step);

// alone.c: steps outside the plan. The first two need the node's shapes to be set.
twite_status tw_own_outputs(twite_session *session, const tw_node *node, twite_error *error);
twite_status tw_size_with_scratch(twite_session *session, tw_step *step, tw_buffer *scratch,
                                  twite_error *error);
// Sizes and computes a node that depends on shapes alone, on its fast kernel if that pays.
twite_status tw_evaluate_early(twite_session *session, tw_step *step, twite_error *error);

// memory_plan.c: gives the steps' outputs and scratch their places in the stretch's arena.
twite_status tw_plan_memory(tw_frame *frame, tw_stretch *stretch, twite_error *error);

// bindings.c: the caller's buffers.
void tw_bind_input(tw_frame *frame, size_t input, const tw_shape *shape, const void *data);
// A null `data` ends the binding.
void tw_bind_output(tw_frame *frame, size_t output, void *data, size_t capacity);
// Before a run: refuses buffers that overlap.
twite_status tw_check_bindings(tw_frame *frame, twite_error *error);
// After a run: copies the bound outputs that were not computed in place.
twite_status tw_fill_bindings(tw_frame *frame, twite_error *error);

// plan.c
// Plans the first stretch, and then the others on the guess that their shapes will be as last time
// or as the file records, so that the run need not allocate.
twite_status tw_frame_prepare(tw_frame *frame, twite_error *error);
// Plans the stretch that is next in line, whose opener's shapes must be set.
twite_status tw_plan_stretch(tw_frame *frame, twite_error *error);
// Runs a dynamic node's shape rule, and gives it memory. Only for an opener without subgraphs.
twite_status tw_size_opener(tw_frame *frame, tw_stretch *stretch, twite_error *error);
// Drops the plans from this stretch on, if its opener's shapes are not those that they are for.
void tw_review_opener(tw_frame *frame, const tw_stretch *stretch);

// refit.c
void tw_refit_init(tw_frame *frame); // Running out of memory shows in the session's region.
void tw_note_plan(tw_frame *frame);  // After the first stretch has been planned.
// Fits that plan to the inputs' new shapes. False if a new one is needed.
bool tw_refit_plan(tw_frame *frame);

// feed_back.c. The output is one that the API shows, and suits the input.
twite_status tw_frame_feed_back(tw_frame *frame, size_t output, size_t input, twite_error *error);
// Before an input is first fed back: keeps what the caller gave it.
twite_status tw_remember_given(tw_frame *frame, size_t input, twite_error *error);
// Gives an input that has been fed back what it held before.
twite_status tw_frame_restore_input(tw_frame *frame, size_t input, twite_error *error);

// caches.c
// Whether the step that computes `result` can do so in the memory of an input.
bool tw_can_update_input(const tw_frame *frame, const tw_tensor *result, size_t input);
twite_status tw_frame_link(tw_frame *frame, size_t output, size_t input, twite_error *error);
// Points an Append's result at the linked input, which gets more room if it must.
twite_status tw_place_in_cache(tw_frame *frame, tw_tensor *result, twite_error *error);
// After a run: gives a linked input its output, which the API must still show.
twite_status tw_follow_link(tw_frame *frame, size_t input, twite_error *error);

// offload.c. `step` is the first of a partition's.
// Fits the delegate to the shapes, and so decides whether it or the CPU runs the partition.
twite_status tw_offload_plan(tw_frame *frame, tw_step *step, twite_error *error);
twite_status tw_offload_run(tw_frame *frame, const tw_step *step, twite_error *error);

// execute.c
twite_status tw_frame_run(tw_frame *frame, twite_error *error);

// control.c: the openers that size themselves, and assignment.
twite_status tw_control_guess(tw_frame *frame, tw_stretch *stretch);
twite_status tw_control_run(tw_frame *frame, tw_stretch *stretch, twite_error *error);
// Points a step's output, which updates or extends the value of a variable, at that variable.
twite_status tw_update_in_variable(twite_session *session, const tw_node *node, twite_error *error);
twite_status tw_assign_variable(twite_session *session, const tw_node *node, twite_error *error);
