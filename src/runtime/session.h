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
  tw_pool *pool;
  tw_frame *frames;     // By graph; each is built when it is first needed.
  tw_tensor *variables; // One that is unset has no data.
  tw_offload *offloads; // By partition.
  atomic_bool cancelled;
  bool profile;
  bool sizes_only;     // It plans, but its tensors have no memory, and it cannot run.
  uint64_t steps_left; // For such a session, to compute the values that shapes depend on.
  bool has_seed;       // The caller has fixed `seed`.
  uint64_t seed;
  long seeded_in;    // The process that drew a fresh seed for it, or 0 if none did.
  uint64_t profiled; // The nanoseconds given to steps so far, so that a loop can omit its body's.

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

// Null unless the job's step runs on the delegate.
static inline tw_offload *tw_offload_of(const twite_session *session, const tw_job *job) {
  tw_offload *offload = job->node.partition ? &session->offloads[job->node.partition->index] : NULL;
  return offload && offload->is_active ? offload : NULL;
}

twite_status tw_session_frame(twite_session *session, const tw_graph *graph, tw_frame **frame,
                              twite_error *error);
// Copies `value` into a tensor that owns its memory.
twite_status tw_session_copy(twite_session *session, tw_tensor *to, const tw_tensor *value,
                             twite_error *error);

static inline twite_status tw_session_go_on(const twite_session *session, twite_error *error) {
  if (!atomic_load_explicit(&session->cancelled, memory_order_relaxed)) return TWITE_OK;
  return tw_fail(error, TWITE_CANCELLED, "the run was cancelled");
}
