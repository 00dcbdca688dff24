// Moving blocks of a channels-last tensor's positions into its channels or its batch, and back.
#pragma once

#include "ops/move/move.h"

typedef struct tw_depth_attrs {
  int32_t block;
  bool channel_major; // Depth runs over (channel, row, column), not (row, column, channel).
} tw_depth_attrs;
extern const tw_op tw_op_space_to_depth, tw_op_depth_to_space;

// Inputs: data, a block size for each spatial axis, and a pair of margins for each, which the
// first adds as real zeros and the second crops. The batch runs over (place in block, batch).
extern const tw_op tw_op_space_to_batch, tw_op_batch_to_space;
