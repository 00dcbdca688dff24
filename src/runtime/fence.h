// Under AddressSanitizer, a step can reach only its own operands and scratch in the arena.
#pragma once

#include "base/poison.h"
#include "runtime/frame.h"

static inline void tw_fence_admit(const tw_buffer *arena, const void *data, size_t bytes) {
  if ((uintptr_t)data - (uintptr_t)arena->bytes < arena->capacity) tw_unpoison(data, bytes);
}

// What one node of a step hands to another has no memory.
static inline bool tw_is_within_step(const tw_step *step, const tw_tensor *tensor) {
  for (const tw_step *member = step->first; member != step->last; member = member->next)
    if (member->node.out[0] == tensor) return true;
  return false;
}

static inline void tw_fence_raise(const tw_buffer *arena, const tw_step *step) {
  if (!TW_RED_ZONE) return;
  tw_poison(arena->bytes, arena->capacity);
  tw_fence_admit(arena, step->node.scratch, step->scratch_bytes);
  for (size_t i = 0; step->thread_bytes && i < tw_pool_size(step->pool); i++)
    tw_fence_admit(arena, tw_thread_scratch(step, i), step->thread_bytes);
  for (const tw_step *member = step->first; member; member = member->next) {
    const tw_node *node = &member->node;
    for (size_t i = 0; i < node->in_count + node->out_count; i++) {
      const tw_tensor *tensor = i < node->in_count ? node->in[i] : node->out[i - node->in_count];
      if (tensor && !tw_is_within_step(step, tensor))
        tw_fence_admit(arena, tensor->data, tw_bytes(tensor));
    }
  }
}

static inline void tw_fence_lower(const tw_buffer *arena) {
  tw_unpoison(arena->bytes, arena->capacity);
}
