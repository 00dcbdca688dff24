#include "base/os/windows/handles.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <string.h>
#include <wchar.h>

static int cause_of(DWORD error) {
  switch (error) {
  case ERROR_FILE_NOT_FOUND:
  case ERROR_PATH_NOT_FOUND:
  case ERROR_INVALID_DRIVE:
  case ERROR_INVALID_NAME:
  case ERROR_BAD_NETPATH: return ENOENT;
  case ERROR_ACCESS_DENIED:
  case ERROR_WRITE_PROTECT:
  case ERROR_SHARING_VIOLATION:
  case ERROR_USER_MAPPED_FILE: return EACCES;
  case ERROR_FILE_EXISTS:
  case ERROR_ALREADY_EXISTS: return EEXIST;
  case ERROR_DISK_FULL:
  case ERROR_HANDLE_DISK_FULL: return ENOSPC;
  case ERROR_NOT_ENOUGH_MEMORY:
  case ERROR_OUTOFMEMORY:
  case ERROR_COMMITMENT_LIMIT: return ENOMEM;
  case ERROR_INSUFFICIENT_BUFFER:
  case ERROR_FILENAME_EXCED_RANGE: return ENAMETOOLONG;
  case ERROR_NO_UNICODE_TRANSLATION: return EILSEQ;
  case ERROR_INVALID_HANDLE: return EBADF;
  default: return EIO;
  }
}

bool tw_succeeded(BOOL result) {
  if (!result) errno = cause_of(GetLastError());
  return result;
}

// For the calls that return a length: 0 on failure, and the one needed if there is too little room.
static bool fits(DWORD length, DWORD room) {
  errno = ENAMETOOLONG;
  return tw_succeeded(length > 0) && length < room;
}

// A long path starts with the first, and has the second in place of a network path's two slashes.
static const wchar_t long_form[] = L"\\\\?\\", long_network_form[] = L"\\\\?\\UNC\\";
enum { LONG_FORM = 4, LONG_NETWORK_FORM = 8 };

bool tw_widen_path(const char *path, wchar_t wide[TWITE_PATH_BYTES]) {
  enum { ROOM = TWITE_PATH_BYTES - LONG_NETWORK_FORM, LONGEST_PLAIN = MAX_PATH - 13 };
  wchar_t given[ROOM], whole[ROOM];
  if (!tw_succeeded(MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, given, ROOM)) ||
      !fits(GetFullPathNameW(given, ROOM, whole, NULL), ROOM))
    return false;
  const bool is_network = whole[0] == L'\\';
  const bool stays = wcslen(whole) <= LONGEST_PLAIN || wcsncmp(whole, long_form, LONG_FORM) == 0;
  wcscpy(wide, stays ? L"" : is_network ? long_network_form : long_form);
  wcscat(wide, whole + (!stays && is_network ? 2 : 0));
  return true;
}

bool tw_narrow_path(wchar_t *wide, char path[TWITE_PATH_BYTES]) {
  wchar_t *start = wide;
  if (wcsncmp(wide, long_network_form, LONG_NETWORK_FORM) == 0) {
    start += LONG_NETWORK_FORM - 2;
    *start = L'\\';
  } else if (wcsncmp(wide, long_form, LONG_FORM) == 0) {
    start += LONG_FORM;
  }
  return tw_succeeded(
      WideCharToMultiByte(CP_UTF8, 0, start, -1, path, TWITE_PATH_BYTES, NULL, NULL));
}

int tw_open_path(const char *path, DWORD access, DWORD creation, void *permissions) {
  wchar_t wide[TWITE_PATH_BYTES];
  if (!tw_widen_path(path, wide)) return -1;
  SECURITY_ATTRIBUTES security = {sizeof security, permissions, FALSE};
  HANDLE handle =
      CreateFileW(wide, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, &security,
                  creation, FILE_FLAG_BACKUP_SEMANTICS /* Folders open too. */, NULL);
  if (!tw_succeeded(handle != INVALID_HANDLE_VALUE)) return -1;
  const int file = _open_osfhandle((intptr_t)handle, _O_NOINHERIT);
  if (file < 0) CloseHandle(handle);
  return file;
}

// NOLINTNEXTLINE(performance-no-int-to-ptr)
HANDLE tw_handle_of(int file) { return file < 0 ? NULL : (HANDLE)_get_osfhandle(file); }

bool tw_is_separator(char letter) { return letter == '/' || letter == '\\'; }

bool tw_real_path(const char *path, char resolved[TWITE_PATH_BYTES]) {
  const int file = tw_open_path(path, 0, OPEN_EXISTING, NULL);
  if (file < 0) return false;
  wchar_t wide[TWITE_PATH_BYTES];
  const bool is_found = fits(
      GetFinalPathNameByHandleW(tw_handle_of(file), wide, TWITE_PATH_BYTES, 0), TWITE_PATH_BYTES);
  (void)tw_close(file);
  return is_found && tw_narrow_path(wide, resolved);
}

static uint64_t joined(DWORD high, DWORD low) { return (uint64_t)high << 32 | low; }

bool tw_describe_descriptor(int file, tw_file_facts *facts) {
  const DWORD type = GetFileType(tw_handle_of(file));
  *facts = (tw_file_facts){.kind = TW_STREAM};
  if (type == FILE_TYPE_CHAR || type == FILE_TYPE_PIPE) return true;
  BY_HANDLE_FILE_INFORMATION info;
  if (!tw_succeeded(GetFileInformationByHandle(tw_handle_of(file), &info))) return false;
  facts->kind = info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? TW_FOLDER : TW_REGULAR_FILE;
  facts->stamp = (tw_stamp){
      joined(info.nFileIndexHigh, info.nFileIndexLow),
      joined(info.nFileSizeHigh, info.nFileSizeLow),
      100 * joined(info.ftLastWriteTime.dwHighDateTime, info.ftLastWriteTime.dwLowDateTime)};
  return true;
}

bool tw_describe_path(const char *path, tw_file_facts *facts) {
  const int file = tw_open_path(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, NULL);
  if (file < 0) return false;
  const bool is_described = tw_describe_descriptor(file, facts);
  (void)tw_close(file);
  return is_described;
}

// A program can set any of a file's times, and a write through a mapping may set none.
bool tw_read_identity(int file, bool flushes, tw_identity *identity) {
  (void)file, (void)flushes, (void)identity;
  return false;
}

int tw_open_to_read(const char *path) {
  return tw_open_path(path, GENERIC_READ, OPEN_EXISTING, NULL);
}

ptrdiff_t tw_read_bytes(int file, void *bytes, size_t size) {
  DWORD done;
  return tw_succeeded(ReadFile(tw_handle_of(file), bytes, tw_portion(size), &done, NULL))
             ? (ptrdiff_t)done
             : -1;
}

bool tw_close(int file) { return _close(file) == 0; }

size_t tw_mapping_unit(void) {
  SYSTEM_INFO system;
  GetSystemInfo(&system);
  return system.dwAllocationGranularity;
}

const void *tw_map_pages(int file, uint64_t offset, size_t size) {
  HANDLE section = CreateFileMappingW(tw_handle_of(file), NULL, PAGE_READONLY, 0, 0, NULL);
  if (!tw_succeeded(section != NULL)) return NULL;
  const void *pages =
      MapViewOfFile(section, FILE_MAP_READ, (DWORD)(offset >> 32), (DWORD)offset, size);
  (void)tw_succeeded(pages != NULL);
  CloseHandle(section); // The view keeps it.
  return pages;
}

void tw_fetch_pages(const void *pages, size_t size) {
  PrefetchVirtualMemory(GetCurrentProcess(), 1, &(WIN32_MEMORY_RANGE_ENTRY){(void *)pages, size},
                        0);
}

// Unlocking pages that are not locked takes them out of the working set.
void tw_drop_pages(const void *pages, size_t size) { VirtualUnlock((void *)pages, size); }

void tw_unmap_pages(const void *pages, size_t size) {
  (void)size;
  UnmapViewOfFile(pages);
}
