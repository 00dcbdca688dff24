// An interpreter's own memory.
#include "objects.h"

#include <stdlib.h>

enum { ALIGNMENT = 64 }; // What TensorFlow Lite promises for a tensor's data.

struct allocation {
  struct allocation *next;
  max_align_t content[];
};

void *tflite_allocate_zeros(TfLiteInterpreter *it, size_t count, size_t size) {
  const bool fits = count <= (SIZE_MAX - sizeof(struct allocation)) / size;
  struct allocation *made = fits ? calloc(1, sizeof *made + count * size) : NULL;
  it->is_out_of_memory |= !made;
  if (!made) return NULL;
  made->next = it->allocations;
  it->allocations = made;
  return made->content;
}

void tflite_free_allocations(TfLiteInterpreter *it) {
  for (struct allocation *next; it->allocations; it->allocations = next) {
    next = it->allocations->next;
    free(it->allocations);
  }
}

twite_status tflite_reserve(buffer *room, size_t size, twite_error *error) {
  if (room->bytes && size <= room->capacity) return TWITE_OK;
  if (size > SIZE_MAX / 2) return NO_MEMORY();
  // What has grown a little tends to grow again, so it gets slack.
  const size_t slack = size / 2 < room->capacity ? size / 8 : 0;
  const size_t capacity = ((size + slack) / ALIGNMENT + 1) * ALIGNMENT;
  TRY(twite_check_memory(capacity, error));
  void *bytes = os_allocate_aligned(capacity, ALIGNMENT);
  if (!bytes) return NO_MEMORY();
  os_free_aligned(room->bytes);
  *room = (buffer){.bytes = bytes, .capacity = capacity};
  return TWITE_OK;
}
