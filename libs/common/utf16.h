// Between UTF-8 and the UTF-16 of Windows' calls. Each gives a text for free(), or null for null
// and if there is no memory.
#pragma once

#include <windows.h>

#include <stdlib.h>

static inline wchar_t *to_utf16(const char *text) {
  const int length = text ? MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0) : 0;
  wchar_t *wide = length > 0 ? calloc((size_t)length, sizeof *wide) : NULL;
  if (wide) MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, length);
  return wide;
}

static inline char *to_utf8(const wchar_t *wide) {
  const int length = wide ? WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL) : 0;
  char *text = length > 0 ? calloc((size_t)length, 1) : NULL;
  if (text) WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, length, NULL, NULL);
  return text;
}

// The same for a path, which is made absolute. An empty one stays so.
static inline wchar_t *to_full_utf16(const char *path) {
  wchar_t *given = to_utf16(path);
  if (!given || !*given) return given;
  const DWORD length = GetFullPathNameW(given, 0, NULL, NULL);
  wchar_t *whole = calloc((size_t)length + 1, sizeof *whole);
  if (whole) GetFullPathNameW(given, length, whole, NULL);
  free(given);
  return whole;
}
