// Under AddressSanitizer, a step can reach only its own operands and scratch in the arena.
#pragma once

#include "base/poison.h"
#include "runtime/frame.h"

static inline void tw_fence_admit(const tw_buffer *arena, const void *data, size_t bytes) {
  if ((uintptr_t)data - (uintptr_t)arena->bytes < arena->capacity) tw_unpoison(data, bytes);
}

// What one node of a step hands to another has no memory.
static inline bool tw_is_within_step(const tw_job *job, const tw_tensor *tensor) {
  for (size_t j = 0; j + 1 < job->span; j++)
    if (job[j].node.out[0] == tensor) return true;
  return false;
}

static inline void tw_fence_raise(const tw_buffer *arena, const tw_job *job) {
  if (!TW_RED_ZONE) return;
  tw_poison(arena->bytes, arena->capacity);
  tw_fence_admit(arena, job->node.scratch, job->scratch_bytes);
  for (size_t j = 0; j < job->span; j++) {
    const tw_node *node = &job[j].node;
    for (size_t i = 0; i < node->in_count + node->out_count; i++) {
      const tw_tensor *tensor = i < node->in_count ? node->in[i] : node->out[i - node->in_count];
      if (tensor && !tw_is_within_step(job, tensor))
        tw_fence_admit(arena, tensor->data, tw_bytes(tensor));
    }
  }
}

static inline void tw_fence_lower(const tw_buffer *arena) {
  tw_unpoison(arena->bytes, arena->capacity);
}
