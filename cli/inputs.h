// Gives a model the inputs that the command line names.
#pragma once

#include "prepare.h"

// Those that it gives no file get seeded values.
bool inputs_load(runner *model, const request *asked);
// The same, but `file`, unless null, fills the first that is missing, and any others are refused.
bool inputs_load_with(runner *model, const request *asked, const char *file, sources *from);
// Gives `to` the real values of the inputs of `from`, which has as many.
bool inputs_copy(const runner *from, runner *to);
// Runs, and after a failure also tells which inputs have a shape that may be the cause.
bool inputs_run(runner *model);
