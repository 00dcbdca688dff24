// Which of a model's initialisers the command line overrides.
#pragma once

#include <twite/twite.h>

// Whether an argument of -i is NAME=FILE. Both parts may hold "=".
bool is_named_input(const char *argument);

// Those that the arguments name, and the first others for the files beyond the model's inputs. The
// list and its `count` names are the caller's to free.
char **choose_overridden(const twite_model *model, char *const *arguments, size_t *count);
