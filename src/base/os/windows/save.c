#include "base/os/windows/handles.h"

#include <errno.h>
#include <sddl.h>
#include <stdio.h>

bool twite_find_destination(const char *path, twite_destination *found) {
  found->descriptor = -1;
  if (tw_real_path(path, found->path)) return true;
  const size_t length = tw_folder_length(path);
  char given[TWITE_PATH_BYTES], folder[TWITE_PATH_BYTES];
  (void)snprintf(given, sizeof given, "%.*s.", (int)length, path);
  if (!tw_real_path(given, folder)) return false;
  const char *separator = folder[tw_folder_length(folder)] ? "\\" : ""; // A drive's top has one.
  errno = ENAMETOOLONG;
  return (size_t)snprintf(found->path, sizeof found->path, "%s%s%s", folder, separator,
                          path + length) < sizeof found->path;
}

int tw_open_stream(const char *path) {
  return tw_open_path(path, GENERIC_WRITE, OPEN_EXISTING, NULL);
}

// These give a list of who may do what, for LocalFree.
static void *permissions_of(const char *path) {
  wchar_t wide[TWITE_PATH_BYTES];
  if (!tw_widen_path(path, wide)) return NULL;
  DWORD size = 0;
  GetFileSecurityW(wide, DACL_SECURITY_INFORMATION, NULL, 0, &size);
  void *list = size ? LocalAlloc(LPTR, size) : NULL;
  return !list || GetFileSecurityW(wide, DACL_SECURITY_INFORMATION, list, size, &size)
             ? list
             : LocalFree(list);
}

static void *only_the_owner(void) {
  void *list = NULL;
  // Nothing is inherited; the file's owner and the system have full access.
  (void)tw_succeeded(ConvertStringSecurityDescriptorToSecurityDescriptorW(
      L"D:P(A;;FA;;;OW)(A;;FA;;;SY)", SDDL_REVISION_1, &list, NULL));
  return list;
}

int tw_open_draft(const char *path, const char *replaced, bool is_private) {
  if (replaced) { // A rename would not ask whether the file may be written to.
    const int old = tw_open_stream(replaced);
    if (old < 0 || !tw_close(old)) return -1;
  }
  // Some file systems have no permissions to keep.
  void *permissions = replaced ? permissions_of(replaced) : is_private ? only_the_owner() : NULL;
  if (!replaced && is_private && !permissions) return -1;
  const int file = tw_open_path(path, GENERIC_WRITE, CREATE_NEW, permissions);
  LocalFree(permissions);
  return file;
}

ptrdiff_t tw_write_bytes(int file, const void *bytes, size_t size) {
  DWORD done;
  return tw_succeeded(WriteFile(tw_handle_of(file), bytes, tw_portion(size), &done, NULL))
             ? (ptrdiff_t)done
             : -1;
}

bool tw_sync(int file) { return tw_succeeded(FlushFileBuffers(tw_handle_of(file))); }

bool tw_rename(const char *from, const char *to) {
  wchar_t wide_from[TWITE_PATH_BYTES], wide_to[TWITE_PATH_BYTES];
  return tw_widen_path(from, wide_from) && tw_widen_path(to, wide_to) &&
         tw_succeeded(MoveFileExW(wide_from, wide_to, MOVEFILE_REPLACE_EXISTING));
}

bool tw_remove(const char *path) {
  wchar_t wide[TWITE_PATH_BYTES];
  return tw_widen_path(path, wide) && tw_succeeded(DeleteFileW(wide));
}

void tw_make_folder(const char *path) {
  wchar_t wide[TWITE_PATH_BYTES];
  if (tw_widen_path(path, wide)) CreateDirectoryW(wide, NULL);
}

// Windows answers Ctrl-C on a thread of its own, which cannot be held back.
void tw_without_signals(void (*work)(void *argument), void *argument) { work(argument); }
