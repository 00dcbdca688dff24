#include "budget.h"

#include "../common/failure.h"

#include <stdlib.h>

static void *allocate(void *context, size_t size, size_t alignment) {
  tw_budget *budget = context;
  size_t used = budget->used;
  do {
    if (size > budget->limit - used) {
      budget->wanted = used + size;
      return NULL;
    }
  } while (!atomic_compare_exchange_weak(&budget->used, &used, used + size));
  void *memory = NULL;
  if (budget->allocator.allocate)
    memory = budget->allocator.allocate(budget->allocator.context, size, alignment);
  else if (posix_memalign(&memory, alignment, size))
    memory = NULL;
  if (!memory) budget->used -= size;
  return memory;
}

static void release(void *context, void *memory, size_t size) {
  tw_budget *budget = context;
  if (budget->allocator.release)
    budget->allocator.release(budget->allocator.context, memory, size);
  else
    free(memory);
  budget->used -= size;
}

twite_allocator tw_budget_open(tw_budget *budget, const twite_model_options *options) {
  if (options->allocator) budget->allocator = *options->allocator;
  budget->limit = options->memory_limit ? options->memory_limit : SIZE_MAX;
  return (twite_allocator){allocate, release, budget};
}

twite_status tw_budget_explain(tw_budget *budget, twite_status status, twite_error *error) {
  const size_t wanted =
      status == TWITE_NO_MEMORY && error ? atomic_exchange(&budget->wanted, 0) : 0;
  if (!wanted) return status;
  return FAIL(status, "%.1500s: the package needs at least %zu bytes, and the memory limit is %zu",
              error->message, wanted, budget->limit);
}
