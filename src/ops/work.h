// How much a node, or a whole model, asks of the machine.
#pragma once

#include "graph/graph.h"

// After the shape rule: a bound on the steps that running it takes, to within a constant factor.
double tw_node_work(const tw_node *node);
// The same for the shape rule itself, which may read its inputs' values.
double tw_shape_rule_work(const tw_node *node);
// A `work` for an operator that may compare each of its elements with every other.
double tw_quadratic_work(const tw_node *node);
// Takes the work from the module's steps, if it has so many left.
bool tw_afford(tw_module *module, double work);

// Refuses a module whose calls nest too deep or unfold to too many nodes, or whose nodes share
// their weights so much that preparing each would be out of proportion to the file.
twite_status tw_check_proportions(const tw_module *module, twite_error *error);
