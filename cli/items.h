// Sequences and optional values as arrays. A sequence's items lie along a first axis.
#pragma once

#include "array.h"
#include "runner.h"

bool items_give(runner *model, size_t index, const array *values, twite_error *error);

// A copy of an output of any kind. Gives null, or why it has no array.
const char *items_stack(const twite_tensor *tensor, array *values);

// For the commands that read outputs as plain tensors.
bool items_refuse_outputs(const runner *model);
