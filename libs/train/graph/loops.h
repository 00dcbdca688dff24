// Subgraphs have no gradients, so as few as possible are left.
#pragma once

#include "graph/graph.h"

// `shapes` are those of the inputs, or null for the declared ones.
twite_status tr_unroll_loops(tw_graph *graph, const tw_shape *shapes, twite_error *error);
// Empties the module's graphs that this one does not run, so that their weights are not packed.
twite_status tr_empty_other_graphs(const tw_graph *graph, twite_error *error);
