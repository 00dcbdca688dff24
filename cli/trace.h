// `twite bench --trace`: some runs in the Trace Event format, which Perfetto opens.
#pragma once

#include "runner.h"

// Runs the model, whose session must profile, a few more times.
bool write_trace(const char *path, runner *model);
