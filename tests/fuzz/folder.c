#include "fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[PATH_MAX / 2];

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
  (void)facts, (void)kind, (void)place;
  return remove(path);
}

static void remove_folder(void) { (void)nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS); }

const char *own_folder(void) {
  if (*folder) return folder;
  const char *parent = getenv("TMPDIR");
  (void)snprintf(folder, sizeof folder, "%s/twite-fuzz-XXXXXX", parent ? parent : "/tmp");
  if (!mkdtemp(folder) || atexit(remove_folder)) abort();
  return folder;
}

const char *place_file(const char *name, const void *bytes, size_t size) {
  static char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/%s", own_folder(), name);
  char *slash = strrchr(path, '/');
  *slash = 0;
  (void)mkdir(path, 0700);
  *slash = '/';
  const int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0 || write(file, bytes, size) != (ssize_t)size || ftruncate(file, (off_t)size) ||
      close(file))
    abort();
  return path;
}
