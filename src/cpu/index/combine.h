// tw_combine for many runs at once, on each type.
#pragma once

#include "ops/move/scatter.h"

// `count` runs of `width` values, `pitch` apart, each for its own offset in the output.
typedef struct tw_updates {
  const uint32_t *offsets;
  size_t count, width, pitch; // With a pitch of 0, one value serves for all.
  const void *values;
  uint32_t low, span; // Offsets outside these are passed over.
} tw_updates;

typedef void tw_combine_fn(void *output, const tw_updates *given);

// Null if there is none for the type.
tw_combine_fn *tw_combine_routine(twite_type type, tw_combiner how);
