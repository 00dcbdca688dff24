#include "base/os/windows/handles.h"

#include <errno.h>
#include <sddl.h>
#include <stdio.h>
#include <wchar.h>

// Some drivers cannot tell a file's final name. Then links are left as they are.
static bool resolve(const char *path, char resolved[TWITE_PATH_BYTES]) {
  tw_file_facts facts;
  wchar_t wide[TWITE_PATH_BYTES];
  return tw_real_path(path, resolved) ||
         (tw_describe_path(path, &facts) && tw_widen_path(path, wide) &&
          tw_narrow_path(wide, resolved));
}

bool twite_find_destination(const char *path, twite_destination *found) {
  found->descriptor = -1;
  if (resolve(path, found->path)) return true;
  const size_t length = tw_folder_length(path);
  char given[TWITE_PATH_BYTES], folder[TWITE_PATH_BYTES];
  (void)snprintf(given, sizeof given, "%.*s.", (int)length, path);
  if (!resolve(given, folder)) return false;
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

static void *only_this_user(void) {
  union {
    TOKEN_USER token;
    char room[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
  } user;
  DWORD size;
  HANDLE process;
  char *name = NULL, rules[256];
  void *list = NULL;
  if (!tw_succeeded(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &process))) return NULL;
  if (tw_succeeded(GetTokenInformation(process, TokenUser, &user, sizeof user, &size) &&
                   ConvertSidToStringSidA(user.token.User.Sid, &name))) {
    // Nothing is inherited; the user and the system have full access.
    (void)snprintf(rules, sizeof rules, "D:P(A;;FA;;;%s)(A;;FA;;;SY)", name);
    (void)tw_succeeded(
        ConvertStringSecurityDescriptorToSecurityDescriptorA(rules, SDDL_REVISION_1, &list, NULL));
  }
  LocalFree(name);
  CloseHandle(process);
  return list;
}

int tw_open_draft(const char *path, const char *replaced, bool is_private) {
  if (replaced) { // A rename would not ask whether the file may be written to.
    const int old = tw_open_stream(replaced);
    if (old < 0 || !tw_close(old)) return -1;
  }
  // Some file systems have no permissions to keep.
  void *permissions = replaced ? permissions_of(replaced) : is_private ? only_this_user() : NULL;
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

// A file that is mapped cannot be replaced, but it can be moved aside, to go when it is unmapped.
static bool replace_mapped(const wchar_t *from, const wchar_t *to) {
  wchar_t aside[TWITE_PATH_BYTES + 1];
  wcscat(wcscpy(aside, from), L"~");
  if (!tw_succeeded(MoveFileW(to, aside))) return false;
  if (!tw_succeeded(MoveFileW(from, to))) {
    MoveFileW(aside, to);
    return false;
  }
  HANDLE old = CreateFileW(aside, DELETE, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                           NULL, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE, NULL);
  if (old != INVALID_HANDLE_VALUE) CloseHandle(old);
  return true;
}

bool tw_rename(const char *from, const char *to) {
  wchar_t wide_from[TWITE_PATH_BYTES], wide_to[TWITE_PATH_BYTES];
  if (!tw_widen_path(from, wide_from) || !tw_widen_path(to, wide_to)) return false;
  return tw_succeeded(MoveFileExW(wide_from, wide_to, MOVEFILE_REPLACE_EXISTING)) ||
         (errno == EACCES && replace_mapped(wide_from, wide_to));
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
