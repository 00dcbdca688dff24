// One graph in one session: its tensors, its jobs and their memory.
//
// A graph is cut into stretches. Every stretch but the first opens with a node whose shapes only
// the run can tell; once that has run, the rest of the stretch can be planned into its own arena.
// A plan is kept for as long as the shapes that it was made for.
#pragma once

#include "runtime/arena.h"
#include "runtime/model.h"

typedef struct tw_stretch {
  tw_job *opener; // Null for the first stretch. Its outputs own their memory.
  // Those that follow the opener. `jobs` run in each run, and `early` ones when it is planned.
  tw_job *jobs, *early;
  size_t job_count, early_count;
  size_t first_node;             // The index in the graph of the first of either.
  size_t first_block, end_block; // Its plan, among the frame's blocks.
  tw_buffer arena, opener_scratch;
  tw_shape *planned_for; // The shapes of the opener's outputs.
  tw_buffer *spares;     // For a loop: a second buffer for each output.
} tw_stretch;

// What the planner knows of a tensor.
typedef struct tw_residence {
  tw_block *block; // Null outside the arena that is being planned.
  size_t uses_left;
  bool lives_apart; // It has been fed back, so it owns its memory.
} tw_residence;

// What feeding back keeps for one input.
typedef struct tw_feed {
  tw_buffer spare; // Where an output that cannot be swapped is copied.
  bool is_fed;     // The input holds an output, and not what the caller gave it.
  tw_tensor given; // In that case, a copy of what the caller gave it, for a reset.
} tw_feed;

typedef struct tw_frame {
  twite_session *session;
  const tw_graph *graph;
  tw_tensor **tensors; // By id. Constants are the model's own.
  tw_stretch *stretches;
  size_t stretch_count;
  size_t planned;   // How many stretches have a plan that fits the shapes.
  tw_tensor *shown; // For a signature, what the API shows: its inputs, then its outputs.
  tw_feed *feeds;   // For each input.
  bool is_stale;    // A delegate has failed during a run, so the next one needs new plans.
  // The planner's workspace.
  twite_value **values;
  tw_residence *residences;
  tw_block *blocks, **block_list;
  size_t *holders; // For each block, how many of its tensors have uses left.
} tw_frame;

static inline tw_tensor *tw_frame_input(const tw_frame *frame, size_t index) {
  return frame->tensors[frame->graph->inputs[index]->id];
}
static inline tw_tensor *tw_frame_output(const tw_frame *frame, size_t index) {
  return frame->tensors[frame->graph->outputs[index]->id];
}

// frame.c. The frame starts zeroed, and may be freed half built.
twite_status tw_frame_init(tw_frame *frame, twite_session *session, const tw_graph *graph,
                           twite_error *error);
void tw_frame_free(tw_frame *frame);
// Drops the plans and all memory, but for the values of a signature's inputs.
void tw_frame_trim(tw_frame *frame);
size_t tw_frame_bytes(const tw_frame *frame);
void tw_frame_set_shape(tw_frame *frame, tw_tensor *input, const tw_shape *shape);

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

// feed_back.c. The output is one that the API shows, and suits the input.
twite_status tw_frame_feed_back(tw_frame *frame, size_t output, size_t input, twite_error *error);
// Gives an input that has been fed back what it held before.
twite_status tw_frame_restore_input(tw_frame *frame, size_t input, twite_error *error);
// A buffer that has to grow gets room to spare, as a cache grows with every run.
twite_status tw_reserve_to_grow(tw_buffer *buffer, tw_heap *heap, size_t size, twite_error *error);

// offload.c. `job` is the first of a partition's.
// Fits the delegate to the shapes, and so decides whether it or the CPU runs the partition.
twite_status tw_offload_plan(tw_frame *frame, tw_job *job, twite_error *error);
twite_status tw_offload_run(tw_frame *frame, const tw_job *job, twite_error *error);

// execute.c
twite_status tw_frame_run(tw_frame *frame, twite_error *error);

// control.c: the openers that size themselves, and assignment.
twite_status tw_control_guess(tw_frame *frame, tw_stretch *stretch);
twite_status tw_control_run(tw_frame *frame, tw_stretch *stretch, twite_error *error);
twite_status tw_assign_variable(twite_session *session, const tw_node *node, twite_error *error);
