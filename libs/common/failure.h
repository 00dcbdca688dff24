// Filling a caller's twite_error, which may be null, for the libraries that lie outside the core.
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <twite/twite.h>

#define TRY(call)                                                                                  \
  do {                                                                                             \
    const twite_status step_ = (call);                                                             \
    if (step_) return step_;                                                                       \
  } while (0)

// An argument may be the error's own message.
__attribute__((format(printf, 3, 4))) static inline void
set_error(twite_error *error, twite_status status, const char *text, ...) {
  twite_error made = {status};
  va_list arguments;
  va_start(arguments, text);
  (void)vsnprintf(made.message, sizeof made.message, text, arguments);
  va_end(arguments);
  if (error) *error = made;
}

// These set the variable `error` of the function that they are used in, and give the status.
#define FAIL(status, ...) (set_error(error, status, __VA_ARGS__), (status))
#define NO_MEMORY() FAIL(TWITE_NO_MEMORY, "out of memory")

// Puts a file's name before the message of a failed call.
static inline twite_status blame_file(const char *name, twite_status status, twite_error *error) {
  return status && error ? FAIL(status, "%.200s: %s", name, error->message) : status;
}
