#include "base/memory.h"

#include "base/arith.h"
#include "base/os/system.h"
#include "base/poison.h"

#include <string.h>

// Asking the machine takes a dozen system calls, so it is done only after this much growth.
enum { WORTH_ASKING = 32 << 20 };

void tw_heap_init(tw_heap *heap, const twite_allocator *allocator, size_t limit) {
  heap->allocator = allocator ? *allocator : tw_system_allocator;
  heap->limit = limit && limit < SIZE_MAX / 2 ? limit : SIZE_MAX / 2;
  atomic_init(&heap->used, 0);
  atomic_init(&heap->was_full, false);
  atomic_init(&heap->granted, WORTH_ASKING);
  atomic_init(&heap->wanted, 0);
  atomic_init(&heap->allowed, 0);
}

static bool refuse(tw_heap *heap, size_t wanted, size_t allowed) {
  heap->wanted = wanted;
  heap->allowed = allowed;
  return false;
}

static size_t as_size(uint64_t bytes) { return bytes < SIZE_MAX ? (size_t)bytes : SIZE_MAX; }

static bool machine_has_room(tw_heap *heap, size_t used, size_t size) {
  const size_t total = tw_size_add(used, size);
  if (total <= heap->granted) return true;
  // The system counts the rest of the process too, but not the pages that are still untouched.
  const size_t wanted = tw_size_add(tw_max(used, as_size(tw_memory_held())), size);
  const size_t quota = as_size(tw_memory_quota());
  if (wanted > quota) return refuse(heap, wanted, quota);
  heap->granted = total + tw_min(quota - wanted, WORTH_ASKING);
  return true;
}

static bool charge(tw_heap *heap, size_t size) {
  size_t used = atomic_load(&heap->used);
  do {
    if (tw_size_add(used, size) > heap->limit) {
      heap->was_full = true;
      return refuse(heap, tw_size_add(used, size), heap->limit);
    }
    if (!machine_has_room(heap, used, size)) return false;
  } while (!atomic_compare_exchange_weak(&heap->used, &used, used + size));
  return true;
}

void *tw_heap_allocate(tw_heap *heap, size_t size) {
  if (!charge(heap, size)) return NULL;
  void *memory = heap->allocator.allocate(heap->allocator.context, size, TW_ALIGNMENT);
  if (memory) return memory;
  atomic_fetch_sub(&heap->used, size);
  heap->wanted = 0;
  return NULL;
}

twite_status tw_heap_explain(tw_heap *heap, twite_status status, twite_error *error) {
  const size_t wanted = status == TWITE_NO_MEMORY && error ? atomic_exchange(&heap->wanted, 0) : 0;
  const size_t allowed = wanted ? heap->allowed : 0;
  if (wanted)
    tw_error_append(error, ": at least %zu bytes are needed in all, and %s %zu", wanted,
                    allowed == heap->limit ? "the memory limit is"
                                           : "the machine or container gives this process",
                    allowed);
  return status;
}

static twite_status no_memory_for(tw_heap *heap, size_t size, twite_error *error) {
  tw_error_set(error, TWITE_NO_MEMORY, "no memory for %zu bytes", size);
  (void)tw_heap_explain(heap, TWITE_NO_MEMORY, error);
  return TWITE_NO_MEMORY;
}

twite_status tw_check_memory(size_t size, twite_error *error) {
  tw_heap empty;
  tw_heap_init(&empty, NULL, 0);
  return machine_has_room(&empty, 0, size) ? TWITE_OK : no_memory_for(&empty, size, error);
}

void tw_heap_release(tw_heap *heap, void *memory, size_t size) {
  if (!memory) return;
  tw_unpoison(memory, size);
  heap->allocator.release(heap->allocator.context, memory, size);
  atomic_fetch_sub(&heap->used, size);
}

static size_t fitting_capacity(size_t size) { return tw_round_up(tw_max(size, 1), TW_ALIGNMENT); }

static twite_status use_only(tw_buffer *buffer, size_t size) {
  buffer->size = size;
  tw_poison(buffer->bytes, buffer->capacity);
  tw_unpoison(buffer->bytes, size);
  return TWITE_OK;
}

twite_status tw_buffer_reserve(tw_buffer *buffer, tw_heap *heap, size_t size, twite_error *error) {
  if (!heap) {
    buffer->capacity = tw_max(buffer->capacity, fitting_capacity(size));
    return TWITE_OK;
  }
  if (buffer->bytes && size <= buffer->capacity) return use_only(buffer, size);
  // What has grown a little tends to grow again, so it gets slack.
  const size_t slack = size / 2 < buffer->capacity ? size / 8 : 0;
  const size_t capacity = fitting_capacity(tw_size_add(size, slack));
  unsigned char *bytes = tw_heap_allocate(heap, capacity);
  if (!bytes) return no_memory_for(heap, size, error);
  tw_buffer_free(buffer, heap);
  *buffer = (tw_buffer){.bytes = bytes, .capacity = capacity};
  return use_only(buffer, size);
}

twite_status tw_reserve_to_grow(tw_buffer *buffer, tw_heap *heap, size_t size, twite_error *error) {
  if (buffer->capacity && size > buffer->capacity &&
      tw_buffer_reserve(buffer, heap, tw_size_add(size, size / 2), NULL) == TWITE_OK)
    return TWITE_OK;
  return tw_buffer_reserve(buffer, heap, size, error);
}

void tw_buffer_shrink(tw_buffer *buffer, tw_heap *heap, size_t size) {
  tw_buffer fitted = {0};
  if (!heap || !buffer->bytes || buffer->capacity <= fitting_capacity(size) ||
      tw_buffer_reserve(&fitted, heap, size, NULL))
    return;
  memcpy(fitted.bytes, buffer->bytes, size);
  tw_buffer_free(buffer, heap);
  *buffer = fitted;
}

void tw_buffer_free(tw_buffer *buffer, tw_heap *heap) {
  tw_heap_release(heap, buffer->bytes, buffer->capacity);
  *buffer = (tw_buffer){0};
}

// A chunk's header takes its first TW_ALIGNMENT bytes.
typedef struct tw_chunk {
  struct tw_chunk *next;
  size_t size;
} tw_chunk;

enum { CHUNK_BYTES = 16 << 10, SMALL_ALIGNMENT = 16 };

static unsigned char *add_chunk(tw_region *region, size_t room) {
  const size_t size = tw_size_add(room, TW_ALIGNMENT);
  tw_chunk *chunk = tw_heap_allocate(region->heap, size);
  if (!chunk) {
    region->exhausted = true;
    return NULL;
  }
  *chunk = (tw_chunk){region->chunks, size};
  region->chunks = chunk;
  tw_poison(chunk + 1, size - sizeof *chunk);
  return (unsigned char *)chunk + TW_ALIGNMENT;
}

static void *cut(tw_region *region, size_t size, size_t alignment) {
  size_t skip = -(uintptr_t)region->next % alignment;
  if (!region->next || tw_size_add(skip, size) > region->room) {
    if (size > CHUNK_BYTES / 4) return add_chunk(region, size);
    region->next = add_chunk(region, CHUNK_BYTES);
    if (!region->next) return NULL;
    region->room = CHUNK_BYTES;
    skip = 0;
  }
  unsigned char *memory = region->next + skip;
  region->next = memory + size;
  region->room -= skip + size;
  return memory;
}

static void *take(tw_region *region, size_t size, size_t alignment) {
  void *memory = cut(region, tw_size_add(size, TW_RED_ZONE), alignment);
  if (memory) tw_unpoison(memory, size);
  return memory;
}

void tw_region_expect(tw_region *region, size_t size) {
  const bool was_exhausted = region->exhausted;
  unsigned char *room = size > CHUNK_BYTES ? add_chunk(region, size) : NULL;
  region->exhausted = was_exhausted;
  if (!room) return;
  region->next = room;
  region->room = size;
}

void *tw_region_array(tw_region *region, size_t count, size_t size) {
  void *memory = take(region, tw_size_mul(count, size), SMALL_ALIGNMENT);
  return memory ? memset(memory, 0, count * size) : NULL;
}

void *tw_region_block(tw_region *region, size_t size) { return take(region, size, TW_ALIGNMENT); }

void *tw_region_copy(tw_region *region, const void *from, size_t size) {
  void *memory = take(region, size, SMALL_ALIGNMENT);
  return memory && size ? memcpy(memory, from, size) : memory;
}

char *tw_region_text(tw_region *region, const void *from, size_t length) {
  char *text = tw_region_array(region, tw_size_add(length, 1), 1);
  return text && length ? memcpy(text, from, length) : text;
}

void *tw_region_grow(tw_region *region, void *items, size_t count, size_t size) {
  if (count & (count - 1)) return items; // Capacities are powers of two.
  void *larger = tw_region_array(region, count ? count * 2 : 1, size);
  return larger && count ? memcpy(larger, items, count * size) : larger;
}

void tw_region_free(tw_region *region) {
  for (tw_chunk *chunk = region->chunks, *next; chunk; chunk = next) {
    next = chunk->next;
    tw_heap_release(region->heap, chunk, chunk->size);
  }
  *region = (tw_region){.heap = region->heap};
}
