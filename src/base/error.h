// Filling a caller's twite_error, which may be null.
#pragma once

#include <twite/twite.h>

#define TW_PRINTF(text, first) __attribute__((format(printf, text, first)))

#define TW_TRY(call)                                                                               \
  do {                                                                                             \
    const twite_status tried_ = (call);                                                            \
    if (tried_ != TWITE_OK) return tried_;                                                         \
  } while (0)

// Cold, so that the compiler keeps the ways to it small.
__attribute__((cold))
TW_PRINTF(3, 4) void tw_error_set(twite_error *error, twite_status status, const char *text, ...);
// Puts a place before the message: "place: message".
TW_PRINTF(2, 3) void tw_error_prefix(twite_error *error, const char *text, ...);
TW_PRINTF(2, 3) void tw_error_append(twite_error *error, const char *text, ...);

// Round a call of the program's or a delegate's code: an error to hand it, and what it holds
// afterwards made safe to read, and copied to `error` if the call failed.
twite_error *tw_error_ask(twite_error *cause);
twite_status tw_error_answer(twite_status status, twite_error *cause, twite_error *error);

// Sets the error and gives `status`. A macro, so that analysers see the value.
#define tw_fail(error, status, ...) (tw_error_set(error, status, __VA_ARGS__), (status))
#define tw_no_memory(error) tw_fail(error, TWITE_NO_MEMORY, "out of memory")
