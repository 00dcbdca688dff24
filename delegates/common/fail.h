// How a plug-in reports what went wrong.
#pragma once

#include <twite/extend.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DELEGATE_TRY(call)                                                                         \
  do {                                                                                             \
    const twite_status tried = (call);                                                             \
    if (tried != TWITE_OK) return tried;                                                           \
  } while (0)

__attribute__((format(printf, 3, 4))) void
delegate_describe(twite_error *error, twite_status status, const char *format, ...);
__attribute__((format(printf, 3, 4))) void
delegate_log(const twite_setup *setup, twite_log_level level, const char *format, ...);

// These fill the error, and are macros so that a static analyser sees what they give: the status,
// and for `supports` false.
#define delegate_fail(error, status, ...) (delegate_describe(error, status, __VA_ARGS__), (status))
#define delegate_refuse(why, ...) (delegate_describe(why, TWITE_UNSUPPORTED, __VA_ARGS__), false)
#define delegate_no_memory(error) delegate_fail(error, TWITE_NO_MEMORY, "the host is out of memory")

#ifdef __cplusplus
}
#endif
