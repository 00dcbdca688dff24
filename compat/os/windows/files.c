#include "../os.h"

#include "../../../libs/common/utf16.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>

// NOLINTNEXTLINE(performance-no-int-to-ptr)
static HANDLE handle_of(int file) { return (HANDLE)_get_osfhandle(file); }
static uint64_t joined(DWORD high, DWORD low) { return (uint64_t)high << 32 | low; }

bool os_describe(int file, os_facts *facts) {
  *facts = (os_facts){0};
  BY_HANDLE_FILE_INFORMATION info;
  if (GetFileType(handle_of(file)) != FILE_TYPE_DISK) return true;
  errno = EIO;
  if (!GetFileInformationByHandle(handle_of(file), &info)) return false;
  *facts = (os_facts){
      .is_regular = !(info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY),
      .identity = joined(info.nFileIndexHigh, info.nFileIndexLow),
      .size = joined(info.nFileSizeHigh, info.nFileSizeLow),
      .written = joined(info.ftLastWriteTime.dwHighDateTime, info.ftLastWriteTime.dwLowDateTime)};
  return true;
}

bool os_describe_path(const char *path, os_facts *facts) {
  const int file = os_open_to_read(path);
  if (file < 0) return false;
  const bool is_described = os_describe(file, facts);
  os_close(file);
  return is_described;
}

// Unlike with the C library's open, others may go on renaming and removing the file.
int os_open_to_read(const char *path) {
  wchar_t *wide = to_utf16(path);
  errno = ENOMEM;
  if (!wide) return -1;
  HANDLE handle =
      CreateFileW(wide, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                  OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
  const DWORD cause = GetLastError();
  free(wide);
  errno = cause == ERROR_ACCESS_DENIED || cause == ERROR_SHARING_VIOLATION ? EACCES : ENOENT;
  if (handle == INVALID_HANDLE_VALUE) return -1;
  const int file = _open_osfhandle((intptr_t)handle, _O_NOINHERIT);
  if (file < 0) CloseHandle(handle);
  return file;
}

bool os_read_at(int file, uint64_t offset, void *bytes, size_t size) {
  enum { PORTION = 1 << 30 };
  DWORD got;
  for (size_t done = 0; done < size; done += got) {
    OVERLAPPED at = {.Offset = (DWORD)(offset + done),
                     .OffsetHigh = (DWORD)((offset + done) >> 32)};
    const DWORD wanted = size - done < PORTION ? (DWORD)(size - done) : PORTION;
    if (!ReadFile(handle_of(file), (char *)bytes + done, wanted, &got, &at) || !got) return false;
  }
  return true;
}

void os_close(int file) { _close(file); }

int os_file_in_memory(const void *bytes, size_t size) {
  (void)bytes, (void)size;
  return -1;
}

char *os_path_as_utf8(const os_letter *path) { return to_utf8(path); }

char *os_absolute_path(const char *path) {
  wchar_t *wide = to_full_utf16(path);
  char *whole = to_utf8(wide);
  free(wide);
  return whole;
}
