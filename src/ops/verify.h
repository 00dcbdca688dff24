// The one place where a model, whatever its format, earns the kernels' trust.
#pragma once

#include "graph/graph.h"

// Checks each graph's order, tensors and nodes, and settles the constants that are not weights.
// All the nodes that Twite cannot run are named in one TWITE_UNSUPPORTED.
twite_status tw_verify(tw_module *module, twite_error *error);

// The verifier's part for one node, for a pass to repeat when it has changed the node's inputs.
twite_status tw_node_check(const tw_node *node, tw_heap *heap, twite_error *error);
// Runs a verified node's shape rule, and checks the shapes that it gave.
twite_status tw_node_resize(const tw_node *node, twite_error *error);
// The verifier's part for one tensor: its shape, scales and zero points.
twite_status tw_tensor_check(const tw_tensor *tensor, twite_error *error);
// Whether a tensor's shape is sound, and fits its scales.
twite_status tw_tensor_check_shape(const tw_tensor *tensor, twite_error *error);
// False if all its outputs are empty.
bool tw_node_has_work(const tw_node *node);
// Resizes and runs a node on its reference kernel, into buffers that its outputs own.
twite_status tw_node_evaluate(const tw_node *node, tw_heap *heap, twite_error *error);
