// For the BSDs, of which Apple's systems are one, and any other that is not Linux.
#include "base/os/file_calls.h"

#include <sys/mman.h>

// POSIX lets a write through a mapping leave a file's times as they are until it is synchronised.
bool tw_read_identity(int file, bool flushes, tw_identity *identity) {
  (void)file, (void)flushes, (void)identity;
  return false;
}

void tw_fetch_pages(const void *pages, size_t size) {
  (void)madvise((void *)pages, size, MADV_WILLNEED);
}
