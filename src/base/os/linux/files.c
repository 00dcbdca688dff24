#include "base/os/file_calls.h"

#include "base/arith.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

static uint64_t nanoseconds_of(struct timespec time) {
  return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static bool keeps_times(uint32_t file_system) {
  // ext4, XFS, Btrfs, F2FS, and overlays.
  static const uint32_t known[] = {0xEF53, 0x58465342, 0x9123683E, 0xF2F52010, 0x794C7630};
  for (size_t i = 0; i < TW_LENGTH(known); i++)
    if (file_system == known[i]) return true;
  return false;
}

bool tw_read_identity(int file, bool flushes, tw_identity *identity) {
  enum { SEVERAL_TICKS = 50000000 };
  struct statfs volume;
  struct stat info;
  struct timespec now;
  // A page that has been flushed is protected again, so the next write to it sets the times.
  if (fstatfs(file, &volume) || !keeps_times((uint32_t)volume.f_type) ||
      clock_gettime(CLOCK_REALTIME, &now) || (flushes && fdatasync(file)) || fstat(file, &info))
    return false;
  *identity =
      (tw_identity){.volume = info.st_dev,
                    .changed_nanoseconds = nanoseconds_of(info.st_ctim),
                    .stamp = {info.st_ino, (uint64_t)info.st_size, nanoseconds_of(info.st_mtim)}};
  // Whole seconds are the mark of a system image, whose files may all have one time for ever.
  return info.st_ctim.tv_nsec &&
         identity->changed_nanoseconds + SEVERAL_TICKS < nanoseconds_of(now);
}

void tw_fetch_pages(const void *pages, size_t size) {
  enum { POPULATE_READ = 22 }; // Older headers have no name for it.
  (void)madvise((void *)pages, size, POPULATE_READ);
}
