// Filling a large block a small page at a time takes as long as decoding a photo into it.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

// Asks for huge pages wherever whole ones fit in a new block, which may be null. Gives it back.
static inline void *with_huge_pages(void *block, size_t size) {
  enum { HUGE_PAGE = 2 << 20 };
  const size_t skipped = -(uintptr_t)block % HUGE_PAGE;
  if (block && size >= skipped + HUGE_PAGE)
    (void)madvise((char *)block + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
  return block;
}
