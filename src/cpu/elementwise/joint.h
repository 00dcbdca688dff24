// Some runs of float32 nodes are common enough to have one routine, of three operands.
#pragma once

#include "cpu/elementwise/broadcast.h"
#include "cpu/elementwise/chain.h"

typedef struct tw_broadcast_state {
  tw_chain chain;
  tw_broadcast_walk walk;
  // If the first nodes are done jointly.
  tw_program program;
  tw_stage stage;
  const tw_tensor *third;
} tw_broadcast_state;

// Sizes a binary node's step, if its chain begins with such a run.
bool tw_resize_jointly(tw_step *step);
