// Work shared among processes, for the decoders, which are for one thread at a time. The caller
// must have no other thread, or a copy could wait for ever on a lock that it held.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Zeroed memory that workers can write their results to. It exits if there is none.
void *shared_allocate(size_t bytes);
void shared_free(void *memory, size_t bytes);

// Calls `task` with each index under `count`, in copies of this process whose messages go nowhere,
// and shows their progress. Workers may fail to start, and they stop once `most_failures` tasks
// have failed, so the caller must then do whatever has no result.
void share_work(size_t workers, size_t count, size_t most_failures,
                bool (*task)(void *context, size_t index), void *context);
