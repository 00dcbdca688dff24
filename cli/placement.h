// Telling what went to a delegate and what did not.
#pragma once

#include "json.h"
#include "runner.h"
#include "text.h"

// "opencl on NAME (gpu): 64 of 66 nodes in 2 partitions", as a line.
void print_placement_summary(FILE *to, text_printer *escape, const runner *model);
// That, then each partition's operators, and each node on the CPU with its reason.
void print_placement(FILE *to, text_printer *escape, const runner *model);
// The key "delegate". Each of these does nothing unless a delegate was asked for.
void json_add_placement(cJSON *root, const runner *model, bool with_nodes);
