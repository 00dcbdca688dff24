// Pools over one to three spatial axes of channels-last data. Quantised ones work on the stored
// values, so the output is taken to have the input's scale.
#pragma once

#include "ops/spatial/window.h"

typedef struct tw_pool_attrs {
  tw_window window;
  int32_t size[TW_MAX_SPATIAL];
  // Adds a last window that overhangs the padding, provided that it starts before the input ends.
  bool round_up;
  bool count_padding;  // A mean divides by the taps in the padded input, not only the real ones.
  bool column_major;   // Within an index of a maximum, the first spatial axis runs fastest.
  bool ties_to_larger; // How an int8 mean rounds a half.
} tw_pool_attrs;

// An integer mean rounds ties away from zero, unless `ties_to_larger`. The L2 pool is the root of
// the mean square.
extern const tw_op tw_op_average_pool, tw_op_max_pool, tw_op_l2_pool;

extern const tw_op tw_op_sum_pool;
// For each output of a MaxPool, where its first maximum would lie in channels-first data.
extern const tw_op tw_op_max_pool_indices;
// For each output of a MaxPool, the first tap that holds its maximum, in row-major order within the
// window. As MediaPipe has it, that is a float with 0.1 added, to survive low precision.
extern const tw_op tw_op_max_pool_taps;
// Inputs: values and such taps. Gives zeros, `size` times as large, with each value at its tap.
extern const tw_op tw_op_max_unpool;

// Any of the above but the last.
static inline bool tw_is_pool(const tw_op *op) { return op->shape == tw_op_max_pool.shape; }

// The taps from `first` up to, but without, `end` of one window that lie in [low, high).
typedef struct tw_taps {
  int64_t first, end;
} tw_taps;
tw_taps tw_span_taps(const tw_span *span, int64_t out, int64_t low, int64_t high);

// The window along one spatial axis of a pool node.
tw_span tw_pool_span(const tw_node *node, int axis);

static inline bool tw_pool_ties_to_larger(const tw_node *node) {
  return node->in[0]->type == TWITE_I8 && ((const tw_pool_attrs *)node->attrs)->ties_to_larger;
}
