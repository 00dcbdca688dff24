// A session's state, which its frames share.
#pragma once

#include "runtime/frame.h"

struct twite_session {
  const twite_model *model;
  tw_region region;
  tw_pool *pool;
  tw_frame *frames;     // By graph; each is built when it is first needed.
  tw_tensor *variables; // One that is unset has no data.
  atomic_bool cancelled;
  bool profile;
  uint64_t profiled; // The nanoseconds given to steps so far, so that a loop can omit its body's.

  size_t signature;
  tw_frame *frame; // The signature's.
};

static inline tw_heap *tw_session_heap(const twite_session *session) {
  return session->region.heap;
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
