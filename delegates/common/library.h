// Loads a vendor's library at run time, so that no build needs it.
#pragma once

#include "fail.h"

#ifdef __cplusplus
extern "C" {
#endif

// A function's name, and the place of its pointer in a table of them.
typedef struct delegate_symbol {
  const char *name;
  size_t offset;
} delegate_symbol;

// For a table whose members are named after their functions.
#define DELEGATE_SYMBOL(table, function)                                                           \
  { #function, offsetof(table, function) }

// Declares a member of such a table.
// NOLINTNEXTLINE(bugprone-macro-parentheses): C++ compilers warn of them here.
#define DELEGATE_FUNCTION(result, function, ...) result (*function)(__VA_ARGS__);

typedef struct delegate_library {
  const char *title;              // For messages.
  const char *option;             // The key under which a user names the file.
  const char *const *names;       // Otherwise these are tried in turn. A null ends them.
  const delegate_symbol *symbols; // One with a null name ends them.
} delegate_library;

// Loads the library and fills `table`. It stays loaded, since drivers start threads that outlive
// their last call. An error names each file that was tried, or the function that is missing.
twite_status delegate_load(const twite_setup *setup, const delegate_library *library, void *table,
                           twite_error *error);

#ifdef __cplusplus
}
#endif
