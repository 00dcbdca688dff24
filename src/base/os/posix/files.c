#include "base/os/file_calls.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(PATH_MAX <= TWITE_PATH_BYTES, "realpath may write PATH_MAX bytes");

bool tw_is_separator(char letter) { return letter == '/'; }
bool tw_real_path(const char *path, char resolved[TWITE_PATH_BYTES]) {
  return realpath(path, resolved);
}

static bool describe(const struct stat *info, tw_file_facts *facts) {
  const struct timespec written = info->st_mtim;
  facts->kind = S_ISREG(info->st_mode)   ? TW_REGULAR_FILE
                : S_ISDIR(info->st_mode) ? TW_FOLDER
                                         : TW_STREAM;
  facts->stamp = (tw_stamp){info->st_ino, (uint64_t)info->st_size,
                            (uint64_t)written.tv_sec * 1000000000 + (uint64_t)written.tv_nsec};
  return true;
}

bool tw_describe_path(const char *path, tw_file_facts *facts) {
  struct stat info;
  return stat(path, &info) == 0 && describe(&info, facts);
}

bool tw_describe_descriptor(int file, tw_file_facts *facts) {
  struct stat info;
  return fstat(file, &info) == 0 && describe(&info, facts);
}

int tw_open_to_read(const char *path) { return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); }
ptrdiff_t tw_read_bytes(int file, void *bytes, size_t size) { return read(file, bytes, size); }
bool tw_close(int file) { return close(file) == 0; }

size_t tw_mapping_unit(void) { return (size_t)sysconf(_SC_PAGESIZE); }

const void *tw_map_pages(int file, uint64_t offset, size_t size) {
  const void *pages = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, (off_t)offset);
  return pages == MAP_FAILED ? NULL : pages;
}

void tw_drop_pages(const void *pages, size_t size) {
  (void)madvise((void *)pages, size, MADV_DONTNEED);
}

void tw_unmap_pages(const void *pages, size_t size) { (void)munmap((void *)pages, size); }
