#include "failure.h"

#include <stdarg.h>
#include <stdio.h>

void tw_package_error(twite_error *error, twite_status status, const char *text, ...) {
  twite_error made = {status};
  va_list arguments;
  va_start(arguments, text);
  vsnprintf(made.message, sizeof made.message, text, arguments);
  va_end(arguments);
  if (error) *error = made;
}

twite_status tw_package_blame(const char *name, twite_status status, twite_error *error) {
  return status && error ? FAIL(status, "%.200s: %s", name, error->message) : status;
}
