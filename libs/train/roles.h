// Which of a graph's constants are weights. A file does not say, so their uses have to.
#pragma once

#include "graph/graph.h"

typedef enum tr_role {
  TR_FIXED,   // It can be trained only by name.
  TR_OPERAND, // It is added, multiplied or joined, as a table of positions or a gain is.
  TR_WEIGHT,
} tr_role;

typedef struct tr_use {
  tr_role role;
  size_t layer;   // From 1, in running order; 0 for none.
  bool is_static; // Its values do not come from the model's inputs.
} tr_use;

// `uses` has a zeroed entry for each tensor.
void tr_find_roles(const tw_graph *graph, tr_use *uses);
