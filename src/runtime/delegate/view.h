// Nodes and tensors as the plain data of twite/extend.h.
#pragma once

#include "base/hash.h"
#include "graph/graph.h"

#include <twite/extend.h>

// What the tensors' shapes and data can be trusted for.
typedef enum tw_view_stage {
  TW_VIEW_RECORDED, // As the model opens.
  TW_VIEW_PLANNED,  // After the shape rules.
  TW_VIEW_WHOLE,    // As recorded, and with the nodes that compute from shapes.
} tw_view_stage;

typedef struct tw_view {
  twite_partition partition;
  tw_region region;
  tw_view_stage stage;
  twite_value *
      *by_id; // The caller's: a null for each tensor of the graph, and so again at the end.
  const twite_operation **operations;
  const twite_value **values;
  uint32_t *ids; // Of each value's tensor.
} tw_view;

tw_view tw_view_begin(tw_heap *heap, tw_view_stage stage, twite_value **by_id);
// Running out of memory in these two shows in `region.exhausted`. Constants must be settled.
void tw_view_add(tw_view *view, const tw_node *node);
const twite_value *const *tw_view_values(tw_view *view, tw_tensor *const *tensors, size_t count);
void tw_view_free(tw_view *view);

// Covers all that a delegate can see but names, and the constants' data only if that is asked for.
void tw_hash_partition(tw_hash *hash, const twite_partition *partition, bool with_constants);
