#include "base/os/files.h"

#include "base/arith.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

static tw_stamp stamp_of(const struct stat *info) {
#ifdef __APPLE__
  const struct timespec written = info->st_mtimespec;
#else
  const struct timespec written = info->st_mtim;
#endif
  return (tw_stamp){info->st_ino, (uint64_t)info->st_size,
                    (uint64_t)written.tv_sec * 1000000000 + (uint64_t)written.tv_nsec};
}

twite_status tw_map_descriptor(int file, uint64_t offset, uint64_t length, tw_mapping *mapping,
                               twite_error *error) {
  *mapping = (tw_mapping){0};
  struct stat info;
  if (fstat(file, &info)) return tw_fail(error, TWITE_SYSTEM, "%s", strerror(errno));
  if (S_ISDIR(info.st_mode)) return tw_fail(error, TWITE_INVALID, "it is a folder, not a file");
  if (!S_ISREG(info.st_mode)) return tw_fail(error, TWITE_INVALID, "it is not a regular file");
  const uint64_t whole = (uint64_t)info.st_size;
  if (offset > whole || length > whole - offset)
    return tw_fail(error, TWITE_INVALID,
                   "the file has %" PRIu64 " bytes, and %" PRIu64 " are wanted from %" PRIu64,
                   whole, length, offset);
  if (length == 0) length = whole - offset;
  if (length == 0) return TWITE_OK;
  if (length > SIZE_MAX / 2)
    return tw_fail(error, TWITE_LIMIT, "the file is too large for this address space");
  const size_t lead = (size_t)(offset % page_size());
  const unsigned char *pages =
      mmap(NULL, lead + (size_t)length, PROT_READ, MAP_PRIVATE, file, (off_t)(offset - lead));
  if (pages == MAP_FAILED) return tw_fail(error, TWITE_SYSTEM, "%s", strerror(errno));
  *mapping = (tw_mapping){pages + lead, (size_t)length, stamp_of(&info)};
  return TWITE_OK;
}

twite_status tw_map_file(const char *path, tw_mapping *mapping, twite_error *error) {
  *mapping = (tw_mapping){0};
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // A pipe must not hang us.
  if (file < 0) return tw_fail(error, TWITE_SYSTEM, "%s", strerror(errno));
  const twite_status status = tw_map_descriptor(file, 0, 0, mapping, error);
  close(file);
  return status;
}

static int folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (int)(slash - path) + 1 : 0;
}

static bool resolve_beside(const char *path, const char *name, char resolved[PATH_MAX]) {
  char joined[PATH_MAX];
  const int length = snprintf(joined, sizeof joined, "%.*s%s", folder_length(path), path, name);
  errno = ENAMETOOLONG;
  return length >= 0 && length < PATH_MAX && realpath(joined, resolved);
}

static bool lies_under(const char *file, const char *folder, size_t length) {
  if (length && folder[length - 1] == '/') length--;
  return strncmp(file, folder, length) == 0 && file[length] == '/';
}

twite_status tw_map_beside(const char *path, const char *name, tw_mapping *mapping,
                           twite_error *error) {
  char file[PATH_MAX], home[PATH_MAX];
  if (!resolve_beside(path, name, file)) return tw_fail(error, TWITE_SYSTEM, "%s", strerror(errno));
  if ((resolve_beside(path, ".", home) && lies_under(file, home, strlen(home))) ||
      (realpath(path, home) && lies_under(file, home, (size_t)folder_length(home))))
    return tw_map_file(file, mapping, error);
  return tw_fail(error, TWITE_INVALID, TW_OUTSIDE_FOLDER);
}

static bool was_written(const struct stat *info, tw_stamp then) {
  const tw_stamp now = stamp_of(info);
  return now.inode == then.inode && (now.size != then.size || now.nanoseconds != then.nanoseconds);
}

bool tw_descriptor_was_written(int file, tw_stamp then) {
  struct stat info;
  return fstat(file, &info) == 0 && was_written(&info, then);
}

bool tw_path_was_written(const char *path, const char *name, tw_stamp then) {
  char beside[PATH_MAX];
  struct stat info;
  if (name && !resolve_beside(path, name, beside)) return false;
  return stat(name ? beside : path, &info) == 0 && was_written(&info, then);
}

void tw_mapping_drop(const tw_mapping *mapping, const void *bytes, size_t size) {
  enum { WORTH_DROPPING = 32 << 10 }; // The next fault would map a smaller piece again anyway.
  const size_t offset = (uintptr_t)bytes - (uintptr_t)mapping->bytes;
  if (offset >= mapping->size || size > mapping->size - offset) return;
  const size_t page = page_size(), skipped = -(uintptr_t)bytes % page;
  if (size >= tw_max(skipped + page, WORTH_DROPPING))
    (void)madvise((char *)bytes + skipped, (size - skipped) / page * page, MADV_DONTNEED);
}

void tw_unmap(tw_mapping *mapping) {
  const size_t lead = (uintptr_t)mapping->bytes % page_size();
  if (mapping->bytes) munmap((void *)(mapping->bytes - lead), lead + mapping->size);
  *mapping = (tw_mapping){0};
}

bool tw_exists(const char *path) { return access(path, F_OK) == 0; }

void tw_read_text(const char *path, char *text, size_t size) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  const ssize_t length = file < 0 ? 0 : read(file, text, size - 1);
  text[length < 0 ? 0 : length] = 0;
  if (file >= 0) close(file);
}

void tw_read_numbers(const char *path, int64_t *numbers, size_t count) {
  char text[96], *at = text;
  tw_read_text(path, text, sizeof text);
  for (size_t i = 0; i < count; i++) numbers[i] = strtoll(at, &at, 10);
}
