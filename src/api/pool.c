// A pool that the program owns, for several sessions.
#include "base/pool.h"

#include "api/options.h"

typedef struct shared_pool {
  tw_pool pool; // First, so that the caller's pointer leads here.
  tw_heap heap;
} shared_pool;

static void release(shared_pool *shared) {
  const twite_allocator allocator = shared->heap.allocator;
  allocator.release(allocator.context, shared, sizeof *shared);
}

twite_status twite_pool_create(const twite_pool_options *given, twite_pool **result,
                               twite_error *error) {
  *result = NULL;
  twite_pool_options options = {0};
  TW_TRY(tw_read_options(given, &options, sizeof options, error));
  tw_heap first;
  tw_heap_init(&first, options.allocator, 0);
  shared_pool *shared = tw_heap_allocate(&first, sizeof *shared);
  if (!shared) return tw_no_memory(error);
  tw_heap_init(&shared->heap, options.allocator, 0);
  const twite_status status =
      tw_pool_open(&shared->pool, &options, TW_MAX_THREADS, &shared->heap, error);
  if (status)
    release(shared);
  else
    *result = &shared->pool;
  return status;
}

void twite_pool_free(twite_pool *pool) {
  if (!pool) return;
  tw_pool_close(pool);
  release((shared_pool *)pool);
}
