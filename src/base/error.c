#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void tw_error_set(twite_error *error, twite_status status, const char *text, ...) {
  if (!error) return;
  error->status = status;
  va_list arguments;
  va_start(arguments, text);
  (void)vsnprintf(error->message, sizeof error->message, text, arguments);
  va_end(arguments);
}

void tw_error_prefix(twite_error *error, const char *text, ...) {
  if (!error) return;
  const twite_error cause = *error;
  va_list arguments;
  va_start(arguments, text);
  // A long place must not push the cause out.
  (void)vsnprintf(error->message, sizeof error->message / 2, text, arguments);
  va_end(arguments);
  tw_error_append(error, ": %s", cause.message);
}

void tw_error_append(twite_error *error, const char *text, ...) {
  if (!error) return;
  const size_t used = strlen(error->message), room = sizeof error->message - used;
  va_list arguments;
  va_start(arguments, text);
  const int wanted = vsnprintf(error->message + used, room, text, arguments);
  va_end(arguments);
  if (wanted >= (int)room) memcpy(error->message + sizeof error->message - 4, "...", 4);
}

twite_error *tw_error_ask(twite_error *cause) {
  static const char silence[] = "it gave no reason";
  memcpy(cause->message, silence, sizeof silence);
  return cause;
}

twite_status tw_error_answer(twite_status status, twite_error *cause, twite_error *error) {
  cause->message[sizeof cause->message - 1] = 0;
  cause->status = status;
  if (status && error) *error = *cause;
  return status;
}
