// From a node to its program.
#pragma once

#include "cpu/elementwise/program.h"

// Whether the node has a program.
bool tw_has_program(const tw_node *node, const tw_cpu *cpu);
// A kernel's `prepare`, which gives the tw_program.
twite_status tw_prepare_program(const tw_node *node, const tw_preparation *context,
                                const void **prepared);
