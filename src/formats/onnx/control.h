// Branches and loops on the runtime's If and While. What a subgraph takes from the graphs round it
// becomes further inputs.
#pragma once

#include "formats/onnx/scope.h"

// Reads a subgraph that must have so many `results`. Null if that failed, or if a node has been
// refused and the results may be missing.
tw_onnx_value *tw_onnx_call(tw_builder *op, tw_onnx_scope *scope, const tw_onnx_value *inputs,
                            size_t count, size_t results);

// The branches have been read into graphs of their own. Replaces `results[0]` with the node's.
void tw_onnx_add_branches(tw_builder *op, tw_tensor *condition, const tw_onnx_scope branches[2],
                          tw_onnx_value *const results[2]);

enum { TW_ONNX_TURN, TW_ONNX_GOES_ON, TW_ONNX_CARRIED }; // Places among a turn's values.

typedef struct tw_onnx_loop {
  tw_tensor *limit, *condition; // Either may be null.
  const tw_onnx_value *starts;
  size_t carried, stacked;
  // Adds one turn to the body. Gives the next condition (its tensor may be null), the carried
  // values and the ones to stack; or null if it failed or a node has been refused.
  tw_onnx_value *(*turn)(tw_builder *body, const struct tw_onnx_loop *self,
                         const tw_onnx_value *now);
  const tw_onnx_value *sequences; // For a scan.
  size_t sequence_count;
} tw_onnx_loop;

// Gives the last carried values and then the stacks, or null as a turn does.
tw_onnx_value *tw_onnx_add_loop(tw_builder *op, const tw_onnx_loop *l);
// In a branch or a body: a value of the graph round it.
tw_tensor *tw_onnx_captured(tw_builder *op, tw_tensor *outer);
// In a body: one index along an axis of a sequence from outside the loop.
tw_onnx_value tw_onnx_step_of(tw_builder *op, tw_onnx_value sequence, tw_tensor *index,
                              int32_t axis);
