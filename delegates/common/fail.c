#include "fail.h"

#include <stdarg.h>
#include <stdio.h>

void delegate_describe(twite_error *error, twite_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  error->status = status;
  vsnprintf(error->message, sizeof error->message, format, arguments);
  va_end(arguments);
}

void delegate_log(const twite_setup *setup, twite_log_level level, const char *format, ...) {
  twite_error text;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text.message, sizeof text.message, format, arguments);
  va_end(arguments);
  setup->log(setup->log_context, level, text.message);
}
