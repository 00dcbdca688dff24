// Gradients are built for fixed shapes, so a graph is first made one for a single shape of batch.
#pragma once

#include "graph/graph.h"

// Sets a node's shapes, and its values if those are few and follow from shapes and constants. The
// values are hints, until tr_fix_hints or tr_forget_hints.
twite_status tr_size_node(const tw_node *node, tw_heap *heap, twite_error *error);
// Whether only a run can tell the node's shapes.
bool tr_needs_run(const tw_node *node);
void tr_forget_hints(const tw_graph *graph);
// Makes the hints constants, and every shape a fact.
void tr_fix_hints(tw_graph *graph);

// ---- batch_axis.c

// Whether the model treats each example alone, so that a batch can be run in chunks of any size.
// `is_cut` tells the first `input_count` inputs that have examples along their first axis. The
// graph must take `batch` of them. With `widens`, Reshapes that are written for that number are
// made to take any. On success the shapes are those of twice that many.
bool tr_treats_examples_alone(tw_graph *graph, const bool *is_cut, size_t input_count,
                              int64_t batch, bool widens);

// ---- state.c

// Each example starts from the state that a new session has. This leaves out the variables, and the
// states of zeros, for which it is plain what that means.
twite_status tr_drop_state(tw_graph *graph, twite_error *error);
