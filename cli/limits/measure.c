#include "measure.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../clock.h"
#include "../failure.h"
#include "loops.h"

enum { MEMORY = 256 << 20, ALIGNMENT = 64, SPAN_MS = 150, LEAST_TRIES = 3 };

// The build defines BUILT_ISAS as X(portable) X(avx2) and so on.
#define X(name) extern const limit_loops name##_loops;
BUILT_ISAS
#undef X

static const limit_loops *loops_for(const char *isa) {
#define X(name)                                                                                    \
  if (strcmp(isa, #name) == 0) return &name##_loops;
  BUILT_ISAS
#undef X
  return &portable_loops;
}

// One thread's part. Threads that share a core take turns, so only a span of time, in which all of
// them work, tells their joint rate.
typedef struct share {
  limit_loop *loop;
  const void *memory;
  size_t size;
  double until_ms, done;
  pthread_t thread;
} share;

static void *work(void *context) {
  share *part = context;
  do part->done += part->loop(part->memory, part->size);
  while (now_ms() < part->until_ms);
  return NULL;
}

static double best_rate(limit_loop *loop, const char *memory, size_t each, size_t threads) {
  enum { TRY_MS = 3 };
  share *parts = must(calloc(threads, sizeof *parts));
  double best = 0;
  const double end = now_ms() + SPAN_MS;
  for (int tries = 0; tries < LEAST_TRIES || now_ms() < end; tries++) {
    const double start = now_ms();
    for (size_t i = 0; i < threads; i++)
      parts[i] = (share){loop, memory + i * each, each, start + TRY_MS};
    size_t started = 1;
    while (started < threads &&
           !pthread_create(&parts[started].thread, NULL, work, &parts[started]))
      started++;
    work(parts);
    double done = parts[0].done;
    for (size_t i = 1; i < started; i++) {
      pthread_join(parts[i].thread, NULL);
      done += parts[i].done;
    }
    best = fmax(best, done / (now_ms() - start) / 1e6);
  }
  free(parts);
  return best;
}

limits measure_limits(const char *isa, size_t threads) {
  // More than any cache, unless the device is small.
  const double spare = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE) / 8;
  const size_t each =
      (size_t)(spare > 0 ? fmin(MEMORY, spare) : MEMORY) / threads / ALIGNMENT * ALIGNMENT;
  char *memory = memset(must(aligned_alloc(ALIGNMENT, each * threads)), 1, each * threads);
  const limit_loops *loops = loops_for(isa);
  const limits found = {best_rate(loops->floats, memory, each, threads),
                        best_rate(loops->integers, memory, each, threads),
                        best_rate(loops->bytes, memory, each, threads)};
  free(memory);
  return found;
}
