// Faults on small pages are about a third of the time that a large photo takes to decode. The core
// avoids them too, but not through the public API, which is all that the command uses.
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
