#include "loader.h"

#include "../common/utf16.h"

#include <stdio.h>
#include <string.h>

const char tw_loader_suffix[] = ".dll", tw_loader_separators[] = "/\\", tw_loader_divider[] = ";";

char *tw_loader_search_list(void) {
  static const wchar_t name[] = L"TWITE_DELEGATE_PATH";
  const DWORD length = GetEnvironmentVariableW(name, NULL, 0);
  wchar_t *wide = length ? calloc(length, sizeof *wide) : NULL;
  char *list = wide && GetEnvironmentVariableW(name, wide, length) < length ? to_utf8(wide) : NULL;
  free(wide);
  return list;
}

bool tw_loader_own_path(char path[TW_LOADER_PATH]) {
  HMODULE own;
  wchar_t wide[TW_LOADER_PATH];
  return GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS |
                                GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                            (const void *)tw_loader_suffix, &own) &&
         GetModuleFileNameW(own, wide, TW_LOADER_PATH) &&
         WideCharToMultiByte(CP_UTF8, 0, wide, -1, path, TW_LOADER_PATH, NULL, NULL);
}

bool tw_loader_exists(const char *path) {
  wchar_t *wide = to_utf16(path);
  const bool exists = wide && GetFileAttributesW(wide) != INVALID_FILE_ATTRIBUTES;
  free(wide);
  return exists;
}

void tw_loader_list(const char *folder, void (*found)(void *context, char *name), void *context) {
  char pattern[TW_LOADER_PATH + 2];
  (void)snprintf(pattern, sizeof pattern, "%s\\*", folder);
  wchar_t *wide = to_utf16(pattern);
  WIN32_FIND_DATAW file;
  HANDLE search = wide ? FindFirstFileW(wide, &file) : INVALID_HANDLE_VALUE;
  free(wide);
  if (search == INVALID_HANDLE_VALUE) return;
  do { // NTFS keeps them sorted.
    char *name = to_utf8(file.cFileName);
    if (name) found(context, name);
    free(name);
  } while (FindNextFileW(search, &file));
  FindClose(search);
}

void *tw_loader_open(const char *path, char *cause, size_t size) {
  wchar_t *wide = to_full_utf16(path), words[256] = L"";
  DWORD mode;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode); // Or a damaged file would bring up a dialog.
  // What it needs is looked for beside it and the program, and never in the current folder.
  HMODULE library =
      wide ? LoadLibraryExW(wide, NULL,
                            LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)
           : NULL;
  const DWORD error = wide ? GetLastError() : ERROR_NOT_ENOUGH_MEMORY;
  SetThreadErrorMode(mode, NULL);
  free(wide);
  if (library) return library;
  FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                     FORMAT_MESSAGE_MAX_WIDTH_MASK,
                 NULL, error, 0, words, ARRAYSIZE(words), NULL);
  char *text = to_utf8(words);
  (void)snprintf(cause, size, "%s: %s(error %lu)", path, text ? text : "", error);
  free(text);
  return NULL;
}

tw_loader_function *tw_loader_find(void *library, const char *name) {
  return (tw_loader_function *)GetProcAddress(library, name);
}

void tw_loader_close(void *library) { FreeLibrary(library); }
