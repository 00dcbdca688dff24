// Reads a plug-in's options. A value that does not fit is an error, which says what would.
#pragma once

#include "fail.h"

#ifdef __cplusplus
extern "C" {
#endif

// Gives the value's place among `words`, in any letter case. A null ends them, and the first is the
// default.
twite_status delegate_choice(const twite_setup *setup, const char *key, const char *const *words,
                             size_t *choice, twite_error *error);
// Leaves `number` as it is if the option was not given.
twite_status delegate_number(const twite_setup *setup, const char *key, size_t most, size_t *number,
                             twite_error *error);

#ifdef __cplusplus
}
#endif
