// Checks and shape rules that many operators share.
#pragma once

#include "graph/graph.h"

// An omitted tensor passes these. A type or scheme that Twite lacks is TWITE_UNSUPPORTED.
twite_status tw_need_type(const tw_tensor *tensor, tw_types types, twite_error *error);
twite_status tw_need_same_type(const tw_tensor *a, const tw_tensor *b, twite_error *error);
twite_status tw_need_quantized(const tw_tensor *tensor, twite_error *error); // With one scale.

// For shape rules.
twite_status tw_need_rank(const tw_tensor *tensor, int rank, twite_error *error);
twite_status tw_need_count(const tw_tensor *tensor, size_t count, twite_error *error);
// Reads a list of integers, such as a shape or axes, as `list->rank` values in `list->dims`.
twite_status tw_read_list(const tw_tensor *tensor, tw_shape *list, twite_error *error);

// A `check`: every output has the first input's type.
twite_status tw_check_keeps_type(const tw_node *node, twite_error *error);
// `shape` rules: the first input's shape; one element; all inputs broadcast together.
twite_status tw_shape_of_input(const tw_node *node, twite_error *error);
twite_status tw_shape_of_scalar(const tw_node *node, twite_error *error);
twite_status tw_shape_of_broadcast(const tw_node *node, twite_error *error);
// The first input's shape, to which the others must broadcast.
twite_status tw_shape_of_first_broadcast(const tw_node *node, twite_error *error);

// ---- For `rank` and `extent` rules. Each gives TW_UNKNOWN for what only a run can tell, and for
// an omitted tensor.

int tw_known_rank(const tw_tensor *tensor);
int64_t tw_known_extent(const tw_tensor *tensor, int axis);
int tw_known_length(const tw_tensor *list); // Of a shape, or a list of axes.
static inline int tw_higher_rank(int a, int b) {
  return a < 0 || b < 0 ? TW_UNKNOWN : a > b ? a : b;
}
int tw_rank_one_higher(const tw_node *node); // Than the first input's.
// The operator's rule, or the default.
int tw_result_rank(const tw_node *node);
