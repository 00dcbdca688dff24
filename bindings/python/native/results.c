// Memory for large result arrays. The system gives a large block as fresh pages, and faulting those
// in can take longer than the model. So these arrays have an allocator of their own (NEP 49), which
// keeps a freed block for the next result. Each array still owns its memory. The GIL guards it all.
#include "native.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HEADER_BYTES = 64, HUGE_PAGE = 2 << 20, CALLS_REMEMBERED = 4 };

typedef struct block {
  struct block *next; // While it is idle.
  size_t capacity;
} block;

static block *idle; // The last freed comes first.
// The bytes of results that this call has taken, and the most that any took in this run of calls
// and in the one before.
static size_t taken, most_taken[2];
static unsigned calls;

static void *data_of(block *from) { return (char *)from + HEADER_BYTES; }
static block *block_of(void *data) { return (block *)((char *)data - HEADER_BYTES); }

// Keeps enough for two calls, as a caller often holds one's results while it makes the next.
static void drop_excess(void) {
  size_t room = 2 * Py_MAX(taken, Py_MAX(most_taken[0], most_taken[1]));
  for (block **link = &idle; *link;) {
    block *next = *link;
    if (next->capacity <= room) {
      room -= next->capacity;
      link = &next->next;
    } else {
      *link = next->next;
      free(next);
    }
  }
}

static block *reuse(size_t size) {
  block **best = NULL;
  for (block **link = &idle; *link; link = &(*link)->next)
    if (size <= (*link)->capacity && (*link)->capacity / 2 <= size &&
        (!best || (*link)->capacity < (*best)->capacity))
      best = link;
  block *found = best ? *best : NULL;
  if (found) *best = found->next;
  return found;
}

static block *create(size_t size) {
  if (size > SIZE_MAX / 4) return NULL;
  const size_t capacity = size + size / 16; // A decoder's cache grows a little with each call.
  void *memory;
  if (posix_memalign(&memory, size >= HUGE_PAGE ? HUGE_PAGE : HEADER_BYTES,
                     HEADER_BYTES + capacity))
    return NULL;
#ifdef MADV_HUGEPAGE
  if (size >= HUGE_PAGE) (void)madvise(memory, size / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#endif
  *(block *)memory = (block){.capacity = capacity};
  return memory;
}

static void *allocate(void *context, size_t size) {
  (void)context;
  block *found = reuse(size);
  if (!found && !twite_check_memory(size, NULL)) found = create(size);
  if (found) taken += found->capacity;
  return found ? data_of(found) : NULL;
}

static void release(void *context, void *data, size_t size) {
  (void)context, (void)size;
  if (!data) return;
  block_of(data)->next = idle;
  idle = block_of(data);
  drop_excess();
}

static void *allocate_zeros(void *context, size_t count, size_t size) {
  void *data = size && count > SIZE_MAX / size ? NULL : allocate(context, count * size);
  return data ? memset(data, 0, count * size) : NULL;
}

// For ndarray.resize.
static void *reallocate(void *context, void *data, size_t size) {
  block *moved = create(size);
  if (!moved) return NULL;
  if (data) memcpy(data_of(moved), data, Py_MIN(size, block_of(data)->capacity));
  release(context, data, 0);
  return data_of(moved);
}

PyObject *result_allocator(void) {
  static PyDataMem_Handler handler = {
      .name = "twite",
      .version = 1,
      .allocator = {
          .malloc = allocate, .calloc = allocate_zeros, .realloc = reallocate, .free = release}};
  static PyObject *capsule;
  if (!capsule) capsule = PyCapsule_New(&handler, "mem_handler", NULL);
  return capsule;
}

void results_end_call(void) {
  most_taken[0] = Py_MAX(most_taken[0], taken);
  taken = 0;
  if (++calls % CALLS_REMEMBERED) return;
  most_taken[1] = most_taken[0];
  most_taken[0] = 0;
  drop_excess();
}

void results_release_idle(void) {
  taken = most_taken[0] = most_taken[1] = 0;
  drop_excess();
}
