// The probabilities of classes, from those of the first class of each pair against the second.
#pragma once

#include "graph/graph.h"

typedef struct tw_coupling_attrs {
  int32_t classes;
} tw_coupling_attrs;

// From [rows, pairs] to [rows, classes]. The pairs are in the order (0, 1), (0, 2) ... (1, 2) ...
// This is the second method of Wu, Lin and Weng (2004), which stops where LIBSVM's does.
extern const tw_op tw_op_coupling;

// `scratch` is as much as the operator asks for.
void tw_couple_rows(const tw_node *node, size_t first, size_t end, float *scratch);
