// Gives a model the inputs that the command line names.
#pragma once

#include "runner.h"

// Named inputs go where they say, and the others fill the rest in order. Those still missing are
// refused, or with `seed_missing` get seeded values.
bool inputs_load(runner *model, char *const *arguments, bool seed_missing);
// Runs, and after a failure also tells which inputs differ from the shape that the file fixes.
bool inputs_run(runner *model);
