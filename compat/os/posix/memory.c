#include "../os.h"

#include <stdlib.h>

void *os_allocate_aligned(size_t size, size_t alignment) {
  void *memory;
  return posix_memalign(&memory, alignment, size) ? NULL : memory;
}

void os_free_aligned(void *memory) { free(memory); }
