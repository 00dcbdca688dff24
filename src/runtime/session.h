// A session's state, which its frames share.
#pragma once

#include "runtime/frame.h"

// A partition in one session.
typedef struct tw_offload {
  tw_instance instance;
  tw_tensor **inputs, **outputs;
  void **data;      // The inputs', then the outputs'.
  bool is_active;   // The plan has it as one step on the delegate.
  bool has_failed;  // In a run, so that it stays on the CPU.
  char reason[512]; // Why it is on the CPU, if it is.
} tw_offload;

struct twite_session {
  const twite_model *model;
  tw_region region;
  tw_pool *pool, own_pool; // The first is the second, or one that the program shares.
  tw_frame *frames;        // By graph; each is built when it is first needed.
  tw_tensor *variables;    // One that is unset has no data.
  tw_offload *offloads;    // By partition.
  atomic_bool cancelled;
  bool profile;
  bool sizes_only;     // It plans, but its tensors have no memory, and it cannot run.
  uint64_t steps_left; // For such a session, to compute the values that shapes depend on.
  bool has_seed;       // The caller has fixed `seed`.
  uint64_t seed;
  long seeded_in;    // The process that drew a fresh seed for it, or 0 if none did.
  uint64_t profiled; // The nanoseconds given to steps so far, so that a loop can omit its body's.
  // For a session that trims itself.
  bool trims_itself, has_new_plan, is_oversized;
  unsigned small_runs, trims;

  tw_strings strings; // Those of its inputs that the model lacks.
  tw_region string_region;
  size_t live_string_bytes; // What the table took when it last held only strings in use.

  size_t signature;
  tw_frame *frame; // The signature's.
};

static inline tw_heap *tw_session_heap(const twite_session *session) {
  return session->region.heap;
}

// Null if the session only counts its tensors' sizes; see tw_buffer_reserve.
static inline tw_heap *tw_tensor_heap(const twite_session *session) {
  return session->sizes_only ? NULL : tw_session_heap(session);
}

// Null unless the step runs on the delegate.
static inline tw_offload *tw_offload_of(const twite_session *session, const tw_step *step) {
  tw_offload *offload =
      step->node.partition ? &session->offloads[step->node.partition->index] : NULL;
  return offload && offload->is_active ? offload : NULL;
}

// The tensors that a step gives to other steps.
static inline tw_tensor *const *tw_step_outputs(const twite_session *session, const tw_step *step,
                                                size_t *count) {
  const tw_offload *offload = tw_offload_of(session, step);
  *count = offload ? step->node.partition->output_count : step->last->node.out_count;
  return offload ? offload->outputs : step->last->node.out;
}

// Whether the step updates or extends a variable where it lies. A concatenation can only if, with
// these shapes, it adds to the end.
static inline bool tw_works_in_variable(const tw_frame *frame, const tw_step *step) {
  if (!step->output || step->output->storage != TW_IN_VARIABLE) return false;
  const tw_step *writer = tw_plan_of(frame, step->node.in[0])->writer;
  return (!writer || writer->places_output) &&
         (tw_has(&step->node, TW_OP_UPDATES) || step->alias.kind == TW_ALIAS_JOIN);
}

twite_status tw_session_frame(twite_session *session, const tw_graph *graph, tw_frame **frame,
                              twite_error *error);
// Gives an input that is bound memory of its own again, with the same values if `keeps_values`.
twite_status tw_session_own_input(twite_session *session, size_t index, bool keeps_values,
                                  twite_error *error);
// Copies `value` into a tensor that owns its memory.
twite_status tw_session_copy(twite_session *session, tw_tensor *to, const tw_tensor *value,
                             twite_error *error);

static inline twite_status tw_session_go_on(const twite_session *session, twite_error *error) {
  if (!atomic_load_explicit(&session->cancelled, memory_order_relaxed)) return TWITE_OK;
  return tw_fail(error, TWITE_CANCELLED, "the run was cancelled");
}
