// Every allocation: a counted heap over the caller's allocator, and two ways of using it.
#pragma once

#include "base/arith.h"
#include "base/error.h"

#include <stdatomic.h>

enum { TW_ALIGNMENT = 64 }; // A cache line, and the widest vector.

typedef struct tw_heap {
  twite_allocator allocator;
  size_t limit;
  atomic_size_t used;
  atomic_bool was_full;  // The limit has refused an allocation.
  atomic_size_t granted; // The machine is known to have room for this much.
  // For the message: the last allocation that failed would have brought the use to `wanted` bytes,
  // over `allowed`. `wanted` is 0 if it was the allocator that failed.
  atomic_size_t wanted, allowed;
} tw_heap;

// A null allocator is the system's, and a limit of 0 is none. Whatever the limit, a heap refuses
// what the machine has no room for, as the system would grant that and kill the process later.
void tw_heap_init(tw_heap *heap, const twite_allocator *allocator, size_t limit);
void *tw_heap_allocate(tw_heap *heap, size_t size); // Aligned, not zeroed; null on failure.
void tw_heap_release(tw_heap *heap, void *memory, size_t size);
// Gives `status` back. If a limit caused it, adds the need and the limit to the message.
twite_status tw_heap_explain(tw_heap *heap, twite_status status, twite_error *error);
// Fails, with both figures, unless the machine has room for this many more bytes.
twite_status tw_check_memory(size_t size, twite_error *error);

// Lays out a block: adds an aligned array to its `*size` so far, and returns the array's offset.
static inline size_t tw_lay_out(size_t *size, size_t count, size_t item_size) {
  const size_t offset = *size;
  *size = tw_size_add(offset, tw_round_up(tw_size_mul(count, item_size), TW_ALIGNMENT));
  return offset;
}

// A block that keeps its room. All zero is an empty one.
typedef struct tw_buffer {
  unsigned char *bytes;
  size_t capacity, size; // `size` was last asked for.
} tw_buffer;

// Growing loses the content; a failure leaves the buffer as it was. With no heap the buffer gets
// its capacity but no bytes, for a caller that only counts.
twite_status tw_buffer_reserve(tw_buffer *buffer, tw_heap *heap, size_t size, twite_error *error);
// Moves the first `size` bytes to a block that just fits them, if there is memory for one.
void tw_buffer_shrink(tw_buffer *buffer, tw_heap *heap, size_t size);
// A buffer that has to grow gets room to spare, as a cache grows with every run.
twite_status tw_reserve_to_grow(tw_buffer *buffer, tw_heap *heap, size_t size, twite_error *error);
void tw_buffer_free(tw_buffer *buffer, tw_heap *heap);

// Many allocations that are freed together. Start from {.heap = heap}.
typedef struct tw_region {
  tw_heap *heap;
  struct tw_chunk *chunks;
  unsigned char *next;
  size_t room;
  bool exhausted; // An allocation has failed, so a run of them needs one check at its end.
} tw_region;

// Each returns null on failure.
void *tw_region_array(tw_region *region, size_t count, size_t size); // Zeroed.
void *tw_region_block(tw_region *region, size_t size); // Aligned for vectors, and not zeroed.
void *tw_region_copy(tw_region *region, const void *from, size_t size);
char *tw_region_text(tw_region *region, const void *from, size_t length);
// An array with room for one more than its `count` items: `items` itself or a larger copy. The
// array must have been built by this function alone.
void *tw_region_grow(tw_region *region, void *items, size_t count, size_t size);
// Has the next allocations come from one chunk of this size, which can lie in huge pages. It is
// only advice: without the memory for it, nothing changes.
void tw_region_expect(tw_region *region, size_t size);
void tw_region_free(tw_region *region);

#define TW_NEW(region, type, count) ((type *)tw_region_array(region, count, sizeof(type)))
