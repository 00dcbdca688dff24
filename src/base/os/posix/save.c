#include "base/os/file_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef TW_WITHOUT_THREADS
#define set_signal_mask sigprocmask
#else
#include <pthread.h>
#define set_signal_mask pthread_sigmask
#endif

static bool join(char joined[TWITE_PATH_BYTES], const char *folder, int length, const char *name) {
  errno = ENAMETOOLONG;
  return (size_t)snprintf(joined, TWITE_PATH_BYTES, "%.*s/%s", length, folder, name) <
         TWITE_PATH_BYTES;
}

// realpath would do, but that it refuses a file that is yet to be made, and takes /dev/stdout for
// the file that standard output has been sent to.
bool twite_find_destination(const char *path, twite_destination *found) {
  enum { MOST_LINKS = 40 };
  char next[TWITE_PATH_BYTES], link[TWITE_PATH_BYTES], folder[PATH_MAX], descriptors[PATH_MAX];
  if (!realpath("/dev/fd", descriptors)) *descriptors = 0;
  found->descriptor = -1;
  if (!join(next, ".", *path != '/', path)) return false;
  for (int links = 0; links < MOST_LINKS; links++) {
    char *name = strrchr(next, '/');
    *name++ = 0;
    if (!realpath(*next ? next : "/", folder)) return false;
    const int length = strcmp(folder, "/") == 0 ? 0 : (int)strlen(folder);
    if (!join(found->path, folder, length, name)) return false;
    const bool is_number = *name && !name[strspn(name, "0123456789")];
    if (is_number && strcmp(folder, descriptors) == 0) {
      found->descriptor = (int)strtol(name, NULL, 10);
      return true;
    }
    const ssize_t size = readlink(found->path, link, sizeof link - 1);
    if (size < 0) return true;
    link[size] = 0;
    if (!join(next, folder, *link == '/' ? 0 : length, link)) return false;
  }
  errno = ELOOP;
  return false;
}

int tw_open_stream(const char *path) { return open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY); }

int tw_open_draft(const char *path, const char *replaced, bool is_private) {
  struct stat old;
  // A rename would not ask whether the file may be written to.
  if (replaced && (access(replaced, W_OK) || stat(replaced, &old))) return -1;
  const int file =
      open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaced || is_private ? 0600 : 0666);
  if (file < 0 || !replaced) return file;
  // Only root may give a file away, and some file systems have no permissions.
  const bool keeps_group =
      fchown(file, old.st_uid, old.st_gid) == 0 || fchown(file, (uid_t)-1, old.st_gid) == 0;
  (void)fchmod(file, old.st_mode & (keeps_group ? 0777 : 0707));
  return file;
}

ptrdiff_t tw_write_bytes(int file, const void *bytes, size_t size) {
  return write(file, bytes, size < INT_MAX ? size : INT_MAX); // Apple's systems refuse more.
}

bool tw_sync(int file) { return fsync(file) == 0 || errno == EINVAL; }
bool tw_rename(const char *from, const char *to) { return rename(from, to) == 0; }
bool tw_remove(const char *path) { return unlink(path) == 0; }
void tw_make_folder(const char *path) { (void)mkdir(path, 0777); }

void tw_without_signals(void (*work)(void *argument), void *argument) {
  sigset_t all, previous;
  (void)sigfillset(&all);
  (void)set_signal_mask(SIG_BLOCK, &all, &previous);
  work(argument);
  (void)set_signal_mask(SIG_SETMASK, &previous, NULL);
}
