#include "../os.h"

#include <malloc.h>

void *os_allocate_aligned(size_t size, size_t alignment) {
  return _aligned_malloc(size, alignment);
}
void os_free_aligned(void *memory) { _aligned_free(memory); }
