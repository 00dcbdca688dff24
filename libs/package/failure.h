// Filling a caller's twite_error, which may be null.
#pragma once

#include <twite/twite.h>

#define TRY(call)                                                                                  \
  do {                                                                                             \
    const twite_status step_ = (call);                                                             \
    if (step_) return step_;                                                                       \
  } while (0)

// An argument may be the error's own message.
__attribute__((format(printf, 3, 4))) void tw_package_error(twite_error *error, twite_status status,
                                                            const char *text, ...);
#define FAIL(status, ...) (tw_package_error(error, status, __VA_ARGS__), (status))
#define NO_MEMORY() FAIL(TWITE_NO_MEMORY, "out of memory")
// Puts a model's name before the message of a failed call.
twite_status tw_package_blame(const char *name, twite_status status, twite_error *error);
