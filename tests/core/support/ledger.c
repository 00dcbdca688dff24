#include "ledger.h"

#include "runtime/model.h"

static void *allocate(void *context, size_t size, size_t alignment) {
  ledger *l = context;
  if (l->refuses && l->refuses()) return NULL;
  l->bytes += size;
  return tw_system_allocator.allocate(NULL, size, alignment);
}

static void release(void *context, void *memory, size_t size) {
  ((ledger *)context)->bytes -= size;
  tw_system_allocator.release(NULL, memory, size);
}

twite_allocator allocator_of(ledger *l) { return (twite_allocator){allocate, release, l}; }

void enter_in_ledger(twite_model *model, ledger *l) {
  l->bytes += sizeof *model + model->heap.used;
  model->heap.allocator = allocator_of(l);
}
