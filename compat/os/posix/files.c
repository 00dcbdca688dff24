#include "../os.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/syscall.h>
#endif

static bool describe(const struct stat *info, os_facts *facts) {
  *facts = (os_facts){.is_regular = S_ISREG(info->st_mode),
                      .identity = info->st_ino,
                      .size = (uint64_t)info->st_size,
                      .written = (uint64_t)info->st_mtim.tv_sec * 1000000000 +
                                 (uint64_t)info->st_mtim.tv_nsec};
  return true;
}

bool os_describe(int file, os_facts *facts) {
  struct stat info;
  return fstat(file, &info) == 0 && describe(&info, facts);
}

bool os_describe_path(const char *path, os_facts *facts) {
  struct stat info;
  return stat(path, &info) == 0 && describe(&info, facts);
}

int os_open_to_read(const char *path) { return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); }

bool os_read_at(int file, uint64_t offset, void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    const size_t wanted =
        size - done < INT_MAX ? size - done : INT_MAX; // Apple's systems refuse more.
    const ssize_t got = pread(file, (char *)bytes + done, wanted, (off_t)(offset + done));
    if (got == 0 || (got < 0 && errno != EINTR)) return false;
    if (got > 0) done += (size_t)got;
  }
  return true;
}

void os_close(int file) { close(file); }

int os_file_in_memory(const void *bytes, size_t size) {
#if defined(SYS_memfd_create) && !defined(__ANDROID__) // Older ones end an app for that call.
  enum { CLOSE_ON_EXEC = 1 };
  const int file = (int)syscall(SYS_memfd_create, "model", CLOSE_ON_EXEC);
  size_t done = 0;
  for (ssize_t step = 1; file >= 0 && done < size && step > 0; done += step > 0 ? step : 0)
    step = write(file, (const char *)bytes + done, size - done);
  if (done == size) return file;
  if (file >= 0) close(file);
#endif
  (void)bytes, (void)size;
  return -1;
}

char *os_path_as_utf8(const os_letter *path) { return strdup(path); }

char *os_absolute_path(const char *path) {
  char folder[PATH_MAX], *whole;
  if (*path == '/' || !getcwd(folder, sizeof folder)) return strdup(path);
  return asprintf(&whole, "%s/%s", folder, path) < 0 ? NULL : whole;
}
