// A step that can read and write in any order of axes takes over the Transposes on either side of
// it, as its `producer` and `consumer`. An ONNX operator that stands alone is between two.
#pragma once

#include "cpu/kernel.h"

// For `streams_from` and `streams_to`.
bool tw_can_take_transpose(const tw_step *step, const tw_step *neighbour);

// The tensor that holds the node's first input. The result goes to the step's `output`.
static inline const tw_tensor *tw_held_data(const tw_step *step) {
  return (step->producer ? step->producer : step)->node.in[0];
}

// For each axis of the node's first input and of its output, the stride in elements where it lies.
void tw_held_strides(const tw_step *step, int64_t data[TWITE_MAX_RANK],
                     int64_t result[TWITE_MAX_RANK]);
