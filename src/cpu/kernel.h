// A fast kernel: the functions that prepare, size and compute one kind of step.
//
// A kernel never reads or writes outside a tensor, keeps no pointer to a tensor's data from one
// call to the next, changes no step but its own, and gives the same result with any number of
// threads.
#pragma once

#include "cpu/step.h"

// What `prepare` has to work with. All that it allocates lasts as long as the model.
typedef struct tw_preparation {
  const tw_cpu *cpu;
  tw_region *region;
  twite_error *error;
  tw_pool *pool;
  struct tw_packed_table *packed;
} tw_preparation;

// Where to find, or else to leave, a constant in the packed form that `key` describes, so that each
// is packed once, whichever nodes and signatures use it. It holds null at first. Returns null if
// memory runs out.
const void **tw_packed_constant(const tw_preparation *context, const tw_tensor *constant,
                                const void *key, size_t key_size);

// Aligned memory for packed weights, or for anything else that takes a pass over them. If it comes
// from a cache it `is_filled` already, and is read-only. So it may hold no pointer, and nothing may
// depend on the filling but its bytes. Returns null if memory runs out.
void *tw_packed_block(const tw_preparation *context, size_t size, bool *is_filled);

typedef struct tw_kernel {
  const char *name;
  size_t state_size;
  // `prepare` packs the node's constant `weight_inputs`, which it must read where they lie (see
  // tw_tensor), and nothing reads them afterwards.
  bool packs;
  // At open, by operator, types, attributes and constants.
  bool (*accepts)(const tw_node *node, const tw_cpu *cpu);
  twite_status (*prepare)(const tw_node *node, const tw_preparation *context,
                          const void **prepared);
  // When shapes change, unless the outputs are empty. The values of the `shape_inputs` can be
  // read. False leaves these shapes to the reference, which a kernel that packs cannot do.
  bool (*resize)(tw_step *step);
  twite_status (*compute)(const tw_step *step, twite_error *error);

  // Which parts of a tw_epilogue it runs.
  bool runs_pointwise, runs_conversion;
  bool (*runs_addend)(const tw_node *node);
  // Whether it pays to stream rows from this producer, or to this consumer.
  bool (*streams_from)(const tw_step *step, const tw_step *producer);
  bool (*streams_to)(const tw_step *step, const tw_step *consumer);
  // Instead of those two, for a kernel that takes both neighbours or neither.
  bool (*streams_between)(const tw_step *step, const tw_step *producer, const tw_step *consumer);

  // For a kernel that can be in an epilogue: does `count` elements from `first` on, in place at
  // `data`, which stands for the output and for the input `step->chained`.
  void (*apply)(const tw_step *step, void *data, size_t first, size_t count);
  void (*convert)(const tw_step *step, const float *in, void *out, size_t count);
} tw_kernel; // Only `accepts` and `compute` must be there.

// Every kernel, in order of preference, and then null.
extern const tw_kernel *const tw_kernels[];
// The first kernel that accepts the node, or null.
const tw_kernel *tw_find_kernel(const tw_node *node, const tw_cpu *cpu);

// Runs the pointwise nodes. `data` holds `count` elements of the result, from `first` on.
static inline void tw_run_epilogue(const tw_epilogue *epilogue, void *data, size_t first,
                                   size_t count) {
  const tw_step *step = epilogue->pointwise;
  for (size_t left = epilogue->count; left > 0; left--, step = step->next)
    step->kernel->apply(step, data, first, count);
}

// A long step asks this now and then, and may leave its work undone if so. The run then fails.
static inline bool tw_is_cancelled(const tw_step *step) {
  return atomic_load_explicit(step->cancelled, memory_order_relaxed);
}

// Into how many tasks to cut work of about `cycles`: 1 if waking a thread would not pay, and
// otherwise a few for each thread, so that a slow one delays little.
size_t tw_task_count(const tw_step *step, uint64_t cycles);

// For `resize`, before any other scratch: `bytes` for each thread that does one of `tasks`. If
// there are several, each thread gets the same memory in every step, which so stays in its own
// cache.
static inline void tw_reserve_for_threads(tw_step *step, size_t bytes, size_t tasks) {
  *(tasks > 1 ? &step->thread_bytes : &step->scratch_bytes) = bytes;
}

static inline unsigned char *tw_thread_scratch(const tw_step *step, size_t worker) {
  return step->thread_bytes ? step->thread_scratch + worker * step->thread_stride
                            : step->node.scratch;
}

// Where part `index` begins when `count` things are cut evenly into `parts`.
static inline size_t tw_part(size_t count, size_t parts, size_t index) {
  if (index == 0 || index == parts) return index ? count : 0; // Small steps notice a division.
  return (size_t)((uint64_t)count * index / parts);
}

// Does items `first` up to `end` of a step.
typedef void tw_range_fn(const tw_step *step, size_t first, size_t end, size_t worker);

// Shares `count` items, which take about `cycles` in all, among the step's threads. Cancelling
// can leave items undone.
void tw_share_range(const tw_step *step, size_t count, uint64_t cycles, tw_range_fn *run);
