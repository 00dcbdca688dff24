// From the paths, descriptors and errno of file_calls.h to the system's own.
#pragma once

#include "base/os/file_calls.h"

#include <windows.h>

// Gives back the result of a call. If that is failure, errno is set from the system's last error.
bool tw_succeeded(BOOL result);
// An absolute path in UTF-16, in the form that lifts the limit of 260 letters if it needs that.
bool tw_widen_path(const char *path, wchar_t wide[TWITE_PATH_BYTES]);
bool tw_narrow_path(wchar_t *wide, char path[TWITE_PATH_BYTES]); // It spoils `wide`.
// Others may go on writing, renaming and removing the file. The permissions may be null.
int tw_open_path(const char *path, DWORD access, DWORD creation, void *permissions);
HANDLE tw_handle_of(int file);
// The most that one call reads or writes.
static inline DWORD tw_portion(size_t size) { return size < 1 << 30 ? (DWORD)size : 1 << 30; }
