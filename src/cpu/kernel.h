// A fast kernel, and the job that is its work on one node in one session.
//
// A kernel never reads or writes outside a tensor, keeps no pointer to a tensor's data from one
// call to the next, and gives the same result with any number of threads.
#pragma once

#include "base/arith.h"
#include "base/pool.h"
#include "cpu/tuning.h"
#include "graph/graph.h"

typedef struct tw_job {
  tw_node node; // With the session's tensors. Its `scratch` holds `scratch_bytes` in `compute`.
  const struct tw_kernel *kernel; // Null for the reference.
  const tw_cpu *cpu;
  const tw_isa *isa; // The CPU's.
  tw_pool *pool;
  const void *prepared; // What `prepare` made; all sessions share it.
  void *state;          // The kernel's `state_size` bytes, for `resize` to fill.
  // How many jobs come straight after this one, as job[1] and on, with their shapes set.
  size_t following;

  // The rest is for `resize` to set.
  size_t scratch_bytes;
  // How many jobs it runs as one step, at first 1. Only the last one's outputs get memory, so
  // nothing outside the step may use the others'.
  size_t span;
  // An input, of any job in the step, whose memory the output may take over. A pointwise node on
  // its own needs none.
  const tw_tensor *overwrites;
  bool is_view; // With these shapes the output is the first input's bytes, so nothing need run.

  // The executor's own.
  bool is_idle, declined; // It has nothing to do; it runs on the reference.
  bool flushes;           // The step takes subnormals for zero.
  uint64_t nanoseconds, started, ended;
} tw_job;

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
  bool (*resize)(tw_job *job);
  twite_status (*compute)(const tw_job *job, twite_error *error);
  // For a pointwise kernel that can run in another's step: does `count` elements from `first` on,
  // in place at `data`, which stands for the output and for the input `chained`.
  void (*apply)(const tw_job *job, const tw_tensor *chained, void *data, size_t first,
                size_t count);
} tw_kernel; // `prepare`, `resize` and `apply` are optional.

// The first kernel that accepts the node, or null.
const tw_kernel *tw_find_kernel(const tw_node *node, const tw_cpu *cpu);

// Whether job[next] reads the output of the job before it, and nothing else does.
static inline bool tw_job_feeds(const tw_job *job, size_t next) {
  if (next > job->following) return false;
  const tw_tensor *made = job[next - 1].node.out[0];
  const tw_node *reader = &job[next].node;
  for (size_t i = 0; made->uses == 1 && i < reader->in_count; i++)
    if (reader->in[i] == made) return true;
  return false;
}

// Into how many tasks to cut work of about `cycles`: 1 if waking a thread would not pay, and
// otherwise a few for each thread, so that a slow one delays little.
size_t tw_task_count(const tw_job *job, uint64_t cycles);

// Where part `index` begins when `count` things are cut evenly into `parts`.
static inline size_t tw_part(size_t count, size_t parts, size_t index) {
  if (index == 0 || index == parts) return index ? count : 0; // Small steps notice a division.
  return (size_t)((uint64_t)count * index / parts);
}

// Does items `first` up to `end` of a job.
typedef void tw_range_fn(const tw_job *job, size_t first, size_t end, size_t worker);

// Shares `count` items, which take about `cycles` in all, among the job's threads.
void tw_share_range(const tw_job *job, size_t count, uint64_t cycles, tw_range_fn *run);
